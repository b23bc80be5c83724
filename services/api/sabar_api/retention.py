"""How long runs are kept, and erasing them sooner."""

from typing import Annotated

from fastapi import Response
from pydantic import Field

from sabar.contracts.base import UserInput
from sabar.contracts.conversations import ConversationRef
from sabar_api.routing import Caller, Owner, api_router
from sabar_api.wiring import TheAudit, TheErasureRequests, TheRetentions

router = api_router("retention")


class Retention(UserInput):
    days: Annotated[int, Field(ge=1, le=3650, strict=True)] | None
    """How long a run is kept after its end. Null keeps runs for ever."""


@router.get("/retention")
async def get_retention(retentions: TheRetentions, caller: Caller) -> Retention:
    return Retention(days=await retentions.days(caller.org))


@router.put("/retention")
async def set_retention(
    audit: TheAudit, retentions: TheRetentions, caller: Owner, retention: Retention
) -> Retention:
    """Set how long runs are kept. What is already older is erased at once."""
    details = retention.model_dump()
    async with audit.recording(caller.org, caller, "retention.set", caller.org, details):
        await retentions.set(caller.org, retention.days)
    return retention


@router.delete("/runs/{run_id}", status_code=204)
async def delete_run(
    audit: TheAudit, erasure_requests: TheErasureRequests, caller: Caller, run_id: str
) -> None:
    """Erase an ended run, with its children, files and memories."""
    async with audit.recording(caller.org, caller, "run.deleted", run_id):
        await erasure_requests.delete_run(caller.org, run_id)


@router.delete(
    "/workflows/{name}/conversations/{conversation}",
    status_code=204,
    responses={202: {"description": "A run is still stopping, and is erased once it has"}},
)
async def erase_conversation(
    audit: TheAudit,
    erasure_requests: TheErasureRequests,
    caller: Caller,
    name: str,
    conversation: str,
) -> Response:
    """Cancel its unfinished turns, and erase every turn with all that it left."""
    thread = ConversationRef(workflow=name, conversation=conversation)
    async with audit.recording(caller.org, caller, "conversation.erased", thread.key):
        done = await erasure_requests.erase_conversation(caller.org, thread)
    return Response(status_code=204 if done else 202)
