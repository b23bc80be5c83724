"""A workflow's conversations, and what its agents remember."""

import asyncio
from typing import Annotated

from fastapi import Query, Response

from sabar.contracts.conversations import Conversation, RememberedTurn, TurnView
from sabar.contracts.pages import Page
from sabar.contracts.runs import Run
from sabar.contracts.workflow import workflow_key
from sabar.engine.machine.views import view_of
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.signals import cancel
from sabar.runtime.storage.memory_names import stored_name
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, ThePlatform, api_router

router = api_router("conversations")

Key = Annotated[str | None, Query(description="By default, every key")]


@router.get("/workflows/{name}/conversations")
async def list_conversations(
    platform: ThePlatform,
    caller: Caller,
    name: str,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[Conversation]:
    """The one with the latest message first."""
    return await platform.conversations.page(caller.org, name, cursor or None, limit)


@router.get("/workflows/{name}/conversations/{conversation}")
async def get_conversation(
    platform: ThePlatform, caller: Caller, name: str, conversation: str
) -> Conversation:
    return await platform.conversations.get(caller.org, name, conversation)


@router.get("/workflows/{name}/conversations/{conversation}/turns")
async def list_turns(
    platform: ThePlatform,
    caller: Caller,
    name: str,
    conversation: str,
    cursor: Annotated[int | None, Query(ge=1, le=2**31)] = None,
    limit: Limit = PAGE_SIZE,
) -> Page[TurnView]:
    """The latest first."""
    await platform.conversations.get(caller.org, name, conversation)
    return await platform.conversations.turns(caller.org, name, conversation, cursor, limit)


@router.post(
    "/workflows/{name}/conversations/{conversation}/stop",
    responses={202: {"model": Page[Run], "description": "Stored, and still to happen"}},
)
async def stop_conversation(
    platform: ThePlatform, caller: Caller, name: str, conversation: str, response: Response
) -> Page[Run]:
    """Cancel its unfinished turns, and give their runs, the latest first."""
    runs = await stop_turns(platform, caller.org, name, conversation)
    response.status_code = 200 if all(run.ended_at for run in runs) else 202
    return Page(items=runs)


async def stop_turns(platform: Platform, org: str, name: str, conversation: str) -> list[Run]:
    async def stop(run: str) -> Run:
        summary = await platform.summaries.get(org, run)
        return view_of(await cancel(platform, org, run), summary)

    await platform.conversations.get(org, name, conversation)
    unfinished = await platform.conversations.unfinished(org, name, conversation)
    # The turn being answered goes last, as its end would let a queued one start.
    runs = list(await asyncio.gather(*map(stop, unfinished[:-1])))
    return runs + [await stop(run) for run in unfinished[-1:]]


@router.get("/workflows/{name}/memories/{node:path}")
async def read_memory(
    platform: ThePlatform,
    caller: Caller,
    name: str,
    node: str,
    key: Key = None,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[RememberedTurn]:
    """The turns that a memory node holds, the latest first."""
    workflow = await _workflow_key(platform, caller.org, name)
    node = await stored_name(platform.workflows, caller.org, name, node)
    return await platform.memories.page(caller.org, workflow, node, key, cursor or None, limit)


@router.delete("/workflows/{name}/memories/{node:path}", status_code=204)
async def erase_memory(
    platform: ThePlatform, caller: Caller, name: str, node: str, key: Key = None
) -> None:
    """No later pass sees these turns. The runs that they came from stay as they are."""
    workflow = await _workflow_key(platform, caller.org, name)
    node = await stored_name(platform.workflows, caller.org, name, node)
    await platform.memories.erase(caller.org, workflow, node, key)


async def _workflow_key(platform: Platform, org: str, name: str) -> str:
    return workflow_key(name, await platform.tombstones.generation(org, name))
