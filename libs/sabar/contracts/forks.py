"""Forks: what a new run reuses from a past one, its preview, and the comparison of two runs.

A fork holds all that it reuses, so it outlives its source.
"""

from operator import not_
from typing import Literal

from pydantic import Field

from sabar.contracts.base import Contract, Json
from sabar.contracts.conversations import Turn
from sabar.contracts.failures import Failure
from sabar.contracts.runs import CallView, ForkPoint, Post, RunSummary, StepView
from sabar.contracts.scores import Score
from sabar.contracts.transcript import ChatMessage
from sabar.contracts.values import Output
from sabar.contracts.web import WebhookResponse

Messages = tuple[ChatMessage, ...]


class StepResult(Contract):
    """The result of a reused step: the fields of its `StepEnded` fact."""

    ports: tuple[str, ...]
    output: Output | None = None
    failure: Failure | None = Field(None, exclude_if=not_)
    values: dict[str, Json] = Field(default_factory=dict, exclude_if=not_)
    rebinds: bool = Field(False, exclude_if=not_)
    keeps_attachments: bool = Field(False, exclude_if=not_)
    response: WebhookResponse | None = Field(None, exclude_if=not_)
    aside: bool = Field(False, exclude_if=not_)
    contained: bool = Field(False, exclude_if=not_)


class ReusedFrames(Contract):
    """The items or iterations that a reused split or loop had opened."""

    items: tuple[Json, ...] | None
    frames: int
    """How many open without its settings being read."""


class ReusedStep(Contract):
    """A step of the source run that the fork reuses."""

    node: str
    frame: tuple[str, int]
    ending: StepResult | None
    """None for a split or a loop in which some steps run again."""
    repeated: ReusedFrames | None = Field(None, exclude_if=not_)
    posts: tuple[Post, ...] = Field((), exclude_if=not_)
    wrote: dict[str, int] = Field(default_factory=dict, exclude_if=not_)
    """Its writes by tool or node, for a fork of this fork to warn of."""
    tools_used: frozenset[str] = Field(frozenset(), exclude_if=not_)
    scores: dict[str, Score] = Field(default_factory=dict, exclude_if=not_)


class StateEdit(Contract):
    node: str
    step: str | None
    """None for the node's step in every item, and in the first iteration that reaches it."""
    values: dict[str, Json]


class ReusedTurn(Contract):
    """The messages that a reused step added to a history."""

    step: str
    at: float
    messages: Messages


class ReusedHistory(Contract):
    """The history that a fork starts with, under one key of a memory or in the conversation."""

    before: Messages | None = None
    """What other runs had left. None if the source never read it."""
    turns: tuple[ReusedTurn, ...] = ()
    """What the reused steps added, oldest first."""


class Fork(Contract):
    """All that a forked run reuses. It is stored in the run's origin."""

    point: ForkPoint
    steps: dict[str, ReusedStep]
    """By id, each after the split or loop that it is in."""
    edits: tuple[StateEdit, ...] = ()
    """Those of the forks that it descends from, then its own."""
    began: float
    """When the first run of its line did. What was remembered since is not its history."""
    turn: Turn | None = None
    """The turn that it stands in for, without being one."""
    histories: dict[str, ReusedHistory] = Field(default_factory=dict)
    recalled_at: dict[str, float] = Field(default_factory=dict)
    """By step."""
    tables: tuple[str, ...] = ()
    """The tables of masks that its own is a copy of, the source's last."""

    @property
    def tools_used(self) -> frozenset[str]:
        return frozenset(tool for step in self.steps.values() for tool in step.tools_used)


class NodeSteps(Contract):
    node: str
    steps: int


class PastWrite(Contract):
    step: str
    call: CallView


class ForkWrite(Contract):
    """A step or a tool that could change something outside the run."""

    node: str
    tool: str | None
    """None if the step itself writes."""
    type: str
    workflow: str | None
    """The workflow that it runs, whose own writes are not listed."""
    approval: Literal["always", "sometimes", "never"]
    simulated: bool
    """In a fork of an evaluation's run: it will not really happen."""
    made: int
    """How often the steps that are not reused did it before."""
    calls: tuple[PastWrite, ...]
    """The first few of those."""


class ForkNotice(Contract):
    kind: Literal["changed", "decision_reused", "edit_kept", "source_unfinished", "chat"]
    node: str | None = None
    message: str


class ForkPreview(Contract):
    state: dict[str, Json]
    """As the source had it at the node."""
    reused: tuple[NodeSteps, ...]
    unfinished: tuple[NodeSteps, ...]
    """Not after the node, but with no result to reuse: they run from their start."""
    writes: tuple[ForkWrite, ...]
    notices: tuple[ForkNotice, ...]


Aspect = Literal[
    "status",
    "settings",
    "state",
    "ports",
    "input",
    "output",
    "error",
    "calls",
    "response",
    "scores",
]


class ComparedStep(StepView):
    """A step, with what else of it differs from the other run's."""

    settings: dict[str, Json] = Field(default_factory=dict)
    """By node: its own, and those of its model, tools and other resources."""
    state: dict[str, Json] = Field(default_factory=dict)
    """Values that it, or a fork's edit at it, set in either run."""
    response: Json = None
    """What it answered to a webhook's caller."""


class StepPair(Contract):
    id: str
    change: Literal["reused", "same", "changed", "only_left", "only_right"]
    differs: tuple[Aspect, ...] = ()
    left: ComparedStep | None
    right: ComparedStep | None


class Comparison(Contract):
    left: RunSummary
    right: RunSummary
    steps: tuple[StepPair, ...]


# Names from earlier releases.
Ending = StepResult
Repeated = ReusedFrames
KeptStep = ReusedStep
KeptTurn = ReusedTurn
KeptHistory = ReusedHistory
