"""Call the Bot API's methods, and put its refusals into words."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from sabar.sdk import (
    RETRYABLE_STATUSES,
    THROTTLED,
    HttpRequest,
    HttpResponse,
    Json,
    Network,
    SabarError,
    Upload,
    form_fields,
    multipart,
)

BAD_REQUEST = "telegram_refused"
LARGEST_DOWNLOAD = 20 * 2**20
LARGEST_UPLOAD = 50 * 2**20
LARGEST_PHOTO = 10 * 2**20
_SHOWN_CHARS = 300


class _Parameters(BaseModel):
    retry_after: float | None = None
    migrate_to_chat_id: int | None = None


class _Answer(BaseModel):
    ok: bool
    result: Json = None
    description: str = ""
    parameters: _Parameters = _Parameters()


@dataclass
class BotApi:
    """Its URLs hold no token: the kind adds that as each request leaves."""

    network: Network
    bot: str
    """The bot's id."""
    _username: str | None = None

    async def username(self) -> str:
        self._username = self._username or (await self.call("getMe"))["username"]
        return self._username

    async def call(self, method: str, parameters: Mapping[str, Json] | None = None) -> Json:
        """Give the method's result. A parameter that is None is left out."""
        given = {name: value for name, value in (parameters or {}).items() if value is not None}
        response = await self.network.http(_request(method, given))
        answer = _answer_in(response)
        if moved := answer.parameters.migrate_to_chat_id:
            # The group has become a supergroup, which has another id.
            response = await self.network.http(_request(method, given | {"chat_id": moved}))
            answer = _answer_in(response)
        if not answer.ok:
            raise self._refusal(response, answer)
        return answer.result

    async def download(self, file_id: str) -> bytes:
        path = (await self.call("getFile", {"file_id": file_id})).get("file_path") or ""
        response = await self.network.http(
            HttpRequest("GET", f"file/{quote(path)}", read_as="file")
        )
        if response.status != 200:
            raise _failed(response)
        return response.download.content if response.download else b""

    def _refusal(self, response: HttpResponse, answer: _Answer) -> SabarError:
        said, name = answer.description[:_SHOWN_CHARS], self.network.connection
        match response.status:
            case 429:
                wait = answer.parameters.retry_after or response.retry_after or 1
                message = "Telegram asked the bot to slow down"
                return SabarError(THROTTLED, message, retryable=True, retry_after=wait)
            case 401 | 404:
                message = f"Telegram refused the token of '{name}'. Copy it again from BotFather"
                return SabarError("http_auth", message)
            case 409 if "webhook" in said.lower():
                message = (
                    "Telegram sends this bot's messages to a webhook, so they cannot be polled. "
                    "Remove the webhook in the trigger's set-up guide, or give the trigger a path"
                )
                return SabarError("conflict", message)
            case 409:
                message = (
                    "Another workflow or program is polling this bot, and takes some of its "
                    "messages. Stop that one, or give each a bot of its own"
                )
                return SabarError("conflict", message)
            case 403:
                message = (
                    "The bot may not write in this chat. The person must start or unblock it, "
                    f"or add it to the group. Telegram said: {said}"
                )
                return SabarError("forbidden", message)
            case 400:
                return SabarError(BAD_REQUEST, f"Telegram refused the request: {said}")
        return _failed(response)


def _request(method: str, parameters: Mapping[str, Json]) -> HttpRequest:
    if any(isinstance(value, Upload) for value in parameters.values()):
        body, content_type = multipart(form_fields(parameters, "json"))
    else:
        body = json.dumps(parameters, ensure_ascii=False).encode(errors="replace")
        content_type = "application/json"
    return HttpRequest("POST", method, headers={"Content-Type": content_type}, body=body)


def _answer_in(response: HttpResponse) -> _Answer:
    try:
        return _Answer.model_validate_json(response.text)
    except ValidationError:
        if response.status == 429:
            return _Answer(ok=False)
        raise _failed(response) from None


def _failed(response: HttpResponse) -> SabarError:
    status = response.status
    if status in RETRYABLE_STATUSES:
        message = f"Telegram failed (HTTP {status})"
        return SabarError("http_status", message, retryable=True, retry_after=response.retry_after)
    message = f"The server did not answer as Telegram does (HTTP {status}). Check its address"
    return SabarError("http_status", message)
