"""Answer one request with an SDK server made for it, so that no replica remembers a client."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import Response
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from starlette.datastructures import MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from sabar.blocks.triggers.tool_server import ToolServerTrigger
from sabar.runtime.hosting.web.problems import problem_of, retry_after_of
from sabar_trigger.mcp_server.tools import ServedTools


class McpResponse(Response):
    def __init__(self, tools: ServedTools, block: ToolServerTrigger) -> None:
        super().__init__()
        self._tools = tools
        self._retry_after: dict[str, str] = {}
        self._server: Server[Any] = Server(
            tools.release.name,
            version=str(tools.release.version),
            instructions=block.server_instructions(),
            get_tool_input_schema=tools.known_schema,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread: list[Message] = [{"type": "http.request", "body": self._tools.message.for_sdk}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        async def send_with_status(message: Message) -> None:
            # The SDK answers 200 to a call that fails, but proxies and clients back off on 429.
            if self._retry_after and message["type"] == "http.response.start":
                message["status"] = 429
                MutableHeaders(scope=message).update(self._retry_after)
            await send(message)

        manager = StreamableHTTPSessionManager(
            self._server,
            stateless=True,
            json_response=True,
            max_request_body_size=self._tools.limits.max_body_bytes,
        )
        with self._tools.message.intake:
            async with manager.run():
                await manager.handle_request(scope, receive_again, send_with_status)

    async def _list(
        self, _: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        if params and params.cursor:
            raise MCPError(types.INVALID_PARAMS, "The list has one page, so it takes no cursor")
        with self._as_protocol_error():
            return types.ListToolsResult(tools=await self._tools.listed())

    async def _call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        parent = (context.meta or {}).get("traceparent")
        with self._as_protocol_error():
            return await self._tools.call(
                params.name, params.arguments or {}, parent if isinstance(parent, str) else None
            )

    @contextmanager
    def _as_protocol_error(self) -> Iterator[None]:
        try:
            yield
        except MCPError:
            raise
        except Exception as error:
            problem = problem_of(self._tools.request, error)
            self._retry_after = retry_after_of(error) if problem.status == 429 else {}
            raise MCPError(types.INTERNAL_ERROR, problem.detail, {"code": problem.code}) from None
