from typing import Annotated

from pydantic import Field

from sabar.blocks.base import ActionBlock, ActionContext
from sabar.blocks.settings import ConnectionOf
from sabar.contracts.base import Json
from sabar.contracts.values import Output


class McpCall(ActionBlock):
    """Calls one tool of an MCP server. The output is the tool's result."""

    connection: Annotated[str, Field(min_length=1), ConnectionOf(("mcp",))]
    """An `mcp` connection."""
    tool: Annotated[str, Field(min_length=1, json_schema_extra={"x-picker": "remote_tool"})]
    """Its name on the server."""
    arguments: dict[str, Json] = Field(default_factory=dict)
    """The tool's arguments."""

    async def run(self, world: ActionContext) -> Output:
        return await world.mcp(self.connection).call(self.tool, self.arguments)
