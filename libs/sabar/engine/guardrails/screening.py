"""Call the guardrail service for a step, and the models that the service has questions for."""

from sabar.contracts import facts as f
from sabar.contracts.failures import BUDGET_EXCEEDED, THROTTLED, Failure
from sabar.contracts.guardrails import Judge, ScreeningRequest
from sabar.contracts.messages import CallFinished
from sabar.contracts.subjects import Queue
from sabar.engine.machine import holds, outages
from sabar.engine.machine.state import Screening, Step
from sabar.engine.machine.transition import MODEL_RETRY, MODEL_TIMEOUT, Transition

TIMEOUT = 120


def begin(transition: Transition, step: Step, screen: ScreeningRequest) -> None:
    transition.record(f.ScreeningBegan(at=transition.now, step=step.id, screen=screen))
    transition.ready.append(step.id)


def advance(transition: Transition, step: Step, screening: Screening) -> None:
    if not screening.questions:
        transition.send(step, step.node, Queue.GUARDRAILS, TIMEOUT)
        return
    judge, model = screening.judge, screening.choice.model
    transition.send(step, judge.node, Queue.MODELS, judge.timeout or MODEL_TIMEOUT, model=model)


def take_result(
    transition: Transition, step: Step, screening: Screening, result: CallFinished
) -> bool:
    """Return True if this result ends the screening. If not, record it and go on."""
    now = transition.now
    if result.failure:
        asked = screening.questions and result.failure.code != BUDGET_EXCEEDED
        return not (asked and _tries_again(transition, step, screening.judge, result.failure))
    if result.reply:
        transition.record(f.CallCharged(at=now, step=step.id, usage=result.reply.usage))
        text = result.reply.message.text if result.reply.stop == "end" else ""
        transition.record(f.QuestionAnswered(at=now, step=step.id, text=text))
    elif result.screened and result.screened.questions:
        asked_for = result.screened.questions
        transition.record(f.QuestionsRaised(at=now, step=step.id, questions=asked_for))
    else:
        return True
    transition.ready.append(step.id)
    return False


def _tries_again(transition: Transition, step: Step, judge: Judge, failure: Failure) -> bool:
    if failure.code == THROTTLED:
        holds.throttle(transition, step, failure)
        return True
    assert step.screening is not None
    is_last = (step.screening.switches + 1) % len(judge.choices) == 0
    if is_last and outages.outlasts(transition, step, [failure]):
        return True
    if is_last and holds.holds(transition, step, [(step.screening.choice.connection, failure)]):
        return True
    transition.record(f.QuestionFailed(at=transition.now, step=step.id, failure=failure))
    screening = transition.state.steps[step.id].screening
    assert screening is not None
    if screening.switches % len(judge.choices):
        transition.ready.append(step.id)
        return True
    usual = None if outages.is_hopeless(transition, [failure]) else MODEL_RETRY
    return transition.back_off(step, failure, judge.retry or usual, "call")
