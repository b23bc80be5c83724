"""Choose the index through which each stretch of time is searched.

MongoDB keeps one plan for all queries of a shape, though one word is in every run and the next in
three. So the search measures which condition is the rarest, and names its index. A summary that is
not cached costs as much to read as dozens of keys, so it also intersects indexes where that pays.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace

from pymongo.errors import OperationFailure

from sabar.runtime.storage.database import Document, Scoped
from sabar.runtime.storage.summaries import search_index as indexes
from sabar.runtime.storage.summaries.search_conditions import Conditions, Period, has_terms, time_of
from sabar.runtime.storage.summaries.search_index import Index

NEWEST_FIRST: Document = {"$sort": {"order": -1}}

_SAMPLE = 250
_LONGEST_STRETCH = 10_000
_MOST_MEASURED = 8
_KEYS_FOR_A_READ = 8
_MOST_MERGED = 200
"""MongoDB merges no more scans of an index than this. Beyond, it would sort."""
_BY_IDENTITY = {
    "_id": Index("_id_", ("_id",)),
    "trace_id": indexes.BY_TRACE,
    "conversation": Index.of("org", "workflow", "conversation", "turn"),
}


@dataclass(frozen=True)
class Scan:
    """A way to read every run that meets some conditions."""

    conditions: Conditions
    index: Index
    term: str | None = None
    """The one that it looks up. Any others are checked in each summary that it finds."""
    workflows: Sequence[str] | None = None
    """All that can match, for an index that gives each workflow's runs apart."""
    orders: Sequence[str] | None = None
    """All that can match, once other indexes have been read."""

    async def read(self, runs: Scoped, period: Period, *stages: Document) -> list[Document]:
        """Put the matches through these stages. With many workflows, it does so in parts."""
        query = self.query(list(self.conditions.fields))
        if others := [term for term in self.conditions.terms if term != self.term]:
            query |= has_terms(others)
        return await self._aggregate(runs, query, period, *stages)

    async def reach(self, runs: Scoped, period: Period, keys: int) -> str:
        """Say how far back so many keys of the index go."""
        stages = NEWEST_FIRST, {"$skip": keys}, {"$limit": 1}, {"$project": {"_id": 0, "order": 1}}
        found = await self._aggregate(runs, self.query(self.index.leading), period, *stages)
        return str(max((each["order"] for each in found), default=period.start))

    async def candidates(self, runs: Scoped, period: Period, most: int) -> set[str] | None:
        """Give the `order` of each run that the index alone lets through, unless they are many."""
        stages = {"$limit": most + 1}, {"$group": {"_id": None, "all": {"$push": "$order"}}}
        found = await self._aggregate(runs, self.query(self.index.keys), period, *stages)
        orders = {order for each in found for order in each["all"]}
        return orders if len(orders) <= most else None

    def query(self, names: Sequence[str]) -> Document:
        """Give its term, and the conditions on these fields."""
        fields, only = self.conditions.fields, self.index.only or {}
        # A partial index needs its filter in the query, or a narrower one.
        query = only | {name: fields[name] for name in (*names, *only) if name in fields}
        return query | {"terms": self.term} if self.term else query

    async def _aggregate(
        self, runs: Scoped, query: Document, period: Period, *stages: Document
    ) -> list[Document]:
        within = period.query if self.orders is None else {"order": {"$in": self.orders}}
        parts: list[Document] = [{}]
        if self.workflows is not None:
            starts = range(0, len(self.workflows), _MOST_MERGED)
            parts = [{"workflow": {"$in": self.workflows[n : n + _MOST_MERGED]}} for n in starts]
        reads = (runs.scan(self.index.name, query | within | part, *stages) for part in parts)
        return [document for found in await asyncio.gather(*reads) for document in found]


async def stretches(
    runs: Scoped, conditions: Conditions, period: Period, *, to_the_end: bool = False
) -> AsyncIterator[tuple[Scan, Period]]:
    """Cut a period, from its end, into stretches of bounded work, each with its best scan.

    They start small, as the first may fill a page, unless the reader goes `to_the_end`.
    """
    scans = await _scans_for(runs, conditions)
    keys = _LONGEST_STRETCH if to_the_end else _SAMPLE
    if to_the_end and period.start and len(scans) == 1 and scans[0].index.only:
        # An index of failures answers alone, and measuring it first would double the work.
        yield scans[0], period
        return
    while period.start < period.end:
        reaches = await asyncio.gather(*(scan.reach(runs, period, _SAMPLE) for scan in scans))
        measured = sorted(zip(scans, reaches, strict=True), key=lambda pair: pair[1])
        scan, start = measured[0]
        if keys > _SAMPLE and start > period.start:
            start = await scan.reach(runs, period, keys)
            scan = await _intersected(runs, measured, Period(start, period.end), keys)
        yield scan, Period(start, period.end)
        period, keys = Period(period.start, start), min(keys * 4, _LONGEST_STRETCH)


def is_unbuilt(error: OperationFailure) -> bool:
    """Whether a query named an index that is still being built."""
    return "hint provided does not correspond to an existing index" in str(error)


async def _intersected(
    runs: Scoped, measured: Sequence[tuple[Scan, str]], stretch: Period, keys: int
) -> Scan:
    """Narrow the rarest scan, which comes first, by those that are not much commoner."""
    (scan, furthest), end = measured[0], time_of(stretch.end)
    helpers = [
        other
        for other, reach in measured[1:]
        if (other.term or not {*other.index.leading} <= {*scan.index.keys})
        and (end - time_of(reach)) * _KEYS_FOR_A_READ >= end - time_of(furthest)
    ]
    if not helpers:
        return scan
    most, terms = 2 * keys * _KEYS_FOR_A_READ, list(scan.conditions.terms)
    own, *found = await asyncio.gather(
        *(each.candidates(runs, stretch, most) for each in (scan, *helpers))
    )
    if own is None:
        return scan
    for helper, orders in zip(helpers, found, strict=True):
        if orders is not None:
            own &= orders
            terms = [term for term in terms if term != helper.term]
    return replace(scan, conditions=replace(scan.conditions, terms=terms), orders=sorted(own))


async def _scans_for(runs: Scoped, conditions: Conditions) -> list[Scan]:
    """List the indexes worth measuring. Any one of them finds all the matches."""
    fields = conditions.fields
    by_time = Index.of("org", *(key for key in ("workflow", "status") if key in fields), "order")
    plain = Scan(conditions, by_time)
    try:
        for name, index in _BY_IDENTITY.items():
            if name in fields:
                if index is indexes.BY_TRACE:  # Raises unless it is built.
                    await runs.distinct("org", {name: fields[name]}, index=index.name)
                return [Scan(conditions, index)]
        scans = await _with_workflows(runs, _own_scans(conditions))
    except OperationFailure as error:
        if not is_unbuilt(error):
            raise
        return [plain]
    may_be_rare = fields.get("status") not in (None, "failed")
    return [*scans, plain] if may_be_rare or not scans else scans


def _own_scans(conditions: Conditions) -> list[Scan]:
    fields = conditions.fields
    causes = [index for name, index in indexes.BY_CAUSE.items() if name in fields]
    causes += [indexes.REPLACED] if fields.get("replaced_by") == {"$gt": ""} else []
    has_error = bool(causes) or fields.get("status") == "failed"
    # Tags and long words are the likeliest to be rare.
    terms = sorted(conditions.terms, key=lambda term: (term[0] != "#", -len(term)))
    by_term = indexes.FAILURES_BY_TERM if has_error else indexes.BY_TERM
    scans = [Scan(conditions, by_term, term) for term in terms[:_MOST_MEASURED]]
    scans += (Scan(conditions, index) for index in causes)
    if has_error and not scans:
        scans.append(Scan(conditions, indexes.FAILURES))
    return [*scans, Scan(conditions, indexes.BY_VERSION)] if "version" in fields else scans


async def _with_workflows(runs: Scoped, scans: list[Scan]) -> list[Scan]:
    """Narrow the scans to the workflows in which each of them has a run."""
    asked = (runs.distinct("workflow", s.query(s.index.leading), index=s.index.name) for s in scans)
    found = [set(workflows) for workflows in await asyncio.gather(*asked)]
    shared = sorted(set.intersection(*found)) if found else []
    return [replace(scan, workflows=shared) for scan in scans]
