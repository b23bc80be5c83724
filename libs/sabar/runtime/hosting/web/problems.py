"""Turn any failure into an HTTP answer: an RFC 9457 problem document."""

import math
from collections.abc import Mapping, Sequence
from http import HTTPStatus

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from nats.errors import Error as NatsError
from pydantic import ValidationError
from pymongo.errors import PyMongoError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from sabar.contracts.base import Contract
from sabar.contracts.failures import (
    Finding,
    InvalidWorkflow,
    SabarError,
    TooNew,
    as_too_new,
    explain,
)
from sabar.i18n.translator import Translator
from sabar.runtime.connections.validation import InvalidFields
from sabar.runtime.hosting.outages import Outage, is_outage
from sabar.runtime.hosting.web.language import is_from_screen, label_language, translator_of

log = structlog.get_logger()

_STATUSES = {
    "malformed_json": 400,
    "malformed_body": 400,
    "budget_exceeded": 402,
    "unauthenticated": 401,
    "bad_signature": 401,
    "wrong_password": 401,
    "forbidden": 403,
    "csrf_failed": 403,
    "no_organisation": 403,
    "not_found": 404,
    "model_not_found": 404,
    "request_timeout": 408,
    "already_exists": 409,
    "conflict": 409,
    "not_published": 409,
    "draft_does_not_fit": 409,
    "invalid_link": 410,
    "too_many_attempts": 429,
    "too_large": 413,
    "unsupported_encoding": 415,
    "rate_limited": 429,
    "backlog_full": 429,
    "no_encryption_key": 500,
    "secret_unreadable": 500,
    "internal_error": 500,
    "provider_unavailable": 502,
    "provider_bad_reply": 502,
    "unavailable": 503,
    "sandbox_unavailable": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


class Problem(Contract):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    errors: tuple[Finding, ...] | None = None


def _problem(
    code: str, detail: str, status: int | None = None, errors: Sequence[Finding] = ()
) -> Problem:
    status = status or _STATUSES.get(code, 422)
    title, findings = HTTPStatus(status).phrase, tuple(errors) or None
    return Problem(title=title, status=status, code=code, detail=detail, errors=findings)


def problem_of(request: Request, error: Exception) -> Problem:
    if isinstance(error, InvalidFields) and is_from_screen(request):
        return _form_problem(error)
    if isinstance(error, SabarError):
        findings = error.findings if isinstance(error, InvalidWorkflow) else ()
        return _problem(error.failure.code, error.failure.message, errors=findings)
    if isinstance(error, RequestValidationError):
        problems = error.errors()
        if is_from_screen(request):
            # A form's user knows nothing of a request's body, path and query.
            problems = [{**each, "loc": each["loc"][1:]} for each in problems]
        return _problem("invalid_request", explain(problems))
    if isinstance(error, HTTPException):
        return _problem(HTTPStatus(error.status_code).name.lower(), error.detail, error.status_code)
    if isinstance(error, ClientDisconnect):
        return _problem("malformed_body", "The request's body was cut short")
    if too_new := as_too_new(error):
        log.warning("a request needs another replica", reason=too_new.failure.message)
        # Through a load balancer, the caller's next try may reach a replica that knows it.
        return _problem(too_new.failure.code, too_new.failure.message, 503)
    if is_outage(error):
        return _problem("unavailable", "Sabar's database did not confirm the request. Try again")
    log.error("a request failed", path=request.url.path, exc_info=error)
    return _problem(
        "internal_error", "Sabar failed to answer. Its administrator can find the cause in its log"
    )


def _form_problem(error: InvalidFields) -> Problem:
    """With each message at its field. The first release's CLI misreads `errors`, so gets none."""
    problems = [{**each, "loc": each["loc"][1:]} for each in error.problems]
    findings = [Finding(message=each["msg"], setting=each["field"]) for each in problems]
    return _problem("invalid_request", explain(problems), errors=findings)


def headers_for(status: int) -> Mapping[str, str]:
    return _HEADERS.get(status, {})


def retry_after_of(error: Exception) -> dict[str, str]:
    seconds = isinstance(error, SabarError) and error.failure.retry_after
    return {"Retry-After": str(math.ceil(seconds))} if seconds else {}


def _translated(problem: Problem, translator: Translator) -> Problem:
    findings = tuple(
        each.model_copy(update={"message": translator.say(each.message)})
        for each in problem.errors or ()
    )
    # By its number, since Python's own phrases change between versions.
    title = translator.term("status phrase", str(problem.status), problem.title)
    # The framework's own refusals have their title for a detail.
    detail = title if problem.detail == problem.title else translator.say(problem.detail)
    return problem.model_copy(update={"title": title, "detail": detail, "errors": findings or None})


async def answer_problem(request: Request, error: Exception) -> Response:
    translator = translator_of(request)
    problem = _translated(problem_of(request, error), translator)
    own = error.headers if isinstance(error, HTTPException) else None
    if problem.status == 429:
        own = retry_after_of(error)
    response = Response(
        problem.model_dump_json(exclude=None if problem.errors else {"errors"}),
        problem.status,
        own or headers_for(problem.status),
        media_type="application/problem+json",
    )
    label_language(response, translator)
    return response


def answer_with_problems(app: FastAPI) -> None:
    expected = SabarError, RequestValidationError, HTTPException, ClientDisconnect
    for kind in (*expected, TooNew, ValidationError, Outage, PyMongoError, NatsError, Exception):
        app.add_exception_handler(kind, answer_problem)
