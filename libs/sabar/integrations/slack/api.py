"""Call Slack's Web API, and say what to do about its refusals."""

import json
from dataclasses import dataclass
from urllib.parse import urlencode

from sabar.sdk import (
    RETRYABLE_STATUSES,
    THROTTLED,
    HttpRequest,
    HttpResponse,
    Interrupted,
    Json,
    Network,
    SabarError,
)

_USUAL_WAIT_SECONDS = 10
_BAD_TOKEN = frozenset(
    {
        "account_inactive",
        "invalid_auth",
        "not_allowed_token_type",
        "not_authed",
        "token_expired",
        "token_revoked",
    }
)
_OUTAGES = frozenset({"fatal_error", "internal_error", "request_timeout", "service_unavailable"})
_ADVICE = {
    "not_in_channel": "The Slack app is not in that channel. Invite it there, with /invite",
    "channel_not_found": (
        "Slack shows the app no such channel or person. "
        "Check the ID and, if the channel is private, invite the app to it"
    ),
    "is_archived": "That Slack channel is archived. Unarchive it, or choose another",
    "messages_tab_disabled": (
        "The Slack app takes no direct messages. Turn on its Messages tab, under App Home"
    ),
    "restricted_action": (
        "The Slack workspace does not let the app post there. "
        "Ask its administrator, or choose another channel"
    ),
}


class Refusal(SabarError):
    """Slack answered, and did nothing. `reason` is its own word for why."""

    def __init__(self, code: str, message: str, reason: str) -> None:
        super().__init__(code, message)
        self.reason = reason


@dataclass(frozen=True)
class WebApi:
    network: Network
    url: str
    installation: str
    """Tells this token at this address from any other, for caches. It reveals neither."""

    async def call(self, method: str, **arguments: Json) -> dict[str, Json]:
        return answer_of(await self.request(method, **arguments))

    async def request(self, method: str, **arguments: Json) -> HttpResponse:
        # A form, since some methods take no JSON.
        form = {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in arguments.items()
            if value is not None
        }
        headers = {"content-type": "application/x-www-form-urlencoded"}
        body = urlencode(form, errors="replace").encode()
        return await self.network.http(
            HttpRequest("POST", f"{self.url}/{method}", headers=headers, body=body)
        )


def check_status(response: HttpResponse) -> None:
    if response.status == 429:
        raise _throttled(response)
    if response.status != 200:
        message = f"Slack answered HTTP {response.status}"
        error = Interrupted if response.status >= 500 else SabarError
        raise error("http_status", message, retryable=response.status in RETRYABLE_STATUSES)


def answer_of(response: HttpResponse) -> dict[str, Json]:
    check_status(response)
    try:
        answer = json.loads(response.text)
    except (ValueError, RecursionError):
        answer = None
    if not (isinstance(answer, dict) and "ok" in answer):
        message = "The answer is not one that Slack gives. Check the connection's address"
        raise Interrupted("invalid_response", message)
    if answer["ok"]:
        return answer
    said = str(answer.get("error"))
    if said in ("ratelimited", "rate_limited"):
        raise _throttled(response)
    if said in _OUTAGES:
        raise Interrupted("http_status", f"Slack failed for now ({said})", retryable=True)
    raise _refusal(said, str(answer.get("needed")))


def lacks_scope(name: str) -> Refusal:
    message = (
        f"The Slack app lacks a scope: '{name}'. "
        "Add it under OAuth & Permissions, then reinstall the app"
    )
    return Refusal("http_auth", message, "missing_scope")


def refusal(reason: str) -> Refusal:
    return Refusal("http_status", _ADVICE[reason], reason)


def _refusal(said: str, needed: str) -> Refusal:
    if said == "missing_scope":
        return lacks_scope(needed)
    if said in _BAD_TOKEN:
        message = (
            f"Slack refused the token ({said}). "
            "Give the connection the app's Bot User OAuth Token, from OAuth & Permissions"
        )
        return Refusal("http_auth", message, said)
    if said.startswith("restricted_action"):
        return refusal("restricted_action")
    if said in _ADVICE:
        return refusal(said)
    return Refusal("http_status", f"Slack refused the request ({said})", said)


def _throttled(response: HttpResponse) -> SabarError:
    wait = response.retry_after or _USUAL_WAIT_SECONDS
    return SabarError(THROTTLED, "Slack asked Sabar to slow down", retry_after=wait)
