"""The messages that move a run on, and its news."""

from operator import not_
from typing import Annotated, Literal

from pydantic import Field

from sabar.contracts.access import Actor
from sabar.contracts.approvals import PersonRequest, Verdict
from sabar.contracts.base import Contract, Json, Relayed
from sabar.contracts.budgets import Payer
from sabar.contracts.channels import Destination, Incoming, Speaker
from sabar.contracts.conversations import HistorySource, Turn
from sabar.contracts.failures import CONSENT_NEEDED, RECONNECT_NEEDED, THROTTLED, Failure
from sabar.contracts.forks import Fork
from sabar.contracts.guardrails import Masking, ScreeningRequest, ScreeningResult
from sabar.contracts.health import Patience
from sabar.contracts.messages.base import Message
from sabar.contracts.pauses import Span
from sabar.contracts.replacements import Predecessor
from sabar.contracts.runs import AwaitedCall, RunResult
from sabar.contracts.scores import EvaluationTrial
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Ancestor, Offer
from sabar.contracts.transcript import ChatMessage, ModelChoice, ModelReply, ModelRequest, Usage
from sabar.contracts.values import FileRef, Output
from sabar.contracts.web import WebhookResponse
from sabar.contracts.workflow import workflow_key


class RunMessage(Message):
    org: str
    run: str


class Origin(Relayed):
    """What a run began with."""

    workflow: str
    version: int | None
    """None for a draft."""
    definition: str
    """The digest of the stored, immutable definition."""
    trigger: str
    event: dict[str, Json]
    traceparent: str
    turn: Turn | None = None
    history: tuple[ChatMessage, ...] | None = None
    """From a caller who keeps the conversation itself. Agents then use no memory."""
    ancestors: tuple[Ancestor, ...] = ()
    """For a child run, its parent last."""
    deadline: float | None = None
    """Its parent's timeout."""
    actor: Actor | None = None
    """Who started it, or the first of its ancestors."""
    thread: str | None = None
    """The chat in which its questions are answered: its parent's, or else its own."""
    masking: Masking | None = None
    """The masks that were in force where its parent started it."""
    fork: Fork | None = None
    trial: EvaluationTrial | None = None
    generation: int = Field(0, exclude_if=not_)
    """How many deleted workflows had its workflow's name before."""
    speaker: Speaker | None = Field(None, exclude_if=not_)
    """Whose message started it, or the first of its ancestors."""
    reply_to: Destination | None = Field(None, exclude_if=not_)
    """The place in a channel where that message is answered."""
    incoming: Incoming | None = Field(None, exclude_if=not_)
    """Set until its own message is complete."""
    awaited: bool = Field(False, exclude_if=not_)
    """Someone waits for it, so its messages go before its organisation's bulk work."""
    replaces: Predecessor | None = Field(None, exclude_if=not_)

    @property
    def workflow_key(self) -> str:
        """What its workflow's memories are stored under."""
        return workflow_key(self.workflow, self.generation)

    @property
    def place(self) -> Turn | None:
        """The turn whose history it has."""
        return self.fork.turn if self.fork else self.turn

    @property
    def trace_id(self) -> str:
        return self.traceparent.split("-")[1]


class StartRun(RunMessage):
    kind: Literal["start_run"] = "start_run"
    origin: Origin


class CallFinished(RunMessage):
    kind: Literal["call_finished", "call_held"] = "call_finished"
    """Earlier releases would fail the step of a call that is held, so they must leave it."""
    step: str
    call: str
    attempt: int
    seq: int = 0
    """Its command's, so that a replica knows when its cache is behind."""
    reply: ModelReply | None = None
    output: Output | None = None
    failure: Failure | None = None
    offers: tuple[Offer, ...] = ()
    usage: Usage | None = None
    """All that this call has used so far, for one that is not a model call."""
    child: str | None = None
    deferred: float | None = None
    """Not a result: the command sent at this time was taken, and a signal will follow."""
    awaiting: tuple[AwaitedCall, ...] = ()
    """With `deferred`: the request, or what the child run awaits from outside."""
    verdict: Verdict | None = None
    screened: ScreeningResult | None = None
    only_read: bool = Field(False, exclude_if=not_)
    """The call was sent as a write, and proved to be a read."""
    paused: bool = Field(False, exclude_if=not_)
    """With `deferred`: the child run is paused, or awaits a run that is."""
    paused_spans: tuple[Span, ...] = Field((), exclude_if=not_)
    """When the child run was paused, which does not count towards its parent's timeouts."""


class WakeRun(RunMessage):
    """Look at the run's timers, and at calls that a queue has lost."""

    kind: Literal["wake_run"] = "wake_run"
    drained: dict[Queue, float] = Field(default_factory=dict)
    """For each queue, a time such that nothing sent earlier is still in it."""
    changed: dict[str, float] = Field(default_factory=dict, exclude_if=not_)
    """For a connection, a time such that the held calls sent earlier are to be made again."""
    turns: dict[str, int] = Field(default_factory=dict, exclude_if=not_)
    """For a `connection/route`, how many of the calls that wait out its outage may go."""


class Signal(RunMessage):
    """Stored before it is confirmed, and resent until the run has taken it."""

    id: str


class CancelRun(Signal):
    kind: Literal["cancel_run"] = "cancel_run"


class RetryRun(Signal):
    kind: Literal["retry_run"] = "retry_run"
    retries: int
    """How often the run had been retried, so that a late copy cannot retry a later failure."""
    deadline: float | None = None


class AnswerCall(Signal):
    """The result of a call that the API's caller serves."""

    kind: Literal["answer_call"] = "answer_call"
    call: str
    output: Output | None = None
    failure: Failure | None = None


class CheckCall(Signal):
    """A deferred call is sent again, and reads the news. A late or repeated one does no harm."""

    kind: Literal["check_call"] = "check_call"
    call: str


class FailRun(RunMessage):
    """A worker gave up on one of the run's messages."""

    kind: Literal["fail_run"] = "fail_run"
    failure: Failure


Inbound = Annotated[
    StartRun | CallFinished | WakeRun | CancelRun | RetryRun | AnswerCall | CheckCall | FailRun,
    Field(discriminator="kind"),
]
"""What the orchestrator receives."""


class Action(Relayed):
    """An action block or a tool, its placeholders filled in."""

    type: str
    settings: dict[str, Json]
    writes: bool = False
    may_only_read: bool = Field(False, exclude_if=not_)
    """Only its worker can tell its effect. Without `writes`, it is made only if it is a read."""
    idempotent: bool = False
    lists: bool = False
    """A tool is asked what it offers."""
    offer: str = ""
    arguments: Json = None
    model: ModelChoice | None = None
    """For a tool that the gateway serves: the agent's."""
    deadline: float | None = None
    """For a child run."""


class CallContext(Contract):
    """What an action may need to know of its run."""

    workflow: str
    turn: Turn | None = None
    attachments: tuple[FileRef, ...] = ()
    ancestors: tuple[Ancestor, ...] = ()
    actor: Actor | None = None
    thread: str | None = None
    retried_at: float | None = None
    masking: Masking | None = None
    trial: EvaluationTrial | None = None
    """For a child run whose writes are to be simulated."""
    generation: int = Field(0, exclude_if=not_)
    in_pass: bool = Field(False, exclude_if=not_)
    """The call is for an agent's tool, so more calls of the same step may follow."""
    speaker: Speaker | None = Field(None, exclude_if=not_)
    reply_to: Destination | None = Field(None, exclude_if=not_)


class Command(RunMessage):
    step: str
    node: str
    call: str
    attempt: int
    timeout: float
    seq: int
    """The length of the run's log when this was sent."""
    sent_at: float
    patience: Patience | None = Field(None, exclude_if=not_)
    """Set if its run waits when its connection is down."""
    resent: bool = False
    payers: tuple[Payer, ...] = ()
    """The run's ancestors from the first, then the run itself."""
    draft: bool = Field(False, exclude_if=not_)
    """The first of the payers is a test of a draft, which no pause of its workflow stops."""
    stands_for: str | None = Field(None, exclude_if=not_)
    """In a replacement: the first run of its line."""

    @property
    def first_run(self) -> str:
        """The id in the run's idempotency keys, and under which its files are kept."""
        return self.stands_for or self.run

    def finished(
        self,
        *,
        reply: ModelReply | None = None,
        output: Output | None = None,
        failure: Failure | None = None,
        offers: tuple[Offer, ...] = (),
        usage: Usage | None = None,
    ) -> CallFinished:
        held = {RECONNECT_NEEDED, CONSENT_NEEDED}
        held |= {THROTTLED} if isinstance(self, RunAction) else set()
        return CallFinished(
            kind="call_held" if failure and failure.code in held else "call_finished",
            org=self.org,
            run=self.run,
            step=self.step,
            call=self.call,
            attempt=self.attempt,
            seq=self.seq,
            reply=reply,
            output=output,
            failure=failure,
            offers=offers,
            usage=usage,
        )

    def deferred(
        self, child: str | None = None, awaiting: tuple[AwaitedCall, ...] = ()
    ) -> CallFinished:
        news = {"deferred": self.sent_at, "child": child, "awaiting": awaiting}
        return self.finished().model_copy(update=news)


class Abridgement(Contract):
    """What a model call leaves out of its request, which the run's log and plan give."""

    run_started_at: float
    size: int
    """Of the whole request, in bytes."""
    omitted: int
    """How many are left out of the instructions, which count as the first, and the messages."""
    transcript: str
    """The digest of the instructions and of all the messages."""
    tools: str | None = None
    """The digest of the tools, if there are any. They are always left out."""


class CallModel(Command):
    kind: Literal["call_model", "call_model_abridged"] = "call_model"
    """Earlier releases would take an abridged request for a whole one, so they must leave it."""
    request: ModelRequest
    abridgement: Abridgement | None = Field(None, exclude_if=not_)
    quiet: bool = False
    """Its text is not streamed: a guard must read it first, or it is a check's own answer."""


class ScreenText(Command):
    kind: Literal["screen_text"] = "screen_text"
    screen: ScreeningRequest


class RunAction(Command):
    kind: Literal["run_action"] = "run_action"
    action: Action
    about: CallContext
    for_model: bool = Field(False, exclude_if=not_)
    """Its result goes to a model, so it may leave out the JSON that its text gives again."""


class AskPerson(Command):
    """Its timeout is how long the request waits."""

    kind: Literal["ask_person", "ask_in_channel"] = "ask_person"
    """Earlier releases would post nothing in a run's channel, so they must leave its requests."""
    ask: PersonRequest
    about: CallContext


class RememberTurn(Command):
    kind: Literal["remember_turn"] = "remember_turn"
    workflow: str
    recall: HistorySource
    messages: tuple[ChatMessage, ...]


class RunAdvanced(Message):
    kind: Literal["run_advanced"] = "run_advanced"


class RunAnswered(Message):
    """A run has ended, or has a response for its webhook. Either is left out when large."""

    kind: Literal["run_answered"] = "run_answered"
    result: RunResult | None = None
    response: WebhookResponse | None = None
    asks: bool = False
    """It waits for its caller or for a person, so its caller should not go on waiting."""
    paused: bool = Field(False, exclude_if=not_)
    """It waits for a workflow to be resumed, which even a patient caller does not."""


class TextStreamed(Message):
    kind: Literal["text_streamed"] = "text_streamed"
    step: str
    call: str
    attempt: int
    began: float = 0
    """When the gateway took the call. Of two deliveries of one attempt, the later counts."""
    offset: int
    text: str


class Heard(Contract):
    """How much a reader has of the delivery that began at this time."""

    began: float
    chars: int


class TextAsked(RunMessage):
    kind: Literal["text_asked"] = "text_asked"
    heard: dict[str, Heard]
    """By call and attempt."""
    stop: str | None = None
    """A call and attempt whose text is to go no further. Its gateway replies `TextStopped`."""


class TextStopped(Message):
    kind: Literal["text_stopped"] = "text_stopped"
    text: str
    """All that readers were sent."""


class RunStopped(RunMessage):
    seq: int


class BacklogGrew(Message):
    org: str
    workflow: str
