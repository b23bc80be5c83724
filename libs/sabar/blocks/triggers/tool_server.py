"""Triggers that serve tools to MCP clients."""

from sabar.blocks.tools import ToolsTrigger
from sabar.blocks.triggers.forms import trigger_form
from sabar.blocks.triggers.http import AuthMode, HttpTrigger


class ToolServerTrigger(HttpTrigger, ToolsTrigger):
    """Serves its linked tools at `/mcp/{org}/{path}`. Each call of one is a run."""

    model_config = trigger_form("tool_server", last=("rate_limit",))
    route_prefix = "mcp"

    def auth_mode(self) -> AuthMode:
        """Only `none` lets in a caller who has no API key."""
        return "key"

    def server_instructions(self) -> str | None:
        """What the client's model is told about the server."""
        return None
