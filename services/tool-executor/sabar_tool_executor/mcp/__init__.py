"""An MCP server, as a block reaches it."""

import gc
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sabar.blocks.context import Files
from sabar.contracts.base import Json
from sabar.contracts.limits import Limits
from sabar.contracts.mcp import RemoteTool
from sabar.contracts.messages import RunAction
from sabar.contracts.values import Output
from sabar.runtime.hosting.call_memory import CallMemory
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials, Waiting
from sabar.runtime.storage.mcp_sessions import McpSessions
from sabar_tool_executor.lazy_import import import_off_loop

if TYPE_CHECKING:
    from sabar_tool_executor.mcp.requests import McpRequests


@dataclass(frozen=True)
class McpServer:
    """All that a request to the server needs."""

    egress: Egress
    credentials: Credentials
    limits: Limits
    idempotency_key: str | None = None
    waiting: Waiting = nullcontext
    memory: CallMemory = field(default_factory=CallMemory)

    @property
    def address(self) -> str:
        return self.credentials.connection.base_url or ""


@dataclass(frozen=True)
class PassCall:
    """A call of an agent's pass, and where the pass keeps its sessions."""

    sessions: McpSessions
    command: RunAction


@dataclass(frozen=True)
class McpConnection:
    server: McpServer
    files: Files
    in_pass: PassCall | None

    async def tools(self) -> list[RemoteTool]:
        return await (await self._requests()).tools()

    async def call(self, tool: str, arguments: dict[str, Json]) -> Output:
        output = await (await self._requests()).call(tool, arguments)
        if self.server.memory.is_large:
            # The SDK leaves copies of the answer in cycles, and the collector counts no bytes.
            await self.server.memory.give_way(len(output.raw))
            gc.collect()
        return output

    async def _requests(self) -> "McpRequests":
        # The SDK takes a second to import: only once it is needed, and not on the event loop.
        await import_off_loop(f"{__name__}.requests")
        from sabar_tool_executor.mcp.requests import McpRequests

        return McpRequests(self)
