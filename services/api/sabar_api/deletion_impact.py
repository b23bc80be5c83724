"""Find what deleting a workflow, a connection or a table would affect."""

from sabar.contracts.base import Contract
from sabar.engine.definition.dependencies import DependencyKind
from sabar.runtime.storage.alerts.rules import AlertRules
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.evaluations import Evaluations
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.tables import Tables
from sabar.runtime.storage.workflows import Workflows

_MOST_NAMED = 10
_CONSEQUENCES: dict[DependencyKind, str] = {
    "workflows": "Published workflows call it, and those calls will fail",
    "connections": "Published workflows use it, and will fail",
    "tables": "Published workflows name it, and their steps or evaluations will fail",
}


class Dependents(Contract):
    workflows: list[str]
    """The published workflows that use it."""
    unfinished_runs: int = 0
    """Of a workflow: its runs that would be stopped."""
    running_evaluations: int = 0
    keys: int = 0
    """Of a workflow: the API keys that are limited to it. They would reach the next of its name."""
    notices: bool = False
    """Of a connection: the organisation's notices of approval requests go through it."""
    alerts: tuple[str, ...] = ()
    """The alert rules that watch a workflow, or that send through a connection."""
    warnings: list[str] = []  # noqa: RUF012 (pydantic copies it)
    """The same, in English sentences."""


class DependentsFinder:
    """Find the workflows, runs, keys and notices that depend on something."""

    def __init__(
        self,
        workflows: Workflows,
        connections: Connections,
        tables: Tables,
        summaries: Summaries,
        evaluations: Evaluations,
        keys: Keys,
        approvals: Approvals,
        alert_rules: AlertRules,
    ) -> None:
        self._alert_rules = alert_rules
        self._workflows = workflows
        self._connections = connections
        self._tables = tables
        self._summaries = summaries
        self._evaluations = evaluations
        self._keys = keys
        self._approvals = approvals

    async def of_workflow(self, org: str, name: str) -> Dependents:
        since = (await self._workflows.get(org, name)).get("generation", 0)
        rules = [each for each in await self._alert_rules.all(org) if each.generation == since]
        found = Dependents(
            workflows=[each for each in await self._users(org, "workflows", name) if each != name],
            unfinished_runs=await self._summaries.generations.count_unfinished(org, name, since),
            running_evaluations=await self._evaluations.count_running(org, name, since),
            keys=await self._keys.count_limited_to(org, name),
            alerts=tuple(each.name for each in rules if each.rule.workflow == name),
        )
        return _with_warnings("workflows", found)

    async def of_connection(self, org: str, name: str) -> Dependents:
        await self._connections.get(org, name)
        workflows = await self._users(org, "connections", name)
        notices = any(each.connection == name for each in await self._approvals.recipients(org))
        alerts = tuple(
            each.name
            for each in await self._alert_rules.all(org)
            if any(to.connection == name for to in each.rule.notify)
        )
        found = Dependents(workflows=workflows, notices=notices, alerts=alerts)
        return _with_warnings("connections", found)

    async def of_table(self, org: str, name: str) -> Dependents:
        await self._tables.get(org, name)
        workflows = await self._users(org, "tables", name)
        return _with_warnings("tables", Dependents(workflows=workflows))

    async def _users(self, org: str, kind: DependencyKind, name: str) -> list[str]:
        return [each["name"] for each in await self._workflows.using(org, kind, name)]


def _with_warnings(kind: DependencyKind, found: Dependents) -> Dependents:
    names = ", ".join(found.workflows[:_MOST_NAMED])
    if (others := len(found.workflows) - _MOST_NAMED) > 0:
        names += f" and {others:,} more"
    runs, evaluations = found.unfinished_runs, found.running_evaluations
    rules = ", ".join(found.alerts[:_MOST_NAMED])
    notices = "The organisation's notices of approval requests go through it, and will fail"
    sentences = {
        f"{_CONSEQUENCES[kind]}: {names}": found.workflows,
        f"Unfinished runs that will be stopped: {runs:,}": runs,
        f"Evaluations that will be cancelled: {evaluations:,}": evaluations,
        f"API keys that will also reach the next workflow of this name: {found.keys:,}": found.keys,
        notices: found.notices,
        f"Alert rules that depend on it: {rules}": found.alerts,
    }
    warnings = [text for text, holds in sentences.items() if holds]
    return found.model_copy(update={"warnings": warnings})
