"""Add up the summaries of runs over time."""

import asyncio
from dataclasses import dataclass

from sabar.runtime.storage.database import Document, Table
from sabar.runtime.storage.summaries.ids import order_at


@dataclass(frozen=True)
class RunTotals:
    """The runs of a period, added up by span of time and as a whole."""

    spans: dict[int, Document]
    """By the start of each span of time in which a run began."""
    median_seconds: float | None
    p95_seconds: float | None


class RunStatistics:
    """Compute the figures of the statistics route."""

    def __init__(self, table: Table) -> None:
        self._table = table

    async def totals(
        self, org: str, workflow: str | None, since: int, span_seconds: int
    ) -> RunTotals | None:
        """Add up one workflow's runs, or all but child runs. None if there are too many to read."""
        query: Document = {"order": {"$gte": order_at(since)}}
        query |= {"workflow": workflow} if workflow else {"parent": None}
        runs, figures = self._table.latest(org), _figures(span_seconds)
        groups, whole = await asyncio.gather(
            runs.group(query, figures), runs.group(query, {"_id": None, "took": figures["took"]})
        )
        if groups is None or whole is None:
            return None
        spans = {
            each["_id"]: each | {"median_seconds": each["took"][0], "p95_seconds": each["took"][1]}
            for each in groups
        }
        median, p95 = whole[0]["took"] if whole else (None, None)
        return RunTotals(spans, median, p95)


def _figures(seconds: int) -> Document:
    took = {"$subtract": ["$ended_at", "$created_at"]}
    return {
        "_id": {"$multiply": [{"$floor": {"$divide": ["$created_at", seconds]}}, seconds]},
        "runs": {"$sum": 1},
        "failed": {"$sum": {"$toInt": {"$eq": ["$status", "failed"]}}},
        "took": {"$percentile": {"input": took, "p": [0.5, 0.95], "method": "approximate"}},
        "tokens": {"$sum": {"$add": ["$usage.input_tokens", "$usage.output_tokens"]}},
        "cost": {"$sum": "$usage.cost"},
        "unpriced": {"$sum": {"$toInt": {"$eq": [{"$type": "$usage.cost"}, "null"]}}},
    }
