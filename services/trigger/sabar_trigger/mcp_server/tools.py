"""The tools that an `mcp_server` node serves: their list, and a run for each call."""

import json
from dataclasses import dataclass

from fastapi import Request
from mcp import types
from mcp.shared.exceptions import MCPError

from sabar.blocks.tools import ChildTool
from sabar.contracts.access import Actor
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.runs import RunResult
from sabar.contracts.tools import Offer
from sabar.contracts.values import check_value
from sabar.engine.agent.toolbox import Toolbox, listing_of
from sabar.engine.definition.bound_node import BoundNode
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.tool_discovery import discover_tools
from sabar.runtime.runs.children import offer_of
from sabar.runtime.runs.start import RunRequest, start_and_wait
from sabar.runtime.security.rate_limits import address_of, buckets_of
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.workflows import Release
from sabar_trigger.mcp_server import results
from sabar_trigger.push.payloads import grouped, stored_headers

WAIT_SECONDS = 50
"""Under the minute after which clients and proxies usually give up."""


@dataclass(frozen=True)
class ServedTools:
    platform: Platform
    release: Release
    node: str
    request: Request
    actor: Actor | None

    @property
    def limits(self) -> Limits:
        return self.platform.settings

    @property
    def _toolbox(self) -> Toolbox:
        return self.release.plan.toolbox(self.node)

    def known_schema(self, name: str) -> dict[str, Json] | None:
        """Without asking anyone, which the SDK would otherwise do before each call."""
        tool = self._toolbox.tools({}).get(name)
        return tool.offer.parameters if tool else None

    async def listed(self) -> list[types.Tool]:
        asked = {id_: await self._offers(placed) for id_, placed in self._toolbox.to_list.items()}
        return [
            types.Tool(
                name=name,
                description=tool.offer.description,
                input_schema=tool.offer.parameters,
                annotations=types.ToolAnnotations(
                    read_only_hint=tool.offer.effect == "read",
                    idempotent_hint=tool.offer.effect == "read" or tool.offer.idempotent,
                ),
            )
            for name, tool in self._toolbox.tools(asked).items()
        ]

    async def call(
        self, name: str, arguments: dict[str, Json], traceparent: str | None
    ) -> types.CallToolResult:
        release, headers = self.release, self.request.headers
        limit = release.plan.triggers[self.node].rate()
        caller = self.actor.id if self.actor else address_of(self.request, limit)
        await self.platform.rates.take(buckets_of(release, self.node, caller))
        body = {"tool": name, "arguments": arguments}
        try:
            check_value(body, self.limits, "The call")
        except SabarError as error:
            raise MCPError(types.INVALID_PARAMS, error.failure.message) from None
        event = {
            "body": body,
            "headers": stored_headers(headers),
            "query": grouped(self.request.query_params.multi_items()),
        }
        run, traceparent = self._run_id(body), traceparent or headers.get("traceparent")
        wanted = RunRequest(release, run, self.node, event, traceparent, actor=self.actor)
        seconds = release.plan.nodes[self.node].node.timeout or WAIT_SECONDS
        result = await start_and_wait(self.platform, "trigger", wanted, seconds, patient=True)
        if not isinstance(result, RunResult):
            return await results.of_unfinished(self.platform, release.org, run)
        return await results.of_ended(self.platform, release.org, result)

    def _run_id(self, body: Json) -> str:
        key = self.request.headers.get("idempotency-key")
        if not key:
            return new_run_id()
        # With the call itself, since many clients can only send one set of headers for all calls.
        # And with the caller, who must not get a result that took another's rights.
        call = json.dumps([key, body, self.actor and self.actor.id], sort_keys=True)
        return new_run_id(self.release.org, self.release.key, self.node, call)

    async def _offers(self, placed: BoundNode) -> tuple[Offer, ...]:
        platform, org = self.platform, self.release.org
        try:
            if isinstance(placed.block, ChildTool):
                return (await offer_of(platform.workflows, org, placed.block),)
            return tuple(await discover_tools(platform.bus, org, listing_of(placed)))
        except SabarError as error:
            message = f"'{placed.id}' could not list its tools: {error.failure.message}"
            raise SabarError(error.failure.code, message) from None
