"""Call Meta's Graph API, and say what its errors mean."""

import json
from contextlib import suppress
from dataclasses import dataclass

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

WINDOW_CLOSED = "window_closed"

_WAITS = {4: 300, 80007: 300, 130429: 1, 131056: 6, 131057: 60}
"""Seconds by code: the limits of an app, an account, a number and a chat, and an upgrade."""
_TEMPORARY = {1, 2, 131000, 131016, 133004}
_BAD_TOKEN = {0, 190}
_OUTSIDE_WINDOW = 131047
_LONGEST_QUOTE = 500


@dataclass(frozen=True)
class Graph:
    network: Network
    version: str
    number: str
    """The id of the business's phone number."""

    async def get(self, node: str, **query: str) -> dict[str, Json]:
        path = f"/{self.version}/{node}"
        return await self._call(HttpRequest("GET", path, query=tuple(query.items())))

    async def post(self, edge: str, body: bytes, content_type: str) -> dict[str, Json]:
        path, headers = f"/{self.version}/{self.number}/{edge}", {"content-type": content_type}
        return await self._call(HttpRequest("POST", path, headers=headers, body=body))

    async def _call(self, request: HttpRequest) -> dict[str, Json]:
        response = await self.network.http(request)
        if response.status != 200:
            raise self.refusal(response)
        if not (answer := _parsed(response)):
            raise unexpected_answer()
        return answer

    def refusal(self, response: HttpResponse) -> SabarError:
        error = mapping(_parsed(response).get("error"))
        code = error["code"] if isinstance(error.get("code"), int) else None
        said = described(error) or f"HTTP {response.status}"
        if code in _WAITS or response.status == 429:
            wait = response.retry_after or _WAITS.get(code or 0, 5)
            return SabarError(THROTTLED, f"WhatsApp asks to wait: {said}", retry_after=wait)
        if code in _BAD_TOKEN:
            name = self.network.connection
            message = f"WhatsApp refused the access token of the connection '{name}': {said}"
            return SabarError("token_refused", message)
        if code in _TEMPORARY or response.status in RETRYABLE_STATUSES:
            return Interrupted("whatsapp_error", f"WhatsApp failed: {said}", retryable=True)
        kind = WINDOW_CLOSED if code == _OUTSIDE_WINDOW else "whatsapp_error"
        return SabarError(kind, f"WhatsApp refused the request: {said}")


def unexpected_answer() -> Interrupted:
    message = "The answer is not one of WhatsApp's. Check the connection's address"
    return Interrupted("whatsapp_error", message)


def described(error: dict[str, Json]) -> str:
    """Meta's own words for an error, with its code."""
    details = mapping(error.get("error_data")).get("details")
    words = (text(each) for each in (error.get("message") or error.get("title"), details))
    said = ". ".join(dict.fromkeys(each.rstrip(".") for each in words if each))[:_LONGEST_QUOTE]
    code = f"#{error.get('code')}"
    return said if code in said or "code" not in error else f"({code}) {said}".strip()


def _parsed(response: HttpResponse) -> dict[str, Json]:
    with suppress(ValueError, RecursionError):
        return mapping(json.loads(response.text))
    return {}


def mapping(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def mappings(value: Json) -> list[dict[str, Json]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def text(value: Json) -> str:
    return str(value) if isinstance(value, str | int | float) else ""
