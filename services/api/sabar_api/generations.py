"""Keep the runs of a deleted workflow apart from the workflow that has its name next."""

from sabar.contracts.access import Principal
from sabar.contracts.failures import SabarError
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.tombstones import Tombstones
from sabar.runtime.storage.workflows import Workflows


class Generations:
    """Tell whether a run belongs to the workflow that has its name now."""

    def __init__(self, tombstones: Tombstones, summaries: Summaries, workflows: Workflows) -> None:
        self._tombstones = tombstones
        self._summaries = summaries
        self._workflows = workflows

    async def is_deleted(self, org: str, workflow: str, run: str) -> bool:
        current = await self._tombstones.generation(org, workflow)
        return bool(current) and await self._summaries.generations.of_run(org, run) < current

    async def refuse_if_deleted(self, org: str, workflow: str, run: str) -> None:
        """Refuse a retry or a fork that would write for a workflow that someone has deleted."""
        if await self.is_deleted(org, workflow, run):
            message = f"This run cannot go on: its workflow, '{workflow}', has been deleted"
            raise SabarError("conflict", message)

    async def first_visible(self, caller: Principal, workflow: str | None) -> int:
        """Give the first generation whose runs a caller sees. A limited key sees no earlier one."""
        if caller.workflows is None or not workflow:
            return 0
        found = await self._workflows.table.of(caller.org).get(
            {"name": workflow}, {"generation": 1}
        )
        return int((found or {}).get("generation", 0))

    async def is_visible(self, caller: Principal, workflow: str, run: str) -> bool:
        first = await self.first_visible(caller, workflow)
        return not first or await self._summaries.generations.of_run(caller.org, run) >= first
