"""POST /mcp/{org}/{path}."""

import asyncio
from importlib import import_module

from fastapi import APIRouter, Request, Response
from yarl import URL

from sabar.blocks.triggers.tool_server import ToolServerTrigger
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.web.bodies import read_body
from sabar.runtime.security.egress import origin
from sabar_trigger.lookup import key_holder, trigger_at

router = APIRouter(tags=["mcp"])

_LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})


@router.post("/mcp/{org}/{path:path}")
async def serve_mcp(org: str, path: str, request: Request) -> Response:
    """One JSON-RPC message of MCP's Streamable HTTP transport, with no session."""
    platform: Platform = request.app.state.platform
    _check_origin(platform, request.headers.get("origin"))
    route = ToolServerTrigger.route_to(path)
    release = await platform.workflows.at_route(org, route)
    node_id, block = trigger_at(release, route, ToolServerTrigger)
    actor = None
    if block.access() != "none":
        actor = await key_holder(platform.keys, release, request.headers.get("authorization"))
    body = await read_body(request, platform.settings)
    # The SDK takes a second to import: only once it is needed, and not on the event loop.
    await asyncio.to_thread(import_module, "sabar_trigger.mcp_server.exchange")
    from sabar_trigger.mcp_server.exchange import Exchange
    from sabar_trigger.mcp_server.tools import ServedTools

    return Exchange(ServedTools(platform, release, node_id, request, actor), block, body)


def _check_origin(platform: Platform, header: str | None) -> None:
    """A page of another site can reach a local server through a name that it has rebound."""
    if header is None:
        return
    own = platform.settings.trigger_url
    try:
        page = URL(header)
        fits = page.host in _LOOPBACK or (own and origin(page) == origin(URL(str(own))))
    except ValueError:
        fits = False
    if not fits:
        raise SabarError("forbidden", "A web page of another origin may not call this MCP server")
