"""Make each MCP listing or call in a session of its own, so that any replica can make the next."""

import logging
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import TypeVar

import anyio
import httpx2
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from sabar.contracts.base import Json
from sabar.contracts.failures import Interrupted, SabarError
from sabar.contracts.mcp import RemoteTool
from sabar.contracts.values import Output
from sabar_tool_executor.mcp import McpConnection
from sabar_tool_executor.mcp.results import output_of, remote_tool
from sabar_tool_executor.mcp.transport import FAREWELL_SECONDS, McpTransport

T = TypeVar("T")

_HANDSHAKE_SECONDS = 30
_MOST_PAGES = 200
_SABAR = types.Implementation(name="sabar", version=version("sabar"))
# How the specification says to recognise a server of the older SSE transport.
_SPEAKS_SSE = {("initialize", status) for status in (400, 404, 405)}

# The SDK logs what it cannot parse, in which a server may have echoed its secret.
for _name in ("mcp.client", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class McpSession:
    def __init__(self, server: McpConnection) -> None:
        self._server = server
        self._name = server.credentials.connection.name

    async def tools(self) -> list[RemoteTool]:
        tools = await self._with_client(self._every_page)
        return [remote_tool(tool, self._server) for tool in tools if not _only_as_task(tool)]

    async def call(self, tool: str, arguments: dict[str, Json]) -> Output:
        result = await self._with_client(lambda client: client.call_tool(tool, arguments))
        return await output_of(result, tool, self._server)

    async def _every_page(self, client: Client) -> list[types.Tool]:
        tools: dict[str, types.Tool] = {}
        cursor: str | None = None
        asked: set[str | None] = set()
        while cursor not in asked:
            if len(asked) == _MOST_PAGES:
                message = f"The MCP server '{self._name}' lists over {_MOST_PAGES} pages of tools"
                raise SabarError("limit_exceeded", message)
            asked.add(cursor)
            page = await client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            cursor = page.next_cursor or None
        return list(tools.values())

    async def _with_client(self, work: Callable[[Client], Awaitable[T]]) -> T:
        transport = McpTransport(self._server, sse=False)
        try:
            return await self._session(transport, work)
        except SabarError as refusal:
            if transport.refused not in _SPEAKS_SSE:
                raise
            transport = McpTransport(self._server, sse=True)
            try:
                return await self._session(transport, work)
            except SabarError:
                # With no POST made it is no SSE server either, and the first answer says more.
                if not transport.posted:
                    raise refusal from None
                raise

    async def _session(self, transport: McpTransport, work: Callable[[Client], Awaitable[T]]) -> T:
        results: list[T] = []
        error: BaseException | None = None
        transport.scope.deadline = anyio.current_time() + _HANDSHAKE_SECONDS
        try:
            with transport.scope:
                async with self._client(transport) as client:
                    transport.scope.deadline = float("inf")
                    results.append(await work(client))
                    transport.scope.deadline = anyio.current_time() + FAREWELL_SECONDS
        except Exception as raised:
            error = raised
        # Whatever went wrong while closing, the result stands.
        if results:
            return results[0]
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = transport.fault or self._explained(error)
        # Until the call has gone out, nothing can have happened.
        kind = Interrupted if isinstance(cause, Interrupted) and transport.called else SabarError
        raise kind(**cause.failure.model_dump(exclude={"node"}))

    def _client(self, transport: McpTransport) -> Client:
        url = self._server.credentials.connection.base_url or ""
        http = httpx2.AsyncClient(
            transport=transport, trust_env=False, headers={"User-Agent": "Sabar"}
        )

        def same_client(
            headers: dict[str, str] | None = None,
            timeout: httpx2.Timeout | None = None,
            auth: httpx2.Auth | None = None,
        ) -> httpx2.AsyncClient:
            return http

        # The wire limits sizes, for JSON answers too.
        return Client(
            sse_client(url, httpx_client_factory=same_client, max_sse_event_size=None)
            if transport.sse
            else streamable_http_client(url, http_client=http, max_sse_event_size=None),
            mode="legacy" if transport.sse else "auto",
            client_info=_SABAR,
            cache=None,
            # A write that was done must not be reported as failed for the shape of its result.
            validate_tool_results=False,
        )

    def _explained(self, error: BaseException | None) -> SabarError:
        server = f"The MCP server '{self._name}'"
        match error:
            case SabarError():
                return error
            case None:
                message = f"{server} opened no session within {_HANDSHAKE_SECONDS} s"
                return SabarError("unreachable", message, retryable=True)
            case ConnectionClosedError():
                message = f"{server} closed the connection before a whole answer"
                return Interrupted("connection_lost", message, retryable=True)
            # The SDK's message for an unreadable answer quotes pieces of it, which no scrub finds.
            case MCPError() if error.code != types.PARSE_ERROR:
                said = self._server.credentials.scrub(error.message)
                return SabarError("mcp_error", f"{server} answered error {error.code}: {said}")
            case _:
                message = f"{server} gave an answer that Sabar cannot use ({type(error).__name__})"
                return Interrupted("mcp_bad_reply", message)


def _only_as_task(tool: types.Tool) -> bool:
    """Such a tool refuses an ordinary call."""
    return tool.execution is not None and tool.execution.task_support == "required"
