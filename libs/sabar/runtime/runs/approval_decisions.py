"""Take decisions on approval requests, from the API, a chat, a button or a link."""

import time

from sabar.contracts.access import Actor
from sabar.contracts.approvals import CHOICES, ApprovalRequest, PersonsDecision, Verdict
from sabar.contracts.base import Json
from sabar.contracts.channels import Received, Speaker
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CheckCall
from sabar.contracts.values import same_json
from sabar.engine.agent import tool_calls
from sabar.engine.machine.state import RunState, Step
from sabar.engine.machine.transition import Transition
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.runs.start import RunRequest, thread_of
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.run_log import Head, RunLog
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Workflows


def may_decide(actor: Actor, request: ApprovalRequest) -> bool:
    """Whether a request's `approvers` let this actor decide it."""
    approvers, starter = request.approvers, request.started_by
    started_it = starter is not None and (starter.kind, starter.id) == (actor.kind, actor.id)
    return (approvers.visitor and started_it) or actor.fits(approvers.role, approvers.members)


def not_an_approver(request: ApprovalRequest) -> SabarError:
    named = request.approvers.members
    who = ", ".join(named) if named else f"a member with the role {request.approvers.role}"
    return SabarError("forbidden", f"This request is for {who} to decide")


class ApprovalDecisions:
    """Check a person's decision on an approval request, store it and signal it to the run."""

    def __init__(
        self,
        approvals: Approvals,
        log: RunLog,
        summaries: Summaries,
        workflows: Workflows,
        audit: Audit,
        signaller: Signaller,
        settings: Settings,
    ) -> None:
        self._approvals = approvals
        self._log = log
        self._summaries = summaries
        self._workflows = workflows
        self._audit = audit
        self._signaller = signaller
        self._settings = settings

    async def decide(
        self,
        org: str,
        request: ApprovalRequest,
        actor: Actor | None,
        given: PersonsDecision,
        message: str | None = None,
        pressed_by: Speaker | None = None,
    ) -> ApprovalRequest:
        """Store a decision, and give the run a moment to take it.

        The caller has checked that `actor` may decide. `message` is the id of a chat message
        or of a press.
        """
        if request.status != "pending":
            raise _already_ended(request)
        verdict = _verdict(request, actor, given).model_copy(update={"pressed_by": pressed_by})
        head = await self._log.catch_up(Head(RunState(org, request.run_id)))
        if (step := _waiting_step(head.state, request)) is None:
            await self._approvals.withdraw(org, request.id, head.seq)
            raise _already_ended(await self._approvals.get(org, request.id))
        if verdict.edited and request.kind == "tool":
            await self._check_edit(head.state, step, verdict.arguments)
        decided = await self._approvals.end(org, request, verdict, message)
        if decided is None:
            raise _already_ended(await self._approvals.get(org, request.id))
        await self._signaller.wait_until_taken(
            org,
            request.run_id,
            lambda: self.deliver(org, decided),
            lambda state: _waiting_step(state, request) is None,
        )
        return decided

    async def deliver(self, org: str, request: ApprovalRequest) -> None:
        """Audit a stored decision and signal it. The approval service repeats this if it fails."""
        verdict = request.verdict
        if verdict and verdict.by and request.kind != "question":
            details = {"run": request.run_id, "tool": request.tool, "edited": verdict.edited}
            if presser := verdict.pressed_by:
                details |= {"channel": presser.channel, "user": presser.id}
            action = f"approval.{verdict.status}"
            await self._audit.record(org, verdict.by, action, request.id, details, once=request.id)
        signal = CheckCall(org=org, run=request.run_id, id=request.id, call=request.call)
        await self._signaller.send(signal)
        await self._approvals.delivered(org, request.id)

    async def answer_open_question(
        self, message: RunRequest, *, only_as: Actor | None = None
    ) -> str | None:
        """Answer its conversation's open question with a message, and give the run that asked.

        With `only_as`, a question that this actor may not decide is passed over.
        """
        text, org = message.event["body"], message.release.org
        if message.conversation is None or text in (None, ""):
            return None
        thread = thread_of(message.release.name, message.conversation)
        questions = await self._approvals.questions(org, [thread], message.run)
        questions = [each for each in questions if only_as is None or may_decide(only_as, each)]
        # The very message that began the asking run, sent again, is no answer to it.
        if questions and not await self._summaries.exists(org, message.run):
            for question in questions:
                if await self.answer_in_chat(org, question, message.actor, text, message.run):
                    return question.first_run
        return None

    async def answer_question_of(
        self, org: str, thread: str, sender: Received, text: str, message: str, sent_at: float
    ) -> str | None:
        """Answer a question that a channel's message came after, and give the run that asked."""
        for question in await self._approvals.questions(org, [thread], message):
            is_later = question.created_at.timestamp() <= sent_at
            fits = is_later and await self._is_put_to(org, question, sender)
            if fits and await self.answer_in_chat(org, question, sender.actor, text, message):
                return question.first_run
        return None

    async def _is_put_to(self, org: str, question: ApprovalRequest, sender: Received) -> bool:
        """A colleague's remark in the thread is no answer to a question for the speaker."""
        if question.approvers.visitor and (
            asked := await self._approvals.speaker_of(org, question.id)
        ):
            return sender.speaker is not None and sender.speaker.key == asked.key
        return sender.actor is not None and may_decide(sender.actor, question)

    async def answer_in_chat(
        self,
        org: str,
        question: ApprovalRequest,
        actor: Actor | None,
        text: Json,
        id_: str,
    ) -> bool:
        """Answer a question with a chat message. False if another answer came first."""
        if question.status != "pending":
            return True  # This very message, sent again.
        try:
            given = PersonsDecision(decision="answer", result=text)
            await self.decide(org, question, actor, given, id_)
        except SabarError as error:
            if error.failure.code != "conflict":
                raise
            return await self._approvals.was_ended_by(org, question.id, id_)
        return True

    async def _check_edit(self, state: RunState, step: Step, arguments: Json) -> None:
        assert state.origin is not None
        plan = await self._workflows.plan(state.org, state.origin.definition)
        try:
            tool_calls.check_edit(
                Transition(state, plan, self._settings, time.time()), step, arguments
            )
        except SabarError as error:
            raise SabarError("invalid_arguments", error.failure.message) from None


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


def _waiting_step(state: RunState, request: ApprovalRequest) -> Step | None:
    return next((s for s in state.running if s.call and s.call.id == request.call), None)


def _already_ended(request: ApprovalRequest) -> SabarError:
    verdict = request.verdict
    if verdict and verdict.by:
        return SabarError("conflict", f"Already decided by {verdict.by.name}: {verdict.status}")
    # One that is still pending was refused for being past its time.
    ending = "has expired" if request.status in ("pending", "expired") else f"is {request.status}"
    return SabarError("conflict", f"This request {ending}")
