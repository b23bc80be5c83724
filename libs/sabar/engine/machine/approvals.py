"""Ask people for approvals, for answers, and about writes whose outcome is unknown."""

from sabar.blocks.base import Outcome
from sabar.blocks.people import ApprovalSettings, PersonBlock
from sabar.contracts import facts as f
from sabar.contracts.approvals import PersonRequest, Verdict
from sabar.contracts.failures import OUTCOME_UNKNOWN, Failure
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output, as_text
from sabar.engine.definition.bound_node import BoundNode
from sabar.engine.evaluation import simulated_calls
from sabar.engine.machine import channels
from sabar.engine.machine.calls import ActionCall, ListingCall, PersonCall, qualified_name
from sabar.engine.machine.state import Step
from sabar.engine.machine.transition import Transition, call_id


def request(transition: Transition, step: Step, bound: BoundNode, ask: PersonRequest) -> None:
    block = bound.block if isinstance(bound.block, ApprovalSettings) else ApprovalSettings()
    acting = transition.plan.actions.get(bound.id, bound).block
    if setting := next(iter(acting.connections()), None):
        ask = ask.model_copy(update={"connection": getattr(acting, setting)})
    transition.record(
        f.CallSent(
            at=transition.now,
            step=step.id,
            # It takes no call's number, so a write that is sent again keeps its idempotency key.
            call=f"{call_id(step)}-ask{step.tries.attempts}",
            attempt=1,
            node=bound.id,
            queue=Queue.APPROVALS,
            timeout=block.expires,
            ask=block.addressed(ask),
        )
    )


def advance(transition: Transition, step: Step, bound: BoundNode) -> None:
    assert isinstance(bound.block, PersonBlock)
    block = bound.block.model_validate(transition.render(step, bound))
    text, ask = block.post(), block.ask()
    if text and ask is None and channels.destination_of(transition.state):
        channels.say(transition, step, Output(raw=text))
        return
    if text is not None:
        transition.record(f.Posted(at=transition.now, step=step.id, role="assistant", text=text))
    if ask is None:
        transition.succeed(step, Outcome(Output(raw=text or "")))
    elif verdict := simulated_calls.verdict(transition, step, ask):
        conclude(transition, step, ask, verdict)
    else:
        request(transition, step, bound, ask)


def conclude(transition: Transition, step: Step, ask: PersonRequest, verdict: Verdict) -> None:
    block = transition.plan.nodes[step.node].block
    assert isinstance(block, PersonBlock)
    if verdict.status == "answered":
        text = as_text(verdict.result)
        transition.record(f.Posted(at=transition.now, step=step.id, role="user", text=text))
    transition.succeed(step, block.conclude(ask, verdict))


def is_in_doubt(call: ActionCall | ListingCall, failure: Failure) -> bool:
    """True if a person must say whether the call's write was done."""
    # A child run has asked about its own write before it failed.
    return failure.code == OUTCOME_UNKNOWN and call.queue != Queue.CHILDREN


def ask_about_outcome(
    transition: Transition, step: Step, call: ActionCall | ListingCall, failure: Failure
) -> None:
    action = call.action
    ask = PersonRequest(
        kind="outcome",
        tool=qualified_name(call.node, action.offer),
        effect="write",
        message=failure.message,
        arguments=action.settings if action.arguments is None else action.arguments,
    )
    request(transition, step, transition.plan.nodes[call.node], ask)


def settled_output(verdict: Verdict) -> Output:
    """Return the output of a write that a person has marked as done."""
    if verdict.result is not None:
        return Output.of(verdict.result)
    return Output(raw=" ".join(filter(None, ("A person confirmed it was done.", verdict.comment))))


def give_up(transition: Transition, step: Step, call: PersonCall, verdict: Verdict) -> None:
    """Fail the run over a write that nobody has confirmed."""
    # Past retries, `on_error` and the model: any of them could send the write again.
    why = "Nobody settled it in time" if verdict.status == "expired" else "A person failed the run"
    message = ". ".join(filter(None, (call.ask.message, why, verdict.comment)))
    transition.abort(step, Failure(code=OUTCOME_UNKNOWN, message=message, node=call.node))
