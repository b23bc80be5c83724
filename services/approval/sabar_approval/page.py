"""The page behind a notice's link. GET only shows, as mail scanners open links; POST decides."""

from functools import partial
from html import escape
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from pydantic import ValidationError

from sabar.contracts.access import Actor
from sabar.contracts.approvals import CHOICES, ApprovalRequest, PersonsDecision
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError, explain
from sabar.contracts.limits import Limits
from sabar.contracts.values import as_text, parse_json
from sabar.i18n.translator import Translator
from sabar.runtime.hosting.web.bodies import Bodies
from sabar.runtime.hosting.web.language import translator_of
from sabar.runtime.hosting.web.pages import alert, page
from sabar.runtime.hosting.web.problems import problem_of
from sabar.runtime.runs.approval_decisions import ApprovalDecisions
from sabar.runtime.storage.approvals import Approvals
from sabar_approval import messages


class DecisionPage:
    """Show a request to whoever holds its link, and take their decision."""

    def __init__(self, approvals: Approvals, decisions: ApprovalDecisions, bodies: Bodies) -> None:
        self._approvals = approvals
        self._decisions = decisions
        self._bodies = bodies
        self._limits = bodies.settings
        self.router = APIRouter(prefix="/decide", include_in_schema=False)
        self.router.get("/{org}/{approval}")(self.show_request)
        self.router.post("/{org}/{approval}")(self.take_decision)

    async def show_request(
        self, request: Request, org: str, approval: str, token: str = ""
    ) -> HTMLResponse:
        reader = translator_of(request).for_screens
        try:
            asked, _ = await self._approvals.by_link(org, approval, token)
        except SabarError as error:
            return page(reader, "No such request", alert(reader.say(str(error))), 404)
        return page(reader, messages.title(asked), _body(reader, asked, {}))

    async def take_decision(
        self, request: Request, org: str, approval: str, token: str = ""
    ) -> HTMLResponse:
        reader = translator_of(request).for_screens
        try:
            asked, holder = await self._approvals.by_link(org, approval, token)
        except SabarError as error:
            return page(reader, "No such request", alert(reader.say(str(error))), 404)
        with self._bodies.intake(org) as intake:
            sent = (await intake.read(request)).decode(errors="replace")
            form = dict(parse_qsl(sent, keep_blank_values=True))
            return await self._decide(request, org, asked, holder, form)

    async def _decide(
        self, request: Request, org: str, asked: ApprovalRequest, holder: str, form: dict[str, str]
    ) -> HTMLResponse:
        reader = translator_of(request).for_screens
        try:
            actor = Actor(kind="link", id=holder, name=holder, role=None)
            asked = await self._decisions.decide(org, asked, actor, _decision(self._limits, form))
        except SabarError as error:
            asked = await self._approvals.get(org, asked.id)
            body = alert(reader.say(str(error))) + _body(reader, asked, form)
            return page(reader, messages.title(asked), body, problem_of(request, error).status)
        return page(reader, messages.title(asked), _body(reader, asked, {}))


def _decision(limits: Limits, form: dict[str, str]) -> PersonsDecision:
    fields: dict[str, Json] = {"decision": form.get("decision"), "comment": form.get("comment")}
    if form.get("decision") == "approve" and "arguments" in form:
        fields["arguments"] = _edited_arguments(limits, form["arguments"])
    if form.get("decision") in ("done", "answer"):
        fields["result"] = form.get("result") or None
    if form.get("decision") == "answer" and not form.get("result", "").strip():
        raise SabarError("invalid_request", "Type an answer first")
    try:
        return PersonsDecision.model_validate(fields)
    except ValidationError as error:
        raise SabarError("invalid_request", explain(error.errors())) from None


def _edited_arguments(limits: Limits, text: str) -> Json:
    """Parse edited arguments. A blank or `null` is refused, as it would pass for no edit."""
    arguments = parse_json(text.strip() or "null", limits, "The arguments")
    if arguments is None:
        raise SabarError(
            "invalid_request",
            "The arguments are empty. Type those to approve, or reject",
        )
    return arguments


def _body(reader: Translator, asked: ApprovalRequest, typed: dict[str, str]) -> str:
    word = partial(messages.word, reader)
    facts = "".join(f"<dt>{name}<dd>{escape(text)}" for name, text in messages.facts(reader, asked))
    top = f"<p>{escape(messages.message(reader, asked))}</p><dl>{facts}</dl>"
    verdict = asked.verdict
    arguments = "" if asked.arguments is None else messages.exactly(asked.arguments)
    original = _titled(word("Original arguments"), arguments)
    shown = f"<pre>{escape(arguments)}</pre>" if arguments else ""
    if verdict and verdict.edited:
        shown = original + _titled(word("Approved arguments"), messages.exactly(verdict.arguments))
    if verdict and verdict.result is not None:
        shown += _titled(word("Answer"), as_text(verdict.result))
    if verdict and verdict.comment:
        shown += _titled(word("Comment"), verdict.comment)
    if asked.status != "pending":
        return alert(messages.outcome(reader, asked)) + top + shown
    if arguments and "approve" in CHOICES[asked.kind]:
        shown = _field("arguments", word("Arguments, which you may edit"), typed, arguments)
        shown = original + shown if "arguments" in typed else shown
    elif asked.kind in ("outcome", "question"):
        shown += _field(
            "result", word("Answer" if asked.kind == "question" else "Result, if done"), typed
        )
    buttons = "".join(
        f"<button name=decision value={each}>{messages.choice(reader, each)}</button>"
        for each in CHOICES[asked.kind]
    )
    comment = _field("comment", word("Comment"), typed)
    return f"{top}<form method=post>{shown}{comment}{buttons}</form>"


def _field(name: str, label: str, typed: dict[str, str], usual: str = "") -> str:
    text = typed.get(name, usual)
    lines = max(each.count("\n") + 1 + len(each) // 70 for each in (text, usual))
    rows = min(max(lines, 2), 40)
    return f"<label>{label}<textarea name={name} rows={rows}>{escape(text)}</textarea></label>"


def _titled(title: str, text: str) -> str:
    return f"<h2>{title}</h2><pre>{escape(text)}</pre>"
