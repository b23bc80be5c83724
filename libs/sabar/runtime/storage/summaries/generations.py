"""The `generation` field of a summary: which of the workflows that have had its name ran it."""

from collections.abc import Sequence

from sabar.contracts.runs import RunStatus
from sabar.runtime.storage.database import Table
from sabar.runtime.storage.summaries.filters import UNFINISHED
from sabar.runtime.storage.tombstones import before_generation, since_generation


class RunGenerations:
    """Tell the runs of a deleted workflow from those of the next workflow of that name."""

    def __init__(self, table: Table) -> None:
        self._table = table

    async def of_run(self, org: str, run: str) -> int:
        found = await self._table.of(org).get({"_id": run}, {"generation": 1})
        return int((found or {}).get("generation", 0))

    async def has_run(self, org: str, workflow: str) -> bool:
        """Whether any generation has a run, apart from those of evaluations."""
        query = {"workflow": workflow, "evaluation": None}
        return await self._table.of(org).get(query, {"_id": 1}) is not None

    async def oldest_with_run(self, org: str, workflow: str, at_most: int) -> int:
        """Give the earliest generation that still has a run, or `at_most` if that is earlier."""
        runs, oldest, own = self._table.latest(org), at_most, {"workflow": workflow}
        while run := await runs.get(own | before_generation(oldest), {"generation": 1}):
            oldest = run.get("generation", 0)
        return oldest

    async def count_unfinished(self, org: str, workflow: str, since: int) -> int:
        query = {"workflow": workflow} | since_generation(since) | UNFINISHED
        return await self._table.latest(org).count(query)

    async def newest_runs(
        self, org: str, workflow: str, before: int, statuses: Sequence[RunStatus], limit: int
    ) -> list[str]:
        """List the runs of generations `before` this one that have one of these statuses."""
        query = {"workflow": workflow, "status": {"$in": list(statuses)}}
        found = await self._table.latest(org).find(
            query | before_generation(before), {"_id": 1}, sort=[("order", -1)], limit=limit
        )
        return [run["_id"] for run in found]
