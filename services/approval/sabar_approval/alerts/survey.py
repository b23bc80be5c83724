"""What one check reads of an organisation, once for all its rules."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from yarl import URL

from sabar.contracts.connections import Connection
from sabar.runtime.oauth.states import NOT_CONNECTED
from sabar.runtime.storage.alerts.checks import AlertChecks, Check, Notes
from sabar.runtime.storage.alerts.rules import StoredRule
from sabar.runtime.storage.alerts.vitals import RealRuns
from sabar.runtime.storage.connection_health import ConnectionHealth
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.pauses import pauses_in
from sabar.runtime.storage.summaries.held import HeldRuns
from sabar.runtime.storage.workflows import Workflows

T = TypeVar("T")

_FIELDS = dict.fromkeys(("name", "generation", "pauses", "published.version", "published.uses"), 1)


@dataclass(frozen=True)
class WatchedWorkflow:
    name: str
    generation: int
    paused_until: float
    """Now while it is paused, and 0 if it never was."""
    connections: tuple[str, ...]
    children: tuple[str, ...]


@dataclass(frozen=True)
class Trouble:
    """A connection that holds its calls back."""

    connection: str
    state: str
    """A state of its health, or `needs_person`."""
    since: float
    reason: str
    cause: str
    """The same for all the connections that one server's outage would hit."""


@dataclass
class Survey:
    org: str
    now: float
    mark: str | None
    workflows: dict[str, WatchedWorkflow]
    troubles: list[Trouble]
    earlier: Notes
    watched: tuple[str, ...]
    """The workflows that any rule watches, so that one query serves them all."""
    notes: Notes = field(default_factory=Notes)
    """For the next check. What no rule asks for any longer drops out."""
    _read: dict[Hashable, Any] = field(default_factory=dict)

    async def once(self, read: Callable[..., Awaitable[T]], *arguments: Hashable) -> T:
        """Read something, unless another rule has."""
        if (key := (read, arguments)) not in self._read:
            self._read[key] = await read(*arguments)
        result: T = self._read[key]
        return result

    def has(self, workflow: str | None, generation: int) -> bool:
        """False once that workflow is deleted, even if another has taken its name."""
        found = self.workflows.get(workflow or "")
        return workflow is None or (found is not None and found.generation == generation)

    def watched_by(self, stored: StoredRule) -> tuple[str, ...]:
        return (stored.rule.workflow,) if stored.rule.workflow else tuple(self.workflows)

    def runs_of(self, workflow: str | None) -> RealRuns:
        generation = self.workflows[workflow].generation if workflow else 0
        return RealRuns(self.org, workflow, generation, self.mark)

    def family_of(self, workflow: str | None) -> list[WatchedWorkflow]:
        """A workflow with those that it calls, at any depth. For None, every workflow."""
        names = [workflow] if workflow else list(self.workflows)
        known = set(names)
        for name in names:
            new = set(self.workflows[name].children) & self.workflows.keys() - known
            known |= new
            names += sorted(new)
        return [self.workflows[name] for name in names]

    def troubles_of(self, workflow: str | None) -> list[Trouble]:
        if workflow is None:
            return list(self.troubles)
        used = {name for each in self.family_of(workflow) for name in each.connections}
        return [each for each in self.troubles if each.connection in used]

    def latest(self, key: str, seen: float | None = None) -> float | None:
        """Note a time, and give the latest of those noted. Retention may erase the run itself."""
        times = (seen, self.notes.times.get(key), self.earlier.times.get(key))
        if (latest := max(filter(None, times), default=None)) is not None:
            self.notes.times[key] = latest
        return latest

    def resumed_at(self, workflow: str | None) -> float:
        """When it, or a workflow that it calls, was last paused. A pause counts for no limit."""
        return max(each.paused_until for each in self.family_of(workflow)) if workflow else 0


@dataclass(frozen=True)
class Surveyor:
    workflows: Workflows
    connections: Connections
    health: ConnectionHealth
    held: HeldRuns
    checks: AlertChecks

    async def survey(self, check: Check, now: float, rules: Sequence[StoredRule]) -> Survey:
        org = check.org
        workflows = {each["name"]: _watched(each, now) for each in await self._workflows(org)}
        named = {each.rule.workflow for each in rules}
        watched = tuple(name for name in workflows if name in named or None in named)
        mark, troubles = await self.checks.mark(org), await self._troubles(org, now)
        return Survey(org, now, mark, workflows, troubles, check.notes, watched)

    async def _workflows(self, org: str) -> list[Document]:
        found = await self.workflows.table.of(org).find({}, _FIELDS)
        if any("uses" not in each["published"] for each in found if "published" in each):
            await self.workflows.using(org, "connections", "")  # Lists them, for the next check.
        return found

    async def _troubles(self, org: str, now: float) -> list[Trouble]:
        connections = await self._connections(org)
        troubles = [
            Trouble(each.name, each.state, each.since, each.cause, _server(connections[each.name]))
            for each in await self.health.troubled(org)
            if each.name in connections
        ]
        signing_in = {name: each.oauth for name, each in connections.items() if each.oauth}
        is_any_new = any(each.state == "not_connected" for each in signing_in.values())
        awaited = await self.held.connections() if is_any_new else []
        for name, oauth in signing_in.items():
            # One that nobody has signed in to is no trouble until a run needs it.
            is_awaited = oauth.state == "not_connected" and (org, name) in awaited
            if oauth.state == "reconnect_needed" or is_awaited:
                reason = oauth.reason or NOT_CONNECTED
                troubles.append(Trouble(name, "needs_person", now, reason, f"person:{name}"))
        return troubles

    async def _connections(self, org: str) -> dict[str, Connection]:
        found: dict[str, Connection] = {}
        after: str | None = ""
        while after is not None:
            page = await self.connections.page(org, after, 500)
            found |= {each.name: each for each in page.items}
            after = page.next
        return found


def _watched(workflow: Document, now: float) -> WatchedWorkflow:
    uses = workflow.get("published", {}).get("uses", {})
    pauses = pauses_in(workflow)
    return WatchedWorkflow(
        workflow["name"],
        workflow.get("generation", 0),
        now if pauses.current else max((end for _, end in pauses.past), default=0),
        tuple(uses.get("connections", ())),
        tuple(uses.get("workflows", ())),
    )


def _server(connection: Connection) -> str:
    url = URL(connection.base_url or "")
    return f"server:{url.host}:{url.port}" if url.host else f"server:{connection.provider}"
