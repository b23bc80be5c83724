"""A person's decision, from the API, a chat or a link: checked, stored, then given to its run."""

import time

from sabar.contracts.access import Actor
from sabar.contracts.approvals import CHOICES, ApprovalRequest, PersonsDecision, Verdict
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CheckCall
from sabar.contracts.values import same_json
from sabar.engine.agent import tool_calls
from sabar.engine.machine.state import RunState, Step
from sabar.engine.machine.transition import Transition
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.signals import keep_and_send, once_taken
from sabar.runtime.runs.start import RunRequest, thread_of
from sabar.runtime.storage.run_log import Head


def may_decide(actor: Actor, request: ApprovalRequest) -> bool:
    approvers, starter = request.approvers, request.started_by
    started_it = starter is not None and (starter.kind, starter.id) == (actor.kind, actor.id)
    return (approvers.visitor and started_it) or actor.fits(approvers.role, approvers.members)


async def decide(
    platform: Platform,
    org: str,
    request: ApprovalRequest,
    actor: Actor | None,
    given: PersonsDecision,
    message: str | None = None,
) -> ApprovalRequest:
    """The caller has checked that `actor` may. `message` identifies a chat message that answers."""
    if request.status != "pending":
        raise _over(request)
    verdict = _verdict(request, actor, given)
    head = await platform.log.catch_up(Head(RunState(org, request.run_id)))
    if (step := _awaiting(head.state, request)) is None:
        await platform.approvals.withdraw(org, request.id, head.seq)
        raise _over(await platform.approvals.get(org, request.id))
    if verdict.edited and request.kind == "tool":
        await _check_edit(platform, head.state, step, verdict.arguments)
    decided = await platform.approvals.end(org, request, verdict, message)
    if decided is None:
        raise _over(await platform.approvals.get(org, request.id))
    await once_taken(
        platform,
        org,
        request.run_id,
        lambda: deliver(platform, org, decided),
        lambda state: _awaiting(state, request) is None,
    )
    return decided


async def deliver(platform: Platform, org: str, request: ApprovalRequest) -> None:
    """Safe to repeat, which the approval service does until this has finished once."""
    verdict = request.verdict
    if verdict and verdict.by and request.kind != "question":
        details = {"run": request.run_id, "tool": request.tool, "edited": verdict.edited}
        action = f"approval.{verdict.status}"
        await platform.audit.record(org, verdict.by, action, request.id, details, once=request.id)
    signal = CheckCall(org=org, run=request.run_id, id=request.id, call=request.call)
    await keep_and_send(platform, signal)
    await platform.approvals.delivered(org, request.id)


async def answer_open_question(
    platform: Platform, message: RunRequest, *, only_as: Actor | None = None
) -> str | None:
    """If its conversation has an open question, a message answers it. Gives the run that asked.

    With `only_as`, a question that this actor may not decide is passed over.
    """
    text, org = message.event["body"], message.release.org
    if message.conversation is None or text in (None, ""):
        return None
    thread = thread_of(message.release.name, message.conversation)
    questions = await platform.approvals.questions(org, [thread], message.run)
    questions = [each for each in questions if only_as is None or may_decide(only_as, each)]
    # The very message that began the asking run, sent again, is no answer to it.
    if questions and not await platform.summaries.table.of(org).count({"_id": message.run}):
        for question in questions:
            if await answer_in_chat(platform, org, question, message.actor, text, message.run):
                return question.first_run
    return None


async def answer_in_chat(
    platform: Platform,
    org: str,
    question: ApprovalRequest,
    actor: Actor | None,
    text: Json,
    id_: str,
) -> bool:
    """False if something else came first, which leaves the message to begin a run."""
    if question.status != "pending":
        return True  # This very message, sent again.
    try:
        given = PersonsDecision(decision="answer", result=text)
        await decide(platform, org, question, actor, given, id_)
    except SabarError as error:
        if error.failure.code != "conflict":
            raise
        return bool(
            await platform.approvals.table.of(org).count({"_id": question.id, "message_id": id_})
        )
    return True


def _verdict(request: ApprovalRequest, actor: Actor | None, given: PersonsDecision) -> Verdict:
    choices, fields = CHOICES[request.kind], given.model_dump(exclude_none=True)
    if given.decision not in choices:
        raise SabarError("invalid_request", f"The decision here is {' or '.join(choices)}")
    if "result" in fields and given.decision not in ("done", "answer"):
        raise SabarError("invalid_request", "A `result` goes only with `done` or `answer`")
    if given.decision == "answer" and "result" not in fields:
        raise SabarError("invalid_request", "Give the answer as `result`")
    edited = "arguments" in fields and not same_json(given.arguments, request.arguments)
    if edited and given.decision in ("retry", "done", "answer"):
        raise SabarError("invalid_request", "Arguments can be edited only with `approve`")
    edited = edited and given.decision == "approve"
    return Verdict(
        status=choices[given.decision],
        by=actor,
        edited=edited,
        arguments=given.arguments if edited else None,
        result=given.result,
        comment=(given.comment or "").strip() or None,
    )


async def _check_edit(platform: Platform, state: RunState, step: Step, arguments: Json) -> None:
    assert state.origin is not None
    plan = await platform.workflows.plan(state.org, state.origin.definition)
    try:
        tool_calls.check_edit(
            Transition(state, plan, platform.settings, time.time()), step, arguments
        )
    except SabarError as error:
        raise SabarError("invalid_arguments", error.failure.message) from None


def _awaiting(state: RunState, request: ApprovalRequest) -> Step | None:
    return next((s for s in state.running if s.call and s.call.call == request.call), None)


def _over(request: ApprovalRequest) -> SabarError:
    verdict = request.verdict
    if verdict and verdict.by:
        return SabarError("conflict", f"Already decided by {verdict.by.name}: {verdict.status}")
    # One that is still pending was refused for being past its time.
    ending = "has expired" if request.status in ("pending", "expired") else f"is {request.status}"
    return SabarError("conflict", f"This request {ending}")
