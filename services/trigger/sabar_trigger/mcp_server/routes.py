"""POST /mcp/{org}/{path}."""

import asyncio
from importlib import import_module

from fastapi import APIRouter, Request, Response
from yarl import URL

from sabar.blocks.triggers.tool_server import ToolServerTrigger
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.security.origins import origin
from sabar_trigger.lookup import key_holder, trigger_at
from sabar_trigger.mcp_server.received import ReceivedMessage
from sabar_trigger.wiring import TheBodies, TheKeys, TheSettings, TheToolCalls, TheWorkflows

router = APIRouter(tags=["mcp"])

_LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})


@router.post("/mcp/{org}/{path:path}")
async def serve_mcp(
    workflows: TheWorkflows,
    keys: TheKeys,
    calls: TheToolCalls,
    settings: TheSettings,
    bodies: TheBodies,
    org: str,
    path: str,
    request: Request,
) -> Response:
    """One JSON-RPC message of MCP's Streamable HTTP transport, with no session."""
    _check_origin(settings, request.headers.get("origin"))
    route = ToolServerTrigger.route_to(path)
    release = await workflows.at_route(org, route)
    node_id, block = trigger_at(release, route, ToolServerTrigger)
    actor = None
    if block.auth_mode() != "none":
        actor = await key_holder(keys, release, request.headers.get("authorization"))
    # The SDK takes a second to import: only once it is needed, and not on the event loop.
    await asyncio.to_thread(import_module, "sabar_trigger.mcp_server.response")
    from sabar_trigger.mcp_server.response import McpResponse
    from sabar_trigger.mcp_server.tools import ServedTools

    intake = bodies.intake(release.org, known=actor is not None)
    try:
        message = ReceivedMessage(await intake.read(request), request.headers, intake)
        return McpResponse(ServedTools(calls, release, node_id, request, actor, message), block)
    except BaseException:  # Otherwise the response closes it.
        intake.close()
        raise


def _check_origin(settings: Settings, header: str | None) -> None:
    """Refuse other sites' pages, which could reach a local server by DNS rebinding."""
    if header is None:
        return
    own = settings.trigger_url
    try:
        page = URL(header)
        fits = page.host in _LOOPBACK or (own and origin(page) == origin(URL(str(own))))
    except ValueError:
        fits = False
    if not fits:
        raise SabarError("forbidden", "A web page of another origin may not call this MCP server")
