"""Fold the facts of a pause: the run stops, goes on, or has its timeouts extended."""

from collections.abc import Iterable
from typing import assert_never

from sabar.contracts import facts as f
from sabar.contracts.pauses import Span, joined, seconds_in
from sabar.engine.machine.calls import Call, ChildRunCall, FunctionCall
from sabar.engine.machine.records import replace
from sabar.engine.machine.state import RunPause, RunState

PauseFact = f.RunPaused | f.RunResumed | f.TimeoutsExtended


def apply_pause_fact(state: RunState, fact: PauseFact) -> RunState:
    match fact:
        case f.RunPaused():
            return replace(state, pause=RunPause(fact.workflow, fact.at))
        case f.RunResumed():
            return replace(state, pause=None)
        case f.TimeoutsExtended():
            return _extended(state, fact.spans)
        case _:
            assert_never(fact)


def _extended(state: RunState, spans: Iterable[Span]) -> RunState:
    """Move each deadline on by the paused time since it was set, counting no moment twice."""
    counted, whole = state.paused_spans, joined((*state.paused_spans, *spans))
    began = state.retried_at or state.started_at or 0

    def gained(since: float) -> float:
        return seconds_in(whole, max(since, began)) - seconds_in(counted, max(since, began))

    # Steps that share a deadline must go on sharing it: that is how its owner is found.
    set_at = {state.deadline: began}
    for step in state.running:
        set_at[step.deadline] = min(step.began_at, set_at.get(step.deadline, step.began_at))
    moved = {old: old and old + gained(since) for old, since in set_at.items()}
    steps = state.steps
    for step in state.running:
        call = step.call and _later(step.call, gained(step.call.sent_at))
        steps = steps.insert(step.id, replace(step, deadline=moved[step.deadline], call=call))
    return replace(state, steps=steps, deadline=moved[state.deadline], paused_spans=whole)


def _later(call: Call, seconds: float) -> Call:
    """Move on the time limit that a call carries. A worker's starts only when its work does."""
    if isinstance(call, FunctionCall):
        return replace(call, sent_at=call.sent_at + seconds)
    if isinstance(call, ChildRunCall) and call.action.deadline:
        action = call.action.model_copy(update={"deadline": call.action.deadline + seconds})
        return replace(call, action=action)
    return call
