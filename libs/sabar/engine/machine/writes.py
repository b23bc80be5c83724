"""Track which writes a run has made, and which it may have made."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal

from sabar.contracts import facts as f
from sabar.contracts.channels import REPLY
from sabar.contracts.failures import Failure
from sabar.contracts.runs import Write
from sabar.contracts.transcript import ToolMessage
from sabar.engine.agent.prompts import without_result
from sabar.engine.machine.calls import Call, ChildRunCall, FunctionCall, PersonCall, WorkerCall
from sabar.engine.machine.records import replace
from sabar.engine.machine.state import OpenWrite, RunState, Step, ToolWrite, Writes

_KEPT_TOOL_WRITES = 20
_KEPT_RESULT_CHARS = 1000
_NEVER_SENT = {
    "egress_denied",
    "host_key_unpinned",
    "insufficient_scope",
    "invalid_header",
    "invalid_mail",
    "invalid_setting",
    "invalid_url",
    "login_refused",
    "mail_refused",
    "mcp_session_lost",
    "not_found",
    "oauth_discovery",
    "oauth_refused",
    "oauth_unavailable",
    "sql_error",
    "sql_refused",
    "sql_timeout",
    "ssh_auth",
    "ssh_refused",
    "tls_failed",
    "too_many_rows",
    "unreachable",
}

_Ending = f.ToolReturned | f.StepPaused | f.StepEnded
NotWritten = f.StepHeld | f.StepSlept | f.CallOnlyRead


def writes_of(state: RunState) -> tuple[Write, ...]:
    """List the run's writes by name. One that is still open counts as unknown."""
    counts = Counter(dict(state.writes.counts))
    counts.update((each.name, "unknown") for each in state.writes.open.values())
    return tuple(
        Write(name=name, outcome=outcome, count=count)
        for (name, outcome), count in sorted(counts.items())
    )


def names_of(writes: Iterable[Write], outcome: str) -> str:
    """Name those with the given outcome, as in `refund, mail (2 times)`."""
    alike = (each for each in writes if each.outcome == outcome)
    return ", ".join(w.name + (f" ({w.count} times)" if w.count > 1 else "") for w in alike)


def with_what_was_done(message: str, writes: Collection[Write]) -> str:
    """Add a run's writes to the message of its failure, for a client that shows only that."""
    for outcome, opening in (("done", "Already done"), ("unknown", "May have been done")):
        if names := names_of(writes, outcome):
            message = f"{message.removesuffix('.')}. {opening}: {names}"
    return message


def with_writes(state: RunState, step: Step, fact: f.CallSent | NotWritten | _Ending) -> RunState:
    """Fold a fact into the run's writes. `step` already has a tool's result, and `state` not."""
    writes = state.writes
    if isinstance(fact, f.CallSent):
        writes = _sent(writes, step)
    elif isinstance(fact, NotWritten):
        writes = _forgotten(writes, state.steps[step.id], fact)
    elif step.id in writes.open:
        writes = _ended(state, step, fact)
    if isinstance(fact, f.StepEnded) and fact.failure and (fact.ports or fact.contained) and writes:
        of_agent = writes.before_agent_failure or bool(step.agent and step.frame == f.TOP)
        writes = replace(writes, before_failure=True, before_agent_failure=of_agent)
    return state if writes is state.writes else replace(state, writes=writes)


def _forgotten(writes: Writes, before: Step, fact: NotWritten) -> Writes:
    """Forget a write that was held back or only read, unless some of it may be done."""
    sent = writes.open.get(before.id)
    if not (sent and isinstance(before.call, WorkerCall)) or sent.doubted:
        return writes
    if isinstance(fact, f.StepHeld) and fact.failure.may_have_written:
        return writes
    return replace(writes, open=writes.open.remove(before.id))


def _sent(writes: Writes, step: Step) -> Writes:
    match call := step.call:
        case PersonCall() if call.ask.kind in ("tool", "step"):
            return replace(writes, asked_approval=True)
        case WorkerCall() if call.action.type == REPLY:
            return writes
        case WorkerCall() | ChildRunCall() | FunctionCall() if call.action.writes:
            sent = OpenWrite(call.name, doubted=step.id in writes.open)
            return replace(writes, open=writes.open.insert(step.id, sent))
        case _:
            return writes


def _ended(state: RunState, step: Step, fact: _Ending) -> Writes:
    writes, before = state.writes, state.steps[step.id]
    sent, closed = writes.open[step.id], replace(writes, open=writes.open.remove(step.id))
    if fact.failure and not sent.doubted and changed_nothing(before.call, fact.failure):
        return closed
    fails_the_run = isinstance(fact, f.StepEnded) and not (fact.ports or fact.contained)
    if fails_the_run or isinstance(fact, f.StepPaused):
        return writes  # Another try may still settle it.
    outcome: Literal["done", "unknown"] = "unknown" if fact.failure else "done"
    key = sent.name, outcome
    writes = replace(closed, counts=writes.counts.insert(key, writes.counts.get(key, 0) + 1))
    if isinstance(fact, f.ToolReturned) and state.origin and state.origin.turn:
        by_tools = (*writes.by_tools, _tool_write(before, step))[-_KEPT_TOOL_WRITES:]
        return replace(writes, by_tools=by_tools)
    return writes


def changed_nothing(call: Call | None, failure: Failure) -> bool:
    """True if the write never left, or was refused. A child run may fail after its own writes."""
    if not (isinstance(call, WorkerCall | FunctionCall) and call.action.writes):
        return False
    if failure.may_have_written:
        return False
    if failure.trouble and not failure.trouble.sent_at:
        return True
    return failure.code in _NEVER_SENT or (failure.code == "http_status" and not failure.retryable)


def _tool_write(before: Step, step: Step) -> ToolWrite:
    assert before.agent is not None
    assert step.agent is not None
    result = step.agent.transcript[-1]
    assert isinstance(result, ToolMessage)
    if "tool_results" in step.agent.guards:
        result = without_result(result)
    result = result.cut(_KEPT_RESULT_CHARS).model_copy(update={"images": ()})
    return ToolWrite(step.node, before.agent.open_calls[0], result)
