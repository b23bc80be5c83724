"""Start a run: store it, then send it to the orchestrator."""

from dataclasses import dataclass
from functools import partial

from opentelemetry.trace import SpanKind

from sabar.contracts import subjects
from sabar.contracts.access import Actor
from sabar.contracts.base import Json
from sabar.contracts.channels import Destination, Incoming, Speaker
from sabar.contracts.guardrails import Masking
from sabar.contracts.messages import BacklogGrew, Origin, StartRun
from sabar.contracts.scores import EvaluationTrial
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Ancestor
from sabar.contracts.transcript import ChatMessage
from sabar.engine.evaluation.trials import trial_of
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.observability.telemetry import Telemetry, continuing, current_traceparent
from sabar.runtime.runs.delivery import send_stored
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Release


@dataclass(frozen=True)
class RunRequest:
    """All that is needed to start a run."""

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
    trial: EvaluationTrial | None = None
    schedule: str | None = None
    """The id of the schedule state that it counts for."""
    speaker: Speaker | None = None
    reply_to: Destination | None = None
    incoming: Incoming | None = None
    bulk_turn: bool = False
    """As `bulk`, for a turn. The API's turns never queue, as someone usually follows them."""
    awaited: bool | None = None
    """Whether someone waits for it, where the other fields do not tell."""

    def is_awaited(self) -> bool:
        if self.awaited is not None:
            return self.awaited
        queues = self.bulk_turn if self.conversation else self.bulk
        return self.reply_to is not None or not (queues or self.trial)


def thread_of(workflow: str, conversation: str) -> str:
    """Name a conversation within its organisation."""
    return f"{workflow}/{conversation}"


class RunStarter:
    """Start runs, for every trigger and for the API."""

    def __init__(
        self, summaries: Summaries, conversations: Conversations, bus: Bus, telemetry: Telemetry
    ) -> None:
        self._summaries = summaries
        self._conversations = conversations
        self._bus = bus
        self._telemetry = telemetry

    async def start(self, service: str, request: RunRequest) -> bool:
        """Store a run and send it on its way. False if it existed already."""
        release, run, event = request.release, request.run, request.event
        trigger = release.plan.triggers[request.trigger]
        await computed(release.org, partial(trigger.check_input, event.get("body")))
        conversation, history = request.conversation, request.history
        trial = trial_of(release.plan, request.trigger, event.get("body"), request.trial)
        if trial:
            # With its own history, it neither reads nor changes real users' chats and memories.
            conversation, history = None, ()
        elif trigger.has_conversations() and history is None:
            # From the run's id, so that a repeated request finds the same conversation.
            conversation = conversation or f"conv_{run.removeprefix('run_')}"
        if request.speaker:
            event = event | {"user": request.speaker.as_event()}
        attributes = {"sabar.run.id": run, "sabar.org": release.org, "sabar.workflow": release.name}
        with self._telemetry.tracer(service).start_as_current_span(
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
                speaker=request.speaker,
                reply_to=request.reply_to,
                incoming=request.incoming,
                awaited=request.is_awaited(),
            )
            start = StartRun(org=release.org, run=run, origin=origin)
            if conversation is None:
                more = {"schedule": request.schedule} if request.schedule else None
                return await self._launch(start, more, bulk=request.bulk)
            return await self._launch_turn(start, conversation, bulk=request.bulk_turn)

    async def _launch_turn(self, start: StartRun, conversation: str, *, bulk: bool) -> bool:
        if stored := await self._conversations.store_turn(start, conversation, bulk=bulk):
            await self._announce(stored.start, bulk=stored.bulk)
        return stored is not None

    async def _launch(self, start: StartRun, more: Document | None, *, bulk: bool) -> bool:
        if not await self._summaries.create(start, bulk=bulk, more=more):
            return False
        await self._announce(start, bulk=bulk)
        return True

    async def _announce(self, start: StartRun, *, bulk: bool) -> None:
        if bulk:
            hint = BacklogGrew(org=start.org, workflow=start.origin.workflow)
            await self._bus.hint_once(subjects.BACKLOG, hint)
        else:
            await send_stored(self._bus, Queue.STARTS, start)
