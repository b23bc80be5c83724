"""The `parent` field of a summary: which run started it as a child."""

from collections import defaultdict
from collections.abc import Sequence

from sabar.contracts.runs import ENDED
from sabar.runtime.storage.database import Table
from sabar.runtime.storage.summaries.filters import UNFINISHED, any_of


class RunFamilies:
    """Find the descendants of runs that have not ended."""

    def __init__(self, table: Table) -> None:
        self._table = table

    async def unfinished_children(self, org: str, run: str) -> list[str]:
        query = {"parent": run, "status": {"$nin": list(ENDED)}}
        return [child["_id"] for child in await self._table.latest(org).find(query, {"_id": 1})]

    async def unfinished_descendants(self, org: str, runs: Sequence[str]) -> dict[str, str]:
        """Give each unfinished descendant of these runs, with the one that it descends from."""
        roots, unfinished = {run: run for run in runs}, dict[str, str]()
        while roots:
            found = await self._table.latest(org).find(
                {"parent": any_of([*roots])}, {"parent": 1, "status": 1}
            )
            roots = {child["_id"]: roots[child["parent"]] for child in found}
            unfinished |= {c["_id"]: roots[c["_id"]] for c in found if c["status"] not in ENDED}
        return unfinished

    async def unfinished_of_generations(self, org: str, workflow: str, before: int) -> list[str]:
        """List the unfinished families of a workflow's generations `before` this one.

        First come its unfinished runs that have unfinished descendants, then those descendants.
        """
        runs = self._table.latest(org)
        below: dict[str, list[str]] = defaultdict(list)
        for child in await runs.find({"parent": {"$gt": ""}} | UNFINISHED, {"parent": 1}):
            below[child["parent"]].append(child["_id"])
        own, descendants = list[str](), list[str]()
        fields = dict.fromkeys(("workflow", "generation", "parent", "status"), 1)
        while below:
            above: dict[str, list[str]] = defaultdict(list)
            for run in await runs.find({"_id": {"$in": list(below)}}, fields):
                if run.get("workflow") == workflow and run.get("generation", 0) < before:
                    own += [] if run["status"] in ENDED else [run["_id"]]
                    descendants += below[run["_id"]]
                elif "parent" in run:
                    above[run["parent"]] += below[run["_id"]]
            below = above
        return own + descendants
