"""The addresses at which a published workflow's triggers answer."""

from typing import Literal

from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.blocks.triggers.hosted_form import HostedForm
from sabar.blocks.triggers.http import AuthMode, HttpTrigger
from sabar.blocks.triggers.tool_server import ToolServerTrigger
from sabar.contracts.base import Contract
from sabar.contracts.pages import Page
from sabar_api.routing import Caller, api_router
from sabar_api.wiring import TheWorkflows

router = api_router("workflows")

EndpointKind = Literal["webhook", "mcp", "channel", "form"]
_KINDS: dict[type, EndpointKind] = {
    ToolServerTrigger: "mcp",
    ChannelTrigger: "channel",
    HostedForm: "form",
}


class Endpoint(Contract):
    node: str
    path: str
    """As in the workflow's `urls`."""
    kind: EndpointKind
    auth: AuthMode
    """What a caller needs: nothing, an API key, or a signature."""
    connection: str | None
    """The connection that the trigger verifies requests with."""


@router.get("/workflows/{name}/endpoints")
async def list_endpoints(workflows: TheWorkflows, caller: Caller, name: str) -> Page[Endpoint]:
    """Where the published version's triggers answer, and what a caller needs there."""
    release = await workflows.release(await workflows.get(caller.org, name, {"draft": 0}))
    items = [
        _endpoint(caller.org, node, trigger)
        for node, trigger in release.plan.triggers.items()
        if isinstance(trigger, HttpTrigger) and trigger.route()
    ]
    return Page(items=items, next=None)


def _endpoint(org: str, node: str, trigger: HttpTrigger) -> Endpoint:
    prefix, _, path = trigger.route().partition("/")
    return Endpoint(
        node=node,
        path=f"/{prefix}/{org}/{path}",
        kind=next((kind for base, kind in _KINDS.items() if isinstance(trigger, base)), "webhook"),
        auth=trigger.auth_mode(),
        connection=next((getattr(trigger, name) for name in trigger.connections()), None),
    )
