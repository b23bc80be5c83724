"""Read a row's scores, cost and time from the log of its run."""

from collections import defaultdict
from statistics import fmean

from sabar.blocks.scoring import ScoringBlock
from sabar.contracts import facts as f
from sabar.contracts.base import Json
from sabar.contracts.evaluations import Scorecard
from sabar.contracts.failures import BUDGET_EXCEEDED
from sabar.contracts.scores import Score
from sabar.contracts.transcript import Usage
from sabar.engine.definition.plan import Plan
from sabar.engine.machine.fold import apply
from sabar.engine.machine.state import RunState, Step
from sabar.engine.machine.views import result_of

_LONGEST_ANSWER = 2000
_LONGEST_REASON = 1000


class ScorecardBuilder:
    """Builds a row's scorecard from its run's facts, read in order.

    Without the plan, its judges' cost and time count as the workflow's own.
    """

    def __init__(self, state: RunState, plan: Plan | None) -> None:
        self.state = state
        self._plan = plan
        self._scores: defaultdict[str, list[Score]] = defaultdict(list)
        self._outputs: dict[str, Json] = {}
        self._own, self._judging = Usage(), Usage()
        self._seconds = self._at = 0.0
        self._refused = False

    def read(self, fact: f.Fact) -> None:
        # Time in which only judges were at work, or the run was paused, is not the workflow's.
        running = [] if self.state.pause_cause else self.state.running
        if any(not (self._scores_row(step) or step.holds_frames) for step in running):
            self._seconds += max(0, fact.at - self._at)
        self._at = fact.at
        self._refused |= _is_refusal(fact)
        if isinstance(fact, f.Scored):
            self._outputs |= fact.outputs
            for name, score in fact.scores.items():
                self._scores[name].append(score)
        elif isinstance(fact, f.ModelReplied | f.CallCharged):
            usage = fact.reply.usage if isinstance(fact, f.ModelReplied) else fact.usage
            if self._scores_row(self.state.steps[fact.step]):
                self._judging += usage
            else:
                self._own += usage
        self.state = apply(self.state, fact)

    def card(self) -> Scorecard:
        result = result_of(self.state)
        return Scorecard(
            scores={name: _joined(scores) for name, scores in self._scores.items()},
            outputs=self._outputs,
            answer=result.last_output and result.last_output[:_LONGEST_ANSWER],
            error=result.error,
            usage=self._own,
            judging=self._judging,
            seconds=round(self._seconds, 4),
            refused=self._refused,
        )

    def _scores_row(self, step: Step) -> bool:
        plan = self._plan
        return plan is not None and isinstance(plan.nodes[step.node].block, ScoringBlock)


def _is_refusal(fact: f.Fact) -> bool:
    """True if the fact says that a budget refused a call.

    The run may go on all the same: after a judge, or a node that handles its errors.
    """
    if isinstance(fact, f.Scored):
        gaps = (score for score in fact.scores.values() if score.value is None)
        return any(score.reason.startswith(f"{BUDGET_EXCEEDED}:") for score in gaps)
    failure = fact.failure if isinstance(fact, f.StepEnded | f.RunEnded) else None
    return failure is not None and failure.code == BUDGET_EXCEEDED


def _joined(scores: list[Score]) -> Score:
    """Average the scores that a metric gave in a split or a loop. One gap makes it missing."""
    values = [score.value for score in scores if score.value is not None]
    gaps = [score for score in scores if score.value is None]
    reasons = dict.fromkeys(score.reason for score in gaps or scores if score.reason)
    return Score(value=None if gaps else fmean(values), reason="\n".join(reasons)[:_LONGEST_REASON])
