"""An MCP connection's tools. Only the tool executor calls a server, so it is asked."""

from sabar.contracts.mcp import RemoteTool
from sabar.contracts.messages import Action
from sabar.contracts.pages import Page
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.tool_discovery import discover_tools
from sabar_api.routing import Caller, api_router
from sabar_api.wiring import TheBus

router = api_router("connections")


@router.get("/connections/{name}/tools")
async def list_mcp_tools(bus: TheBus, caller: Caller, name: str) -> Page[RemoteTool]:
    """All the tools that an MCP server lists now, in its own order."""
    return Page(items=await tools_of(bus, caller.org, name))


async def tools_of(bus: Bus, org: str, connection: str) -> list[RemoteTool]:
    action = Action(type="mcp_tool", settings={"connection": connection}, lists=True)
    offers = await discover_tools(bus, org, action)
    return [RemoteTool.model_validate(offer, from_attributes=True) for offer in offers]
