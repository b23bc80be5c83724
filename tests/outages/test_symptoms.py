"""Which failures count against a connection."""

import pytest

from sabar.contracts.connections import Connection, OAuthState
from sabar.contracts.failures import Interrupted, SabarError
from sabar.runtime.circuits.gate import Attempt
from sabar.runtime.circuits.requests import Requests
from sabar.runtime.circuits.route import Caller
from sabar.runtime.circuits.symptoms import of_status, symptom_of


def after(*statuses):
    requests = Requests()
    for status in statuses:
        requests.use("crm", 1)
        requests.sending("POST")
        if status:
            requests.answered(status)
    return requests


def error(code, *, retryable=True, kind=SabarError, retry_after=None):
    return kind(code, "Jo's order", retryable=retryable, retry_after=retry_after)


@pytest.mark.parametrize(
    ("failure", "requests", "kind"),
    [
        *((error("http_status"), after(each), "unavailable") for each in (502, 503, 504, 529)),
        (error("http_status"), after(503, 200), "unavailable"),  # An MCP session was closed.
        (error("http_status"), after(500), "unclear"),
        (error("http_status"), after(429), "limited"),
        (error("rate_limited"), after(403), "limited"),
        (error("timeout", kind=Interrupted), after(None), "unclear"),
        (error("connection_lost", kind=Interrupted), after(200), "unclear"),
        (error("oauth_unavailable"), after(), "unreachable"),
        (error("login_refused"), after(), "unreachable"),
        (error("login_refused", retryable=False), after(), None),
        *((error("http_status", retryable=False), after(each), None) for each in (400, 401, 404)),
        (error("provider_quota", retryable=False), after(429), None),
        (error("http_status", retry_after=86400), after(429), None),
        (error("provider_unavailable"), after(400), None),  # The model's own mistake.
        (error("timeout"), after(200), None),
        (error("timeout"), after(), None),
        (error("unreachable", kind=Interrupted), after(302), None),
        (error("throttled"), after(429), None),
        (error("budget_exceeded", retryable=False), after(), None),
        (error("egress_denied", retryable=False), after(), None),
        (error("sql_timeout"), after(None), None),
        (error("unavailable"), after(), None),
    ],
)
def test_what_counts(failure, requests, kind):
    symptom = symptom_of(failure, requests)
    assert (symptom and symptom.kind) == kind
    if kind not in (None, "unreachable"):
        assert "Jo" not in symptom.message


def test_one_persons_rate_limit_is_not_the_connections():
    oauth = OAuthState(grant="authorization_code", state="per_user")
    attempt = Attempt(
        None, Connection(name="crm", provider="http", oauth=oauth), Caller("", ""), "go"
    )
    assert attempt.counted(of_status(429, "http_status")) is None
    assert attempt.counted(of_status(503, "http_status"))
