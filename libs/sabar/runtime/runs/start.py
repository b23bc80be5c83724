"""Starting a run, and waiting for its end."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

import structlog
from opentelemetry.trace import SpanKind

from sabar.contracts import subjects
from sabar.contracts.access import Actor
from sabar.contracts.base import Json
from sabar.contracts.guardrails import Masking
from sabar.contracts.messages import BacklogGrew, Origin, RunAnswered, RunMessage, StartRun
from sabar.contracts.runs import RunResult
from sabar.contracts.scores import Trial
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Ancestor
from sabar.contracts.transcript import ChatMessage
from sabar.contracts.web import WebhookResponse
from sabar.engine.evaluation.trials import trial_of
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import answer_of
from sabar.runtime.hosting.outages import is_outage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.observability.telemetry import continuing, current_traceparent
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.workflows import Release

log = structlog.get_logger()

DEFAULT_WAIT_SECONDS = 60
REREAD_SECONDS = 2


@dataclass(frozen=True)
class RunRequest:
    release: Release
    run: str
    trigger: str
    event: dict[str, Json]
    traceparent: str | None = None
    bulk: bool = False
    """Nobody waits for it, so it queues under its workflow's cap."""
    conversation: str | None = None
    history: tuple[ChatMessage, ...] | None = None
    """From a caller who keeps the conversation itself."""
    ancestors: tuple[Ancestor, ...] = ()
    deadline: float | None = None
    masking: Masking | None = None
    actor: Actor | None = None
    thread: str | None = None
    """The chat in which its questions are answered, if that is not its own conversation."""
    trial: Trial | None = None
    schedule: str | None = None
    """The id of the schedule state that it counts for."""


def thread_of(workflow: str, conversation: str) -> str:
    return f"{workflow}/{conversation}"


async def start_run(platform: Platform, service: str, request: RunRequest) -> bool:
    """Store a run and send it on its way. False if it existed already."""
    release, run, event = request.release, request.run, request.event
    trigger = release.plan.triggers[request.trigger]
    trigger.check_input(event.get("body"))
    conversation, history = request.conversation, request.history
    trial = trial_of(release.plan, request.trigger, event.get("body"), request.trial)
    if trial:
        # With a history of its own, it neither reads nor changes real users' chats and memories.
        conversation, history = None, ()
    elif trigger.converses and history is None:
        # From the run's id, so that a repeated request finds the same conversation.
        conversation = conversation or f"conv_{run.removeprefix('run_')}"
    attributes = {"sabar.run.id": run, "sabar.org": release.org, "sabar.workflow": release.name}
    with platform.telemetry.tracer(service).start_as_current_span(
        f"start {release.name}", continuing(request.traceparent), SpanKind.SERVER, attributes
    ):
        origin = Origin(
            workflow=release.name,
            generation=release.generation,
            version=release.version,
            definition=release.definition,
            trigger=request.trigger,
            event=event | {"conversation": conversation} if conversation else event,
            traceparent=current_traceparent(),
            history=history,
            trial=trial,
            ancestors=request.ancestors,
            deadline=request.deadline,
            actor=request.actor,
            masking=request.masking,
            thread=request.thread or (conversation and thread_of(release.name, conversation)),
        )
        start = StartRun(org=release.org, run=run, origin=origin)
        if conversation is None:
            more = {"schedule": request.schedule} if request.schedule else None
            return await _launch(platform, start, more, bulk=request.bulk)
        if turn := await platform.conversations.add_turn(start, conversation):
            await send_stored(platform, Queue.STARTS, turn)
        return turn is not None


async def start_and_wait(
    platform: Platform,
    service: str,
    request: RunRequest,
    seconds: float,
    *,
    respond: bool = False,
    patient: bool = False,
) -> RunResult | WebhookResponse | None:
    """The run's result or, with `respond`, its own response, if either comes in time.

    Only a `patient` caller goes on waiting while the run awaits someone outside.
    """
    org, run = request.release.org, request.run
    async with (
        _counted(platform, request) as request,
        platform.bus.listening(subjects.answered(run)) as hints,
    ):
        existed = not await start_run(platform, service, request)
        deadline = time.monotonic() + seconds
        heard = await _reread(platform, org, run) if existed else RunAnswered()
        while not (answer := (respond and heard.response) or heard.result):
            left = _left(platform, deadline)
            if left <= 0 or (heard.asks and not patient):
                return None
            heard = RunAnswered()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, REREAD_SECONDS)):
                    heard = RunAnswered.model_validate_json((await hints.get()).data)
            # A hint can be lost, and leaves out what is large.
            if not (heard.result or heard.response or heard.asks):
                heard = await _reread(platform, org, run)
        return answer


@asynccontextmanager
async def _counted(platform: Platform, request: RunRequest) -> AsyncIterator[RunRequest]:
    """A crowd of waiting callers is a flood too: past the workflow's cap, their runs queue."""
    release, waiters = request.release, platform.waiters
    key, cap = (release.org, release.name), platform.settings.workflow_concurrency
    # Callers who gave up left their runs going. Twice the cap, as queued runs may fill it once.
    if release.version and (
        await platform.backlogs.running(*key, up_to=2 * cap) >= 2 * cap or waiters[key] >= cap
    ):
        await platform.backlogs.make_room(*key)
        request = replace(request, bulk=True)
    waiters[key] += 1
    try:
        yield request
    finally:
        waiters[key] -= 1
        if not waiters[key]:
            del waiters[key]


def _left(platform: Platform, deadline: float) -> float:
    """A process that is stopping goes on waiting, but answers before it is cut off."""
    return min(deadline, platform.closes_at - 1.5 * REREAD_SECONDS) - time.monotonic()


async def wait_for(platform: Platform, org: str, run: str, seconds: float) -> None:
    """Until a run that is under way has ended or awaits something from outside."""
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(seconds),
            platform.bus.listening(subjects.answered(run)) as hints,
        ):
            head = Head(RunState(org, run))
            while _left(platform, math.inf) > 0:
                head = await platform.log.catch_up(head)
                if head.state.ended or head.state.awaits_outside:
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(hints.get(), REREAD_SECONDS)


async def _launch(
    platform: Platform, start: StartRun, more: Document | None, *, bulk: bool
) -> bool:
    if not await platform.summaries.create(start, bulk=bulk, more=more):
        return False
    if bulk:
        hint = BacklogGrew(org=start.org, workflow=start.origin.workflow)
        await platform.bus.hint_once(subjects.BACKLOG, hint)
    else:
        await send_stored(platform, Queue.STARTS, start)
    return True


async def send_stored(platform: Platform, queue: Queue, message: RunMessage) -> None:
    """For a message that MongoDB already holds: if this fails, the sweeper sends it."""
    try:
        await platform.bus.send(queue, message)
    except Exception as error:
        if not is_outage(error):
            raise
        log.warning("stored, but not yet sent", run_id=message.run)


async def _reread(platform: Platform, org: str, run: str) -> RunAnswered:
    try:
        if await platform.summaries.has_answered(org, run):
            return answer_of(await platform.log.load(org, run))
    except Exception as error:
        # The run is stored, so an outage now must not look like a refusal.
        if not is_outage(error):
            raise
    return RunAnswered()
