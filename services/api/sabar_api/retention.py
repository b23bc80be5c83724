"""How long runs are kept, and erasing them sooner."""

from typing import Annotated

from fastapi import Response
from pydantic import Field

from sabar.contracts.base import UserInput
from sabar.contracts.conversations import Thread
from sabar.runtime.runs.erasure import on_request
from sabar_api.routing import Caller, Owner, ThePlatform, api_router

router = api_router("retention")


class Retention(UserInput):
    days: Annotated[int, Field(ge=1, le=3650, strict=True)] | None
    """How long a run is kept after its end. Null keeps runs for ever."""


@router.get("/retention")
async def get_retention(platform: ThePlatform, caller: Caller) -> Retention:
    return Retention(days=await platform.retentions.days(caller.org))


@router.put("/retention")
async def set_retention(platform: ThePlatform, caller: Owner, retention: Retention) -> Retention:
    """What is already older is erased at once."""
    await platform.retentions.set(caller.org, retention.days)
    details = retention.model_dump()
    await platform.audit.record(caller.org, caller, "retention.set", caller.org, details)
    return retention


@router.delete("/runs/{run_id}", status_code=204)
async def delete_run(platform: ThePlatform, caller: Caller, run_id: str) -> None:
    """Erase an ended run, with its children, files and memories."""
    await on_request.delete_run(platform, caller.org, run_id)
    await platform.audit.record(caller.org, caller, "run.deleted", run_id)


@router.delete(
    "/workflows/{name}/conversations/{conversation}",
    status_code=204,
    responses={202: {"description": "A run is still stopping, and is erased once it has"}},
)
async def erase_conversation(
    platform: ThePlatform, caller: Caller, name: str, conversation: str
) -> Response:
    """Cancel its unfinished turns, and erase every turn with all that it left."""
    thread = Thread(workflow=name, conversation=conversation)
    done = await on_request.erase_conversation(platform, caller.org, thread)
    await platform.audit.record(caller.org, caller, "conversation.erased", thread.key)
    return Response(status_code=204 if done else 202)
