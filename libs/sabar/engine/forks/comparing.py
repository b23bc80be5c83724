"""Two runs' steps, side by side."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sabar.contracts.base import Json
from sabar.contracts.forks import Aspect, StepPair
from sabar.contracts.runs import StepView


def compare(left: Sequence[StepView], right: Sequence[StepView]) -> tuple[StepPair, ...]:
    """In the left run's order. A step that it lacks comes after the right run's step before."""
    lefts, rights = {step.id: step for step in left}, {step.id: step for step in right}
    extra: defaultdict[str | None, list[str]] = defaultdict(list)
    last = None
    for id_ in rights:
        if id_ in lefts:
            last = id_
        else:
            extra[last].append(id_)
    order = [*extra[None], *(each for id_ in lefts for each in (id_, *extra.get(id_, ())))]
    return tuple(_pair(id_, lefts.get(id_), rights.get(id_)) for id_ in order)


def _pair(id_: str, left: StepView | None, right: StepView | None) -> StepPair:
    if left is None or right is None:
        return StepPair(
            id=id_, change="only_left" if left else "only_right", left=left, right=right
        )
    differs, reused = tuple(_differences(left, right)), left.reused or right.reused
    change: Json = "changed" if differs else "reused" if reused else "same"
    return StepPair(id=id_, change=change, differs=differs, left=left, right=right)


def _differences(left: StepView, right: StepView) -> Iterator[Aspect]:
    # A reused step has only a result.
    both_ran = not (left.reused or right.reused)
    aspects: dict[Aspect, bool] = {
        "status": left.status != right.status,
        "ports": left.ports != right.ports,
        "input": both_ran and left.input != right.input,
        "output": _given(left) != _given(right),
        "error": left.error != right.error,
        "scores": left.scores != right.scores,
        "calls": both_ran and _calls(left) != _calls(right),
    }
    return (aspect for aspect, differs in aspects.items() if differs)


def _given(step: StepView) -> Json:
    """A file that is made again has another id."""
    output = step.output
    return output and (output.raw, output.parsed, [(f.name, f.size) for f in output.files])


def _calls(step: StepView) -> Json:
    """Without retries or results. An action's one call is told by the step's input."""
    calls = (call for call in step.calls if call.attempt == 1 and call.kind != "action")
    return [(call.kind, call.name, call.model, call.input) for call in calls]
