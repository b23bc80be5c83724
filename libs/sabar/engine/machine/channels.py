"""Complete the message that a channel's run begins with, and send what the run says back.

Both are calls of the trigger's node: one in the trigger's own step, one in a last step.
"""

from sabar.blocks.base import Outcome
from sabar.contracts import facts as f
from sabar.contracts import messages as m
from sabar.contracts.base import Json
from sabar.contracts.channels import RECEIVE, REPLY, Destination, Received
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output
from sabar.contracts.workflow import Retry
from sabar.engine.machine.state import RunState, Step
from sabar.engine.machine.transition import Transition
from sabar.engine.machine.views import final_context

_RETRY = Retry(times=12, delay=1, max_delay=300)
"""About 25 minutes, after which an answer is of little use."""
_TIMEOUT = 120


def destination_of(state: RunState) -> Destination | None:
    """Where the run's messages go. A child run asks its questions there, and posts nothing."""
    origin = state.origin
    return origin.reply_to if origin and not origin.ancestors else None


def advance(transition: Transition, step: Step) -> None:
    origin = transition.state.origin
    assert origin is not None
    if step.id != step.node:
        say(transition, step, _answer(transition.state) or Output())
        return
    assert origin.incoming is not None
    settings = {
        "incoming": origin.incoming.model_dump(),
        "text": origin.event.get("body") or "",
        "options": transition.plan.triggers[step.node].model_dump(include={"transcribe"}),
    }
    action = m.Action(type=RECEIVE, settings=settings)
    transition.send(step, step.node, Queue.NETWORK, _TIMEOUT, action)


def say(transition: Transition, step: Step, said: Output) -> None:
    """Send a message to the run's channel. A rare double is better than silence."""
    to = destination_of(transition.state)
    assert to is not None
    settings: dict[str, Json] = {"to": to.model_dump(), "text": said.raw}
    settings |= said.model_dump(include={"files", "citations"})
    action = m.Action(type=REPLY, settings=settings, writes=True, idempotent=True)
    transition.send(step, step.node, Queue.NETWORK, _TIMEOUT, action)


def take_result(
    transition: Transition, step: Step, action: m.Action, result: m.CallFinished
) -> None:
    if failure := result.failure:
        if not transition.back_off(step, failure, _RETRY, "call"):
            transition.fail(step, failure)
    elif action.type == RECEIVE:
        assert result.output is not None
        _take_message(transition, step, Received.model_validate(result.output.parsed))
    elif step.node in transition.plan.triggers:
        transition.succeed(step, Outcome(aside=True))
    else:
        text = action.settings["text"]
        transition.record(f.Posted(at=transition.now, step=step.id, role="assistant", text=text))
        transition.succeed(step, Outcome(Output(raw=text)))


def _take_message(transition: Transition, step: Step, received: Received) -> None:
    transition.record(f.MessageReceived(at=transition.now, step=step.id, message=received))
    origin = transition.state.origin
    assert origin is not None
    ports = ("answered",) if received.answered else Outcome().ports
    transition.succeed(step, Outcome(Output.of(origin.event.get("body")), ports))


def starts_reply(transition: Transition) -> bool:
    """Start the step that sends the answer, once all others have ended. False if none is due."""
    state = transition.state
    if not (destination_of(state) and state.origin):
        return False
    trigger = state.origin.trigger
    step = f"{trigger}/reply"
    while step in transition.plan.nodes:
        step += "_"
    if step in state.steps or _answer(state) is None:
        return False
    transition.record(
        f.StepStarted(
            at=transition.now, step=step, node=trigger, type=REPLY, rank=0, sources=(trigger,)
        )
    )
    transition.ready.append(step)
    return True


def _answer(state: RunState) -> Output | None:
    assert state.origin is not None
    last = final_context(state).last
    # The person's own message, if no step made anything of it, is not sent back.
    if last is None or last is state.steps[state.origin.trigger].context.last:
        return None
    posted = next(iter(state.posts), None)
    if posted and posted.text == last.raw and not last.files:
        return None
    return last if last.raw.strip() or last.files else None
