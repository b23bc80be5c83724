"""The tools that an `mcp_server` node serves: their list, and a run for each call."""

import json
from dataclasses import dataclass

from fastapi import Request
from mcp import types
from mcp.shared.exceptions import MCPError

from sabar.contracts.access import Actor
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.runs import RunResult
from sabar.contracts.values import check_value
from sabar.engine.agent.toolbox import Toolbox
from sabar.runtime.runs.start import RunRequest
from sabar.runtime.runs.waiter import PendingRun
from sabar.runtime.security.rate_limits import address_of
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.workflows import Release
from sabar_trigger.mcp_server import results
from sabar_trigger.mcp_server.calls import ToolCalls
from sabar_trigger.mcp_server.received import ReceivedMessage
from sabar_trigger.push.payloads import grouped, stored_headers


@dataclass(frozen=True)
class ServedTools:
    calls: ToolCalls
    release: Release
    node: str
    request: Request
    actor: Actor | None
    message: ReceivedMessage

    @property
    def limits(self) -> Limits:
        return self.calls.limits

    @property
    def _toolbox(self) -> Toolbox:
        return self.release.plan.toolbox(self.node)

    def known_schema(self, name: str) -> dict[str, Json] | None:
        """Give a schema that the settings hold, or the SDK would list before each call."""
        tool = self._toolbox.tools({}).get(name)
        return tool.offer.parameters if tool else None

    async def listed(self) -> list[types.Tool]:
        org, unlisted = self.release.org, self._toolbox.to_list
        asked = {id_: await self.calls.offers(org, tool) for id_, tool in unlisted.items()}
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
        pending = await self._start(name, self.message.take_arguments(arguments), traceparent)
        self.message.stored()
        timeout = self.release.plan.nodes[self.node].node.timeout
        result = await self.calls.result(pending, timeout, self.message.intake.reading)
        if isinstance(result, RunResult):
            return await results.of_ended(self.calls, pending.org, result)
        return results.of_unfinished(pending.run, result)

    async def _start(
        self, name: str, arguments: dict[str, Json], traceparent: str | None
    ) -> PendingRun:
        release, headers = self.release, self.request.headers
        limit = release.plan.triggers[self.node].rate()
        caller = self.actor.id if self.actor else address_of(self.request, limit)
        await self.calls.count(release, self.node, caller)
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
        return await self.calls.waiter.start("trigger", wanted)

    def _run_id(self, body: Json) -> str:
        key = self.request.headers.get("idempotency-key")
        if not key:
            return new_run_id()
        # With the call itself, since many clients can only send one set of headers for all calls.
        # And with the caller, who must not get a result that took another's rights.
        call = json.dumps([key, body, self.actor and self.actor.id], sort_keys=True)
        return new_run_id(self.release.org, self.release.key, self.node, call)
