"""Store the state of the connections that are down or rate limited, for all replicas."""

from dataclasses import dataclass

from sabar.contracts.health import HealthState
from sabar.runtime.storage.database import Database

_TROUBLED = {"state": {"$in": ["down", "rate_limited", "recovering"]}}


@dataclass(frozen=True)
class Incident:
    """A connection's trouble, from its first failures until it has been well for a while."""

    org: str
    name: str
    state: HealthState
    since: float
    """When it began. Failed probes and relapses leave it as it is, so it names the incident."""
    cause: str
    """The code of the latest error."""
    message: str
    """The latest error, without secrets."""


class ConnectionHealth:
    def __init__(self, database: Database) -> None:
        self._table = database.table("connection_health")

    async def troubled(self, org: str | None = None) -> list[Incident]:
        """List the open incidents of an organisation, or of all, the oldest first."""
        query = _TROUBLED | ({"org": org} if org else {})
        found = self._table.unjournaled.find(query, sort=[("since", 1)])
        return [
            Incident(
                each["org"],
                each["name"],
                each["state"],
                each["since"],
                each["cause"],
                each["message"],
            )
            async for each in found
        ]
