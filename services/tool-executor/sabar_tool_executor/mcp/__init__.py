"""An MCP server, as a block reaches it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sabar.blocks.context import Files
from sabar.contracts.base import Json
from sabar.contracts.limits import Limits
from sabar.contracts.mcp import RemoteTool
from sabar.contracts.values import Output
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar_tool_executor.lazy_import import import_off_loop

if TYPE_CHECKING:
    from sabar_tool_executor.mcp.session import McpSession


@dataclass(frozen=True)
class McpConnection:
    egress: Egress
    credentials: Credentials
    limits: Limits
    files: Files
    idempotency_key: str | None

    async def tools(self) -> list[RemoteTool]:
        return await (await self._session()).tools()

    async def call(self, tool: str, arguments: dict[str, Json]) -> Output:
        return await (await self._session()).call(tool, arguments)

    async def _session(self) -> "McpSession":
        # The SDK takes a second to import: only once it is needed, and not on the event loop.
        await import_off_loop(f"{__name__}.session")
        from sabar_tool_executor.mcp.session import McpSession

        return McpSession(self)
