"""Measure runs for alerts. Each query reads a bounded part of an index, however many runs exist."""

from collections.abc import Sequence
from dataclasses import dataclass

from pymongo import IndexModel

from sabar.runtime.storage.database import Document, Table
from sabar.runtime.storage.tombstones import since_generation

MOST_FAILURES = 500
"""Of one workflow, only the latest count, and the window shrinks to them."""
MOST_QUEUED = 100_000
_PAGE = 500
_MOST_PAGES = 200
_NEWEST = {"order": -1}
_LATEST_END = {"$max": "$ended_at"}
_BY_WORKFLOW = {"org": 1, "workflow": 1, "status": 1, "order": 1}
_FAILED = "failed_lately"


@dataclass(frozen=True)
class RealRuns:
    """The runs that count: no draft, no evaluation, and none that an alert has started."""

    org: str
    workflow: str | None
    generation: int = 0
    mark: str | None = None

    @property
    def place(self) -> Document:
        return {"org": self.org} | ({"workflow": self.workflow} if self.workflow else {})

    @property
    def real(self) -> Document:
        query = {"version": {"$ne": None}, "evaluation": None} | since_generation(self.generation)
        if self.mark:
            query["trace_id"] = {"$not": {"$gte": self.mark, "$lt": f"{self.mark}~"}}
        return query


@dataclass(frozen=True)
class FailedAt:
    created_at: float
    ended_at: float
    code: str
    node: str | None


class RunVitals:
    def __init__(self, table: Table) -> None:
        self._runs = table.unjournaled
        self._indexes = table.unscoped

    async def prepare(self) -> None:
        # By the time of the end, as a run may fail hours after it was queued.
        index = IndexModel(
            ["org", "workflow", "ended_at"],
            name=_FAILED,
            partialFilterExpression={"status": "failed"},
        )
        await self._indexes.create_indexes([index])

    async def failing(self, org: str, workflows: Sequence[str], since: float) -> set[str]:
        """Give those of the workflows that have had a failure since a time."""
        return await self._with_any(
            org, workflows, {"status": "failed", "ended_at": {"$gte": since}}
        )

    async def queuing(self, org: str, workflows: Sequence[str]) -> set[str]:
        return await self._with_any(org, workflows, {"status": "queued"})

    async def _with_any(self, org: str, workflows: Sequence[str], query: Document) -> set[str]:
        """One query for all that have none, and one more for each that has."""
        hint = _FAILED if query["status"] == "failed" else _BY_WORKFLOW
        left, found = set(workflows), set[str]()
        while left:
            among = query | {"org": org, "workflow": {"$in": list(left)}}
            run = await self._runs.find_one(among, {"workflow": 1}, hint=hint)
            if run is None:
                break
            found.add(run["workflow"])
            left -= found
        return found

    async def failures(self, runs: RealRuns, since: float) -> list[FailedAt]:
        """List a workflow's failures since a time, the latest first."""
        steps: list[Document] = [
            {"$match": runs.place | {"status": "failed", "ended_at": {"$gte": since}}},
            {"$sort": {"ended_at": -1}},
            {"$limit": 10 * MOST_FAILURES},
            {"$match": runs.real},
            {"$limit": MOST_FAILURES},
            {"$project": {"created_at": 1, "ended_at": 1, "error.code": 1, "error.node": 1}},
        ]
        return [
            FailedAt(
                run["created_at"], run["ended_at"], run["error"]["code"], run["error"].get("node")
            )
            async for run in self._runs.aggregate(steps, hint=_FAILED)
        ]

    async def successes(self, runs: RealRuns, since: float, enough: float) -> int:
        """Count the successes since a time, and stop once there are more than enough.

        They are read newest first, until a whole page had ended before that time.
        """
        count, before = 0, "~"
        for _ in range(_MOST_PAGES):
            facets = {
                "page": [{"$group": {"_id": 0, "last": {"$min": "$order"}, "end": _LATEST_END}}],
                "real": [{"$match": runs.real | {"ended_at": {"$gte": since}}}, {"$count": "n"}],
            }
            query = runs.place | {"status": "succeeded", "order": {"$lt": before}}
            [found] = await self._newest(query, {"$facet": facets})
            count += sum(each["n"] for each in found["real"])
            if count > enough or not found["page"] or found["page"][0]["end"] < since:
                break
            before = found["page"][0]["last"]
        return count

    async def last_success(self, runs: RealRuns) -> float | None:
        return await self._latest(runs, {"status": "succeeded"}, "$ended_at")

    async def last_start(self, runs: RealRuns) -> float | None:
        return await self._latest(runs, {}, "$created_at")

    async def _latest(self, runs: RealRuns, query: Document, field: str) -> float | None:
        latest = {"$group": {"_id": 0, "at": {"$max": field}}}
        found = await self._newest(runs.place | query, {"$match": runs.real}, latest)
        return found[0]["at"] if found else None

    async def _newest(self, query: Document, *then: Document) -> list[Document]:
        kept = (
            "order",
            "created_at",
            "ended_at",
            "version",
            "evaluation",
            "generation",
            "trace_id",
        )
        page: list[Document] = [
            {"$sort": _NEWEST},
            {"$limit": _PAGE},
            {"$project": dict.fromkeys(kept, 1)},
        ]
        hint = {key: 1 for key in _BY_WORKFLOW if key in query or key == "order"}
        return await self._runs.aggregate([{"$match": query}, *page, *then], hint=hint).to_list(
            None
        )

    async def oldest_queued(self, runs: RealRuns) -> float | None:
        query = runs.place | {"status": "queued"}
        steps: list[Document] = [
            {"$match": query},
            {"$sort": {"order": 1}},
            {"$limit": _PAGE},
            {"$match": runs.real},
            {"$limit": 1},
            {"$project": {"created_at": 1}},
        ]
        oldest = await self._runs.aggregate(steps, hint=_BY_WORKFLOW).to_list(None)
        return oldest[0]["created_at"] if oldest else None

    async def count_queued(self, runs: RealRuns) -> int:
        query = runs.place | {"status": "queued"}
        return await self._runs.count_documents(query, limit=MOST_QUEUED, hint=_BY_WORKFLOW)
