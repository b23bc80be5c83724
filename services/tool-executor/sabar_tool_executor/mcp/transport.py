"""Send one MCP session's HTTP requests, with egress checks, authentication and a size limit.

The SDK turns HTTP statuses and network errors into general ones, and over SSE it waits for ever
after a refused POST. So the cause is kept here, and a fatal one ends the session at once.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import closing, nullcontext, suppress

import anyio
import httpx2
from pydantic_core import from_json
from yarl import URL

from sabar.contracts.failures import Interrupted, SabarError
from sabar.contracts.web import RETRYABLE_STATUSES, HttpRequest, retry_after
from sabar.integrations.mcp.discovery import challenge_of
from sabar.runtime.connections.response_body import ResponseBody
from sabar.runtime.security.egress_transport import EgressTransport
from sabar.runtime.security.origins import same_origin
from sabar.runtime.security.secrets import Waiting
from sabar_tool_executor.mcp import McpServer

FAREWELL_SECONDS = 2
SESSION_HEADER = "mcp-session-id"
_QUOTED_CHARS = 500
_EVENT_ENDS = (b"\n\n", b"\n\r", b"\r\r")
# A proxy gave up on the server, which may have acted all the same.
_PROXY_GAVE_UP = frozenset({502, 504})


class _Counted(httpx2.AsyncByteStream):
    """Gives the SDK each message once it is whole and there is memory for it."""

    def __init__(
        self, response: httpx2.Response, body: ResponseBody, count: Callable[[int], None]
    ) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self._stream = response.stream
        self._has_events = "text/event-stream" in response.headers.get("content-type", "").lower()
        self._body = body
        self._count = count

    async def __aiter__(self) -> AsyncIterator[bytes]:
        last = b""
        with closing(self._body) as body:
            async for chunk in self._stream:
                self._count(len(chunk))
                await body.add(chunk)
                window = last + chunk
                if self._has_events and any(end in window for end in _EVENT_ENDS):
                    yield await body.take(is_text=True)
                last = window[-2:]
            yield await body.take(is_text=True)

    async def aclose(self) -> None:
        await self._stream.aclose()


class McpTransport(httpx2.AsyncBaseTransport):
    def __init__(self, server: McpServer, *, sse: bool) -> None:
        self.server = server
        self.sse = sse
        self._size = 0
        self.scope = anyio.CancelScope()
        self.fault: SabarError | None = None
        """Why the session was ended, or else the refusal of its latest POST."""
        self.refused: tuple[str, int] | None = None
        """The method and status of that refusal."""
        self.posted = False
        self.called = False
        """A tool's call may have reached the server."""
        self.session_id: str | None = None
        self.stays_open = False
        """The session is for later calls too."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "POST":
            return await self._post(request)
        if request.method == "GET" and (self.sse or "last-event-id" in request.headers):
            return await self._send(request, nullcontext if self.called else self.server.waiting)
        # No stream is opened for the server's own messages. Playwright's server would then send
        # pings, and end the session between two calls as nobody answers them.
        if request.method == "GET" or self.stays_open:
            return httpx2.Response(405)
        # Ending the session is a courtesy, which a server that hangs must not draw out.
        with suppress(TimeoutError, SabarError):
            async with asyncio.timeout(FAREWELL_SECONDS):
                await (await self._send(request)).aclose()
        return httpx2.Response(204)

    async def _post(self, request: httpx2.Request) -> httpx2.Response:
        method = from_json(await request.aread()).get("method", "")
        calls, key = method == "tools/call", self.server.idempotency_key
        if self.called and not calls:
            # Such as the answer to a ping. Its refusal must not pass for a call that was not made.
            with suppress(SabarError):
                await (await self._send(request)).aclose()
            return httpx2.Response(202)
        if calls and key:
            request.headers["idempotency-key"] = key
        self.posted = True
        self.called |= calls
        try:
            response = await self._send(request, self.server.waiting, once=calls and bool(key))
            refusal = await self._refusal(request, response) if response.is_error else None
        except SabarError as error:
            self.called &= not calls or isinstance(error, Interrupted)
            self._end(error)
            raise
        if method == "initialize" and response.is_success and not self.sse:
            self.session_id = response.headers.get(SESSION_HEADER)
        if not self.scope.cancel_called:
            self.fault = refusal
            self.refused = (method, response.status_code) if refusal else None
        if refusal and self.sse:
            self._end(refusal)
        return response

    async def _send(
        self, request: httpx2.Request, waiting: Waiting = nullcontext, *, once: bool = False
    ) -> httpx2.Response:
        credentials = self.server.credentials
        if not same_origin(URL(str(request.url), encoded=True), credentials.connection):
            raise SabarError("invalid_url", "The MCP server led outside its connection's address")
        transport = EgressTransport(self.server.egress, credentials.connection, once=once)
        body = await request.aread() or None
        plain = HttpRequest(request.method, str(request.url), None, (), dict(request.headers), body)
        signed = await credentials.sign(plain, waiting)
        response = await transport.handle_async_request(_as_httpx(signed.request))
        if response.status_code == 401 and signed.token:
            await response.aclose()
            await credentials.refused(signed, waiting)
            signed = await credentials.sign(plain, waiting)
            response = await transport.handle_async_request(_as_httpx(signed.request))
        answer = ResponseBody(self.server.memory, self.server.limits.max_value_bytes)
        response.stream = _Counted(response, answer, self._count)
        return response

    async def _refusal(self, request: httpx2.Request, response: httpx2.Response) -> SabarError:
        status, credentials = response.status_code, self.server.credentials
        said = credentials.scrub((await response.aread()).decode(errors="replace"))
        message = f"The MCP server '{credentials.connection.name}' answered {status}"
        challenge = challenge_of(response.headers.get("www-authenticate", ""))
        if challenge.get("error") == "insufficient_scope" and credentials.tokens:
            name, scopes = (
                credentials.connection.name,
                credentials.scrub(challenge.get("scope", "")),
            )
            return SabarError(
                "insufficient_scope",
                f"The MCP server '{name}' needs the scopes '{scopes}' for this. "
                "Add them to the connection, and connect it again",
            )
        if status in (401, 403) and not credentials.tokens and "resource_metadata" in challenge:
            message += " (it offers OAuth 2: choose that authentication, or check the secret)"
        elif status in (401, 403):
            message += " (check the connection's secret)"
        forgot_session = status == 404 and SESSION_HEADER in request.headers
        return (Interrupted if status in _PROXY_GAVE_UP else SabarError)(
            "http_status",
            f"{message}: {said[:_QUOTED_CHARS]}" if said.strip() else message,
            retryable=status in RETRYABLE_STATUSES or forgot_session,
            retry_after=retry_after(response.headers, time.time()),
        )

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > self.server.limits.max_value_bytes:
            error = self.server.limits.exceeded("max_value_bytes", "The MCP server's answer")
            self._end(error)
            raise error

    def _end(self, error: SabarError) -> None:
        if not self.scope.cancel_called:
            self.fault = error
            self.scope.cancel()


def _as_httpx(request: HttpRequest) -> httpx2.Request:
    headers = [(name.lower().encode(), value.encode()) for name, value in request.headers.items()]
    return httpx2.Request(request.method, request.url, headers=headers, content=request.body)
