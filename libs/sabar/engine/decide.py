"""What a message means for a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import ValidationError

from sabar.blocks.base import AgentBlock, CalledBlock, InlineBlock, Outcome
from sabar.blocks.control import CollectBlock, LoopBlock, SplitBlock, TimerBlock
from sabar.blocks.people import PersonBlock
from sabar.blocks.scoring import ScoringBlock
from sabar.blocks.screens import ScreenBlock
from sabar.blocks.tools import ToolResource, ToolsTrigger
from sabar.contracts import facts as f
from sabar.contracts import messages as m
from sabar.contracts.approvals import Ask, Verdict
from sabar.contracts.base import Json
from sabar.contracts.failures import Failure, SabarError, invalid_settings
from sabar.contracts.limits import Limits
from sabar.contracts.runs import Post
from sabar.contracts.transcript import ChatMessage
from sabar.contracts.values import Output
from sabar.engine import (
    agent_loop,
    guarding,
    people,
    repetition,
    scoring,
    screening,
    simulating,
    tool_calls,
)
from sabar.engine.decision import Decision, unknown_costs
from sabar.engine.forks.recalling import with_kept
from sabar.engine.forks.replay import replays
from sabar.engine.placing import Placed
from sabar.engine.plan import Plan
from sabar.engine.state import RunState, Step


@dataclass(frozen=True)
class Recalled:
    """The history that a step asked for. It is given within the same commit, so never sent."""

    step: str
    messages: tuple[ChatMessage, ...]
    stored_as: str | None = None
    """As in `Recall`."""


@dataclass(frozen=True)
class Queued:
    """In place of `Recalled`: another pass is at work under the key that the step asked for."""

    step: str


def decide(
    state: RunState, message: m.Inbound | Recalled | Queued, plan: Plan, limits: Limits, now: float
) -> tuple[list[f.Fact], RunState]:
    """The facts that follow, and the state once they are applied. None for a stale message."""
    decision = Decision(state, plan, limits, now)
    match message:
        case m.StartRun() if state.status == "queued":
            _start(decision, message.origin)
        case m.CallFinished() if not state.ended:
            _take_result(decision, message)
        case Recalled() | Queued() if not state.ended:
            _take_history(decision, message)
        case m.WakeRun():
            _wake(decision, message)
        case m.RetryRun() if state.status == "failed" and message.retries == state.retries:
            _retry(decision, message.deadline)
        case m.AnswerCall() | m.CheckCall():
            _take_signal(decision, message)
        case m.CancelRun() | m.FailRun():
            for fact in stop(state, message, now):
                decision.record(fact)
    _make_moves(decision)
    if decision.state.status == "running" and not decision.state.open:
        decision.record(f.RunEnded(at=now, status="succeeded"))
    return decision.facts, decision.state


def stop(
    state: RunState, message: m.CancelRun | m.FailRun, now: float, partial_reply: Post | None = None
) -> list[f.Fact]:
    """Needs no plan, so that even a run whose workflow cannot be loaded can be ended."""
    if state.ended:
        return []
    if isinstance(message, m.CancelRun):
        end = f.RunEnded(at=now, status="cancelled", partial_reply=partial_reply)
    else:
        end = f.RunEnded(at=now, status="failed", failure=message.failure)
    # The children of a failed run go on, and a retry counts what they used.
    return [*unknown_costs(state.running, now, children=end.status == "cancelled"), end]


def _start(decision: Decision, origin: m.Origin) -> None:
    kind = decision.plan.nodes[origin.trigger].node.type
    decision.record(f.RunStarted(at=decision.now, origin=origin, type=kind))
    for trigger in decision.plan.triggers:
        if trigger != origin.trigger:
            decision.skip(trigger, f.TOP)
    targets = decision.plan.layout.targets
    decision.follow_links(f.TOP, (id_ for each in decision.plan.triggers for id_ in targets[each]))
    if isinstance(decision.plan.triggers[origin.trigger], ToolsTrigger):
        tool_calls.start_for_caller(decision, origin.trigger, origin.event["body"]["tool"])


def _take_history(decision: Decision, history: Recalled | Queued) -> None:
    step, now = decision.state.steps[history.step], decision.now
    assert step.recall is not None
    if isinstance(history, Queued):
        outer = decision.outer_deadline(step.frame)
        decision.record(
            f.HistoryAsked(at=now, step=step.id, recall=step.recall, queued=True, deadline=outer)
        )
        return
    if step.queued:
        deadline = decision.deadline(step.node, step.frame)
        decision.record(f.StepResumed(at=now, step=step.id, deadline=deadline))
    with _failing(decision, step):
        messages = with_kept(decision.state, step, history.messages)
        agent_loop.start_pass(decision, step, messages, history.stored_as)


def _take_result(decision: Decision, result: m.CallFinished) -> None:
    step = decision.state.steps.get(result.step)
    call = step and step.call
    if not (step and call) or (call.call, call.attempt) != (result.call, result.attempt):
        return
    if result.deferred is not None:
        # Not for an earlier send: its signal may be what made the call go out again.
        if result.deferred == call.at and not step.deferred:
            news: dict[str, Json] = {"child": result.child, "awaiting": result.awaiting}
            decision.record(f.CallDeferred(at=decision.now, step=step.id, **news))
        return
    if result.usage:
        usage = result.usage + -step.charged if step.charged else result.usage
        decision.record(
            f.CallCharged(at=decision.now, step=step.id, usage=usage, child=result.child)
        )
    with _failing(decision, step):
        _take_outcome(decision, step, call, result)


def _take_outcome(decision: Decision, step: Step, call: f.CallSent, result: m.CallFinished) -> None:
    if step.screening:
        guarding.take_result(decision, step, result)
    elif call.ask and result.verdict:
        _take_verdict(decision, step, call.ask, result.verdict)
    elif result.failure and people.is_in_doubt(step, result.failure):
        people.doubt(decision, step, result.failure)
    elif call.action and call.action.lists:
        tool_calls.take_listing(decision, step, result)
    elif step.agent is not None:
        agent_loop.take_result(decision, step, step.agent, result)
    elif result.failure is not None:
        decision.fail(step, result.failure)
    else:
        decision.succeed(step, Outcome(result.output or Output()))


def _take_verdict(decision: Decision, step: Step, ask: Ask, verdict: Verdict) -> None:
    decision.record(f.PersonDecided(at=decision.now, step=step.id, verdict=verdict))
    if ask.kind in ("step", "question"):
        people.conclude(decision, step, ask, verdict)
    elif verdict.status in ("approved", "retried"):
        decision.ready.append(step.id)
    elif ask.kind == "tool":
        tool_calls.refuse(decision, step, verdict)
    elif verdict.status != "done":
        people.give_up(decision, step, ask, verdict)
    elif step.agent:
        tool_calls.returned(decision, step, people.settled_output(verdict), None)
    else:
        decision.succeed(step, Outcome(people.settled_output(verdict)))


def _take_signal(decision: Decision, signal: m.AnswerCall | m.CheckCall) -> None:
    for step in decision.state.running:
        if not step.call or step.call.call != signal.call:
            continue
        if isinstance(signal, m.CheckCall):
            decision.record(f.CallResent(at=decision.now, step=step.id))
        elif step.asks_until:
            decision.record(
                f.CallAnswered(at=decision.now, step=step.id, call=signal.call, signal=signal.id)
            )
            _answer(decision, step, signal.output, signal.failure)


def _answer(decision: Decision, step: Step, output: Output | None, failure: Failure | None) -> None:
    assert step.call is not None
    state = decision.state
    result = m.CallFinished(
        org=state.org,
        run=state.run,
        step=step.id,
        call=step.call.call,
        attempt=step.call.attempt,
        output=output,
        failure=failure,
    )
    _take_result(decision, result)


def _wake(decision: Decision, wake: m.WakeRun) -> None:
    for step in decision.state.running:
        if step.timer is None or step.timer > decision.now:
            if step.call and step.queue and step.call.at < wake.drained.get(step.queue, 0):
                decision.record(f.CallResent(at=decision.now, step=step.id))
        elif step.resume_at is not None and step.resume_at <= decision.now:
            _resume(decision, step, step.deadline or decision.deadline(step.node, step.frame))
        elif step.call and step.asks_until and step.asks_until <= decision.now:
            message = f"No result was posted within the timeout of {step.call.timeout:g} s"
            _answer(decision, step, None, Failure(code="timeout", message=message))
        else:
            decision.ready.append(step.id)


def _retry(decision: Decision, deadline: float | None) -> None:
    decision.record(f.RunRetried(at=decision.now, deadline=deadline))
    for step in decision.state.running:
        _resume(decision, step, decision.deadline(step.node, step.frame))
        if step.call:
            # Same call, same attempt: a write that was done meanwhile gives its stored result.
            decision.record(f.CallResent(at=decision.now, step=step.id))


def _resume(decision: Decision, step: Step, deadline: float | None) -> None:
    decision.record(f.StepResumed(at=decision.now, step=step.id, deadline=deadline))
    if step.call is None:
        decision.ready.append(step.id)


def _make_moves(decision: Decision) -> None:
    while decision.ready and not decision.state.ended:
        step = decision.state.steps.get(decision.ready.popleft())
        # A split or loop is listed for each frame that closes, so it may be over or asleep by now.
        if step is None or step.status != "running":
            continue
        if decision.state.step_count > decision.limits.max_run_steps:
            error = decision.limits.exceeded("max_run_steps", "The run")
            decision.abort(step, error.failure.model_copy(update={"node": step.node}))
        elif replays(decision, step):
            continue
        elif decision.is_overdue(step) and not step.holds_frames:
            decision.cut_off([step])
            decision.fail(step, decision.timed_out(step).failure)
        elif step.resume_at is None:
            with _failing(decision, step):
                if step.screening:
                    screening.advance(decision, step, step.screening)
                else:
                    _advance(decision, step, decision.plan.nodes[step.node])


def _advance(decision: Decision, step: Step, placed: Placed) -> None:
    block = placed.block
    match block:
        case ScoringBlock() if step.agent is None:
            scoring.advance(decision, step, block)
        case AgentBlock() | ScoringBlock():
            agent_loop.advance(decision, step, block)
        case CalledBlock():
            _act(decision, step, placed, block)
        case ToolResource():
            tool_calls.call_for_caller(decision, step)
        case PersonBlock():
            people.advance(decision, step, placed)
        case ScreenBlock():
            guarding.screen_input(decision, step)
        case _:
            _advance_inline(decision, step, placed)


def _act(decision: Decision, step: Step, placed: Placed, block: CalledBlock) -> None:
    action = m.Action(
        type=placed.node.type,
        settings=decision.render(step, placed),
        writes=(block.effect or block.usual_effect()) == "write",
        idempotent=block.idempotent,
    )
    if output := simulating.result(decision, step, placed.id, action):
        decision.succeed(step, Outcome(output))
    else:
        decision.act(step, placed, block.queue, block.default_timeout, action)


def _advance_inline(decision: Decision, step: Step, placed: Placed) -> None:
    """The blocks that make no call."""
    block = placed.block
    match block:
        case InlineBlock():
            filled = block.model_validate(decision.render(step, placed))
            decision.succeed(step, filled.evaluate(decision.scene(step)))
        case TimerBlock():
            _wait(decision, step, placed, block)
        case SplitBlock():
            repetition.advance_split(decision, step, block)
        case LoopBlock():
            repetition.advance_loop(decision, step, block)
        case CollectBlock():
            repetition.collect(decision, step)
        case _:
            raise SabarError("unknown_block", f"The block '{placed.node.type}' is not a step")


def _wait(decision: Decision, step: Step, placed: Placed, block: TimerBlock) -> None:
    end = step.ends_at or block.model_validate(decision.render(step, placed)).ends_at(decision.now)
    if end > decision.now:
        decision.sleep(step, "timer", end)
    else:
        decision.succeed(step, Outcome())


@contextmanager
def _failing(decision: Decision, step: Step) -> Iterator[None]:
    try:
        yield
    except (SabarError, ValidationError) as error:
        cause = invalid_settings(error) if isinstance(error, ValidationError) else error
        decision.fail(decision.state.steps[step.id], cause.failure)
