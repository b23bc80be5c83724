"""Tell the failures that speak of a connection's service from those that speak of one call."""

from typing import Literal

from pydantic import BaseModel

from sabar.contracts.failures import RECONNECT_NEEDED, THROTTLED, Interrupted, SabarError
from sabar.engine.machine.retries import LONGEST_RETRY_AFTER
from sabar.runtime.circuits.requests import Requests

TOO_MANY = 429
NEEDS_A_PERSON = frozenset(
    {
        *(RECONNECT_NEEDED, "egress_denied", "host_key_unpinned", "login_refused"),
        *("oauth_refused", "ssh_auth", "tls_failed"),
    }
)
"""No wait mends these, so they end an outage as an answer does."""

_UNAVAILABLE = frozenset({502, 503, 504, 529})
_NOT_REACHED = frozenset({"unreachable", "oauth_unavailable", "login_refused"})
_BROKEN_OFF = frozenset({"connection_lost", "provider_unavailable"})
_MESSAGE_CHARS = 300


class Symptom(BaseModel, frozen=True):
    kind: Literal["unreachable", "unavailable", "limited", "unclear"]
    """With `unclear`, such as a 500 or a timeout, the request may well be at fault."""
    cause: str
    message: str
    """Every workflow's runs get to see it, so it quotes no request or response."""
    retry_after: float | None = None


def symptom_of(error: SabarError, requests: Requests) -> Symptom | None:
    """Give what a call's failure says against the service, if anything."""
    failure, code = error.failure, error.failure.code
    if code == "timeout":
        # After a status, the service is at work on a long answer.
        is_silent = requests.used and requests.status is None
        return _symptom(error, "unclear", "No answer came in time") if is_silent else None
    if not failure.retryable or code == THROTTLED:
        return None
    if (failure.retry_after or 0) > LONGEST_RETRY_AFTER:
        return None  # A quota that is used up.
    if code in _NOT_REACHED and not isinstance(error, Interrupted):
        return _symptom(error, "unreachable", failure.message)
    if requests.unreachable:
        return _symptom(error, "unreachable", requests.unreachable)
    if code == "rate_limited":
        return _symptom(error, "limited", "The service says that its rate limit is reached")
    if requests.refusal and code != "connection_lost":
        return of_status(requests.refusal, code, failure.retry_after)
    if code in _BROKEN_OFF and (requests.status or 0) < 300:
        return _symptom(error, "unclear", "The service broke off its answer")
    return None


def of_status(status: int, cause: str, retry_after: float | None = None) -> Symptom:
    kind: Literal["limited", "unavailable", "unclear"] = (
        "limited" if status == TOO_MANY else "unavailable" if status in _UNAVAILABLE else "unclear"
    )
    message = f"The service answered HTTP {status}"
    return Symptom(kind=kind, cause=cause, message=message, retry_after=retry_after)


def _symptom(
    error: SabarError, kind: Literal["unreachable", "limited", "unclear"], message: str
) -> Symptom:
    code, retry_after = error.failure.code, error.failure.retry_after
    return Symptom(kind=kind, cause=code, message=message[:_MESSAGE_CHARS], retry_after=retry_after)
