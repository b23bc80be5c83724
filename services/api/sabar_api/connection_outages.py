"""Show which connections are down or rate limited, and act on a test that passed."""

from collections.abc import Sequence
from dataclasses import dataclass

from sabar.contracts.connections import Connection
from sabar.runtime.storage.connection_health import ConnectionHealth
from sabar.runtime.storage.summaries.outages import OutageWaits


@dataclass(frozen=True)
class ConnectionOutages:
    health: ConnectionHealth
    waits: OutageWaits

    async def added_to(self, org: str, connections: Sequence[Connection]) -> list[Connection]:
        outages = await self.health.shown(org, [each.name for each in connections])
        if outages:
            counts = await self.waits.counts(org)
            outages = {
                name: each.model_copy(update={"waiting_runs": counts[org, name]})
                for name, each in outages.items()
            }
        return [each.model_copy(update={"outage": outages.get(each.name)}) for each in connections]

    async def test_passed(self, org: str, name: str) -> None:
        """A test can pass while real calls fail, so one of the runs that wait finds out first."""
        if (await self.waits.counts(org))[org, name]:
            await self.health.probe_now(org, name)
        else:
            await self.health.forget(org, name)
