"""The route that gives a run what it awaits from its caller: a function's result, or an answer."""

import secrets
from typing import Annotated, Self

from fastapi import Response
from pydantic import Field, model_validator

from sabar.contracts.access import Actor
from sabar.contracts.approvals import PersonsDecision
from sabar.contracts.base import Json, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import AnswerCall
from sabar.contracts.runs import Run
from sabar.contracts.values import Output
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import awaited_by, view_of
from sabar.runtime.runs.approval_decisions import ApprovalDecisions
from sabar.runtime.storage.approvals import Approvals
from sabar_api.routing import Caller, api_router
from sabar_api.run_response import run_response
from sabar_api.wiring import TheApprovals, TheDecisions, TheLog, TheSignaller, TheSummaries

router = api_router("runs")


class CallResult(UserInput):
    result: Json = None
    error: Annotated[str, Field(min_length=1)] | None = None
    """Tells the model that the function failed, in place of a result."""

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if ("result" in self.model_fields_set) == (self.error is not None):
            raise ValueError("give either `result` or `error`")
        return self


@router.post(
    "/runs/{run_id}/calls/{call}",
    response_model=Run,
    responses={202: {"model": Run, "description": "Stored, and still to be taken"}},
)
async def answer_call(
    approvals: TheApprovals,
    decisions: TheDecisions,
    log: TheLog,
    signaller: TheSignaller,
    summaries: TheSummaries,
    caller: Caller,
    run_id: str,
    call: str,
    given: CallResult,
) -> Response:
    """Post the result of a call in the run's `awaiting`. Of several results, the first counts."""

    def awaits(state: RunState) -> bool:
        return any(step.call and step.call.id == call for step in state.asking)

    summary = await summaries.get(caller.org, run_id)
    state = await log.load(caller.org, run_id)
    if any(each.kind == "question" and each.call == call for each in awaited_by(state)):
        await _answer_question(approvals, decisions, caller.org, caller.actor, state, call, given)
        return run_response(view_of(await log.load(caller.org, run_id), summary))
    signal = AnswerCall(
        org=caller.org,
        run=run_id,
        id=secrets.token_hex(12),
        call=call,
        output=None if given.error else Output.of(given.result),
        failure=SabarError("function_failed", given.error).failure if given.error else None,
    )
    if awaits(state):
        state = await signaller.send_and_wait(signal, lambda state: not awaits(state))
    if awaits(state):
        return run_response(view_of(state, summary), 202)
    if call not in state.answers:
        raise SabarError("conflict", f"The run is not waiting for the call '{call}'")
    if state.answers[call] != signal.id:
        raise SabarError("conflict", f"The call '{call}' already has its result")
    return run_response(view_of(state, summary))


async def _answer_question(
    approvals: Approvals,
    decisions: ApprovalDecisions,
    org: str,
    actor: Actor,
    state: RunState,
    call: str,
    given: CallResult,
) -> None:
    awaited = next(e for e in awaited_by(state) if e.kind == "question" and e.call == call)
    question = await approvals.get(org, awaited.approval or "")
    answer = PersonsDecision(decision="answer", result=given.result)
    await decisions.decide(org, question, actor, answer)
