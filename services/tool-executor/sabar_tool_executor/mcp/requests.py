"""List a server's tools or call one, in the pass's session if the server keeps one."""

import json
from contextlib import suppress
from functools import partial
from typing import TypeVar

from mcp import types

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.mcp import RemoteTool
from sabar.contracts.values import Output
from sabar.integrations.mcp import McpServer as McpKind
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.storage.mcp_sessions import OpenSession, PassSession
from sabar_tool_executor.mcp import McpConnection, PassCall
from sabar_tool_executor.mcp.results import output_of, remote_tool
from sabar_tool_executor.mcp.session import Peer, SessionLost, Work, in_new_session, in_session

T = TypeVar("T")

_MOST_PAGES = 200


class McpRequests:
    def __init__(self, connection: McpConnection) -> None:
        self._connection = connection
        self._server = connection.server
        self._name = connection.server.credentials.connection.name
        self._notice: str | None = None

    async def tools(self) -> list[RemoteTool]:
        tools = await self._do(self._every_page)
        if self._connection.in_pass:
            # A server's order may change from one run to the next, and lose the prompt cache.
            tools = [
                tool.model_copy(update={"input_schema": _with_sorted_keys(tool.input_schema)})
                for tool in sorted(tools, key=lambda tool: tool.name)
            ]
        return [remote_tool(tool, self._server) for tool in tools if not _only_as_task(tool)]

    async def call(self, tool: str, arguments: dict[str, Json]) -> Output:
        try:
            result = await self._do(lambda peer: peer.call_tool(tool, arguments))
            output = await output_of(result, tool, self._connection)
        except SabarError as error:
            if self._notice:
                message = f"{self._notice}\n{error.failure.message}"
                error.failure = error.failure.model_copy(update={"message": message})
            raise
        if self._notice:
            return output.model_copy(update={"raw": f"{self._notice}\n{output.raw}"})
        return output

    async def _do(self, work: Work[T]) -> T:
        in_pass = self._connection.in_pass
        kind = self._server.credentials.kind
        if in_pass is None or (isinstance(kind, McpKind) and kind.stateless):
            return await in_new_session(self._server, work)
        found = await retry_on_outage(lambda: in_pass.sessions.find(in_pass.command, self._name))
        if found is None:
            return await in_new_session(self._server, work, keep=partial(self._use, in_pass))
        if found.session and found.session.address == self._server.address:
            await self._use(in_pass, found.session)
            with suppress(SessionLost):
                return await in_session(self._server, found.session, work)
        return await self._after_loss(in_pass, found, work)

    async def _after_loss(self, in_pass: PassCall, lost: PassSession, work: Work[T]) -> T:
        forget = partial(retry_on_outage, lambda: in_pass.sessions.lose(lost))
        # It was planned for the state that earlier writes left, so it could do something else.
        if lost.wrote and in_pass.command.action.writes:
            await forget()
            raise SabarError(
                "mcp_session_lost",
                f"The session with the MCP server '{self._name}' was lost, and with it any state "
                "that earlier calls left there. This call was not made. The next one starts a "
                "new session",
            )

        async def once_open(session: OpenSession | None) -> None:
            await forget()
            await self._use(in_pass, session)
            if lost.called:
                self._notice = (
                    f"The session with the MCP server '{self._name}' was lost, and with it any "
                    "state that earlier calls left there. This call was made in a new session."
                )

        return await in_new_session(self._server, work, keep=once_open)

    async def _use(self, in_pass: PassCall, session: OpenSession | None) -> None:
        if session:
            use = partial(in_pass.sessions.use, in_pass.command, self._name, session)
            await retry_on_outage(use)

    async def _every_page(self, peer: Peer) -> list[types.Tool]:
        tools: dict[str, types.Tool] = {}
        cursor: str | None = None
        asked: set[str | None] = set()
        while cursor not in asked:
            if len(asked) == _MOST_PAGES:
                message = f"The MCP server '{self._name}' lists over {_MOST_PAGES} pages of tools"
                raise SabarError("limit_exceeded", message)
            asked.add(cursor)
            page = await peer.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            cursor = page.next_cursor or None
        return list(tools.values())


def _with_sorted_keys(schema: Json) -> Json:
    return json.loads(json.dumps(schema, sort_keys=True))


def _only_as_task(tool: types.Tool) -> bool:
    """Such a tool refuses an ordinary call."""
    return tool.execution is not None and tool.execution.task_support == "required"
