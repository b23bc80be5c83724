"""Withdraw the requests to people that a run no longer waits for."""

from collections.abc import Sequence

from sabar.contracts import facts as f
from sabar.engine.machine.calls import PersonCall
from sabar.engine.machine.state import RunState
from sabar.runtime.storage.approvals import Approvals, approval_id
from sabar.runtime.storage.run_log import Head


async def withdraw_dropped(
    approvals: Approvals, before: RunState, head: Head, facts: Sequence[f.Fact]
) -> None:
    """If a crash skips one, it is withdrawn when someone tries to decide it."""
    state = head.state
    decided = {fact.step for fact in facts if isinstance(fact, f.PersonDecided)}
    steps = [*before.running, *(state.steps[step] for step in state.open if state.ended)]
    asked = {s.call.id for s in steps if isinstance(s.call, PersonCall) and s.id not in decided}
    if asked:
        for call in asked - {step.call.id for step in state.running if step.call}:
            await approvals.withdraw(state.org, approval_id(state.run, call), head.seq)
