"""List tools and run their calls for MCP servers. It is apart from the SDK, which loads slowly."""

from dataclasses import dataclass

from sabar.blocks.tools import ChildTool
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.limits import Limits
from sabar.contracts.runs import RunResult
from sabar.contracts.tools import Offer
from sabar.contracts.values import FileRef
from sabar.engine.agent.toolbox import listing_of
from sabar.engine.definition.bound_node import BoundNode
from sabar.engine.machine.views import answer_of, awaited_by
from sabar.runtime.hosting.memory_budget import Room
from sabar.runtime.hosting.outages import is_server_error
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.tool_discovery import discover_tools
from sabar.runtime.runs.children import offer_of
from sabar.runtime.runs.waiter import PendingRun, RunWaiter
from sabar.runtime.security.rate_limits import buckets_of
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.rates import Rates
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.workflows import Release, Workflows

WAIT_SECONDS = 50
"""Under the minute after which clients and proxies usually give up."""


@dataclass(frozen=True)
class Unfinished:
    awaits_person: bool = False
    connection: str | None = None
    """The one that it waits for."""
    paused: bool = False


@dataclass(frozen=True)
class ToolCalls:
    workflows: Workflows
    bus: Bus
    rates: Rates
    waiter: RunWaiter
    log: RunLog
    blobs: Blobs
    limits: Limits

    async def offers(self, org: str, tool: BoundNode) -> tuple[Offer, ...]:
        """Ask what a tool offers, where its settings do not say."""
        try:
            if isinstance(tool.block, ChildTool):
                return (await offer_of(self.workflows, org, tool.block),)
            return tuple(await discover_tools(self.bus, org, listing_of(tool)))
        except SabarError as error:
            message = f"'{tool.id}' could not list its tools: {error.failure.message}"
            raise SabarError(error.failure.code, message) from None

    async def count(self, release: Release, node: str, caller: str) -> None:
        """Count a call against the trigger's rate limit. Raises if it is over."""
        await self.rates.take(buckets_of(release, node, caller))

    async def result(
        self, pending: PendingRun, timeout: float | None, memory: Room
    ) -> RunResult | Unfinished:
        """Wait for a call's run as long as a client will."""
        result = await self.waiter.answer(pending, timeout or WAIT_SECONDS, memory, patient=True)
        if isinstance(result, RunResult):
            return result
        try:
            with memory():
                state = await self.log.load(pending.org, pending.run)
        except Exception as error:
            # The run is stored, so a failure to read it must not look like a refusal.
            if not (is_server_error(error) or isinstance(error, TooNew)):
                raise
            return Unfinished()
        answer, held = answer_of(state), (each.connection for each in awaited_by(state))
        paused = answer.paused or await self.waiter.is_paused(pending.org, pending.workflow)
        return answer.result or Unfinished(answer.asks, next(filter(None, held), None), paused)

    async def read(self, org: str, file: FileRef) -> bytes:
        return (await self.blobs.get(org, file.file, "file")).content
