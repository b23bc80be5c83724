"""Hold a background run's call while its connection is down or rate limited, for a limited time.

The worker marks the failures after which the call can safely be made again. The orchestrator
wakes the held steps a few at a time: one to probe, and then more as the service takes them.
"""

from collections.abc import Iterator, Sequence

from sabar.contracts import facts as f
from sabar.contracts.failures import Failure
from sabar.contracts.health import CONNECTION_DOWN, CONNECTION_RATE_LIMITED, Patience, Trouble
from sabar.contracts.messages import WakeRun
from sabar.contracts.pauses import seconds_in
from sabar.contracts.runs import AwaitedCall
from sabar.contracts.workflow import Node, Retry
from sabar.engine.definition.plan import Plan
from sabar.engine.machine.calls import GuardrailModelCall, WorkerCall
from sabar.engine.machine.state import RunState, Step
from sabar.engine.machine.transition import Transition

_OWN_FAULT_RETRY = Retry(times=2, delay=1)
"""For a call that fails while others succeed, as it may only have been unlucky."""
_AGAIN_SECONDS = 1
_CALLER_WAIT_SECONDS = 10
_FIRST_TRY = Patience()


def patience_of(state: RunState, plan: Plan, step: Step) -> Patience | None:
    """Say that the step's call waits out an outage. None if it is to fail instead."""
    origin, call = state.origin, step.call
    if not (origin and call) or origin.trial or step.deadline or _is_awaited(state):
        return None
    # A child run has its parent's judge, and no node for it.
    judge = (
        step.screening.judge if step.screening and isinstance(call, GuardrailModelCall) else None
    )
    if judge and (judge.retry or judge.timeout):
        return None
    if any(map(_handles_failure, _nodes_over(plan, step.node, call.node))):
        return None
    wait = step.tries.outage
    return Patience(held=True, failed_at=wait.failed_at) if wait else _FIRST_TRY


def _is_awaited(state: RunState) -> bool:
    """A webhook's caller who has had its response waits no longer."""
    origin = state.origin
    assert origin is not None
    return origin.awaited and not (state.response and not (origin.turn or origin.reply_to))


def _nodes_over(plan: Plan, step_node: str, call_node: str) -> Iterator[Node]:
    for id_ in (step_node, call_node, *plan.layout.around(step_node)):
        if bound := plan.nodes.get(id_):
            yield bound.node


def _handles_failure(node: Node) -> bool:
    return bool(node.retry or node.timeout) or "on_error" in node.model_fields_set


def outlasts(transition: Transition, step: Step, failures: Sequence[Failure]) -> bool:
    """Hold the step's call, or fail the run if it has waited too long. False if it may not wait.

    A call to a model has one failure for each fallback, and waits for any of their connections.
    """
    marked = [(each, each.trouble) for each in failures if each.trouble]
    waiting = [(each, trouble) for each, trouble in marked if trouble.next != "give_up"]
    if not (waiting and _may_wait(transition, step)):
        return False
    now, (failure, trouble) = transition.now, waiting[0]
    if now >= (end := _end_of_wait(transition, step)):
        # In a split, every item left would wait as long, and then fail where no retry reaches.
        transition.abort(step, _given_up(transition, step, failure, trouble))
        return True
    if isinstance(step.call, WorkerCall) and step.call.action.writes and trouble.sent_at:
        failure = failure.model_copy(update={"may_have_written": True})
    delays = (each.retry_after or _AGAIN_SECONDS for each, t in waiting if t.next == "timer")
    awaiting = {t.connection: _awaited(transition, step, each, t) for each, t in waiting[::-1]}
    transition.record(
        f.StepHeld(
            at=now,
            step=step.id,
            failure=failure,
            awaiting=tuple(awaiting.values())[::-1],
            until=min((end, *(now + delay for delay in delays))),
            turns=tuple(f"{t.connection}/{t.route}" for _, t in waiting if t.next == "turn"),
        )
    )
    return True


def retries_own_fault(transition: Transition, step: Step, failure: Failure) -> bool:
    """Give a few more tries to an action that failed twice while others succeeded."""
    if not (failure.trouble and _may_wait(transition, step)):
        return False
    return transition.back_off(step, failure, _OWN_FAULT_RETRY, "call")


def is_hopeless(transition: Transition, failures: Sequence[Failure]) -> bool:
    """True if someone waits for the run, and Sabar's own retries would only delay the error."""

    def lasts(failure: Failure) -> bool:
        if not failure.trouble:
            return not failure.retryable
        is_long = (failure.retry_after or 0) > _CALLER_WAIT_SECONDS
        return is_long or (failure.trouble.down and not failure.trouble.limited)

    return _is_awaited(transition.state) and all(map(lasts, failures))


def take_turns(transition: Transition, wake: WakeRun) -> None:
    """Send again as many held calls as the wake has turns for, those least lately tried first."""
    for turn, calls in wake.turns.items():
        held = [step for step in transition.state.running if step.hold and turn in step.hold.turns]
        for step in sorted(held, key=_tried_at)[:calls]:
            transition.record(
                f.StepResumed(at=transition.now, step=step.id, deadline=step.deadline)
            )
            transition.ready.append(step.id)


def _tried_at(step: Step) -> float:
    return step.tries.outage.tried_at if step.tries.outage else 0


def _may_wait(transition: Transition, step: Step) -> bool:
    is_on = transition.limits.outage_wait_seconds > 0
    return is_on and patience_of(transition.state, transition.plan, step) is not None


def _end_of_wait(transition: Transition, step: Step) -> float:
    since = step.tries.outage.since if step.tries.outage else transition.now
    paused = seconds_in(transition.state.paused_spans, since)
    return since + paused + transition.limits.outage_wait_seconds


def _awaited(transition: Transition, step: Step, failure: Failure, trouble: Trouble) -> AwaitedCall:
    assert step.call is not None
    return AwaitedCall(
        kind="connection",
        run_id=transition.state.run,
        call=step.call.id,
        step=step.id,
        tool=step.call.node,
        arguments=None,
        connection=trouble.connection,
        code=CONNECTION_RATE_LIMITED if trouble.limited else CONNECTION_DOWN,
        message=failure.message,
    )


def _given_up(transition: Transition, step: Step, failure: Failure, trouble: Trouble) -> Failure:
    name, seconds = trouble.connection, transition.limits.outage_wait_seconds
    message = (
        f"The connection '{name}' did not recover within {seconds:g} s "
        f"(SABAR_OUTAGE_WAIT_SECONDS). Retry the run once it works again. {failure.message}"
    )
    return failure.model_copy(update={"message": message, "node": step.node, "retry_after": None})
