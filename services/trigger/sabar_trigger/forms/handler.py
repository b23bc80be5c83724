"""Serve a hosted form: show it, store the run of what is sent, then show what came of it."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic_core import to_json

from sabar.blocks.form_answers import value_of
from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.hosted_form import HostedForm, Sent, WrongAnswers, sent_in
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.engine.machine.views import answer_of
from sabar.runtime.hosting.web.bodies import Bodies, Intake
from sabar.runtime.hosting.web.language import translator_of
from sabar.runtime.hosting.web.problems import headers_for, problem_of, retry_after_of
from sabar.runtime.runs.start import RunRequest
from sabar.runtime.runs.trigger_events import EventStarter, PendingFiles
from sabar.runtime.runs.trigger_secrets import TriggerSecrets
from sabar.runtime.runs.waiter import DEFAULT_WAIT_SECONDS, PendingRun, RunWaiter
from sabar.runtime.security.rate_limits import address_of, buckets_of
from sabar.runtime.storage.backlogs import Backlogs
from sabar.runtime.storage.rates import Rates
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.summaries import Summaries, new_run_id
from sabar.runtime.storage.workflows import Release
from sabar_trigger.forms.pages import Pages
from sabar_trigger.push.request import ReceivedRequest

_RECEIPT = "_sent"
_READ_WHEN_LIMITED = 64 * 1024
"""Over its rate limit, a body is read only if it is this small, to give back what was typed."""
_REFUSALS = {
    413: "The form was not sent, as its files are too large. Go back and choose smaller ones",
    429: "The form was not sent, as too many have come in. Wait a moment, then send it again",
}
_OTHER_REFUSAL = "The form could not be sent. Wait a moment, then send it again"


@dataclass(frozen=True)
class _Visit:
    release: Release
    node: str
    form: HostedForm
    request: Request
    pages: Pages

    @property
    def shows_answer(self) -> bool:
        return self.form.waits_for_result() or self.node in self.release.plan.responding

    def run_of(self, receipt: str) -> str:
        return new_run_id(self.release.org, self.release.key, self.node, "form", receipt)

    def address(self, receipt: str | None = None) -> str:
        """Relative, so that it holds behind a proxy. It keeps the query, for the hidden fields."""
        pairs = [each for each in self.request.query_params.multi_items() if each[0] != _RECEIPT]
        return "?" + urlencode([*pairs, (_RECEIPT, receipt)] if receipt else pairs)


@dataclass(frozen=True)
class FormHandler:
    rates: Rates
    backlogs: Backlogs
    starter: EventStarter
    waiter: RunWaiter
    summaries: Summaries
    log: RunLog
    limits: Limits
    bodies: Bodies

    async def serve(
        self, release: Release, node: str, form: HostedForm, request: Request
    ) -> Response:
        most_bytes = min(self.limits.max_body_bytes, self.limits.max_file_bytes)
        pages = Pages(form, translator_of(request).for_screens, most_bytes)
        visit = _Visit(release, node, form, request, pages)
        if request.method == "POST":
            return await self._take(visit)
        if receipt := request.query_params.get(_RECEIPT):
            return await self._outcome(visit, receipt)
        return _blank(visit)

    async def _take(self, visit: _Visit) -> Response:
        release = visit.release
        with self.bodies.intake(release.org, known=False) as intake:
            stored = await self._store(visit, intake)
        if isinstance(stored, Response):
            return stored
        receipt, pending = stored
        if pending:
            seconds = release.plan.nodes[visit.node].node.timeout or DEFAULT_WAIT_SECONDS
            await self.waiter.answer(pending, seconds, intake.reading, respond=True)
        # So that a reload asks for the outcome, and sends nothing.
        return RedirectResponse(visit.address(receipt), 303)

    async def _store(
        self, visit: _Visit, intake: Intake
    ) -> Response | tuple[str, PendingRun | None]:
        """Give a refusal, or the receipt and the run to wait for."""
        request, read = visit.request, None
        try:
            caller = address_of(request, visit.form.rate())
            await self.rates.take(buckets_of(visit.release, visit.node, caller))
            read = await self._read(request, intake)
            return await self._start(visit, read)
        except Exception as error:
            return await self._refuse(visit, error, read, intake)

    async def _read(self, request: Request, intake: Intake) -> ReceivedRequest:
        return ReceivedRequest(request, await intake.body(request), TriggerSecrets({}), self.limits)

    async def _start(self, visit: _Visit, read: ReceivedRequest) -> tuple[str, PendingRun | None]:
        release, event = visit.release, await visit.form.receive(read)
        if sum(file.size for file in event.attachments) > visit.pages.most_bytes:
            raise self.limits.exceeded("max_file_bytes", "The file")
        receipt, traceparent = await _receipt(event, read.files), read.headers.get("traceparent")
        whole, waits = read.run_event(event, trusted=False), visit.shows_answer
        wanted = RunRequest(
            release, visit.run_of(receipt), visit.node, whole, traceparent, not waits
        )
        if waits:
            wanted = await self.starter.store_files(wanted, read.files)
            return receipt, await self.waiter.start("trigger", wanted)
        await self.backlogs.make_room(release.org, release.name)
        await self.starter.start(wanted, read.files)
        return receipt, None

    async def _refuse(
        self, visit: _Visit, error: Exception, read: ReceivedRequest | None, intake: Intake
    ) -> Response:
        problem, sent = problem_of(visit.request, error), None
        is_wrong = isinstance(error, WrongAnswers)
        usual = _REFUSALS.get(problem.status, _OTHER_REFUSAL)
        message = problem.detail if is_wrong or problem.code == "conflict" else usual
        length = visit.request.headers.get("content-length", "")
        is_small = length.isdecimal() and int(length) <= _READ_WHEN_LIMITED
        with suppress(SabarError):
            if problem.code == "rate_limited" and is_small:
                read = await self._read(visit.request, intake)
            sent = await sent_in(read) if read else None
        if sent is None:
            response = visit.pages.refusal(message, problem.status)
        else:
            mistakes = error.by_field if isinstance(error, WrongAnswers) else {}
            typed = {**_from_link(visit), **sent}
            response = visit.pages.fields(typed, message, mistakes, problem.status)
        response.headers.update({**headers_for(problem.status), **retry_after_of(error)})
        return response

    async def _outcome(self, visit: _Visit, receipt: str) -> Response:
        org, run, pages = visit.release.org, visit.run_of(receipt), visit.pages
        try:
            await self.summaries.get(org, run)
        except SabarError as error:
            if error.failure.code != "not_found":
                raise
            return pages.refusal("This page is no longer available", 404)
        if not visit.shows_answer:
            return pages.thanks(visit.address())
        with self.bodies.memory.reading(org):
            answer = answer_of(await self.log.load(org, run))
        if answer.response:
            response = pages.thanks(visit.address(), answer.response.body)
        elif answer.result is None:
            response = pages.unfinished(visit.address(receipt))
        elif answer.result.status == "succeeded":
            # A run that passed its `respond` node by has nothing that was meant for the sender.
            text = answer.result.last_output if visit.form.waits_for_result() else ""
            response = pages.thanks(visit.address(), text or "")
        else:
            message = "Your answers have been sent, but no reply could be prepared"
            response = pages.refusal(message, 200)
        response.headers["Cache-Control"] = "no-store"
        return response


def _blank(visit: _Visit) -> Response:
    given = _from_link(visit)
    for field in (each for each in visit.form.fields if each.type == "hidden"):
        try:
            value_of(field, given[field.name], visit.pages.reader.language)
        except ValueError:
            # Said now, as nobody could put it right after filling in the form.
            message = "The link to this form is incomplete. Open it again from where you got it"
            return visit.pages.refusal(message, 400)
    return visit.pages.fields(given)


def _from_link(visit: _Visit) -> Sent:
    names = (field.name for field in visit.form.fields if field.type == "hidden")
    return {name: visit.request.query_params.getlist(name)[-1:] for name in names}


async def _receipt(event: Event, files: PendingFiles) -> str:
    """The same for the same answers from one page. Going back to change one gives another."""
    answers, digest = to_json([event.id, event.body]), hashlib.sha256()
    for file in event.attachments:
        answers = answers.replace(file.file.encode(), b"")  # Each sending makes new ids.
        async for piece in files.by_id[file.file].source.pieces():
            digest.update(piece)
    digest.update(answers)
    return digest.hexdigest()[:32]
