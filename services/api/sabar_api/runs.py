"""Starting, reading, cancelling and retrying runs."""

import secrets
from typing import Annotated

from fastapi import Header, Request, Response
from pydantic import BeforeValidator, Field, StrictBool

from sabar.contracts.access import Actor
from sabar.contracts.base import Contract, Duration, Json, UserInput
from sabar.contracts.conversations import ConversationId
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import RetryRun
from sabar.contracts.pages import Page
from sabar.contracts.runs import Run, RunStatus, RunSummary, StepView
from sabar.contracts.values import as_text
from sabar.engine.machine.history import History
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import view_of
from sabar.runtime.runs.approval_decisions import answer_open_question
from sabar.runtime.runs.signals import cancel, send_signal
from sabar.runtime.runs.start import (
    DEFAULT_WAIT_SECONDS,
    RunRequest,
    start_and_wait,
    start_run,
    wait_for,
)
from sabar.runtime.security.rate_limits import buckets_of
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.workflows import Release
from sabar_api import schedules
from sabar_api.drafts import Drafts
from sabar_api.generations import first_generation_seen, refuse_if_deleted
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, ThePlatform, api_router

router = api_router("runs")

UNFINISHED: dict[int | str, dict[str, Json]] = {
    202: {"model": Run, "description": "Stored, and still to happen"}
}


class RunOrigin(Contract):
    source: str
    """The workflow, as JSON."""
    trigger: str
    started_by: Actor | None
    trace_url: str | None


class NewRun(UserInput):
    input: Json = None
    """The event's body."""
    trigger: str | None = None
    """The node to start at, needed when there are several triggers."""
    conversation: ConversationId | None = None
    """Makes the run the next turn of this conversation, or the first of a new one."""
    attachments: Annotated[list[str], Field(max_length=50)] = Field(default_factory=list)
    """The ids of uploaded files."""
    draft: bool = False
    """Run the draft in place of the published version."""
    wait: StrictBool | Annotated[Duration, Field(le=3600)] = False
    """Answer once the run has ended, or after this long (60 seconds for `true`)."""


@router.post("/workflows/{name}/runs", responses=UNFINISHED)
async def create_run(
    platform: ThePlatform,
    caller: Caller,
    name: str,
    request: Request,
    response: Response,
    new: NewRun = NewRun(),  # noqa: B008 (it is frozen)
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Run:
    if new.draft and caller.workflows is not None:
        raise SabarError("forbidden", "This key may only run published versions")
    drafts = Drafts(platform)
    document = await drafts.get(caller.org, name)
    if new.draft:
        release, _ = await drafts.frozen(document)
    else:
        release = await platform.workflows.release(document)
    trigger = _trigger(release, new)
    await platform.rates.take(buckets_of(release, trigger, caller.id, new.conversation))
    run = (
        new_run_id(caller.org, release.key, trigger, idempotency_key)
        if idempotency_key
        else new_run_id()
    )
    event: dict[str, Json] = {"body": new.input, "headers": {}, "query": {}}
    if new.attachments:
        files = [await platform.blobs.describe(caller.org, file) for file in new.attachments]
        event["attachments"] = [file.model_dump() for file in files]
    elif release.plan.triggers[trigger].converses and not as_text(new.input or "").strip():
        raise SabarError("invalid_input", "A chat message needs some text or an attachment")
    traceparent, bulk = request.headers.get("traceparent"), not (new.wait or new.draft)
    if bulk and not new.conversation:
        await platform.backlogs.make_room(caller.org, name)
    wanted = RunRequest(
        release, run, trigger, event, traceparent, bulk, new.conversation, actor=caller.actor
    )
    wanted = await schedules.by_hand(platform, document, wanted)
    seconds = DEFAULT_WAIT_SECONDS if new.wait is True else new.wait
    if asking := await answer_open_question(platform, wanted):
        run = asking
        await wait_for(platform, caller.org, run, seconds)
    elif seconds:
        await start_and_wait(platform, "api", wanted, seconds)
    else:
        await start_run(platform, "api", wanted)
    view = await get_run(platform, caller, run)
    response.status_code = 200 if view.ended_at else 202
    return view


@router.get("/runs")
async def list_runs(
    platform: ThePlatform,
    caller: Caller,
    workflow: str | None = None,
    status: Annotated[RunStatus | None, BeforeValidator(lambda text: text or None)] = None,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[RunSummary]:
    """Newest first."""
    first = await first_generation_seen(platform, caller, workflow)
    return await platform.summaries.page(caller.org, workflow, status, cursor or None, limit, first)


@router.get("/runs/{run_id}")
async def get_run(platform: ThePlatform, caller: Caller, run_id: str) -> Run:
    summary = await platform.summaries.get(caller.org, run_id)
    return view_of(await platform.log.load(caller.org, run_id), summary)


@router.get("/runs/{run_id}/steps")
async def list_steps(platform: ThePlatform, caller: Caller, run_id: str) -> Page[StepView]:
    """In the order that they began, each with its model and tool calls."""
    await platform.summaries.get(caller.org, run_id)
    history = History(RunState(caller.org, run_id))
    async for commit in platform.log.read(caller.org, run_id):
        for fact in commit.facts:
            history.read(fact)
    return Page(items=history.steps())


@router.get("/runs/{run_id}/origin")
async def get_origin(platform: ThePlatform, caller: Caller, run_id: str) -> RunOrigin:
    """What it runs on, be that a version or a draft that has changed since."""
    summary = await platform.summaries.get(caller.org, run_id)
    # In this order: the stored start is dropped only once the log has it.
    start = await platform.summaries.stored_start(caller.org, run_id)
    origin = start.origin if start else (await platform.log.load(caller.org, run_id)).origin
    assert origin is not None
    viewer = platform.settings.trace_url
    return RunOrigin(
        source=await platform.workflows.source(caller.org, origin.definition),
        trigger=origin.trigger,
        started_by=origin.actor,
        trace_url=f"{viewer}{summary.trace_id}" if viewer else None,
    )


@router.post("/runs/{run_id}/cancel", responses=UNFINISHED)
async def cancel_run(platform: ThePlatform, caller: Caller, run_id: str, response: Response) -> Run:
    """Stop a run. A write that has already begun is left to finish."""
    summary = await platform.summaries.get(caller.org, run_id)
    state = await platform.log.load(caller.org, run_id)
    if not state.ended:
        state = await cancel(platform, caller.org, run_id)
        response.status_code = 200 if state.ended else 202
    if state.ended and state.status != "cancelled":
        raise SabarError("conflict", f"The run has already {state.status}")
    return view_of(state, summary)


@router.post("/runs/{run_id}/retry", responses=UNFINISHED)
async def retry_run(platform: ThePlatform, caller: Caller, run_id: str, response: Response) -> Run:
    """Go on from the failed step, on the same version. Nothing that finished runs again."""
    summary = await platform.summaries.get(caller.org, run_id)
    head = await platform.log.catch_up(Head(RunState(caller.org, run_id)))
    failed = head.state
    if failed.status != "failed":
        raise SabarError(
            "conflict", f"Only a failed run can be retried; this one is {failed.status}"
        )
    await refuse_if_deleted(platform, caller.org, summary.workflow, run_id)
    await schedules.claim_for_retry(platform, head)
    retry = RetryRun(org=caller.org, run=run_id, id=secrets.token_hex(12), retries=failed.retries)
    state = await send_signal(platform, retry, lambda state: state.retries > failed.retries)
    response.status_code = 200 if state.retries > failed.retries else 202
    return view_of(state, summary)


def _trigger(release: Release, new: NewRun) -> str:
    triggers = release.plan.triggers
    chats = [node for node, trigger in triggers.items() if trigger.converses]
    likely = chats if new.conversation and chats else release.plan.usual_triggers
    if new.trigger in triggers or (new.trigger is None and len(likely) == 1):
        return new.trigger or likely[0]
    raise SabarError("invalid_request", f"Name the `trigger` to start at: {', '.join(triggers)}")
