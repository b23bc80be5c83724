"""Open an MCP session, go on in one that any replica opened, or close one."""

import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Protocol, TypeVar

import anyio
import httpx2
from mcp import Client, ClientSession, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher

from sabar.contracts.base import Json
from sabar.contracts.failures import Interrupted, SabarError
from sabar.runtime.circuits.requests import current_requests
from sabar.runtime.storage.mcp_sessions import OpenSession
from sabar_tool_executor.mcp import McpServer
from sabar_tool_executor.mcp.transport import FAREWELL_SECONDS, SESSION_HEADER, McpTransport

T = TypeVar("T")

_HANDSHAKE_SECONDS = 30
_SABAR = types.Implementation(name="sabar", version=version("sabar"))
# How the specification says to recognise a server of the older SSE transport.
_SPEAKS_SSE = {("initialize", status) for status in (400, 404, 405)}

# The SDK logs what it cannot parse, in which a server may have echoed its secret.
for _name in ("mcp.client", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Peer(Protocol):
    async def list_tools(self, *, cursor: str | None) -> types.ListToolsResult: ...

    async def call_tool(self, name: str, arguments: dict[str, Json]) -> types.CallToolResult: ...


Work = Callable[[Peer], Awaitable[T]]
Keep = Callable[[OpenSession | None], Awaitable[None]]


class SessionLost(Exception):
    """The server no longer knows the session, and so did nothing."""


async def in_new_session(server: McpServer, work: Work[T], keep: Keep | None = None) -> T:
    """With `keep`, it stays open. `keep` is given it first, or None if it cannot be resumed."""
    transport = McpTransport(server, sse=False)
    try:
        return await _run(transport, _opened(transport, keep), work)
    except SabarError as refusal:
        if transport.refused not in _SPEAKS_SSE:
            raise
        transport = McpTransport(server, sse=True)
        try:
            return await _run(transport, _opened(transport, keep), work)
        except SabarError:
            # With no POST made it is no SSE server either, and the first answer says more.
            if not transport.posted:
                raise refusal from None
            raise


async def in_session(server: McpServer, session: OpenSession, work: Work[T]) -> T:
    transport = McpTransport(server, sse=False)
    try:
        return await _run(transport, _resumed(transport, session), work)
    except SabarError:
        status = transport.refused and transport.refused[1]
        # The specification says 404, but many servers say 400, as they do of a bad request.
        if status == 404 or (status == 400 and await _refuses_a_ping(server, session)):
            raise SessionLost from None
        raise


async def close_session(server: McpServer, session: OpenSession) -> None:
    headers = {SESSION_HEADER: session.id, "mcp-protocol-version": session.protocol_version}
    await _http(McpTransport(server, sse=False)).delete(server.address, headers=headers)


async def _refuses_a_ping(server: McpServer, session: OpenSession) -> bool:
    transport = McpTransport(server, sse=False)
    try:
        await _run(transport, _resumed(transport, session), lambda peer: peer.session.send_ping())
    except SabarError:
        return transport.refused in (("ping", 400), ("ping", 404))
    return False


Opened = TypeVar("Opened")


async def _run(
    transport: McpTransport,
    session: AbstractAsyncContextManager[Opened],
    work: Callable[[Opened], Awaitable[T]],
) -> T:
    results: list[T] = []
    error: BaseException | None = None
    transport.scope.deadline = anyio.current_time() + _HANDSHAKE_SECONDS
    try:
        with transport.scope:
            async with session as peer:
                transport.scope.deadline = float("inf")
                results.append(await work(peer))
                transport.scope.deadline = anyio.current_time() + FAREWELL_SECONDS
    except Exception as raised:
        error = raised
    if requests := current_requests.get():
        requests.carried_write = requests.carried_write or transport.called
    # Whatever went wrong while closing, the result stands.
    if results:
        return results[0]
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    cause = transport.fault or _explained(transport.server, error)
    # Until the call has gone out, nothing can have happened.
    kind = Interrupted if isinstance(cause, Interrupted) and transport.called else SabarError
    raise kind(**cause.failure.model_dump(exclude={"node"}))


def _http(transport: McpTransport) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=transport, trust_env=False, headers={"User-Agent": "Sabar"})


@asynccontextmanager
async def _opened(transport: McpTransport, keep: Keep | None) -> AsyncIterator[Client]:
    url, http = transport.server.address, _http(transport)

    def same_client(
        headers: dict[str, str] | None = None,
        timeout: httpx2.Timeout | None = None,
        auth: httpx2.Auth | None = None,
    ) -> httpx2.AsyncClient:
        return http

    # The wire limits sizes, for JSON answers too.
    async with Client(
        sse_client(url, httpx_client_factory=same_client, max_sse_event_size=None)
        if transport.sse
        else streamable_http_client(url, http_client=http, max_sse_event_size=None),
        mode="legacy" if transport.sse else "auto",
        client_info=_SABAR,
        cache=None,
        # A write that was done must not be reported as failed for the shape of its result.
        validate_tool_results=False,
    ) as client:
        if keep:
            id_, agreed = transport.session_id, client.protocol_version
            await keep(OpenSession(id=id_, protocol_version=agreed, address=url) if id_ else None)
            transport.stays_open = True
        yield client


class _RandomIds(JSONRPCDispatcher[Any]):
    """A request's id must be new to the session, and each replica would count from 1."""

    async def send_raw_request(
        self,
        method: str,
        params: Mapping[str, Any] | None,
        opts: CallOptions | None = None,
        **more: Any,
    ) -> dict[str, Any]:
        own: CallOptions = {**(opts or {}), "request_id": 1000 + secrets.randbits(30)}
        return await super().send_raw_request(method, params, own, **more)


@dataclass(frozen=True)
class _Resumed:
    session: ClientSession

    async def list_tools(self, *, cursor: str | None) -> types.ListToolsResult:
        return await self.session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))

    async def call_tool(self, name: str, arguments: dict[str, Json]) -> types.CallToolResult:
        return await self.session.call_tool(name, arguments)


@asynccontextmanager
async def _resumed(transport: McpTransport, kept: OpenSession) -> AsyncIterator[_Resumed]:
    http = _http(transport)
    http.headers[SESSION_HEADER] = kept.id
    handshake = types.InitializeResult(
        protocol_version=kept.protocol_version,
        capabilities=types.ServerCapabilities(tools=types.ToolsCapability()),
        server_info=types.Implementation(name="", version=""),
    )
    async with (
        streamable_http_client(kept.address, http_client=http, max_sse_event_size=None) as streams,
        ClientSession(
            dispatcher=_RandomIds(*streams), client_info=_SABAR, validate_tool_results=False
        ) as session,
    ):
        session.adopt(handshake)
        yield _Resumed(session)


def _explained(server: McpServer, error: BaseException | None) -> SabarError:
    name = server.credentials.connection.name
    match error:
        case SabarError():
            return error
        case None:
            message = f"The MCP server '{name}' opened no session within {_HANDSHAKE_SECONDS} s"
            return SabarError("unreachable", message, retryable=True)
        case ConnectionClosedError():
            message = f"The MCP server '{name}' closed the connection before a whole answer"
            return Interrupted("connection_lost", message, retryable=True)
        # The SDK's message for an unreadable answer quotes pieces of it, which no scrub finds.
        case MCPError() if error.code != types.PARSE_ERROR:
            said = server.credentials.scrub(error.message)
            message = f"The MCP server '{name}' answered error {error.code}: {said}"
            return SabarError("mcp_error", message)
        case _:
            cause = type(error).__name__
            message = f"The MCP server '{name}' gave an answer that Sabar cannot use ({cause})"
            return Interrupted("mcp_bad_reply", message)
