"""Page through, count and group the runs that a filter matches."""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime

from pymongo.errors import OperationFailure

from sabar.contracts.pages import Page
from sabar.contracts.run_filters import FailureGroup, FailureGroups, RunFilter, SearchGap
from sabar.contracts.runs import RunSummary
from sabar.runtime.finding.terms import CUT, MASKED, WITHHELD
from sabar.runtime.storage.database import Document, Scoped, Table
from sabar.runtime.storage.summaries.ids import moment_of
from sabar.runtime.storage.summaries.search_conditions import (
    Conditions,
    Period,
    alternatives,
)
from sabar.runtime.storage.summaries.search_index import BY_TERM
from sabar.runtime.storage.summaries.search_scans import NEWEST_FIRST, is_unbuilt, stretches
from sabar.runtime.storage.tombstones import since_generation

_PAGE_SECONDS = 2
_MOST_GROUPS = 100
_ENOUGH_FAILURES = 5000
_LIGHT: Document = {"$unset": ["start", "said", "reply", "files", "terms"]}
_GAPS: dict[SearchGap, str | None] = {
    "unindexed": None,
    "withheld": WITHHELD,
    "masked": MASKED,
    "cut": CUT,
}
_CAUSE = {"workflow": "$workflow", "code": "$error.code", "node": "$error.node"}
_FIGURES = {"count": {"$sum": 1}, "first": {"$min": "$order"}, "last": {"$max": "$order"}}
# MongoDB 8.0 groups these flat documents in half the time that it takes over nested keys.
_BY_CAUSE: tuple[Document, ...] = (
    {"$replaceWith": _CAUSE | {"order": "$order"}},
    {"$group": {"_id": {name: f"${name}" for name in _CAUSE}, **_FIGURES}},
)


class RunSearch:
    """Find runs. `first_generation` hides those of earlier workflows of the same name."""

    def __init__(self, table: Table, read: Callable[[Document], RunSummary]) -> None:
        self._table = table
        self._read = read

    async def page(
        self, org: str, wanted: RunFilter, after: str | None, limit: int, first_generation: int = 0
    ) -> Page[RunSummary]:
        """List matches, newest first. A page may be short or empty: only `next` tells the end."""
        runs, period = self._table.latest(org), Period.of(wanted, after)
        ways = alternatives(wanted, first_generation)
        results = await asyncio.gather(*(_newest(runs, way, period, limit + 1) for way in ways))
        # Below this, one of the ways may have matches that it had no time to find.
        reached = max((start for _, start in results), default=period.start)
        found = [each for documents, _ in results for each in documents if each["order"] >= reached]
        found.sort(key=lambda document: document["order"], reverse=True)
        cursor = reached if reached > period.start else None
        cursor = found[limit - 1]["order"] if len(found) > limit else cursor
        return Page(items=[self._read(document) for document in found[:limit]], next=cursor)

    async def count(self, org: str, wanted: RunFilter, first_generation: int = 0) -> int:
        runs, total = self._table.latest(org), 0
        for way in alternatives(wanted, first_generation):
            async for scan, period in stretches(runs, way, Period.of(wanted), to_the_end=True):
                total += sum(
                    each["runs"] for each in await scan.read(runs, period, {"$count": "runs"})
                )
        return total

    async def failures(
        self, org: str, wanted: RunFilter, first_generation: int = 0
    ) -> FailureGroups:
        """Group the failed runs among the matches by workflow, error and node, largest first."""
        if wanted.status not in (None, "failed"):
            return FailureGroups(items=[], total=0)
        runs, wanted = self._table.latest(org), wanted.model_copy(update={"status": "failed"})
        ways, period = alternatives(wanted, first_generation), Period.of(wanted)
        found = await asyncio.gather(*(_causes(runs, way, period) for way in ways))
        groups = _merged([group for groups, _ in found for group in groups])
        reached = max((start for _, start in found), default=period.start)
        shown = sorted(groups, key=lambda g: (g["count"], g["last"]), reverse=True)[:_MOST_GROUPS]
        latest = await runs.find(
            {"order": {"$in": [g["last"] for g in shown]}}, {"order": 1, "error": 1}
        )
        by_order = {each["order"]: each for each in latest}
        items = [_group(group, by_order.get(group["last"], {})) for group in shown]
        return FailureGroups(
            items=items,
            total=sum(group["count"] for group in groups),
            counted_since=_time(reached) if reached > period.start else None,
        )

    async def gaps(self, org: str, wanted: RunFilter, first_generation: int = 0) -> list[SearchGap]:
        """Say why a search by words or tags may miss runs of this workflow and period."""
        if not (wanted.q or wanted.tag):
            return []
        runs = self._table.latest(org)
        scope = {"workflow": wanted.workflow or {"$gt": ""}} | Period.of(wanted).query
        scope |= since_generation(first_generation)
        gaps: list[SearchGap] = [gap for gap in _GAPS if wanted.q or gap != "cut"]
        stages = {"$limit": 1}, {"$project": {"_id": 0, "order": 1}}
        try:
            found = await asyncio.gather(
                *(runs.scan(BY_TERM.name, scope | {"terms": _GAPS[gap]}, *stages) for gap in gaps)
            )
        except OperationFailure as error:
            if not is_unbuilt(error):
                raise
            return ["unindexed"]
        return [gap for gap, some in zip(gaps, found, strict=True) if some]


async def _newest(
    runs: Scoped, conditions: Conditions, period: Period, limit: int
) -> tuple[list[Document], str]:
    """Find the newest matches. If time runs out first, say how far back the search went."""
    found: list[Document] = []
    deadline = time.monotonic() + _PAGE_SECONDS
    async for scan, stretch in stretches(runs, conditions, period):
        found += await scan.read(
            runs, stretch, NEWEST_FIRST, {"$limit": limit - len(found)}, _LIGHT
        )
        if len(found) >= limit:
            break
        if time.monotonic() > deadline:
            return found, stretch.start
    return found, period.start


async def _causes(
    runs: Scoped, conditions: Conditions, period: Period
) -> tuple[list[Document], str]:
    """Group the failures, and say how far back. A period with no start ends when it has enough."""
    groups: list[Document] = []
    async for scan, stretch in stretches(runs, conditions, period, to_the_end=True):
        groups += await scan.read(runs, stretch, *_BY_CAUSE)
        if not period.start and sum(group["count"] for group in groups) >= _ENOUGH_FAILURES:
            return groups, stretch.start
    return groups, period.start


def _merged(groups: list[Document]) -> list[Document]:
    merged: dict[tuple[str | None, ...], Document] = {}
    for group in groups:
        key = tuple(map(group["_id"].get, _CAUSE))
        if (known := merged.setdefault(key, group)) is not group:
            known["count"] += group["count"]
            known["first"] = min(known["first"], group["first"])
            known["last"] = max(known["last"], group["last"])
    return list(merged.values())


def _group(group: Document, latest: Document) -> FailureGroup:
    """Its latest run may just have been retried or erased, and then gives no message."""
    cause, error = group["_id"], latest.get("error") or {"message": ""}
    return FailureGroup(
        workflow=cause["workflow"],
        error=error | {"code": cause["code"], "node": cause.get("node")},
        count=group["count"],
        first_at=_time(group["first"]),
        last_at=_time(group["last"]),
    )


def _time(order: str) -> datetime:
    return datetime.fromtimestamp(moment_of(order), UTC)
