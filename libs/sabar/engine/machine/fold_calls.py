"""Fold the facts about a step's call: sent, sent again, deferred, charged and decided."""

from typing import TypedDict, assert_never

from sabar.contracts import facts as f
from sabar.contracts.approvals import Verdict
from sabar.contracts.documents import READ_DOCUMENT
from sabar.contracts.messages import Action
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import Usage
from sabar.engine.machine import calls
from sabar.engine.machine.records import replace
from sabar.engine.machine.state import Screening, Step, Tries, Work

CallFact = (
    f.CallSent | f.CallResent | f.CallOnlyRead | f.CallDeferred | f.CallCharged | f.PersonDecided
)


class _Common(TypedDict):
    id: str
    attempt: int
    node: str
    queue: Queue | None
    timeout: float
    sent_at: float


def call_from(sent: f.CallSent, screening: Screening | None) -> calls.Call:
    """Tell a logged call's kind. The log does not name it, so only this infers it."""
    common: _Common = {
        "id": sent.call,
        "attempt": sent.attempt,
        "node": sent.node,
        "queue": sent.queue,
        "timeout": sent.timeout,
        "sent_at": sent.at,
    }
    if screening and screening.questions:
        question = screening.questions[0]
        return calls.GuardrailModelCall(**common, question=question, choice=screening.choice)
    if screening:
        return calls.ScreeningCall(**common, screen=screening.screen)
    if sent.ask:
        return calls.PersonCall(**common, ask=sent.ask)
    if sent.action:
        return _action_call(sent, sent.action, common)
    return calls.MemoryCall(**common) if sent.queue == Queue.RECORDS else calls.ModelCall(**common)


def _action_call(sent: f.CallSent, action: Action, common: _Common) -> calls.Call:
    if action.lists:
        return calls.ListingCall(**common, action=action)
    if action.type == READ_DOCUMENT:
        return calls.ReadingCall(**common, action=action)
    if sent.simulated:
        return calls.SimulatedCall(**common, action=action)
    if sent.queue is None:
        return calls.FunctionCall(**common, action=action)
    if sent.queue == Queue.CHILDREN:
        return calls.ChildRunCall(**common, action=action)
    return calls.WorkerCall(**common, action=action)


def apply_call_fact(step: Step, fact: CallFact) -> Step:
    call, tries = step.call, step.tries
    match fact:
        case f.CallSent():
            call = call_from(fact, step.screening)
            if not isinstance(call, calls.PersonCall):
                tries = replace(tries, attempts=fact.attempt)
            return replace(step, call=call, tries=tries)
        case f.CallResent():
            return replace(step, call=call and replace(call, sent_at=fact.at, deferral=None))
        case f.CallOnlyRead():
            assert isinstance(call, calls.WorkerCall)
            action = call.action.model_copy(update={"writes": False, "idempotent": False})
            return replace(step, call=replace(call, action=action))
        case f.CallDeferred():
            deferral = calls.Deferral(fact.awaiting, fact.paused)
            return replace(step, call=call and replace(call, deferral=deferral))
        case f.CallCharged():
            total = (tries.charged or Usage()) + fact.usage
            return replace(step, tries=replace(tries, charged=total if fact.child else None))
        case f.PersonDecided():
            return _decided(step, fact.verdict)
        case _:
            assert_never(fact)


def _decided(step: Step, verdict: Verdict) -> Step:
    if verdict.status == "approved":
        return replace(step, call=None, tries=replace(step.tries, approval=verdict))
    if verdict.status == "retried":
        return replace(step, call=None, tries=replace(step.tries, outage=None))
    # Any other verdict is the call's result, and the next fact ends the call.
    return replace(step, call=step.call and replace(step.call, deferral=None))


def call_done(step: Step, work: Work | None) -> Step:
    """End the step's call for good, so that its next one starts afresh under a new id."""
    return replace(step, work=work, call=None, tries=Tries(step.tries.call_number + 1))
