"""An MCP connection's tools. Only the tool executor calls a server, so it is asked."""

from sabar.contracts.mcp import RemoteTool
from sabar.contracts.messages import Action
from sabar.contracts.pages import Page
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.tool_discovery import discover_tools
from sabar_api.routing import Caller, ThePlatform, api_router

router = api_router("connections")


@router.get("/connections/{name}/tools")
async def list_mcp_tools(platform: ThePlatform, caller: Caller, name: str) -> Page[RemoteTool]:
    """All the tools that an MCP server lists now, in its own order."""
    return Page(items=await tools_of(platform, caller.org, name))


async def tools_of(platform: Platform, org: str, connection: str) -> list[RemoteTool]:
    action = Action(type="mcp_tool", settings={"connection": connection}, lists=True)
    offers = await discover_tools(platform, org, action)
    return [RemoteTool.model_validate(offer, from_attributes=True) for offer in offers]
