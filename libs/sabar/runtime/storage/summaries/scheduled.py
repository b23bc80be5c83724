"""The `schedule` field of a summary: the id of the schedule state that its run counts for."""

from collections.abc import Sequence

from sabar.contracts.runs import ENDED, RunStatus
from sabar.runtime.storage.database import Table


class ScheduledRuns:
    """Find the runs that a schedule trigger has started."""

    def __init__(self, table: Table) -> None:
        self._table = table

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(
            ["schedule", "status"], partialFilterExpression={"schedule": {"$gt": ""}}
        )

    async def schedule_of(self, org: str, run: str) -> str | None:
        summary = await self._table.latest(org).get({"_id": run}, {"schedule": 1})
        return summary.get("schedule") if summary else None

    async def has_passed(self, org: str, run: str, seq: int) -> bool:
        """Whether the run is stored and its log has grown past `seq`, or it has been erased."""
        summary = await self._table.latest(org).get({"_id": run}, {"seq": 1, "erased": 1})
        return bool(summary and (summary.get("erased") or summary["seq"] > seq))

    async def unfinished_run(self, org: str, schedule: str) -> str | None:
        """Give any run of this schedule that has not ended."""
        query = {"schedule": {"$eq": schedule, "$gt": ""}, "status": {"$nin": list(ENDED)}}
        summary = await self._table.latest(org).get(query, {"_id": 1})
        return summary["_id"] if summary else None

    async def assign(self, org: str, runs: Sequence[str], schedule: str) -> dict[str, RunStatus]:
        """Count these runs for a schedule, and give the status of each that exists."""
        table, query = self._table.latest(org), {"_id": {"$in": list(runs)}, "erased": None}
        await table.update_all(query, {"$set": {"schedule": schedule}})
        return {run["_id"]: run["status"] for run in await table.find(query, {"status": 1})}
