"""Turn a filter into queries, and choose the index that each stretch of time is read through.

MongoDB keeps one plan for all queries of a shape, though one word is in every run and the next in
three. So the search measures which condition is the rarest, and names its index.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace

from pymongo.errors import OperationFailure

from sabar.contracts.run_filters import RunFilter
from sabar.runtime.finding.terms import tag_term, terms_asked
from sabar.runtime.storage.database import Document, Scoped
from sabar.runtime.storage.summaries.ids import order_at
from sabar.runtime.storage.summaries.search_index import (
    BY_TERM,
    BY_TRACE,
    BY_VERSION,
    FAILURES,
    FAILURES_BY_CODE,
    FAILURES_BY_TERM,
    Index,
)
from sabar.runtime.storage.tombstones import since_generation

NEWEST_FIRST: Document = {"$sort": {"order": -1}}

_SAMPLE = 1000
_LONGEST_STRETCH = 32_000
_MOST_MEASURED = 8
_MOST_MERGED = 200
"""MongoDB merges no more scans of an index than this. Beyond, it would sort."""
_RUN_ID = re.compile(r"\brun_[0-9a-f]{32}\b")
_TRACE_ID = re.compile(r"(?:00-)?([0-9a-f]{32})(?:-[0-9a-f]{16}-\d\d)?")
_BY_IDENTITY = {
    "_id": Index("_id_", ("_id",)),
    "trace_id": BY_TRACE,
    "conversation": Index.of("org", "workflow", "conversation", "turn"),
}


@dataclass(frozen=True)
class Period:
    """The runs whose `order` is at least `start` and under `end`. An erased run has none."""

    start: str = ""
    end: str = "~"

    @classmethod
    def of(cls, wanted: RunFilter, after: str | None = None) -> "Period":
        start = order_at(wanted.since.timestamp()) if wanted.since else ""
        end = order_at(wanted.until.timestamp()) if wanted.until else "~"
        return cls(start, min(end, after or end))

    @property
    def query(self) -> Document:
        return {"order": {"$gte": self.start, "$lt": self.end}}


@dataclass(frozen=True)
class Conditions:
    """What a run must all meet."""

    fields: Document
    terms: Sequence[str] = ()


@dataclass(frozen=True)
class Scan:
    """A way to read every run that meets some conditions."""

    conditions: Conditions
    index: Index
    term: str | None = None
    """The one that it looks up. The others are checked in each summary that it finds."""
    workflows: Sequence[str] | None = None
    """All that can match, for an index that gives each workflow's runs apart."""

    def queries(self, period: Period, *, whole: bool = True) -> list[Document]:
        """Give queries that share out the runs. Unless `whole`, with only what the index checks."""
        fields = self.conditions.fields.items()
        query = {name: value for name, value in fields if whole or name in self.index.keys}
        query = (self.index.only or {}) | query | period.query
        if self.term:
            query["terms"] = self.term
        if whole and (others := [term for term in self.conditions.terms if term != self.term]):
            query |= _has_terms(others)
        if self.workflows is None:
            return [query]
        starts = range(0, len(self.workflows), _MOST_MERGED)
        return [query | {"workflow": {"$in": self.workflows[n : n + _MOST_MERGED]}} for n in starts]

    async def read(
        self, runs: Scoped, period: Period, *stages: Document, whole: bool = True
    ) -> list[Document]:
        queries = self.queries(period, whole=whole)
        found = await asyncio.gather(*(runs.scan(self.index.name, q, *stages) for q in queries))
        return [document for documents in found for document in documents]

    async def reach(self, runs: Scoped, period: Period, keys: int) -> str:
        """Say how far back so many keys of the index go."""
        stages = {"$skip": keys}, {"$limit": 1}, {"$project": {"_id": 0, "order": 1}}
        found = await self.read(runs, period, NEWEST_FIRST, *stages, whole=False)
        return str(max((each["order"] for each in found), default=period.start))


def alternatives(wanted: RunFilter, first_generation: int) -> list[Conditions]:
    """List the ways in which a run can match. No run matches in two."""
    given = {
        "_id": wanted.id,
        "workflow": wanted.workflow,
        "status": wanted.status,
        "version": wanted.version,
        "conversation": wanted.conversation,
        "error.code": wanted.error,
        "error.node": wanted.node,
    }
    fields: Document = {name: value for name, value in given.items() if value}
    fields |= since_generation(first_generation)
    if wanted.replaced is not None:
        # Not a comparison with null, which an index cannot answer alone.
        fields["replaced_by"] = {"$gt": ""} if wanted.replaced else {"$not": {"$gt": ""}}
    tags = [tag_term(*tag.split(":", 1)) for tag in wanted.tag]
    if not wanted.q:
        return [Conditions(fields, tags)]
    words = terms_asked(wanted.q)
    ways = [Conditions(fields, [*tags, *words])] if words else []
    earlier = [_has_terms(words)] if words else []
    for name, value in _identities(wanted.q).items():
        if fields.get(name, value) == value:
            not_earlier = {"$nor": [*earlier]} if earlier else {}
            ways.append(Conditions(fields | {name: value} | not_earlier, tags))
            earlier.append({name: value})
    return ways


async def scans_for(runs: Scoped, conditions: Conditions) -> list[Scan]:
    """List the indexes worth measuring. Any one of them finds all the matches."""
    fields = conditions.fields
    by_time = Index.of("org", *(key for key in ("workflow", "status") if key in fields), "order")
    plain = Scan(conditions, by_time)
    try:
        for name, index in _BY_IDENTITY.items():
            if name in fields:
                if index is BY_TRACE:  # Raises unless it is built.
                    await runs.distinct("org", {name: fields[name]}, index=index.name)
                return [Scan(conditions, index)]
        scans = await _with_workflows(runs, _own_scans(conditions))
    except OperationFailure as error:
        if not is_unbuilt(error):
            raise
        return [plain]
    is_rare = fields.get("status") not in (None, "failed")
    return [*scans, plain] if is_rare or not scans else scans


def is_unbuilt(error: OperationFailure) -> bool:
    """Whether a query named an index that is still being built."""
    return "hint provided does not correspond to an existing index" in str(error)


async def rarest(runs: Scoped, scans: Sequence[Scan], period: Period) -> tuple[Scan, str]:
    """Choose the scan whose first keys go furthest back, and say how far."""
    reaches = await asyncio.gather(*(scan.reach(runs, period, _SAMPLE) for scan in scans))
    return min(zip(scans, reaches, strict=True), key=lambda pair: pair[1])


async def stretches(
    runs: Scoped, conditions: Conditions, period: Period
) -> AsyncIterator[tuple[Scan, Period]]:
    """Cut a period, from its end, into stretches of bounded work, each with its best scan."""
    scans, keys = await scans_for(runs, conditions), _SAMPLE
    while period.start < period.end:
        scan, start = await rarest(runs, scans, period)
        if keys > _SAMPLE and start > period.start:
            start = await scan.reach(runs, period, keys)
        yield scan, Period(start, period.end)
        period, keys = Period(period.start, start), min(keys * 4, _LONGEST_STRETCH)


def _own_scans(conditions: Conditions) -> list[Scan]:
    fields = conditions.fields
    has_error = fields.get("status") == "failed" or "error.code" in fields or "error.node" in fields
    has_error = has_error or fields.get("replaced_by") == {"$gt": ""}
    # Tags and long words are the likeliest to be rare.
    terms = sorted(conditions.terms, key=lambda term: (term[0] != "#", -len(term)))
    by_term = FAILURES_BY_TERM if has_error else BY_TERM
    scans = [Scan(conditions, by_term, term) for term in terms[:_MOST_MEASURED]]
    if "error.code" in fields:
        scans.append(Scan(conditions, FAILURES_BY_CODE))
    elif "version" in fields and not has_error:
        scans.append(Scan(conditions, BY_VERSION))
    elif has_error and not scans:
        scans.append(Scan(conditions, FAILURES))
    return scans


async def _with_workflows(runs: Scoped, scans: list[Scan]) -> list[Scan]:
    """Narrow the scans to the workflows in which each of them has a run."""

    async def workflows_in(scan: Scan) -> set[str]:
        [query] = scan.queries(Period(), whole=False)
        leading = (*scan.index.keys[: scan.index.keys.index("order")], *(scan.index.only or ()))
        query = {name: value for name, value in query.items() if name in leading}
        return set(await runs.distinct("workflow", query, index=scan.index.name))

    found = await asyncio.gather(*map(workflows_in, scans))
    shared = sorted(set.intersection(*found) - {None}) if found else []
    return [replace(scan, workflows=shared) for scan in scans]


def _has_terms(terms: Sequence[str]) -> Document:
    """In a form that no index serves, so that MongoDB looks up the term that was chosen."""
    held = {"$ifNull": ["$terms", []]}
    return {"$expr": {"$and": [{"$in": [{"$literal": term}, held]} for term in terms]}}


def _identities(text: str) -> Document:
    """Read a query as the id of a conversation, a run or a trace. A run's address will do."""
    found = {"conversation": text}
    if run := _RUN_ID.search(text.lower()):
        found["_id"] = run[0]
    if trace := _TRACE_ID.fullmatch(text.lower()):
        found["trace_id"] = trace[1]
    return found
