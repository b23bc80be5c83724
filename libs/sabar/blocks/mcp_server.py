from typing import Annotated, Literal

from sabar.blocks.rate_limit import RateLimit
from sabar.blocks.settings import Editor, UrlPath
from sabar.blocks.triggers.http import AuthMode
from sabar.blocks.triggers.tool_server import ToolServerTrigger


class McpServer(ToolServerTrigger):
    """Serves the tools in `uses.tools` to MCP clients, at an address that ends in its `path`."""

    path: UrlPath
    """Unique among the organisation's MCP servers."""
    auth: Literal["api_key", "none"] = "api_key"
    """`api_key` takes a key that may run the workflow, as a bearer token."""
    instructions: Annotated[str | None, Editor()] = None
    """Tells the client's model what the server is for."""
    rate_limit: RateLimit | None = None
    """Calls of tools over it get 429."""

    def auth_mode(self) -> AuthMode:
        return "key" if self.auth == "api_key" else "none"

    def server_instructions(self) -> str | None:
        return self.instructions
