"""A run's state, which is the fold of its log.

It is immutable, so a decision that loses a race leaves no mark.
"""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, assert_never

from rpds import HashTrieMap, List

from sabar.contracts.approvals import Verdict
from sabar.contracts.base import Json
from sabar.contracts.conversations import HistorySource
from sabar.contracts.facts import TOP, FrameId
from sabar.contracts.failures import Failure
from sabar.contracts.guardrails import Judge, JudgePrompt, ScreeningRequest
from sabar.contracts.health import OUTAGE_CODES
from sabar.contracts.messages import Origin
from sabar.contracts.pauses import PauseCause, Span
from sabar.contracts.runs import ENDED, AwaitedCall, Post, RunStatus, StepStatus
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Offer
from sabar.contracts.transcript import (
    AssistantMessage,
    ChatMessage,
    DocumentPart,
    ModelChoice,
    ToolCallPart,
    ToolMessage,
    Usage,
)
from sabar.contracts.values import Citation, FileRef, Output
from sabar.contracts.voice_notes import VoiceNote
from sabar.contracts.web import WebhookResponse
from sabar.engine.machine.calls import Call, outlasts_deadline
from sabar.engine.machine.records import Struct, field

Rank = tuple[int, ...]
"""A step's place in the declared order: its node's rank, after the rank and index of each frame."""


class BoundInput(NamedTuple):
    """A value that a step has made the current input, in place of the event's body."""

    rank: Rank
    value: Json
    keeps_attachments: bool


class Context(Struct, frozen=True):
    """The values that one branch has seen. Each keeps the rank of the step that wrote it."""

    rank: Rank = ()
    last: Output | None = None
    """The branch's latest output."""
    written: Mapping[str, tuple[Rank, Json]] = field(default_factory=dict)
    """The entries of `state`, by name."""
    input: BoundInput | None = None

    @property
    def values(self) -> dict[str, Json]:
        return {name: value for name, (_, value) in self.written.items()}

    @staticmethod
    def merged(contexts: list["Context"]) -> "Context":
        """Join branches. Where they differ, the value of the higher rank wins."""
        if len(contexts) <= 1:
            return contexts[0] if contexts else Context()
        contexts = sorted(contexts, key=lambda context: context.rank)
        written: dict[str, tuple[Rank, Json]] = {}
        for context in contexts:
            for name, entry in context.written.items():
                if name not in written or entry[0] > written[name][0]:
                    written[name] = entry
        inputs = (context.input for context in contexts if context.input)
        latest = max(inputs, key=lambda each: each.rank, default=None)
        return Context(contexts[-1].rank, contexts[-1].last, written, latest)


class Pass(Struct, frozen=True):
    """One turn of an agent, from its user message to its answer."""

    instructions: str
    history: tuple[ChatMessage, ...]
    transcript: tuple[ChatMessage, ...]
    memory: HistorySource | None
    open_calls: tuple[ToolCallPart, ...] = ()
    """The tool calls of the last reply that have no result yet."""
    model_calls: int = 0
    tool_calls: Mapping[str, int] = field(default_factory=dict)
    """How many were made, by tool node."""
    files: tuple[FileRef, ...] = ()
    citations: tuple[Citation, ...] = ()
    switches: int = 0
    """How often it fell back to the next model. The list wraps round."""
    failures: tuple[Failure, ...] = ()
    """The failures of the models tried since the last reply or pause."""
    repairing_from: int | None = None
    """Where the first answer that did not fit its schema is in the transcript."""
    repairs: int = 0
    schema_enforced: bool = True
    """The last reply was held to the answer's schema, if there is one."""
    masks: str | None = None
    """Under a mask or a guard: the table of its tokens."""
    guards: tuple[str, ...] = ()
    screened: int = 0
    """How much of the transcript has been screened. With any of it, so has the history."""
    restored: Json = None
    """The arguments of the first open call, once they are unmasked."""
    unread: tuple[DocumentPart, ...] = ()
    """The documents of its messages that it must read before it goes on."""
    document_chars: int = 0
    """How much text it has read from documents."""
    document_room: int | None = None
    """The most characters that their tool allows each of the unread ones."""
    outdated: bool = False
    """In a replacement: its instructions are still those of the earlier version."""
    revised: bool = False
    """Its instructions are newer than its last screening."""

    @property
    def quiet(self) -> bool:
        """True if the model's text is not streamed, since a guard must read it first."""
        return "answer" in self.guards

    @property
    def has_answer(self) -> bool:
        return isinstance(self.transcript[-1], AssistantMessage) and not self.open_calls


class Screening(Struct, frozen=True):
    """A check, mask or unmask that a step has asked of the guardrail service."""

    screen: ScreeningRequest
    questions: tuple[JudgePrompt, ...] = ()
    """Those that a model has yet to answer."""
    switches: int = 0

    @property
    def judge(self) -> Judge:
        judge = self.screen.rules[self.questions[0].rule].judge
        assert judge is not None
        return judge

    @property
    def choice(self) -> ModelChoice:
        return self.judge.choices[self.switches % len(self.judge.choices)]


class Repetition(Struct, frozen=True):
    """The progress of a split or, without items, of a loop."""

    items: tuple[Json, ...] | None
    opened: int = 0
    """How many frames have begun."""
    open: int = 0
    """How many of them have not ended."""
    results: "HashTrieMap[int, Json]" = field(default_factory=HashTrieMap)
    size: int = 0
    """Of the results, in characters."""
    failed: int = 0
    failure: Failure | None = None
    """That of the first item or iteration that failed."""
    exited: bool = False
    """An iteration did not lead back to the loop."""
    gathered: Context = Context()
    """What items wrote to `state`. They do not see each other's."""
    edited: Mapping[str, int] = field(default_factory=dict)
    """In a fork, by node: the iteration in which the state was edited there."""


class HistoryWait(Struct, frozen=True):
    """An agent waits for its history, before its pass can start."""

    recall: HistorySource
    queued: bool = False
    """It waits behind another pass under the same memory key."""


class Timer(Struct, frozen=True):
    """A `wait` block has set its timer."""

    ends_at: float


class Hold(Struct, frozen=True):
    """A step waits for a connection to take its call."""

    awaiting: tuple[AwaitedCall, ...]
    sent_at: float
    """When the call was last sent. Any later change of the connection may have mended it."""
    turns: tuple[str, ...] = ()
    """As in `StepHeld`."""

    @property
    def connections(self) -> list[str]:
        return [each.connection for each in self.awaiting if each.connection]


Work = HistoryWait | Pass | Repetition | Timer | VoiceNote
"""What a step is in the middle of. A step that makes one call, or none, needs no such record."""


class OutageWait(Struct, frozen=True):
    """A call has been held because its connection is down or rate limited."""

    since: float
    failed_at: float = 0
    """When it was last sent, and failed."""
    tried_at: float = 0
    """The same, but a 429 counts too."""


class Tries(Struct, frozen=True):
    """What carries over from one try of a step's current call to the next."""

    call_number: int = 1
    """Counted within the step."""
    attempts: int = 0
    """How often the call was sent, over all retries."""
    retries: int = 0
    """How many of the call's own retries are used."""
    approval: Verdict | None = None
    """A person has approved this tool call."""
    charged: Usage | None = None
    """What its child run has been counted for."""
    outage: OutageWait | None = None


class Step(Struct, frozen=True):
    """One execution of a node."""

    id: str
    node: str
    rank: Rank
    frame: FrameId
    status: StepStatus
    context: Context
    """What it starts from and, once it has ended, what it leaves."""
    ports: tuple[str, ...] = ()
    """Those by which it has ended."""

    work: Work | None = None
    listed: Mapping[str, tuple[Offer, ...]] = field(default_factory=dict)
    """By tool node: the tools that it said it offers."""
    judging: tuple[str, ...] = ()
    """The metrics that a model has yet to judge. Its pass is for the first."""
    screening: Screening | None = None
    """It interrupts the work until it ends."""

    call: Call | None = None
    """The one call that it awaits."""
    hold: Hold | None = None
    """In place of `call`, until that can be made again."""
    tries: Tries = Tries()
    step_retries: int = 0

    began_at: float = 0
    deadline: float | None = None
    resume_at: float | None = None
    """It sleeps until then."""

    @property
    def agent(self) -> Pass | None:
        return self.work if isinstance(self.work, Pass) else None

    @property
    def repetition(self) -> Repetition | None:
        return self.work if isinstance(self.work, Repetition) else None

    @property
    def recall(self) -> HistorySource | None:
        """The history that it awaits."""
        return self.work.recall if isinstance(self.work, HistoryWait) else None

    @property
    def queued(self) -> bool:
        """True if it waits for its turn under a memory key."""
        return isinstance(self.work, HistoryWait) and self.work.queued

    @property
    def holds_frames(self) -> bool:
        """True for a split or a loop with an item or an iteration under way."""
        return isinstance(self.work, Repetition) and self.work.open > 0

    @property
    def queue(self) -> Queue | None:
        """The queue on which its call travels, unless the call is deferred."""
        return self.call.queue if self.call and not self.call.deferral else None

    @property
    def awaiting(self) -> tuple[AwaitedCall, ...]:
        """The connections that hold its call, its request, or what its child run awaits."""
        if self.hold:
            return self.hold.awaiting
        return self.call.deferral.awaiting if self.call and self.call.deferral else ()

    @property
    def awaits_paused_child(self) -> bool:
        return bool(self.call and self.call.deferral and self.call.deferral.paused)

    @property
    def awaits_outage(self) -> bool:
        """True if it, or its child run, waits for a connection to recover."""
        return any(each.code in OUTAGE_CODES for each in self.awaiting)

    @property
    def asks_until(self) -> float | None:
        """If the API's caller is to answer its call, by when."""
        call = self.call
        return call.sent_at + call.timeout if call and call.queue is None else None

    @property
    def is_idle(self) -> bool:
        """True if it waits for a timer, a person, a connection, the API's caller or other steps."""
        match self.work:
            case None | Pass() | VoiceNote():
                return bool(self.asks_until or self.awaiting or self.awaits_paused_child)
            case HistoryWait():
                return self.work.queued
            case Repetition():
                return self.holds_frames
            case Timer():
                return True
            case _:
                assert_never(self.work)

    @property
    def timer(self) -> float | None:
        """When it must next be woken: to resume, or to time out."""
        # A container's steps have the deadline as their own.
        overruns = self.deadline is not None and (
            self.holds_frames or (self.call is not None and outlasts_deadline(self.call))
        )
        times = (self.resume_at, None if overruns else self.deadline, self.asks_until)
        return min((time for time in times if time is not None), default=None)


class Frame(Struct, frozen=True):
    """One item or iteration. Once it is closed, its steps are in the log alone."""

    rank: Rank = ()
    context: Context = Context()
    outputs: "HashTrieMap[str, Output | None]" = field(default_factory=HashTrieMap)
    """By node; None for one that was skipped."""
    steps: tuple[str, ...] = ()
    open: int = 0
    failure: tuple[Rank, Failure] | None = None

    def step_id(self, node_id: str) -> str:
        return node_id + "".join(f"[{index}]" for index in self.rank[1::2])


class OpenWrite(Struct, frozen=True):
    """A write that was sent, and whose outcome is not known yet."""

    name: str
    doubted: bool = False
    """An earlier try may have done it, so a refusal of this one proves nothing."""


class ToolWrite(Struct, frozen=True):
    """A write as the agent that asked for it saw it."""

    agent: str
    call: ToolCallPart
    result: ToolMessage


class Writes(Struct, frozen=True):
    """What a run has changed outside itself."""

    counts: 'HashTrieMap[tuple[str, Literal["done", "unknown"]], int]' = field(
        default_factory=HashTrieMap
    )
    open: "HashTrieMap[str, OpenWrite]" = field(default_factory=HashTrieMap)
    """By step."""
    by_tools: tuple[ToolWrite, ...] = ()
    """The latest ones, kept in a chat only."""
    before_failure: bool = False
    """A step failed after one of them and the run went on, so its answer may not tell of them."""
    before_agent_failure: bool = False
    """That step was an agent, so the person who asked has not been told of them either."""
    asked_approval: bool = False
    """A later turn may have been told that this one waits, and must then learn how it ended."""

    def __bool__(self) -> bool:
        return bool(self.counts or self.open)


class RunPause(Struct, frozen=True):
    """The paused workflow that a run has met, and when it did."""

    workflow: str
    at: float


class RunState(Struct, frozen=True):
    """All that the engine knows of a run."""

    org: str
    run: str
    status: RunStatus = "queued"
    origin: Origin | None = None
    steps: "HashTrieMap[str, Step]" = field(default_factory=HashTrieMap)
    frames: "HashTrieMap[FrameId, Frame]" = field(default_factory=HashTrieMap)
    open: tuple[str, ...] = ()
    """The steps that have begun and lead nowhere yet, one that failed the run included."""
    step_count: int = 0
    usage: Usage = field(default_factory=Usage)
    files: "HashTrieMap[str, FileRef]" = field(default_factory=HashTrieMap)
    answers: "HashTrieMap[str, str]" = field(default_factory=HashTrieMap)
    """For each call that the API's caller answered, the signal that counted."""
    posts: "List[Post]" = field(default_factory=List)
    """What was posted to the chat, the latest first."""
    writes: Writes = field(default_factory=Writes)
    partial_reply: Post | None = None
    memories: "HashTrieMap[str, str]" = field(default_factory=HashTrieMap)
    """For each memory node, the last step that began a pass with it."""
    failed_passes: "List[Step]" = field(default_factory=List)
    """Failed agents' steps that have a memory and that the run went past, the latest first."""
    tools_used: frozenset[str] = frozenset()
    """The tools that agents called. It is kept in an evaluation only."""
    deadline: float | None = None
    pause: RunPause | None = None
    paused_spans: tuple[Span, ...] = ()
    """The paused time by which its deadlines have been moved on."""
    response: WebhookResponse | None = None
    failure: Failure | None = None
    retries: int = 0
    retried_at: float | None = None
    started_at: float | None = None
    ended_at: float | None = None
    replaced_by: str | None = None

    @property
    def first_run(self) -> str:
        """Its own id or, in a replacement, that of the first run of its line."""
        return self.origin.replaces.first_run if self.origin and self.origin.replaces else self.run

    @property
    def ended(self) -> bool:
        return self.status in ENDED

    @property
    def running(self) -> list[Step]:
        return [] if self.ended else [self.steps[step_id] for step_id in self.open]

    @property
    def shown_status(self) -> RunStatus:
        """The status that people see: `waiting` if every open step is idle."""
        if self.status != "running":
            return self.status
        if self.pause:
            return "running" if self.waits else "waiting"
        idle = all(self.steps[step_id].is_idle for step_id in self.open)
        return "waiting" if idle else "running"

    @property
    def pause_cause(self) -> PauseCause | None:
        """Whose pause it waits out, as far as its log tells."""
        if self.pause and self.origin:
            return "workflow" if self.pause.workflow == self.origin.workflow else "parent"
        awaits = any(step.awaits_paused_child for step in self.running)
        return "child" if awaits and self.shown_status == "waiting" else None

    @property
    def wake_at(self) -> float | None:
        if self.pause:
            return None
        return min((t for step in self.running if (t := step.timer) is not None), default=None)

    @property
    def waits(self) -> dict[Queue, float]:
        """For each queue, when the oldest call that is still awaited was last sent."""
        sent = ((s.call.sent_at, s.queue) for s in self.running if s.call and s.queue)
        return {queue: at for at, queue in sorted(sent, reverse=True)}

    @property
    def held_since(self) -> dict[str, float]:
        """For each connection that holds calls back, when the oldest of them was sent."""
        holds = (step.hold for step in self.running if step.hold and not self.pause)
        sent = ((hold.sent_at, name) for hold in holds for name in hold.connections)
        return {name: at for at, name in sorted(sent, reverse=True)}

    @property
    def asking(self) -> list[Step]:
        """The steps whose call the API's caller is to answer."""
        return [step for step in self.running if step.asks_until]

    @property
    def awaits_person(self) -> bool:
        """True if the run is idle and waiting for a person."""
        awaited = (each for step in self.running for each in step.awaiting)
        kinds = {each.kind for each in awaited if each.code not in OUTAGE_CODES}
        return bool(kinds - {"function"}) and self.shown_status == "waiting"

    @property
    def awaits_memory(self) -> bool:
        """True if the run is idle and a pass of it waits for its turn under a memory key."""
        return any(step.queued for step in self.running) and self.shown_status == "waiting"

    @property
    def awaits_outside(self) -> bool:
        """True if the run needs the API's caller, a person or a resume. Its caller is told."""
        if self.pause_cause:
            return True
        steps = self.running
        functions = (each.kind == "function" for step in steps for each in step.awaiting)
        return any(step.asks_until for step in steps) or any(functions) or self.awaits_person

    def around(self, frame: FrameId) -> Iterator[tuple[Step, int]]:
        """The splits and loops around a frame, innermost first, each with the index in it."""
        while frame != TOP:
            container = self.steps[frame[0]]
            yield container, frame[1]
            frame = container.frame
