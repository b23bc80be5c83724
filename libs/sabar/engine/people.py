"""Steps that wait for a person: their own requests, and writes whose outcome is unknown."""

from sabar.blocks.base import Outcome
from sabar.blocks.people import AsksPeople, PersonBlock
from sabar.contracts import facts as f
from sabar.contracts.approvals import Ask, Verdict
from sabar.contracts.failures import OUTCOME_UNKNOWN, Failure
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output, as_text
from sabar.engine import simulating
from sabar.engine.decision import Decision, call_id
from sabar.engine.placing import Placed
from sabar.engine.state import Step


def request(decision: Decision, step: Step, placed: Placed, ask: Ask) -> None:
    block = placed.block if isinstance(placed.block, AsksPeople) else AsksPeople()
    decision.record(
        f.CallSent(
            at=decision.now,
            step=step.id,
            # It takes no call's number, so a write that is sent again keeps its idempotency key.
            call=f"{call_id(step)}-ask{step.attempts}",
            attempt=1,
            node=placed.id,
            queue=Queue.APPROVALS,
            timeout=block.expires,
            ask=block.addressed(ask),
        )
    )


def advance(decision: Decision, step: Step, placed: Placed) -> None:
    assert isinstance(placed.block, PersonBlock)
    block = placed.block.model_validate(decision.render(step, placed))
    if (text := block.post()) is not None:
        decision.record(f.Posted(at=decision.now, step=step.id, role="assistant", text=text))
    if (ask := block.ask()) is None:
        decision.succeed(step, Outcome(Output(raw=text or "")))
    elif verdict := simulating.verdict(decision, step, ask):
        conclude(decision, step, ask, verdict)
    else:
        request(decision, step, placed, ask)


def conclude(decision: Decision, step: Step, ask: Ask, verdict: Verdict) -> None:
    block = decision.plan.nodes[step.node].block
    assert isinstance(block, PersonBlock)
    if verdict.status == "answered":
        text = as_text(verdict.result)
        decision.record(f.Posted(at=decision.now, step=step.id, role="user", text=text))
    decision.succeed(step, block.conclude(ask, verdict))


def is_in_doubt(step: Step, failure: Failure | None) -> bool:
    """A child run has asked about its own write before it failed."""
    unknown = failure is not None and failure.code == OUTCOME_UNKNOWN
    return unknown and step.call is not None and step.call.queue != Queue.CHILDREN


def doubt(decision: Decision, step: Step, failure: Failure) -> None:
    call = step.call
    assert call is not None
    assert call.action is not None
    action = call.action
    ask = Ask(
        kind="outcome",
        tool=f"{call.node}/{action.offer}" if action.offer else call.node,
        effect="write",
        message=failure.message,
        arguments=action.settings if action.arguments is None else action.arguments,
    )
    request(decision, step, decision.plan.nodes[call.node], ask)


def settled_output(verdict: Verdict) -> Output:
    if verdict.result is not None:
        return Output.of(verdict.result)
    return Output(raw=" ".join(filter(None, ("A person confirmed it was done.", verdict.comment))))


def give_up(decision: Decision, step: Step, ask: Ask, verdict: Verdict) -> None:
    """Past retries, `on_error` and the model: any of them could send the write again."""
    assert step.call is not None
    why = "Nobody settled it in time" if verdict.status == "expired" else "A person failed the run"
    message = ". ".join(filter(None, (ask.message, why, verdict.comment)))
    decision.abort(step, Failure(code=OUTCOME_UNKNOWN, message=message, node=step.call.node))
