"""Make a step wait when its connection cannot take its call, which then had no effect.

The call is made again later, under the same id. It uses no retry and keeps its approval.
"""

from collections.abc import Iterable, Iterator

from sabar.blocks.base import Block
from sabar.contracts import facts as f
from sabar.contracts.channels import REPLY
from sabar.contracts.failures import CONSENT_NEEDED, RECONNECT_NEEDED, THROTTLED, Failure
from sabar.contracts.runs import AwaitedCall
from sabar.contracts.subjects import Queue
from sabar.engine.machine import outages
from sabar.engine.machine.calls import ActionCall, ListingCall, WorkerCall
from sabar.engine.machine.state import Step
from sabar.engine.machine.transition import Transition

HOLDING_CODES = frozenset({RECONNECT_NEEDED, CONSENT_NEEDED})
"""These hold a call until its connection changes, or until the failure's `retry_after`."""


def holds_action(
    transition: Transition, step: Step, call: ActionCall | ListingCall, failure: Failure
) -> bool:
    """True if the step now waits to send its action, or its request for tools, again."""
    # A child run or the API's caller may give any code, and has done its work.
    if not isinstance(call, WorkerCall | ListingCall) or call.queue == Queue.CHILDREN:
        return False
    if failure.code == THROTTLED:
        throttle(transition, step, failure)
        return True
    if failure.trouble:
        is_held = outages.outlasts(transition, step, [failure])
        return is_held or outages.retries_own_fault(transition, step, failure)
    plan = transition.plan
    names = list(_connections(plan.actions.get(call.node, plan.nodes[call.node]).block))
    if call.action.type == REPLY:
        names = [call.action.settings["to"]["connection"]]
    if not names and call.action.model:
        names = [call.action.model.connection]
    named = [name for name in names if f"'{name}'" in failure.message]
    return holds(transition, step, ((name, failure) for name in named or names))


def throttle(transition: Transition, step: Step, failure: Failure) -> None:
    now = transition.now
    until = now + (failure.retry_after or 1)
    if failure.may_have_written:  # Only this fact keeps the failure, for the run's list of writes.
        transition.record(
            f.StepHeld(at=now, step=step.id, failure=failure, awaiting=(), until=until)
        )
    else:
        transition.sleep(step, "throttled", until)


def holds(transition: Transition, step: Step, failures: Iterable[tuple[str, Failure]]) -> bool:
    """Hold the step's call for each connection whose failure asks for it. False if none does."""
    reasons = {name: failure for name, failure in failures if failure.code in HOLDING_CODES}
    if not reasons:
        return False
    call, now = step.call, transition.now
    assert call is not None
    awaiting = tuple(
        AwaitedCall(
            kind="connection",
            run_id=transition.state.run,
            call=call.id,
            step=step.id,
            tool=call.node,
            arguments=None,
            connection=name,
            code=failure.code,
            message=failure.message,
        )
        for name, failure in reasons.items()
    )
    times = (now + each.retry_after for each in reasons.values() if each.retry_after)
    failure, until = next(iter(reasons.values())), min(times, default=None)
    transition.record(
        f.StepHeld(at=now, step=step.id, failure=failure, awaiting=awaiting, until=until)
    )
    return True


def _connections(block: Block) -> Iterator[str]:
    yield from (getattr(block, setting) for setting in block.connections())
    for part in block.parts().values():
        yield from _connections(part)
