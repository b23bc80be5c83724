"""What a run's log holds. A fact says enough to be folded without the workflow."""

from operator import not_
from typing import Annotated, Literal

from pydantic import Field

from sabar.contracts.approvals import PersonRequest, Verdict
from sabar.contracts.base import Contract, Json
from sabar.contracts.channels import Received
from sabar.contracts.conversations import HistorySource
from sabar.contracts.failures import Failure
from sabar.contracts.guardrails import Flag, JudgePrompt, ScreeningRequest
from sabar.contracts.messages import Action, Origin
from sabar.contracts.pauses import Span
from sabar.contracts.replacements import CarriedStep
from sabar.contracts.runs import AwaitedCall, EndStatus, Post
from sabar.contracts.scores import Score
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Ancestor, Offer
from sabar.contracts.transcript import ChatMessage, DocumentPart, ModelReply, Usage, UserMessage
from sabar.contracts.values import Output
from sabar.contracts.voice_notes import VoiceNote
from sabar.contracts.web import WebhookResponse


class Timed(Contract):
    at: float


class RunStarted(Timed):
    """Also the trigger's step, whose output is the event's body."""

    kind: Literal["run_started"] = "run_started"
    origin: Origin
    type: str


class RunEnded(Timed):
    kind: Literal["run_ended"] = "run_ended"
    status: EndStatus
    failure: Failure | None = None
    erased: bool = Field(False, exclude_if=not_)
    """A replica that still has the run's state forgets it."""
    partial_reply: Post | None = Field(None, exclude_if=not_)
    """What had been streamed of the answer when the run was stopped."""


class RunRetried(Timed):
    kind: Literal["run_retried"] = "run_retried"
    deadline: float | None = None


class RunPaused(Timed):
    """Its workflow, or that of a run above it, is paused. No step advances until it is resumed."""

    kind: Literal["run_paused"] = "run_paused"
    workflow: str


class RunResumed(Timed):
    kind: Literal["run_resumed"] = "run_resumed"


class TimeoutsExtended(Timed):
    """The run, or a child run that it awaited, was paused in these spans, which do not count."""

    kind: Literal["timeouts_extended"] = "timeouts_extended"
    spans: tuple[Span, ...]


class RunReplaced(Timed):
    """Another run goes on for this failed one. A retry would take the same place in the log."""

    kind: Literal["run_replaced"] = "run_replaced"
    by: str
    version: int | None
    definition: str
    job: str | None = None
    """The bulk job that asked for it."""
    ancestors: tuple[Ancestor, ...] = ()
    deadline: float | None = None
    """With `ancestors`, for a child run: those of the replacement."""


class RunInherited(Timed):
    """The facts so far are those of the run that this one replaces. It now waits to start."""

    kind: Literal["run_inherited"] = "run_inherited"
    steps: tuple[CarriedStep, ...]


class StepFact(Timed):
    step: str


FrameId = tuple[str, int]
"""One item of a split or one iteration of a loop: that step, and the index."""
TOP: FrameId = ("", 0)
"""The frame of the steps that are in neither."""


class StepReached(StepFact):
    node: str
    type: str
    frame: FrameId = TOP


class StepStarted(StepReached):
    kind: Literal["step_started"] = "step_started"
    rank: int
    sources: tuple[str, ...]
    """The steps whose links led here, and whose contexts this one inherits."""
    deadline: float | None = None


class StepSkipped(StepReached):
    kind: Literal["step_skipped"] = "step_skipped"


class StepPaused(StepFact):
    """Something failed and will be tried again: one call, or the step under its own `retry`."""

    kind: Literal["step_paused"] = "step_paused"
    scope: Literal["call", "step"]
    failure: Failure
    until: float


class StepSlept(StepFact):
    """Nothing failed: its timer, a connection's limit, a break in long inline work, or a pause."""

    kind: Literal["step_slept"] = "step_slept"
    reason: Literal["timer", "throttled", "yielded", "paused"]
    until: float


class StepHeld(StepFact):
    """A connection cannot take the call, which had no effect. It is made again after a change."""

    kind: Literal["step_held"] = "step_held"
    failure: Failure
    awaiting: tuple[AwaitedCall, ...]
    """One for each connection whose change ends the wait."""
    until: float | None = None
    """When it is made again even without a change."""
    turns: tuple[str, ...] = Field((), exclude_if=not_)
    """In an outage: each `connection/route` on which it waits to be woken."""


class StepResumed(StepFact):
    kind: Literal["step_resumed"] = "step_resumed"
    deadline: float | None = None


class StepEnded(StepFact):
    """With no port, the step has failed its frame, or the run: a retry then goes on from it."""

    kind: Literal["step_ended"] = "step_ended"
    ports: tuple[str, ...]
    output: Output | None = None
    """None passes on what came before, so that a value is not logged again at each `if`."""
    failure: Failure | None = None
    values: dict[str, Json] = Field(default_factory=dict)
    """Written to `state`."""
    rebinds: bool = False
    """The output is the current input from here on."""
    keeps_attachments: bool = False
    response: WebhookResponse | None = None
    aside: bool = Field(False, exclude_if=not_)
    """It leaves its context as it found it, so it never decides the run's last output."""
    contained: bool = False
    """A split or loop around the step deals with its failure."""
    reused: bool = Field(False, exclude_if=not_)
    """In a fork or a replacement: it ended so in the earlier run."""


class RepetitionBegan(StepFact):
    kind: Literal["repetition_began"] = "repetition_began"
    items: tuple[Json, ...] | None = None
    """None for a loop."""


class FrameOpened(StepFact):
    kind: Literal["frame_opened"] = "frame_opened"
    index: int


class FrameClosed(StepFact):
    kind: Literal["frame_closed"] = "frame_closed"
    index: int
    sources: tuple[str, ...]
    """The steps whose links led on to `collect`, or back to the loop."""


class HistoryAsked(StepFact):
    kind: Literal["history_asked"] = "history_asked"
    recall: HistorySource
    queued: bool = Field(False, exclude_if=not_)
    """Another pass is at work under the memory's key, and this one waits for its turn."""
    deadline: float | None = Field(None, exclude_if=not_)
    """The step's while it is queued, since that wait does not count towards its own timeout."""


class PassStarted(StepFact):
    kind: Literal["pass_started"] = "pass_started"
    instructions: str
    message: UserMessage
    history: tuple[ChatMessage, ...] = ()
    memory: HistorySource | None = None
    """Where the pass will be remembered."""
    masks: str | None = None
    """Under a mask or a guard: the table of its tokens."""
    guards: tuple[str, ...] = ()
    """What its guard is for."""


class PassRevised(StepFact):
    """A pass that a replacement goes on with has the instructions of its version."""

    kind: Literal["pass_revised"] = "pass_revised"
    instructions: str


class ScreeningBegan(StepFact):
    """Until it ends, the step's calls are to the guardrail service and to the checks' models."""

    kind: Literal["screening_began"] = "screening_began"
    screen: ScreeningRequest


class QuestionsRaised(StepFact):
    kind: Literal["questions_raised"] = "questions_raised"
    questions: tuple[JudgePrompt, ...]


class QuestionAnswered(StepFact):
    """The first of those that are open."""

    kind: Literal["question_answered"] = "question_answered"
    text: str


class QuestionFailed(StepFact):
    kind: Literal["question_failed"] = "question_failed"
    failure: Failure


class ScreeningEnded(StepFact):
    kind: Literal["screening_ended"] = "screening_ended"
    masked: tuple[Flag, ...] = ()
    blocked: tuple[Flag, ...] = ()
    restored: Json = None
    """The arguments of the pass's first open tool call, with their values back."""
    failure: Failure | None = None


class PassScreened(StepFact):
    """Replaces what the pass had not screened yet."""

    kind: Literal["pass_screened"] = "pass_screened"
    instructions: str | None = None
    history: tuple[ChatMessage, ...] | None = None
    messages: tuple[ChatMessage, ...]


class CallSent(StepFact):
    """With no action or ask, the pass gives its content: a model call, or a turn to remember."""

    kind: Literal["call_sent"] = "call_sent"
    call: str
    attempt: int
    node: str
    """The step's own node, or the model or tool that it uses."""
    queue: Queue | None
    """None if the API's caller serves it."""
    timeout: float
    action: Action | None = None
    ask: PersonRequest | None = None
    model: str | None = None
    simulated: bool = Field(False, exclude_if=not_)
    """It goes nowhere: the next fact is its result."""

    @property
    def writes(self) -> bool:
        return self.action is not None and self.action.writes


class CallResent(StepFact):
    kind: Literal["call_resent"] = "call_resent"


class CallOnlyRead(StepFact):
    """The call was sent as a write, and its worker found it to be a read."""

    kind: Literal["call_only_read"] = "call_only_read"


class CallDeferred(StepFact):
    """No message stands for the call any more, so none can be lost. A signal will end it."""

    kind: Literal["call_deferred"] = "call_deferred"
    child: str | None = None
    awaiting: tuple[AwaitedCall, ...] = ()
    """The request, or what the child awaits."""
    paused: bool = Field(False, exclude_if=not_)
    """The child is paused, or awaits a run that is."""


class PersonDecided(StepFact):
    kind: Literal["person_decided"] = "person_decided"
    verdict: Verdict


class Posted(StepFact):
    kind: Literal["posted"] = "posted"
    role: Literal["assistant", "user"]
    text: str


class CallAnswered(StepFact):
    """Of the answers that were posted, this signal's is the one that counts."""

    kind: Literal["call_answered"] = "call_answered"
    call: str
    signal: str


class CallCharged(StepFact):
    kind: Literal["call_charged"] = "call_charged"
    usage: Usage
    """Beyond what the call's earlier tries were charged."""
    child: str | None = None


class ToolsListed(StepFact):
    kind: Literal["tools_listed"] = "tools_listed"
    node: str
    offers: tuple[Offer, ...]


class ModelReplied(StepFact):
    kind: Literal["model_replied"] = "model_replied"
    reply: ModelReply
    hosted_nodes: tuple[str, ...] = ()
    """The tool node of each of its hosted calls."""


class ModelSwitched(StepFact):
    """A model failed, and the next of its fallbacks is tried."""

    kind: Literal["model_switched"] = "model_switched"
    failure: Failure


class RepairAsked(StepFact):
    """The answer does not fit its schema. Only an answer that was held to it counts."""

    kind: Literal["repair_asked"] = "repair_asked"
    text: str
    counts: bool


class ToolReturned(StepFact):
    """The result of the pass's first open tool call, or the server's refusal of it."""

    kind: Literal["tool_returned"] = "tool_returned"
    output: Output | None = None
    failure: Failure | None = None
    shown: int | None = None
    """How many characters the model sees."""
    note: str = ""
    """What the model is told beside the result: an approver's edit or comment."""


class DocumentsFound(StepFact):
    """The tool result that was just recorded holds documents, which the pass is to read."""

    kind: Literal["documents_found"] = "documents_found"
    documents: tuple[DocumentPart, ...]
    room: int | None = None
    """The most characters that the tool allows each."""


class DocumentRead(StepFact):
    """The first of the pass's unread documents now has its text, or the reason why it has none."""

    kind: Literal["document_read"] = "document_read"
    document: DocumentPart
    failure: Failure | None = None
    """Set if no model can be given it. The pass goes on."""


class VoiceNoteAdvanced(StepFact):
    """A channel's voice note is stored or, the second time, its transcription is over."""

    kind: Literal["voice_note_advanced"] = "voice_note_advanced"
    note: VoiceNote
    failure: Failure | None = None
    """Why there is no transcript. The run goes on."""


class MessageReceived(StepFact):
    """A channel's message is complete, so the run's event and actor are now these."""

    kind: Literal["message_received"] = "message_received"
    message: Received


class Scored(StepFact):
    """Ends the pass of the step's current judge, if there is one."""

    kind: Literal["scored"] = "scored"
    scores: dict[str, Score]
    judging: tuple[str, ...] = ()
    """The metrics that a model has yet to judge."""
    outputs: dict[str, Json] = Field(default_factory=dict)


Fact = Annotated[
    RunStarted
    | RunEnded
    | RunRetried
    | RunPaused
    | RunResumed
    | TimeoutsExtended
    | RunReplaced
    | RunInherited
    | StepStarted
    | StepSkipped
    | StepPaused
    | StepSlept
    | StepHeld
    | StepResumed
    | StepEnded
    | RepetitionBegan
    | FrameOpened
    | FrameClosed
    | HistoryAsked
    | PassStarted
    | PassRevised
    | ScreeningBegan
    | QuestionsRaised
    | QuestionAnswered
    | QuestionFailed
    | ScreeningEnded
    | PassScreened
    | CallSent
    | CallResent
    | CallOnlyRead
    | CallDeferred
    | PersonDecided
    | Posted
    | CallAnswered
    | CallCharged
    | ToolsListed
    | ModelReplied
    | ModelSwitched
    | RepairAsked
    | DocumentsFound
    | DocumentRead
    | VoiceNoteAdvanced
    | MessageReceived
    | Scored
    | ToolReturned,
    Field(discriminator="kind"),
]
