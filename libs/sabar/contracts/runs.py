"""A run, its steps and its events, as the API shows them."""

from datetime import datetime
from operator import not_
from typing import Literal

from pydantic import Field

from sabar.contracts.approvals import AskKind
from sabar.contracts.base import Contract, Json
from sabar.contracts.failures import Failure
from sabar.contracts.pauses import PauseCause
from sabar.contracts.scores import Score
from sabar.contracts.transcript import Usage
from sabar.contracts.values import Citation, FileRef, Output
from sabar.contracts.web import WebhookResponse

EndStatus = Literal["succeeded", "failed", "cancelled"]
RunStatus = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled"]
StepStatus = Literal["running", "succeeded", "failed", "skipped", "cancelled"]
ENDED: frozenset[RunStatus] = frozenset({"succeeded", "failed", "cancelled"})


class RunError(Contract):
    code: str
    message: str
    node: str | None = None
    authored: bool = Field(False, exclude_if=not_)
    """The message is that of a `fail` node, and is never translated."""

    @classmethod
    def of(cls, failure: Failure | None) -> "RunError | None":
        return cls.model_validate(failure, from_attributes=True) if failure else None


class ForkPoint(Contract):
    run: str
    node: str
    """Or one of its steps, such as `send[3]`."""


class RunSummary(Contract):
    id: str
    workflow: str
    version: int | None
    status: RunStatus
    error: RunError | None = None
    usage: Usage = Usage()
    trace_id: str
    conversation: str | None = None
    parent: str | None = None
    """The run that started it."""
    forked_from: ForkPoint | None = None
    replaces: str | None = Field(None, exclude_if=not_)
    """The failed run that this one goes on for."""
    replaced_by: str | None = Field(None, exclude_if=not_)
    """The run that goes on for this one, which then cannot be retried."""
    evaluation: str | None = None
    awaited_connections: tuple[str, ...] = Field((), exclude_if=not_)
    """The connections that hold back its own calls, until they recover or are seen to."""
    tags: dict[str, str] = Field(default_factory=dict, exclude_if=not_)
    """Those of its trigger that could be worked out."""
    input_start: str | None = Field(None, exclude_if=not_)
    """The start of its input, on one line, without secrets or masked values."""
    sender: str | None = Field(None, exclude_if=not_)
    """Whose message started it."""
    created_at: datetime
    ended_at: datetime | None = None


class AwaitedCall(Contract):
    """What a run, or one of its children, awaits from outside."""

    kind: Literal["function", "connection", AskKind] = "function"
    """A function's result and a question's answer are posted to the call, a connection is
    connected or changed, and the rest is decided."""
    run_id: str
    call: str
    step: str
    approval: str | None = None
    """The id of the request, for all but a function and a connection."""
    tool: str | None
    arguments: Json
    message: str = ""
    choices: tuple[str, ...] = ()
    connection: str | None = Field(None, exclude_if=not_)
    """The connection that cannot take the call for now."""
    code: str | None = Field(None, exclude_if=not_)
    """Why it cannot, such as `reconnect_needed`."""


class Post(Contract):
    """Said in a chat while a run goes on: by the workflow, or in answer to its question."""

    step: str
    role: Literal["assistant", "user"]
    text: str


class Write(Contract):
    """A change that a run made outside itself, through a tool or a step."""

    name: str
    outcome: Literal["done", "unknown"]
    """`unknown` if it is under way, was cut off, or failed in a way that may have left it done."""
    count: int = 1


class Run(RunSummary):
    outputs: dict[str, Output]
    state: dict[str, Json]
    last_output: str | None
    last_output_parsed: Json
    files: tuple[FileRef, ...] = ()
    """Those that its steps and tools made."""
    citations: tuple[Citation, ...] = ()
    """The sources of the last output."""
    awaiting: tuple[AwaitedCall, ...] = ()
    posts: tuple[Post, ...] = ()
    writes: tuple[Write, ...] = ()
    """What it had already done, if it failed, was stopped or did not answer in full."""
    partial_reply: str | None = None
    """What had been streamed of its answer when it was stopped."""
    response: WebhookResponse | None = Field(None, exclude_if=not_)
    """What its first `respond` node answered."""
    stalled: RunError | None = Field(None, exclude_if=not_)
    """Why no replica can go on with it, such as a block that is not installed."""
    paused: PauseCause | None = Field(None, exclude_if=not_)
    """It waits for a resume: of its own `workflow`, or that of a `parent` or `child` run."""


class RunResult(Contract):
    """What a caller who waited gets."""

    run_id: str
    status: RunStatus
    last_output: str | None
    last_output_parsed: Json
    error: RunError | None
    files: tuple[FileRef, ...] = Field((), exclude_if=not_)
    citations: tuple[Citation, ...] = Field((), exclude_if=not_)
    writes: tuple[Write, ...] = Field((), exclude_if=not_)
    """What it had already done, if it failed, was stopped or did not answer in full."""


class CallView(Contract):
    """One try at a model, tool or action. A call that the server refused has no id."""

    id: str | None
    attempt: int = 1
    kind: Literal["model", "tool", "action", "listing", "person", "guardrail"]
    name: str | None = None
    model: str | None = None
    child: str | None = None
    """The run that does its work."""
    simulated: bool = False
    """In an evaluation: it did not run."""
    input: Json = None
    output: Output | None = None
    error: RunError | None = None
    usage: Usage | None = None
    started_at: datetime
    ended_at: datetime | None = None


class StepView(Contract):
    id: str
    node: str
    type: str
    parent: str | None = None
    """The split or loop that it ran in."""
    index: int | None = None
    """Its item or iteration there."""
    status: StepStatus
    ports: tuple[str, ...] = ()
    input: Json = None
    output: Output | None = None
    error: RunError | None = None
    usage: Usage = Usage()
    calls: tuple[CallView, ...] = ()
    reused: bool = False
    """Its result is that of the run which this one was forked from, or replaces."""
    scores: dict[str, Score] = Field(default_factory=dict)
    started_at: datetime
    ended_at: datetime | None = None


EventType = Literal[
    "run.started",
    "run.retried",
    "run.paused",
    "run.resumed",
    "run.ended",
    "step.started",
    "step.paused",
    "step.waiting",
    "step.queued",
    "step.resumed",
    "step.ended",
    "call.started",
    "call.waiting",
    "call.ended",
    "chat.posted",
]


class RunEvent(Contract):
    type: EventType
    at: datetime
    step: str | None = None
    node: str | None = None
    status: RunStatus | StepStatus | None = None
    ports: tuple[str, ...] | None = None
    call: CallView | None = None
    output: Output | None = None
    error: RunError | None = None
    until: datetime | None = None
    awaiting: tuple[AwaitedCall, ...] | None = None
    post: Post | None = None
    reused: bool = Field(False, exclude_if=not_)
    paused: bool = Field(False, exclude_if=not_)
    """With `call.waiting`: the call's child run waits for a workflow to be resumed."""


class TextEvent(Contract):
    """A piece of a model's reply or, as `text.reset`, word that the pieces so far are void."""

    type: Literal["text", "text.reset"]
    step: str
    node: str
    call: str
    attempt: int
    answer: bool
    """The step's last reply will be the run's last output."""
    offset: int = 0
    text: str = ""
