"""Make the facts that a replacement's log begins with: the failed run's, and how it goes on."""

from collections.abc import Iterable, Mapping

from sabar.contracts import facts as f
from sabar.contracts.limits import Limits
from sabar.contracts.messages import CallFinished, Origin
from sabar.engine.definition.plan import Plan
from sabar.engine.machine.calls import ChildRunCall
from sabar.engine.machine.transition import Transition
from sabar.engine.replacements.changes import has_changed
from sabar.engine.replacements.fit import check_fit, settled_nodes
from sabar.engine.replacements.open_steps import carried
from sabar.engine.replacements.outcomes import check_outcomes, settle
from sabar.engine.replacements.survey import Survey


class _Unlinked(Transition):
    """Ends steps and starts none, since the new version's links decide what follows."""

    def follow_links(self, frame: f.FrameId, targets: Iterable[str]) -> None:
        pass


class Takeover:
    """How a failed run goes on under `new`. Making one raises `Skipped` if it cannot.

    `results` has, by step, how each write that was cut off has ended, or None if that is not known.
    The same arguments give the same facts, so any replica can finish a copy that another began.
    """

    def __init__(
        self,
        survey: Survey,
        old: Plan,
        new: Plan,
        results: Mapping[str, CallFinished | None],
        limits: Limits,
        now: float,
    ) -> None:
        self._plan, self._ending, survey = new, survey.ending, survey.copy()
        settling = _Unlinked(survey.state, old, limits, now)
        settle(settling, results)
        for fact in settling.facts:
            survey.read(fact)
        check_outcomes(survey)
        check_fit(survey, old, new)
        state = survey.state
        steps = [state.steps[id_] for id_ in state.open]
        self.steps = tuple(carried(survey, step, old, new) for step in steps)
        self.closing: list[f.Fact] = [
            *map(_as_reused, settling.facts),
            f.RunInherited(at=now, steps=self.steps),
        ]
        """The facts that follow the copied ones."""
        self.children = {
            each.step: sent.call
            for step, each in zip(steps, self.steps, strict=True)
            if (sent := survey.sent_by(step)) and isinstance(sent.call, ChildRunCall)
        }
        """By step, the calls whose child runs have not given their result."""
        ended = {step.node for step in state.steps.values() if step.ports} - old.triggers.keys()
        self.kept_though_changed = {node for node in ended if has_changed(old, new, node)}
        """The nodes whose results are kept, although the new version changes their settings."""
        settled = settled_nodes(state, old)
        skipped = (step for step in state.steps.values() if step.status == "skipped")
        self._undecided = {step.id for step in skipped if step.node not in settled}
        self._open = set(state.open)

    def copy(self, fact: f.Fact, place: int, origin: Origin) -> f.Fact | None:
        """Give the replacement's form of the failed run's fact at `place`. None leaves it out."""
        match fact:
            case f.RunStarted():
                return fact.model_copy(update={"origin": _as_begun(origin, fact.origin)})
            case f.RunReplaced():
                return None
            case f.RunEnded() if place == self._ending:
                return None
            case f.StepSkipped() if fact.step in self._undecided:
                return None
            case f.StepStarted() if fact.node != origin.trigger:
                return self._placed(fact)
            case _:
                return _as_reused(fact)

    def _placed(self, fact: f.StepStarted) -> f.StepStarted:
        """Ranks decide which branch's value wins, so they must all be of one version."""
        ranks, kind = self._plan.layout.ranks, self._plan.nodes[fact.node].node.type
        changes = {"rank": ranks.get(fact.node, len(ranks))}
        return fact.model_copy(
            update=changes | {"type": kind} if fact.step in self._open else changes
        )


def _as_begun(origin: Origin, first: Origin) -> Origin:
    """Undo what a channel's `MessageReceived` made of the origin, as that fact is copied too."""
    completed = ("event", "speaker", "actor", "reply_to", "incoming")
    return origin.model_copy(update={name: getattr(first, name) for name in completed})


def _as_reused(fact: f.Fact) -> f.Fact:
    is_result = isinstance(fact, f.StepEnded) and (fact.ports or fact.contained)
    return fact.model_copy(update={"reused": True}) if is_result else fact
