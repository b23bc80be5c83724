"""Read a run's log for forking: every step that it had, and how each ended."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sabar.contracts import facts as f
from sabar.contracts.forks import Fork, Messages, PastWrite, ReusedFrames, ReusedTurn, StepResult
from sabar.contracts.messages import Origin
from sabar.contracts.runs import Post
from sabar.contracts.scores import Score
from sabar.contracts.workflow import DEFAULT_PORT
from sabar.engine.agent.prompts import remembered_turn
from sabar.engine.forks.memory import key_of
from sabar.engine.machine.calls import ActionCall, ChildRunCall
from sabar.engine.machine.fold import tools_in
from sabar.engine.machine.history import History
from sabar.engine.machine.state import Context, RunState, Step


@dataclass(slots=True)
class SourceStep:
    id: str
    node: str
    frame: f.FrameId
    skipped: bool = False
    ending: StepResult | None = None
    """None also for one that failed the run."""
    repeated: ReusedFrames | None = None
    context: Context = field(default_factory=Context)
    """What it started from."""
    posts: tuple[Post, ...] = ()
    wrote: Counter[str] = field(default_factory=Counter)
    tools_used: frozenset[str] = frozenset()
    scores: dict[str, Score] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class HistoryRead:
    """The history that a step was given."""

    step: str
    at: float
    messages: Messages


class SourceRun:
    """The steps, writes and histories of a run, which must have begun."""

    def __init__(self, state: RunState, facts: Iterable[f.Fact]) -> None:
        self.steps: dict[str, SourceStep] = {}
        """Each after the split or loop that it is in."""
        self.readings: defaultdict[str, list[HistoryRead]] = defaultdict(list)
        self.turns: defaultdict[str, list[ReusedTurn]] = defaultdict(list)
        self._writes: set[tuple[str, str | None]] = set()
        self._history = history = History(state)
        for fact in facts:
            before = history.state
            history.read(fact)
            self._read(fact, before)
        self.state = history.state
        assert self.state.origin is not None
        self.origin: Origin = self.state.origin
        if self.origin.fork:
            self._inherit(self.origin.fork)

    def writes(self) -> Iterator[PastWrite]:
        """Yield the last try of each write."""
        for step in self._history.steps():
            tries = {call.id: call for call in step.calls if (step.id, call.id) in self._writes}
            yield from (PastWrite(step=step.id, call=call) for call in tries.values())

    def _read(self, fact: f.Fact, before: RunState) -> None:
        steps = self._history.state.steps
        origin = before.origin
        # A channel's steps run under the trigger's node, and a fork has no channel.
        if isinstance(fact, f.StepFact) and origin and steps[fact.step].node == origin.trigger:
            if isinstance(fact, f.StepEnded) and fact.step == origin.trigger:
                self.steps[fact.step].context = steps[fact.step].context
            return
        match fact:
            case f.RunStarted(origin=Origin(trigger=trigger)):
                ending, context = StepResult(ports=(DEFAULT_PORT,)), steps[trigger].context
                self.steps[trigger] = SourceStep(
                    trigger, trigger, f.TOP, False, ending, None, context
                )
            case f.StepStarted():
                context = steps[fact.step].context
                self.steps[fact.step] = SourceStep(
                    fact.step, fact.node, fact.frame, context=context
                )
            case f.StepSkipped():
                self.steps[fact.step] = SourceStep(fact.step, fact.node, fact.frame, skipped=True)
            case f.StepFact():
                self._read_progress(fact, self.steps[fact.step], before.steps[fact.step])
                self._read_trial(fact, self.steps[fact.step], before.steps[fact.step])

    def _read_trial(self, fact: f.StepFact, past: SourceStep, step: Step) -> None:
        if isinstance(fact, f.Scored):
            past.scores |= fact.scores
        elif step.agent and self._history.state.tools_used:
            past.tools_used = past.tools_used.union(tools_in(fact))

    def _read_progress(self, fact: f.StepFact, past: SourceStep, step: Step) -> None:
        match fact:
            case f.RepetitionBegan():
                past.repeated = ReusedFrames(items=fact.items, frames=0)
            case f.FrameOpened() if past.repeated:
                past.repeated = past.repeated.model_copy(update={"frames": fact.index + 1})
            case f.Posted():
                past.posts += (Post(step=step.id, role=fact.role, text=fact.text),)
            case f.CallSent() if (step.id, fact.call) not in self._writes:
                call = self._history.state.steps[step.id].call
                if isinstance(call, ActionCall) and (
                    call.action.writes or isinstance(call, ChildRunCall)
                ):
                    self._writes.add((step.id, call.id))
                    past.wrote[call.name] += 1
            case f.CallOnlyRead() if step.call and (step.id, step.call.id) in self._writes:
                self._writes.remove((step.id, step.call.id))
                past.wrote -= Counter([step.node])
            case f.PassStarted() if step.recall and step.recall.window:
                self.readings[key_of(step.recall)].append(
                    HistoryRead(step.id, fact.at, fact.history)
                )
            case f.StepEnded() if fact.ports or fact.contained:
                past.ending = StepResult.model_validate(fact, from_attributes=True)
                if step.agent and step.agent.memory and not fact.failure:
                    turn = ReusedTurn(
                        step=step.id, at=fact.at, messages=remembered_turn(step.agent)
                    )
                    self.turns[key_of(step.agent.memory)].append(turn)

    def _inherit(self, fork: Fork) -> None:
        """Add what the source, itself a fork, was to reuse. It may have stopped short of that."""
        for id_, kept in fork.steps.items():
            step = self.steps.setdefault(id_, SourceStep(id_, kept.node, kept.frame))
            step.wrote.update(kept.wrote)
            if kept.ending:
                step.ending, step.posts = kept.ending, kept.posts
                step.tools_used, step.scores = kept.tools_used, kept.scores
            if kept.repeated and not (
                step.repeated and step.repeated.frames > kept.repeated.frames
            ):
                step.repeated = kept.repeated
        for key, history in fork.histories.items():
            self.turns[key][:0] = history.turns
