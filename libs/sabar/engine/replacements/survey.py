"""Read from a failed run's log what its state has forgotten and a retry must know."""

import copy
from dataclasses import dataclass

from sabar.contracts import facts as f
from sabar.contracts.failures import Failure
from sabar.engine.machine.calls import ActionCall, ChildRunCall
from sabar.engine.machine.fold import apply
from sabar.engine.machine.state import RunState, Step
from sabar.engine.machine.transition import call_id
from sabar.engine.machine.writes import changed_nothing


@dataclass(frozen=True, slots=True)
class SentAction:
    """An action that a step has sent, and that has no result yet."""

    call: ActionCall
    doubts: tuple[Failure, ...] = ()
    """The failures of those of its tries that may have written."""


class Survey:
    """Reads facts in order, in memory that does not grow with the log."""

    def __init__(self, state: RunState) -> None:
        self.state = state
        self.nodes: dict[str, None] = {}
        """Those that have had a step, in a closed frame too."""
        self.approved: set[str] = set()
        """The nodes at which a person has approved."""
        self.closed: set[str] = set()
        """The splits and loops of which an item or an iteration has ended."""
        self.has_children = False
        self.facts = 0
        self.ending: int | None = None
        """The place of the last `RunEnded` among the facts."""
        self.replaced: f.RunReplaced | None = None
        self._sent: dict[str, SentAction] = {}

    def read(self, fact: f.Fact) -> None:
        before, self.state = self.state, apply(self.state, fact)
        match fact:
            case f.RunEnded():
                self.ending = self.facts
            case f.RunReplaced():
                self.replaced = fact
            case f.StepStarted():
                self.nodes[fact.node] = None
            case f.FrameClosed():
                self.closed.add(before.steps[fact.step].node)
            case f.CallSent():
                self._read_sent(self.state.steps[fact.step])
            case f.PersonDecided() if sent := self._sent.get(fact.step):
                self._sent[fact.step] = SentAction(sent.call)  # They have settled any doubt.
            case f.StepPaused() | f.StepHeld() | f.StepEnded():
                self._read_ending(before.steps[fact.step], fact)
        self.facts += 1

    def copy(self) -> "Survey":
        """Give a survey that can read how open steps ended, and leave this one as it is."""
        other = copy.copy(self)
        other._sent, other.approved = dict(self._sent), set(self.approved)
        return other

    def sent_by(self, step: Step) -> SentAction | None:
        """The action that an open step would send again."""
        sent = self._sent.get(step.id)
        return sent if sent and sent.call.id == call_id(step) else None

    def _read_sent(self, step: Step) -> None:
        if isinstance(step.call, ActionCall):
            earlier = self.sent_by(step)
            self._sent[step.id] = SentAction(step.call, earlier.doubts if earlier else ())
            self.has_children |= isinstance(step.call, ChildRunCall)

    def _read_ending(self, step: Step, fact: f.StepPaused | f.StepHeld | f.StepEnded) -> None:
        if isinstance(fact, f.StepEnded) and (fact.ports or fact.contained):
            self._sent.pop(step.id, None)
            self.approved.update([step.node] if "approved" in fact.ports else ())
            return
        call, failure = step.call, fact.failure
        if not (failure and isinstance(call, ActionCall) and call.action.writes):
            return
        was_held = isinstance(fact, f.StepHeld) and not failure.may_have_written
        if isinstance(fact, f.StepHeld) and failure.trouble and failure.code == "http_status":
            # An outage marks every write that was sent. This one was answered, and not cut off.
            failure = failure.model_copy(update={"may_have_written": False})
        if not (was_held or isinstance(call, ChildRunCall) or changed_nothing(call, failure)):
            self._sent[step.id] = SentAction(call, (*self._sent[step.id].doubts, failure))
