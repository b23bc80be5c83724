"""Refuse to send a write again, unasked, when it may have been done."""

from collections.abc import Mapping

from sabar.blocks.base import Outcome
from sabar.contracts import facts as f
from sabar.contracts.channels import REPLY
from sabar.contracts.failures import OUTCOME_UNKNOWN, THROTTLED
from sabar.contracts.messages import CallFinished
from sabar.contracts.pauses import WORKFLOW_PAUSED
from sabar.contracts.replacements import Skipped
from sabar.contracts.values import Output
from sabar.engine.agent import tool_calls
from sabar.engine.machine import channels
from sabar.engine.machine.calls import FunctionCall, PersonCall, WorkerCall
from sabar.engine.machine.holds import HOLDING_CODES
from sabar.engine.machine.state import RunState, Step
from sabar.engine.machine.transition import Transition
from sabar.engine.replacements.survey import SentAction, Survey


def unknown(name: str) -> Skipped:
    return Skipped(
        "outcome_unknown",
        f"The write of '{name}' may or may not have happened. Check the other system, then retry "
        "this run alone, on its own version",
    )


def check_outcomes(survey: Survey) -> None:
    """Raise if a retry, even of the very same requests, could repeat a write."""
    state = survey.state
    if state.failure and state.failure.code == OUTCOME_UNKNOWN:
        raise unknown(state.failure.node or "")
    for step in (state.steps[id_] for id_ in state.open):
        if sent := survey.sent_by(step):
            check_resend(sent, changed=False)


def check_resend(sent: SentAction, *, changed: bool) -> None:
    """A write goes again after a failure that `retry` would follow, or if it is idempotent.

    One that was interrupted is idempotent only as the request that it was.
    """
    for failure in sent.doubts:
        is_safe = failure.retryable or sent.call.action.idempotent
        if not is_safe or (changed and failure.may_have_written):
            raise unknown(sent.call.name)


def cut_off_writes(state: RunState) -> list[tuple[Step, WorkerCall]]:
    """List the writes that workers had been sent when the run failed."""
    steps = (state.steps[id_] for id_ in state.open)
    return [(s, s.call) for s in steps if isinstance(s.call, WorkerCall) and s.call.action.writes]


def settle(transition: Transition, results: Mapping[str, CallFinished | None]) -> None:
    """Record how the writes that were cut off have ended. `results` is by step."""
    for step in [transition.state.steps[id_] for id_ in transition.state.open]:
        call = step.call
        if isinstance(call, PersonCall) and call.ask.kind == "outcome":
            raise unknown(call.ask.tool or call.node)
        if isinstance(call, FunctionCall) and call.action.writes:
            raise unknown(call.name)
    for step, call in cut_off_writes(transition.state):
        if (result := results[step.id]) is None:
            raise Skipped(
                "outcome_unknown",
                f"The write of '{call.name}' was under way when the run failed, and has no result "
                "yet. Try again later, or retry this run alone, on its own version",
            )
        _settle(transition, step, call, result)


def _settle(transition: Transition, step: Step, call: WorkerCall, result: CallFinished) -> None:
    at, failure = transition.now, result.failure
    if failure and failure.code == OUTCOME_UNKNOWN:
        raise unknown(call.name)
    if failure and failure.code in (THROTTLED, WORKFLOW_PAUSED, *HOLDING_CODES):
        transition.record(f.StepHeld(at=at, step=step.id, failure=failure, awaiting=()))
    elif failure:
        # Often for the very fault that has been mended, so the call is made again.
        transition.record(
            f.StepPaused(at=at, step=step.id, scope="call", failure=failure, until=at)
        )
    elif call.action.type == REPLY:
        channels.take_result(transition, step, call.action, result)
    elif step.agent:
        tool_calls.take_result(transition, step, call, result)
    else:
        transition.succeed(step, Outcome(result.output or Output()))
