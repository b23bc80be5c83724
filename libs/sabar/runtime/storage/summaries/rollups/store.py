"""Keep the stored figures of an organisation or a workflow up with its runs.

Figures are always worked out anew from their parts, never increased. So any replica can do it, at
any time, and a crash or a repeat counts no run twice.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pymongo import IndexModel, UpdateOne

from sabar.runtime.storage.database import Database, Document, stamped
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.summaries.ids import moment_of, order_at
from sabar.runtime.storage.summaries.rollups import figures
from sabar.runtime.storage.summaries.rollups.changes import RunChanges
from sabar.runtime.storage.summaries.rollups.spans import (
    DAY,
    KEPT_SECONDS,
    SIZES,
    SLICE,
    expiry_of,
    start_of,
)

LAG_SECONDS = 30
"""A summary may be stored this long after the time that it gives, as clocks differ too."""
_RUNS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Subject:
    """A workflow's runs or, without one, all of an organisation's that are not children."""

    org: str
    workflow: str | None = None

    @property
    def key(self) -> str:
        return f"{self.org}/{self.workflow or ''}"

    @property
    def scope(self) -> Document:
        return {"org": self.org} | ({"workflow": self.workflow} if self.workflow else {})


class Rollups:
    def __init__(self, database: Database, first_release: FirstRelease) -> None:
        self._runs = database.table("runs").unjournaled
        self._table = database.table("rollups").unjournaled
        self._first_release = first_release
        self.changes = RunChanges(database)

    async def prepare(self) -> None:
        await self._table.create_indexes([IndexModel(["expires_at"], expireAfterSeconds=0)])
        await self.changes.prepare()

    async def read(self, subject: Subject, size: int, first: int, end: int) -> list[Document]:
        """The stored figures of the spans of one size that start in a range."""
        query = _range(subject, size, first, end) | {"runs": {"$gt": 0}}
        return await self._table.find(query).to_list(None)

    async def unknown_subjects(self) -> list[Subject]:
        """Those whose figures were never added up to the end, as after an upgrade."""
        kept = {"seen": {"$gt": 0}, "upgrading": self._first_release.may_be_running}
        subjects = []
        for org in await self._runs.distinct("org"):
            workflows = await self._runs.distinct("workflow", {"org": org})
            all_ = [Subject(org, each) for each in (None, *filter(None, workflows))]
            ids = {"_id": {"$in": [each.key for each in all_]}}
            known = await self._table.distinct("_id", ids | kept)
            subjects += [each for each in all_ if each.key not in known]
        return subjects

    async def refresh(self, subject: Subject) -> None:
        """Add up the new runs, and those that have changed. If cut off, it goes on later."""
        now, upgrading = time.time(), self._first_release.may_be_running
        oldest = start_of(now - KEPT_SECONDS, DAY)
        progress = await self._table.find_one({"_id": subject.key}) or {}
        # The first release does not say which summaries it changes.
        if progress.get("upgrading") != upgrading:
            start = oldest if progress else await self._first_run(subject, oldest + LAG_SECONDS)
            if start is None:
                return
            start = start_of(start - LAG_SECONDS, SLICE)
            progress = {"until": start, "seen": 0, "began": now, "upgrading": upgrading}
            await self._progress(subject, {"$set": progress})
        until = max(progress["until"], oldest)
        since = (progress["seen"] or progress["began"]) - LAG_SECONDS
        changed = await self.changes.slices(subject.scope, since, oldest, until)
        closed = start_of(now - LAG_SECONDS, SLICE)
        end = start_of(now + LAG_SECONDS, SLICE) + SLICE
        while until < end:
            until = await self._roll_some(subject, until, end)
            await self._progress(subject, {"$max": {"until": min(until, closed)}})
        for first, end in _ranges(changed):
            while first < end:
                first = await self._roll_some(subject, first, end)
        await self._progress(subject, {"$max": {"seen": now}})

    async def _roll_some(self, subject: Subject, first: int, end: int) -> int:
        """Store the figures of the first slices of a range, and give where they end."""
        end = min(end, first + DAY)
        if far := await self._first_run(subject, first, end, skip=_RUNS_AT_ONCE):
            end = min(end, max(start_of(far, SLICE), first) + SLICE)
        turn = await self._progress(subject, {"$inc": {"turn": 1}})
        # A run's `order`, which the indexes have, is taken just after its `created_at`.
        ordered = {"$gte": order_at(first), "$lt": order_at(end + LAG_SECONDS / 6)}
        query = subject.scope | {"order": ordered, "created_at": {"$gte": first, "$lt": end}}
        query |= {} if subject.workflow else {"parent": None}
        stages = [{"$match": query}, *figures.by_span(SLICE)]
        found = {int(each.pop("_id")): each async for each in self._runs.aggregate(stages)}
        await self._store(subject, SLICE, first, end, found, turn)
        for smaller, size in pairwise(SIZES):
            await self._add_up(subject, smaller, size, first, end)
        return end

    async def _add_up(
        self, subject: Subject, smaller: int, size: int, first: int, end: int
    ) -> None:
        first, end = start_of(first, size), start_of(end - 1, size) + size
        turn = await self._progress(subject, {"$inc": {"turn": 1}})
        parts = defaultdict[int, list[Document]](list)
        for each in await self.read(subject, smaller, first, end):
            parts[start_of(each["start"], size)].append(each)
        spans = {start: figures.added(each) for start, each in parts.items()}
        await self._store(subject, size, first, end, spans, turn)

    async def _store(
        self,
        subject: Subject,
        size: int,
        first: int,
        end: int,
        spans: Mapping[int, Document],
        turn: int,
    ) -> None:
        """Replace a range's figures, except those that were read in a later turn."""
        is_older = {"$lt": ["$turn", turn]}
        writes = []
        for start, each in spans.items():
            id_ = _id_of(subject, size, start)
            fields = {"_id": id_, "start": start, "turn": turn, "expires_at": expiry_of(start)}
            new = {"$literal": stamped(subject.org, each | fields)}
            choice = {"$replaceWith": {"$cond": [is_older, new, "$$ROOT"]}}
            writes.append(UpdateOne({"_id": id_}, [choice], upsert=True))
        if writes:
            await self._table.bulk_write(writes, ordered=False)
        gone = _range(subject, size, first, end) | {"turn": {"$lt": turn}}
        await self._table.update_many(gone, {"$set": figures.added(()) | {"turn": turn}})

    async def _progress(self, subject: Subject, change: Document) -> int:
        """Change the document that says how far the figures go, and give its latest turn."""
        kept = stamped(subject.org, {"expires_at": expiry_of(time.time())})
        change = change | {"$set": kept | change.get("$set", {})}
        changed = await self._table.find_one_and_update(
            {"_id": subject.key}, change, upsert=True, return_document=True
        )
        return int(changed.get("turn", 0))

    async def _first_run(
        self, subject: Subject, first: int, end: float = 2**32, skip: int = 0
    ) -> float | None:
        """When the first run of a range was made, or the one that is `skip` later."""
        query = subject.scope | {"order": {"$gte": order_at(first), "$lt": order_at(end)}}
        found = await self._runs.find_one(
            query, {"order": 1, "_id": 0}, sort=[("order", 1)], skip=skip
        )
        return moment_of(found["order"]) if found else None


def _id_of(subject: Subject, size: int, start: int) -> str:
    return f"{size}/{subject.key}/{start:011}"


def _range(subject: Subject, size: int, first: int, end: int) -> Document:
    return {"_id": {"$gte": _id_of(subject, size, first), "$lt": _id_of(subject, size, end)}}


def _ranges(slices: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Join the slices that follow each other."""
    starts = set(slices)
    firsts = (each for each in slices if each - SLICE not in starts)
    ends = (each + SLICE for each in slices if each + SLICE not in starts)
    return zip(firsts, ends, strict=True)
