"""Answer a creating request that is repeated under one `Idempotency-Key` with its first reply."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.hosting.web.callers import SESSION_COOKIE
from sabar.runtime.storage.idempotency import IdempotentRequests

HEADER = "Idempotency-Key"
_PARAMETER = {
    "name": HEADER,
    "in": "header",
    "required": False,
    "schema": {"type": "string"},
    "description": "For a day, the same request under the same key gets the first reply",
}
CREATES: dict[str, Any] = {"parameters": [_PARAMETER]}
"""The `openapi_extra` of a route that takes the header. A POST that answers 201 has it unasked."""
_LONGEST_SECONDS = 120
_WAIT_SECONDS = 20
_POLL_SECONDS = 0.1


class Idempotency:
    """Handle each creating request once, however often it is sent."""

    def __init__(self, requests: IdempotentRequests, limits: Limits) -> None:
        self._requests = requests
        self._limits = limits

    async def handle_once(
        self,
        request: Request,
        body: bytes | None,
        handle: Callable[[Request], Awaitable[Response]],
    ) -> Response:
        """Handle a request, or replay the reply to its first try.

        `body` is None for an upload, which is streamed, and so is told apart by its length.
        """
        org, store = request.state.caller.org, self._requests
        identity = _identity(request, body)
        gives_up = asyncio.get_running_loop().time() + _WAIT_SECONDS
        while not await store.begin(org, identity, _LONGEST_SECONDS):
            first = await store.find(org, identity)
            if first and first.reply is not None:
                return await self._replay(request, first.reply, unread=body is None)
            if first and not first.in_progress:
                message = "The first try was cut short, and may have worked. Check, then try again"
                raise SabarError("conflict", message)
            if asyncio.get_running_loop().time() > gives_up:
                raise SabarError("unavailable", "The first try is still at work. Try again shortly")
            await asyncio.sleep(_POLL_SECONDS)
        try:
            response = await handle(request)
        except (SabarError, RequestValidationError, ClientDisconnect):
            # It was refused and made nothing, so a repeat is judged afresh.
            await store.forget(org, identity)
            raise
        except Exception:
            await store.end(org, identity, None)
            raise
        await store.end(org, identity, f"{response.status_code} {bytes(response.body).decode()}")
        return response

    async def _replay(self, request: Request, reply: str, *, unread: bool) -> Response:
        if unread:
            # To a browser, an answer before the end of its upload looks like a lost connection.
            left = self._limits.max_file_bytes
            async for chunk in request.stream():
                if (left := left - len(chunk)) < 0:
                    break
        status, _, body = reply.partition(" ")
        return Response(body, int(status), {"Idempotent-Replayed": "true"}, "application/json")


def _identity(request: Request, body: bytes | None) -> str:
    headers = request.headers
    return json.dumps(
        [
            request.state.caller.org,
            headers.get("authorization"),
            request.cookies.get(SESSION_COOKIE),
            headers[HEADER],
            request.url.path,
            request.url.query,
            headers.get("content-length") if body is None else hashlib.sha256(body).hexdigest(),
        ]
    )
