"""Decide which facts follow from each message that a run receives."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import assert_never

from pydantic import ValidationError

from sabar.blocks.base import AgentBlock, CalledBlock, InlineBlock, Outcome
from sabar.blocks.control import CollectBlock, LoopBlock, SplitBlock, TimerBlock
from sabar.blocks.people import PersonBlock
from sabar.blocks.scoring import ScoringBlock
from sabar.blocks.screens import ScreenBlock
from sabar.blocks.tools import ToolResource, ToolsTrigger
from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.contracts import facts as f
from sabar.contracts import messages as m
from sabar.contracts.approvals import Verdict
from sabar.contracts.base import Json
from sabar.contracts.channels import RECEIVE, REPLY
from sabar.contracts.effort import expect
from sabar.contracts.failures import Failure, SabarError, invalid_settings
from sabar.contracts.limits import Limits
from sabar.contracts.runs import Post
from sabar.contracts.transcript import ChatMessage
from sabar.contracts.values import Output
from sabar.engine.agent import documents, loop, tool_calls
from sabar.engine.definition.bound_node import BoundNode
from sabar.engine.definition.plan import Plan
from sabar.engine.evaluation import scoring, simulated_calls, trials
from sabar.engine.forks.memory import with_source_history
from sabar.engine.forks.replay import replay_step
from sabar.engine.guardrails import enforcement, screening
from sabar.engine.machine import approvals, calls, channels, holds, loops, outages, pauses
from sabar.engine.machine.state import RunState, Step, Timer
from sabar.engine.machine.transition import Transition, unknown_costs
from sabar.engine.replacements.resume import follow_new_links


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


def handle_message(
    state: RunState,
    message: m.Inbound | Recalled | Queued | pauses.PauseNews,
    plan: Plan,
    limits: Limits,
    now: float,
    news: pauses.PauseNews | None = None,
) -> tuple[list[f.Fact], RunState]:
    """Return the facts that follow, and the state after them. A stale message gives none.

    `news` is for a run that the message starts or retries, before any of its steps advances.
    """
    transition = Transition(state, plan, limits, now)
    match message:
        case m.StartRun() if state.status == "queued":
            _start(transition, message.origin)
        case m.CallFinished() if not state.ended:
            _take_result(transition, message)
        case Recalled() | Queued() if not state.ended:
            _take_history(transition, message)
        case m.WakeRun():
            _wake(transition, message)
        case m.RetryRun() if state.status == "failed" and message.retries == state.retries:
            _retry(transition, message.deadline)
        case m.AnswerCall() | m.CheckCall():
            _take_signal(transition, message)
        case m.CancelRun() | m.FailRun():
            for fact in stop(state, message, now):
                transition.record(fact)
    news = message if isinstance(message, pauses.PauseNews) else news
    if news and transition.state.status == "running":
        pauses.take_news(transition, news)
    _advance_ready_steps(transition)
    _end_if_done(transition)
    return transition.facts, transition.state


def _end_if_done(transition: Transition) -> None:
    if transition.state.status != "running" or transition.state.open:
        return
    if channels.starts_reply(transition):
        _advance_ready_steps(transition)
    else:
        transition.record(f.RunEnded(at=transition.now, status="succeeded"))


def stop(
    state: RunState, message: m.CancelRun | m.FailRun, now: float, partial_reply: Post | None = None
) -> list[f.Fact]:
    """Return the facts that cancel or fail a run.

    It needs no plan, so that even a run whose workflow cannot be loaded can be ended.
    """
    if state.ended:
        return []
    if isinstance(message, m.CancelRun):
        end = f.RunEnded(at=now, status="cancelled", partial_reply=partial_reply)
    else:
        end = f.RunEnded(at=now, status="failed", failure=message.failure)
    # The children of a failed run go on, and a retry counts what they used.
    return [*unknown_costs(state.running, now, children=end.status == "cancelled"), end]


def _start(transition: Transition, origin: m.Origin) -> None:
    kind = transition.plan.nodes[origin.trigger].node.type
    transition.record(f.RunStarted(at=transition.now, origin=origin, type=kind))
    for trigger in transition.plan.triggers:
        if trigger != origin.trigger:
            transition.skip(trigger, f.TOP)
    targets = transition.plan.layout.targets
    transition.follow_links(
        f.TOP, (id_ for each in transition.plan.triggers for id_ in targets[each])
    )
    if origin.incoming:
        transition.ready.append(origin.trigger)
    if isinstance(transition.plan.triggers[origin.trigger], ToolsTrigger):
        tool_calls.start_for_caller(transition, origin.trigger, origin.event["body"]["tool"])


def _take_history(transition: Transition, history: Recalled | Queued) -> None:
    step, now = transition.state.steps[history.step], transition.now
    assert step.recall is not None
    if isinstance(history, Queued):
        outer = transition.outer_deadline(step.frame)
        transition.record(
            f.HistoryAsked(at=now, step=step.id, recall=step.recall, queued=True, deadline=outer)
        )
        return
    if step.queued:
        deadline = transition.deadline(step.node, step.frame)
        transition.record(f.StepResumed(at=now, step=step.id, deadline=deadline))
    with _fail_step_on_error(transition, step):
        messages = with_source_history(transition.state, step, history.messages)
        loop.start_pass(transition, step, messages, history.stored_as)


def _take_result(transition: Transition, result: m.CallFinished) -> None:
    step = transition.state.steps.get(result.step)
    call = step and step.call
    if not (step and call) or (call.id, call.attempt) != (result.call, result.attempt):
        return
    if result.deferred is not None:
        # Not for an earlier send: its signal may be what made the call go out again.
        if result.deferred == call.sent_at and not call.deferral:
            news: dict[str, Json] = {"child": result.child, "awaiting": result.awaiting}
            news["paused"] = result.paused
            transition.record(f.CallDeferred(at=transition.now, step=step.id, **news))
        return
    if pauses.holds_call(transition, step, result):
        return
    if result.paused_spans:
        pauses.extend_timeouts(transition, result.paused_spans)
        step = transition.state.steps[step.id]
    if result.usage:
        charged = step.tries.charged
        usage = result.usage + -charged if charged else result.usage
        transition.record(
            f.CallCharged(at=transition.now, step=step.id, usage=usage, child=result.child)
        )
    with _fail_step_on_error(transition, step):
        _take_outcome(transition, step, call, result)


def _take_outcome(
    transition: Transition, step: Step, call: calls.Call, result: m.CallFinished
) -> None:
    match call:
        case calls.ModelCall():
            loop.take_model_result(transition, step, result)
        case calls.MemoryCall():
            loop.finish_pass(transition, step)
        case calls.ScreeningCall() | calls.GuardrailModelCall():
            enforcement.take_result(transition, step, result)
        case calls.ReadingCall():
            documents.take_text(transition, step, result)
        case calls.PersonCall():
            _take_person_result(transition, step, call, result)
        case calls.ActionCall() | calls.ListingCall():
            _take_action_result(transition, step, call, result)
        case _:
            assert_never(call)


def _take_action_result(
    transition: Transition,
    step: Step,
    call: calls.ActionCall | calls.ListingCall,
    result: m.CallFinished,
) -> None:
    failure = result.failure
    if result.only_read:
        transition.record(f.CallOnlyRead(at=transition.now, step=step.id))
    if output := simulated_calls.result_of_refused(transition, step, call.action, failure):
        transition.succeed(step, Outcome(output))
    elif failure and approvals.is_in_doubt(call, failure):
        approvals.ask_about_outcome(transition, step, call, failure)
    elif channels.is_transcribing(step):
        channels.take_transcript(transition, step, result)  # Never held: a person is waiting.
    elif failure and holds.holds_action(transition, step, call, failure):
        pass
    elif call.action.type in (RECEIVE, REPLY):
        channels.take_result(transition, step, call.action, result)
    elif isinstance(call, calls.ListingCall):
        tool_calls.take_listing(transition, step, call, result)
    elif step.agent:
        tool_calls.take_result(transition, step, call, result)
    else:
        _end_with(transition, step, result)


def _end_with(transition: Transition, step: Step, result: m.CallFinished) -> None:
    if result.failure:
        transition.fail(step, result.failure)
    else:
        transition.succeed(step, Outcome(result.output or Output()))


def _take_person_result(
    transition: Transition, step: Step, call: calls.PersonCall, result: m.CallFinished
) -> None:
    if result.verdict:
        _take_verdict(transition, step, call, result.verdict)
    elif step.agent:
        # The request could not be made. It is tried again as the pass's model would be.
        loop.take_model_result(transition, step, result)
    else:
        _end_with(transition, step, result)


def _take_verdict(
    transition: Transition, step: Step, call: calls.PersonCall, verdict: Verdict
) -> None:
    transition.record(f.PersonDecided(at=transition.now, step=step.id, verdict=verdict))
    match call.ask.kind:
        case "step" | "question":
            approvals.conclude(transition, step, call.ask, verdict)
        case "tool" | "outcome" if verdict.status in ("approved", "retried"):
            transition.ready.append(step.id)
        case "tool":
            tool_calls.refuse(transition, step, verdict)
        case "outcome" if verdict.status != "done":
            approvals.give_up(transition, step, call, verdict)
        case "outcome" if step.agent:
            tool_calls.record_result(transition, step, approvals.settled_output(verdict), None)
        case "outcome":
            transition.succeed(step, Outcome(approvals.settled_output(verdict)))
        case _:
            assert_never(call.ask.kind)


def _take_signal(transition: Transition, signal: m.AnswerCall | m.CheckCall) -> None:
    if _starts_replacement(transition):
        return
    for step in transition.state.running:
        if not step.call or step.call.id != signal.call:
            continue
        if isinstance(signal, m.CheckCall):
            transition.record(f.CallResent(at=transition.now, step=step.id))
        elif step.asks_until:
            transition.record(
                f.CallAnswered(at=transition.now, step=step.id, call=signal.call, signal=signal.id)
            )
            _answer(transition, step, signal.output, signal.failure)


def _answer(
    transition: Transition, step: Step, output: Output | None, failure: Failure | None
) -> None:
    assert step.call is not None
    state = transition.state
    result = m.CallFinished(
        org=state.org,
        run=state.run,
        step=step.id,
        call=step.call.id,
        attempt=step.call.attempt,
        output=output,
        failure=failure,
    )
    _take_result(transition, result)


def _wake(transition: Transition, wake: m.WakeRun) -> None:
    if _starts_replacement(transition):
        return
    if transition.state.pause:
        pauses.resend_lost_calls(transition, wake)
        return
    outages.take_turns(transition, wake)
    for step in transition.state.running:
        hold = step.hold
        if hold and any(hold.sent_at < wake.changed.get(name, 0) for name in hold.connections):
            _resume(transition, step, step.deadline)
        elif step.timer is None or step.timer > transition.now:
            if step.call and step.queue and step.call.sent_at < wake.drained.get(step.queue, 0):
                transition.record(f.CallResent(at=transition.now, step=step.id))
        elif step.resume_at is not None and step.resume_at <= transition.now:
            _resume(transition, step, step.deadline or transition.deadline(step.node, step.frame))
        elif step.call and step.asks_until and step.asks_until <= transition.now:
            message = f"No result was posted within the timeout of {step.call.timeout:g} s"
            _answer(transition, step, None, Failure(code="timeout", message=message))
        else:
            transition.ready.append(step.id)


def _starts_replacement(transition: Transition) -> bool:
    """Only a replacement has a log while it is queued. Its start is a retry of what it copied."""
    origin = transition.state.origin
    if origin is None or transition.state.status != "queued":
        return False
    _retry(transition, origin.deadline)
    return True


def _retry(transition: Transition, deadline: float | None) -> None:
    if transition.state.replaced_by:
        return
    transition.record(f.RunRetried(at=transition.now, deadline=deadline))
    for step in transition.state.running:
        _resume(transition, step, transition.deadline(step.node, step.frame))
        if step.call:
            # Same call, same attempt: a write that was done meanwhile gives its stored result.
            transition.record(f.CallResent(at=transition.now, step=step.id))
    if transition.state.origin and transition.state.origin.replaces:
        follow_new_links(transition)


def _resume(transition: Transition, step: Step, deadline: float | None) -> None:
    transition.record(f.StepResumed(at=transition.now, step=step.id, deadline=deadline))
    if step.call is None:
        transition.ready.append(step.id)


def _advance_ready_steps(transition: Transition) -> None:
    while transition.ready and not (transition.state.ended or transition.state.pause):
        expect()
        step = transition.state.steps.get(transition.ready.popleft())
        # A split or loop is listed for each frame that closes, so it may be over or asleep by now.
        if step is None or step.status != "running":
            continue
        if transition.state.step_count > transition.limits.max_run_steps:
            error = transition.limits.exceeded("max_run_steps", "The run")
            transition.abort(step, error.failure.model_copy(update={"node": step.node}))
        elif replay_step(transition, step):
            continue
        elif transition.is_overdue(step) and not step.holds_frames:
            transition.abandon_calls([step])
            transition.fail(step, transition.timed_out(step).failure)
        elif transition.is_full and not (step.work or step.call or step.hold or step.resume_at):
            transition.sleep(step, "yielded", transition.now)
        elif step.resume_at is None and step.hold is None:
            with _fail_step_on_error(transition, step):
                if step.screening:
                    screening.advance(transition, step, step.screening)
                else:
                    _advance(transition, step, transition.plan.nodes[step.node])


def _advance(transition: Transition, step: Step, bound: BoundNode) -> None:
    block = bound.block
    match block:
        case ScoringBlock() if step.agent is None:
            scoring.advance(transition, step, block)
        case AgentBlock() | ScoringBlock():
            loop.advance(transition, step, block)
        case CalledBlock():
            _send_action(transition, step, bound, block)
        case ToolResource():
            tool_calls.call_for_caller(transition, step)
        case PersonBlock():
            approvals.advance(transition, step, bound)
        case ScreenBlock():
            enforcement.screen_input(transition, step)
        case ChannelTrigger():
            channels.advance(transition, step)
        case _:
            _advance_inline(transition, step, bound)


def _send_action(transition: Transition, step: Step, bound: BoundNode, block: CalledBlock) -> None:
    action = m.Action(
        type=bound.node.type,
        settings=transition.render(step, bound),
        writes=(block.effect or block.usual_effect()) == "write",
        may_only_read=block.may_only_read(),
        idempotent=block.idempotent,
    )
    if action.may_only_read and trials.is_simulated(transition.state, transition.plan, bound.id):
        # A read really runs. The worker refuses a write, which is simulated then.
        action = action.model_copy(update={"writes": False})
    if output := simulated_calls.result(transition, step, bound.id, action):
        transition.succeed(step, Outcome(output))
    else:
        transition.send_action(step, bound, block.queue, block.default_timeout, action)


def _advance_inline(transition: Transition, step: Step, bound: BoundNode) -> None:
    """Advance a block that makes no call."""
    block = bound.block
    match block:
        case InlineBlock():
            settings = transition.render(step, bound)
            if not type(block).__module__.startswith("sabar."):
                # Later commits refer to these values, so a plug-in must not change them in place.
                settings = deepcopy(settings)
            filled = block.model_validate(settings)
            transition.succeed(step, filled.evaluate(transition.scene(step)))
        case TimerBlock():
            _wait(transition, step, bound, block)
        case SplitBlock():
            loops.advance_split(transition, step, block)
        case LoopBlock():
            loops.advance_loop(transition, step, block)
        case CollectBlock():
            loops.collect(transition, step)
        case _:
            raise SabarError("unknown_block", f"The block '{bound.node.type}' is not a step")


def _wait(transition: Transition, step: Step, bound: BoundNode, block: TimerBlock) -> None:
    if isinstance(step.work, Timer):
        end = step.work.ends_at
    else:
        end = block.model_validate(transition.render(step, bound)).ends_at(transition.now)
    if end > transition.now:
        transition.sleep(step, "timer", end)
    else:
        transition.succeed(step, Outcome())


@contextmanager
def _fail_step_on_error(transition: Transition, step: Step) -> Iterator[None]:
    try:
        yield
    except (SabarError, ValidationError) as error:
        cause = invalid_settings(error) if isinstance(error, ValidationError) else error
        transition.fail(transition.state.steps[step.id], cause.failure)
