"""A channel's own address, which takes presses and link codes where no trigger does."""

from dataclasses import dataclass

from fastapi import Request

from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.contracts import subjects
from sabar.contracts.base import Contract
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import ServerChecked
from sabar.contracts.servers import CHECK_SECONDS
from sabar.contracts.subscriptions import Subscribe
from sabar.runtime.connections.kinds import kind_of
from sabar.runtime.messaging.rpc import NETWORK_POOL, ask
from sabar.runtime.storage.channel_refusals import RefusedRequest, last_refusal_at_connection
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.workflows import Workflows
from sabar.sdk import ChannelKind
from sabar_api.public_addresses import address_warnings, check_may_register, trigger_base
from sabar_api.routing import Caller, api_router
from sabar_api.wiring import (
    TheAudit,
    TheBus,
    TheConnections,
    TheSettings,
    TheTriggerUrl,
    TheWorkflows,
)

router = api_router("connections")


class ChannelAddress(Contract):
    url: str
    can_register: bool
    """Sabar can tell the service the address itself."""
    triggers_in: list[str]
    """The workflows whose triggers take the connection's presses. With any, `url` is not needed."""
    warnings: list[str]
    refused: RefusedRequest | None
    """The last request refused at `url` since the connection changed, if a workflow uses it."""


@router.get("/connections/{name}/address")
async def get_channel_address(
    connections: TheConnections,
    workflows: TheWorkflows,
    settings: TheSettings,
    trigger_url: TheTriggerUrl,
    request: Request,
    caller: Caller,
    name: str,
) -> ChannelAddress:
    """Where a channel's service sends presses and link codes if no workflow has its trigger."""
    base = trigger_base(trigger_url, settings, request)
    return await _Addresses(connections, workflows, base).of(caller.org, name)


@router.post("/connections/{name}/address/register")
async def register_channel_address(
    connections: TheConnections,
    workflows: TheWorkflows,
    bus: TheBus,
    audit: TheAudit,
    settings: TheSettings,
    trigger_url: TheTriggerUrl,
    request: Request,
    caller: Caller,
    name: str,
) -> ChannelAddress:
    """Have the service call that address, in place of any that it had."""
    org, base = caller.org, trigger_base(trigger_url, settings, request)
    address = await _Addresses(connections, workflows, base).of(org, name)
    if names := ", ".join(address.triggers_in):
        message = f"These workflows already take its presses, and would lose its messages: {names}"
        raise SabarError("conflict", message)
    if not address.can_register:
        raise SabarError("wrong_connection", "This service takes its address only by hand")
    check_may_register(caller, await connections.get(org, name), trigger_url, settings)
    wanted = Subscribe(org=org, connection=name, url=address.url)
    async with audit.recording(org, caller, "connection.subscribed", name, {"url": address.url}):
        await ask(bus, NETWORK_POOL, subjects.SUBSCRIBE, wanted, ServerChecked, CHECK_SECONDS + 10)
    return address


@dataclass(frozen=True)
class _Addresses:
    connections: Connections
    workflows: Workflows
    base: str | None

    async def of(self, org: str, name: str) -> ChannelAddress:
        kind = kind_of(await self.connections.get(org, name))
        if not (issubclass(kind, ChannelKind) and kind.has_buttons):
            raise SabarError("wrong_connection", f"The connection '{name}' has no buttons")
        if self.base is None:
            raise SabarError("invalid_setting", address_warnings(None)[0])
        return ChannelAddress(
            url=f"{self.base}/hooks/{org}/@{name}",
            can_register=kind.subscribe is not ChannelKind.subscribe,
            triggers_in=await self._listening(org, name),
            warnings=address_warnings(self.base),
            refused=await self._last_refusal(org, name),
        )

    async def _last_refusal(self, org: str, name: str) -> RefusedRequest | None:
        changed = await self.connections.changed_at(org, name) or 0
        for workflow in await self.workflows.using(org, "connections", name):
            refused = last_refusal_at_connection(workflow, name)
            if refused and refused.at.timestamp() > changed:
                return refused
        return None

    async def _listening(self, org: str, name: str) -> list[str]:
        names = []
        for workflow in await self.workflows.using(org, "connections", name):
            plan = await self.workflows.plan_if_loadable(workflow)
            if plan and any(
                isinstance(each, ChannelTrigger) and each.channel_connection() == name
                for each in plan.triggers.values()
            ):
                names.append(workflow["name"])
        return names
