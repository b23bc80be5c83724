"""A step's exchange with the guardrail service, and with the models that the service asks for."""

from sabar.contracts import facts as f
from sabar.contracts.failures import BUDGET_EXCEEDED, THROTTLED, Failure
from sabar.contracts.guardrails import Judge, Screen
from sabar.contracts.messages import CallFinished
from sabar.contracts.subjects import Queue
from sabar.engine.decision import MODEL_RETRY, MODEL_TIMEOUT, Decision
from sabar.engine.state import Screening, Step

TIMEOUT = 120


def begin(decision: Decision, step: Step, screen: Screen) -> None:
    decision.record(f.ScreeningBegan(at=decision.now, step=step.id, screen=screen))
    decision.ready.append(step.id)


def advance(decision: Decision, step: Step, screening: Screening) -> None:
    if not screening.questions:
        decision.send(step, step.node, Queue.GUARDRAILS, TIMEOUT)
        return
    judge, model = screening.judge, screening.choice.model
    decision.send(step, judge.node, Queue.MODELS, judge.timeout or MODEL_TIMEOUT, model=model)


def is_over(decision: Decision, step: Step, screening: Screening, result: CallFinished) -> bool:
    """If not, this has taken the result and made the next move."""
    now = decision.now
    if result.failure:
        asked = screening.questions and result.failure.code != BUDGET_EXCEEDED
        return not (asked and _tries_again(decision, step, screening.judge, result.failure))
    if result.reply:
        decision.record(f.CallCharged(at=now, step=step.id, usage=result.reply.usage))
        text = result.reply.message.text if result.reply.stop == "end" else ""
        decision.record(f.QuestionAnswered(at=now, step=step.id, text=text))
    elif result.screened and result.screened.questions:
        asked_for = result.screened.questions
        decision.record(f.QuestionsRaised(at=now, step=step.id, questions=asked_for))
    else:
        return True
    decision.ready.append(step.id)
    return False


def _tries_again(decision: Decision, step: Step, judge: Judge, failure: Failure) -> bool:
    if failure.code == THROTTLED:
        decision.sleep(step, "throttled", decision.now + (failure.retry_after or 1))
        return True
    decision.record(f.QuestionFailed(at=decision.now, step=step.id, failure=failure))
    screening = decision.state.steps[step.id].screening
    assert screening is not None
    if screening.switches % len(judge.choices):
        decision.ready.append(step.id)
        return True
    return decision.back_off(step, failure, judge.retry or MODEL_RETRY, "call")
