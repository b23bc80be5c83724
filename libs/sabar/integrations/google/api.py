"""Send a block's requests to one of Google's APIs."""

import asyncio
import random
import secrets
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from pydantic_core import from_json, to_json

from sabar.integrations.google import Google, files
from sabar.integrations.google.errors import failure_of, is_rate_limit
from sabar.sdk import (
    THROTTLED,
    ActionContext,
    Body,
    FileRef,
    HttpRequest,
    HttpResponse,
    Interrupted,
    Json,
    SabarError,
    with_body,
)

Query = Mapping[str, Json]
"""A list repeats its key, and None or an empty text leaves it out."""
Recheck = Callable[[], Awaitable[None]]
"""Raises if a request is no longer right, after it had to wait."""

MOST_PAUSED_SECONDS = 300
# Quotas count by the minute. The longer a step has been under way, the sooner it asks again.
_POSTPONED_SECONDS, _PAUSE_SECONDS, _LATE_PAUSE_SECONDS = (30, 90), (10, 30), (1, 4)
_LATE_AFTER_SECONDS = 90
_JSON = "application/json; charset=utf-8"
_PARSED_ON_LOOP = 200_000
_MAX_PAGES = 50


@dataclass(frozen=True)
class Page:
    items: list[Json]
    next_page: str | None
    last_answer: Json = field(repr=False)

    def listing(self, items: list[Json]) -> dict[str, Json]:
        """The output of every operation that lists."""
        more = self.next_page is not None
        # The items come last, as a long result is cut short for a model.
        return {"count": len(items), "more": more, "next_page": self.next_page, "items": items}


@dataclass
class _Progress:
    """What all the requests of one step share."""

    has_begun: bool = False
    paused_seconds: float = 0


@dataclass(frozen=True)
class Api:
    world: ActionContext
    connection: str
    product: str
    subject: str = ""
    """The id that the requests are about, for messages."""
    progress: _Progress = field(default_factory=_Progress)

    def about(self, subject: str) -> "Api":
        return replace(self, subject=subject)

    async def get(self, path: str, query: Query | None = None, *, large: bool = False) -> Json:
        """With `large`, the answer may be as big as a file."""
        request = HttpRequest("GET", path, read_as="file" if large else "text")
        return await self._json(request, query, writes=False)

    async def download(self, path: str, query: Query) -> bytes:
        response = await self._send(HttpRequest("GET", path, read_as="file"), query, writes=False)
        return response.download.content if response.download else b""

    async def save(self, path: str, query: Query, name: str, content_type: str) -> FileRef:
        """Download to a file of the run."""
        named = files.described(name, content_type)
        request = HttpRequest("GET", path, read_as="file", save_as=lambda *_: named)
        response = await self._send(request, query, writes=False)
        content = response.download.content if response.download else b""
        return response.file or await self.world.files.save(*named, content)

    async def send(
        self,
        path: str,
        body: Json,
        query: Query | None = None,
        *,
        method: str = "POST",
        headers: Mapping[str, str] | None = None,
        writes: bool = True,
        recheck: Recheck | None = None,
    ) -> Json:
        """Without `writes`, the request changes nothing that its user would see."""
        headers = {"content-type": _JSON, **(headers or {})}
        request = HttpRequest(method, path, headers=headers, body=to_json(body))
        return await self._json(request, query, recheck, writes=writes)

    async def upload(
        self, path: str, metadata: Json, kind: str, content: Body, query: Query | None = None
    ) -> Json:
        boundary = secrets.token_hex(16)
        start = f"--{boundary}\r\nContent-Type: {_JSON}\r\n\r\n".encode()
        middle = f"\r\n--{boundary}\r\nContent-Type: {kind}\r\n\r\n".encode()
        head = start + to_json(metadata, ensure_ascii=True) + middle
        end = f"\r\n--{boundary}--\r\n".encode()
        body = (
            b"".join((head, content, end)) if isinstance(content, bytes) else (head, *content, end)
        )
        headers = {"content-type": f"multipart/related; boundary={boundary}"}
        request = with_body(HttpRequest("POST", f"upload/{path}", headers=headers), body)
        return await self._json(request, {"uploadType": "multipart", **(query or {})}, writes=True)

    async def pages(
        self, path: str, query: Query, *, key: str, size: str, limit: int, page: str
    ) -> Page:
        """Up to `limit` of the items under `key`. `size` names the API's page size."""
        items: list[Json] = []
        token = page or None
        # A page may be short, or even empty, and still not be the last.
        for _ in range(_MAX_PAGES):
            paging = {size: min(limit - len(items), 250), "pageToken": token}
            answer = await self.get(path, {**query, **paging})
            items += answer.get(key) or []
            token = answer.get("nextPageToken") or None
            if not token or len(items) >= limit:
                break
        return Page(items, token, answer)

    async def _json(
        self,
        request: HttpRequest,
        query: Query | None,
        recheck: Recheck | None = None,
        *,
        writes: bool,
    ) -> Json:
        query = {**(query or {}), "prettyPrint": False}
        response = await self._send(request, query, recheck, writes=writes)
        content = (response.download.content if response.download else response.text) or "{}"
        try:
            if len(content) < _PARSED_ON_LOOP:
                return from_json(content)
            return await asyncio.to_thread(from_json, content)
        except ValueError:
            message = f"The answer of {self.product} is not JSON. Check the connection's address"
            raise (Interrupted if writes else SabarError)("malformed_json", message) from None

    async def _send(
        self, request: HttpRequest, query: Query, recheck: Recheck | None = None, *, writes: bool
    ) -> HttpResponse:
        pairs = tuple(
            (name, each if isinstance(each, str) else to_json(each).decode())
            for name, value in query.items()
            for each in (value if isinstance(value, list) else [value])
            if each is not None and each != ""
        )
        request = replace(request, connection=self.connection, query=pairs)
        try:
            response = await self._within_quota(request, recheck)
        except Interrupted as error:
            if writes:
                raise
            # A write's step reads first. Nobody need be asked what came of that.
            failure = error.failure
            raise SabarError(failure.code, failure.message, retryable=failure.retryable) from None
        if response.status // 100 == 2:
            return response
        async with self.world.client(self.connection, Google) as account:
            refusal = failure_of(response, self.product, self.subject, account, writes=writes)
        raise refusal

    async def _within_quota(self, request: HttpRequest, recheck: Recheck | None) -> HttpResponse:
        """Wait out a rate limit. Only a step that has not begun goes back to its run to do so."""
        progress = self.progress
        is_first, progress.has_begun = not progress.has_begun, True
        while is_rate_limit(response := await self.world.http(request)):
            if is_first and request.method == "GET":
                seconds = response.retry_after or random.uniform(*_POSTPONED_SECONDS)
                message = f"{self.product} is over its rate limit"
                raise SabarError(THROTTLED, message, retryable=True, retry_after=seconds)
            is_late = progress.paused_seconds > _LATE_AFTER_SECONDS
            usual = _LATE_PAUSE_SECONDS if is_late else _PAUSE_SECONDS
            seconds = response.retry_after or random.uniform(*usual)
            progress.paused_seconds += seconds
            # A crash during the pause would leave in doubt a mail that has plainly not gone.
            if is_first or progress.paused_seconds > MOST_PAUSED_SECONDS:
                break
            await self.world.pause(seconds)
            if recheck:
                await recheck()
        return response


def segment(value: str) -> str:
    """An id as one part of a path."""
    text = value.strip()
    if not text.strip("."):
        raise SabarError("invalid_setting", f"'{text}' is not an id")
    return quote(text, safe="")
