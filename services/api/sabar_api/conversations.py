"""A workflow's conversations, and what its agents remember."""

from typing import Annotated

from fastapi import Query, Response

from sabar.contracts.conversations import Conversation, RememberedTurn, TurnView
from sabar.contracts.pages import Page
from sabar.contracts.runs import Run
from sabar.contracts.workflow import workflow_key
from sabar.runtime.storage.memory_names import stored_name
from sabar.runtime.storage.tombstones import Tombstones
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, api_router
from sabar_api.wiring import (
    TheConversations,
    TheMemories,
    TheRunControl,
    TheTombstones,
    TheWorkflows,
)

router = api_router("conversations")

Key = Annotated[str | None, Query(description="By default, every key")]


@router.get("/workflows/{name}/conversations")
async def list_conversations(
    conversations: TheConversations,
    caller: Caller,
    name: str,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[Conversation]:
    """List the conversations, the one with the latest message first."""
    return await conversations.page(caller.org, name, cursor or None, limit)


@router.get("/workflows/{name}/conversations/{conversation}")
async def get_conversation(
    conversations: TheConversations, caller: Caller, name: str, conversation: str
) -> Conversation:
    return await conversations.get(caller.org, name, conversation)


@router.get("/workflows/{name}/conversations/{conversation}/turns")
async def list_turns(
    conversations: TheConversations,
    caller: Caller,
    name: str,
    conversation: str,
    cursor: Annotated[int | None, Query(ge=1, le=2**31)] = None,
    limit: Limit = PAGE_SIZE,
) -> Page[TurnView]:
    """List a conversation's turns, the latest first."""
    await conversations.get(caller.org, name, conversation)
    return await conversations.turns(caller.org, name, conversation, cursor, limit)


@router.post(
    "/workflows/{name}/conversations/{conversation}/stop",
    responses={202: {"model": Page[Run], "description": "Stored, and still to happen"}},
)
async def stop_conversation(
    run_control: TheRunControl, caller: Caller, name: str, conversation: str, response: Response
) -> Page[Run]:
    """Cancel its unfinished turns, and give their runs, the latest first."""
    runs = await run_control.stop_conversation(caller.org, name, conversation)
    response.status_code = 200 if all(run.ended_at for run in runs) else 202
    return Page(items=runs)


@router.get("/workflows/{name}/memories/{node:path}")
async def read_memory(
    memories: TheMemories,
    tombstones: TheTombstones,
    workflows: TheWorkflows,
    caller: Caller,
    name: str,
    node: str,
    key: Key = None,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[RememberedTurn]:
    """List the turns that a memory node holds, the latest first."""
    workflow = await _workflow_key(tombstones, caller.org, name)
    node = await stored_name(workflows, caller.org, name, node)
    return await memories.page(caller.org, workflow, node, key, cursor or None, limit)


@router.delete("/workflows/{name}/memories/{node:path}", status_code=204)
async def erase_memory(
    memories: TheMemories,
    tombstones: TheTombstones,
    workflows: TheWorkflows,
    caller: Caller,
    name: str,
    node: str,
    key: Key = None,
) -> None:
    """Erase a memory's turns. The runs that they came from stay as they are."""
    workflow = await _workflow_key(tombstones, caller.org, name)
    node = await stored_name(workflows, caller.org, name, node)
    await memories.erase(caller.org, workflow, node, key)


async def _workflow_key(tombstones: Tombstones, org: str, name: str) -> str:
    return workflow_key(name, await tombstones.generation(org, name))
