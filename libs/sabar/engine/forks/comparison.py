"""Compare two runs, step by step."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sabar.contracts.base import Json
from sabar.contracts.forks import Aspect, ComparedStep, StepPair
from sabar.contracts.runs import StepView
from sabar.contracts.values import Output, same_json
from sabar.engine.forks.step_details import StepDetails

_Sides = tuple[dict[str, Json], ...]
_NOTHING: _Sides = ({}, {})


def compare(
    left: Sequence[StepView],
    right: Sequence[StepView],
    left_details: Mapping[str, StepDetails] | None = None,
    right_details: Mapping[str, StepDetails] | None = None,
) -> tuple[StepPair, ...]:
    """Pair the steps, in the left run's order.

    A step that only the right run has comes after the one that it follows there.
    """
    lefts, rights = {step.id: step for step in left}, {step.id: step for step in right}
    extra: defaultdict[str | None, list[str]] = defaultdict(list)
    last = None
    for id_ in rights:
        if id_ in lefts:
            last = id_
        else:
            extra[last].append(id_)
    order = [*extra[None], *(each for id_ in lefts for each in (id_, *extra.get(id_, ())))]
    details, none = (left_details or {}, right_details or {}), StepDetails()
    return tuple(
        _pair(id_, lefts.get(id_), rights.get(id_), *(each.get(id_, none) for each in details))
        for id_ in order
    )


def _pair(
    id_: str, left: StepView | None, right: StepView | None, was: StepDetails, now: StepDetails
) -> StepPair:
    if left is None or right is None:
        one, other = (step and ComparedStep(**dict(step)) for step in (left, right))
        return StepPair(id=id_, change="only_left" if left else "only_right", left=one, right=other)
    # A reused step has only a result: its settings had no say in it.
    both_ran = not (left.reused or right.reused)
    settings, state = _NOTHING, _NOTHING
    if both_ran and was.settings and now.settings:
        settings = _differences(was.settings, now.settings, {*was.settings, *now.settings})
    if was.last and now.last and (names := was.names_set | now.names_set):
        state = _differences(was.state, now.state, names)
    one, other = (
        ComparedStep(**dict(step), settings=settings[at], state=state[at], response=detail.response)
        for at, (step, detail) in enumerate(((left, was), (right, now)))
    )
    ours, theirs = _aspects(one, both_ran), _aspects(other, both_ran)
    differs = tuple(aspect for aspect in ours if not same_json(ours[aspect], theirs[aspect]))
    change: Json = "changed" if differs else "same" if both_ran else "reused"
    return StepPair(id=id_, change=change, differs=differs, left=one, right=other)


def _differences(left: Mapping[str, Json], right: Mapping[str, Json], names: set[str]) -> _Sides:
    """Of these names, the entries that only one side has or whose values differ."""
    shared = names & left.keys() & right.keys()
    unlike = sorted(names - {name for name in shared if same_json(left[name], right[name])})
    return tuple({name: side[name] for name in unlike if name in side} for side in (left, right))


def _aspects(step: ComparedStep, both_ran: bool) -> dict[Aspect, Json]:
    return {
        "status": step.status,
        "settings": step.settings,
        "state": step.state,
        "ports": step.ports,
        "input": both_ran and step.input,
        "output": _comparable_output(step.output),
        "error": step.error,
        "scores": step.scores,
        "calls": both_ran and _comparable_calls(step),
        "response": step.response,
    }


def _comparable_output(output: Output | None) -> Json:
    """Return an output without its files' ids, which differ when a file is made again."""
    if output is None:
        return None
    files = [(file.name, file.content_type, file.size) for file in output.files]
    return output.raw, output.parsed, files, output.citations


def _comparable_calls(step: StepView) -> Json:
    """List the last try of each call, but for an action's, which the step itself shows."""
    last = {call.id or at: call for at, call in enumerate(step.calls)}.values()
    return [
        (c.kind, c.name, c.model, c.simulated, c.input, _comparable_output(c.output), c.error)
        for c in last
        if c.kind != "action" or c.simulated
    ]
