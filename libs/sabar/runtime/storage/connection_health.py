"""Store the state of the connections that are down or rate limited, for all replicas.

It is a field of the connection's own document, which every call reads anyway, through a cache.
"""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from sabar.contracts.health import Health, HealthState
from sabar.runtime.circuits.circuit import Circuit
from sabar.runtime.storage.database import Database, Document

T = TypeVar("T")

CIRCUIT = "circuit"
_VERSION = f"{CIRCUIT}.version"
_HAS_ONE = {_VERSION: {"$gt": ""}}
_READ = {"org": 1, "name": 1, "changed_at": 1, CIRCUIT: 1}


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
        self._table = database.table("connections")

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(_VERSION, sparse=True)

    async def troubled(self, org: str | None = None) -> list[Incident]:
        """List the open incidents of an organisation, or of all, the oldest first.

        One stays listed as `recovering` for as long as a relapse would belong to it.
        """
        now, found = time.time(), []
        for (owner, name), circuit in (await self.circuits(org)).items():
            if circuit.since and (symptom := circuit.symptom):
                state = circuit.state(now)
                state = state if state in ("down", "rate_limited") else "recovering"
                found.append(
                    Incident(owner, name, state, circuit.since, symptom.cause, symptom.message)
                )
        return sorted(found, key=lambda incident: incident.since)

    async def shown(self, org: str, names: Sequence[str]) -> dict[str, Health]:
        """Give the state of those of these connections that are in trouble now."""
        found = await self._table.latest(org).find({"name": {"$in": names}} | _HAS_ONE, _READ)
        now = time.time()
        states = {each["name"]: health_of(_circuit_of(each, now), now) for each in found}
        return {name: health for name, health in states.items() if health}

    async def circuits(self, org: str | None = None) -> dict[tuple[str, str], Circuit]:
        """Read every stored circuit, by organisation and name."""
        query = _HAS_ONE | ({"org": org} if org else {})
        found, now = await self._table.unjournaled.find(query, _READ).to_list(None), time.time()
        return {(each["org"], each["name"]): _circuit_of(each, now) for each in found}

    async def change(
        self, org: str, name: str, apply: Callable[[Circuit, float], T]
    ) -> tuple[Circuit, T]:
        """Change a circuit. `apply` is called again if another replica wrote first."""
        table, own = self._table.unjournaled, {"org": org, "name": name}
        while True:
            document, now = await table.find_one(own, _READ), time.time()
            circuit = _circuit_of(document or {}, now)
            result = apply(circuit, now)
            circuit.settle(now)
            stored = dict((document or {}).get(CIRCUIT, {}))
            unchanged = own | {_VERSION: stored.pop("version", None)}
            fields = {} if circuit.is_empty else circuit.model_dump(exclude_defaults=True)
            if document is None or fields == stored:
                return circuit, result
            new = {CIRCUIT: fields | {"version": secrets.token_hex(8)}}
            change = {"$set": new} if fields else {"$unset": {CIRCUIT: ""}}
            if (await table.update_one(unchanged, change)).matched_count:
                return circuit, result

    async def probe_now(self, org: str, name: str) -> None:
        await self.change(org, name, lambda circuit, _: circuit.hurry())

    async def forget(self, org: str, name: str) -> None:
        """Take the connection for healthy, until its calls say otherwise."""
        await self.change(org, name, lambda circuit, _: circuit.routes.clear())


def health_of(circuit: Circuit, now: float) -> Health | None:
    state, symptom = circuit.state(now), circuit.symptom
    if not (state and symptom):
        return None
    since = datetime.fromtimestamp(circuit.began_at() or now, UTC)
    return Health(state=state, since=since, cause=symptom.cause, message=symptom.message)


def _circuit_of(document: Document, now: float) -> Circuit:
    circuit, changed_at = (
        Circuit.model_validate(document.get(CIRCUIT, {})),
        document.get("changed_at"),
    )
    if changed_at and changed_at != circuit.changed_at:
        circuit.changed_at = changed_at
        circuit.hurry()
    circuit.settle(now)
    return circuit
