"""The fields of a summary that track the erasure of its run.

| Field | Meaning |
|---|---|
| `erase_at` | The run is marked for erasure, and a sweeper takes over at this time |
| `erased` | Its data is gone, and the summary is only a marker |
| `was` | On a marker, the workflow and the conversation of the run |
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from sabar.contracts.conversations import ConversationRef
from sabar.contracts.runs import ENDED
from sabar.runtime.storage.database import Document, Table
from sabar.runtime.storage.summaries.filters import HAS_ENDED, any_of
from sabar.runtime.storage.summaries.ids import order_at

BATCH = 100
LEASE_SECONDS = 60
MARKER_SECONDS = 3600

_FIELDS = dict.fromkeys(
    (
        *("org", "order", "seq", "status", "parent", "workflow", "conversation", "turn"),
        *("files", "was", "replaces", "replaced_by"),
    ),
    1,
)


@dataclass(frozen=True)
class ErasableRun:
    """What erasing needs to know of a run, or of the marker that it has left."""

    org: str
    id: str
    order: str
    seq: int
    ended: bool
    is_marker: bool
    parent: str | None
    thread: ConversationRef | None
    turn: int | None
    files: Sequence[str]
    """The files that it holds but did not make, such as its attachments."""
    replaces: str | None = None
    replaced_by: str | None = None

    @classmethod
    def of(cls, summary: Document) -> Self:
        place = summary.get("was", summary)
        return cls(
            org=summary["org"],
            id=summary["_id"],
            order=summary.get("order", ""),
            seq=summary.get("seq", 0),
            ended=summary["status"] in ENDED,
            is_marker="was" in summary,
            parent=summary.get("parent"),
            thread=ConversationRef.model_validate(place) if place.get("conversation") else None,
            turn=summary.get("turn"),
            files=summary.get("files", ()),
            replaces=summary.get("replaces"),
            replaced_by=summary.get("replaced_by"),
        )


class ErasureMarks:
    """Find the runs to erase, mark them, and replace their summaries with markers."""

    def __init__(self, table: Table) -> None:
        self._table = table

    async def get(self, org: str, run: str) -> ErasableRun | None:
        summary = await self._table.latest(org).get({"_id": run, "erased": None}, _FIELDS)
        return ErasableRun.of(summary) if summary else None

    async def expired(self, org: str, before: float, after: str | None) -> list[ErasableRun]:
        """List a batch of the runs that ended before a time, past a cursor.

        None is a child or has been replaced, as such a run goes with its parent or replacement.
        """
        # `order` is the time of creation, so the indexes of the lists serve here too.
        old: Document = {"order": {"$gt": after or "", "$lt": order_at(before)}}
        query = old | HAS_ENDED | {"ended_at": {"$lt": before}, "parent": None}
        query["replaced_by"] = None
        return await self._find(org, query, sort=[("order", 1)], limit=BATCH)

    async def of_conversation(self, org: str, thread: ConversationRef) -> list[ErasableRun]:
        """List a conversation's turns, latest first, then the other runs that quote it."""
        turns, forks = _in_conversation(thread)
        return await self._find(org, turns, sort=[("turn", -1)]) + await self._find(org, forks)

    async def mark(self, org: str, runs: Sequence[str]) -> None:
        """Mark runs, each of which will then be erased once it has ended."""
        await self._mark(org, {"_id": {"$in": list(runs)}})

    async def mark_children(self, org: str, parents: Sequence[str]) -> None:
        await self._mark(org, {"parent": any_of(parents)})

    async def is_kept(self, org: str, run: str) -> bool:
        """Whether the run exists and is not marked."""
        return bool(await self._table.of(org).count({"_id": run, "erase_at": None}))

    async def has_kept_turn(self, org: str, thread: ConversationRef) -> bool:
        query = thread.model_dump() | {"erase_at": None}
        return await self._table.latest(org).get(query, {"_id": 1}) is not None

    async def kept_files(self, org: str, files: Sequence[str]) -> set[str]:
        """Give those of the files that a run which is not marked holds."""
        if not files:
            return set()
        query = {"files": any_of(files), "erase_at": None}
        return set(files).intersection(await self._table.latest(org).distinct("files", query))

    async def marked_children(
        self, org: str, parents: Sequence[str], skipped: Sequence[str]
    ) -> list[ErasableRun]:
        """List a batch of their children that are marked and have ended."""
        return await self._marked(org, {"parent": any_of(parents)}, skipped)

    async def marked_among(
        self, org: str, runs: Sequence[str], skipped: Sequence[str]
    ) -> list[ErasableRun]:
        """List a batch of these runs that are marked, have ended and still have their data."""
        query = {"$and": [{"_id": {"$in": list(runs)}}], "erased": None}
        return await self._marked(org, query, skipped)

    async def marked_in_conversation(
        self, org: str, thread: ConversationRef, skipped: Sequence[str]
    ) -> list[ErasableRun]:
        """List a batch of the runs of `of_conversation` that are marked and have ended."""
        turns, forks = _in_conversation(thread)
        return await self._marked(org, turns, skipped) or await self._marked(org, forks, skipped)

    async def due(self) -> list[ErasableRun]:
        """List a batch of the runs and markers, of all organisations, that a sweeper takes over."""
        query = {"erase_at": {"$lte": time.time()}} | HAS_ENDED
        found = self._table.unjournaled.find(query, _FIELDS, limit=BATCH)
        return [ErasableRun.of(summary) async for summary in found]

    async def lease(self, org: str, runs: Sequence[str]) -> None:
        """Put off those that are still due, so that no other sweeper takes them meanwhile."""
        now = time.time()
        query = {"_id": {"$in": list(runs)}, "erase_at": {"$lte": now}}
        await self._table.latest(org).update_all(query, {"$set": {"erase_at": now + LEASE_SECONDS}})

    async def leave_markers(self, org: str, runs: Sequence[str]) -> None:
        """Replace these summaries with markers that have no content."""
        marker = {"status": "cancelled", "erased": True, "erase_at": time.time() + MARKER_SECONDS}
        was = {"workflow": "$workflow", "conversation": "$conversation"}
        steps = [{"$project": {"org": 1, "format": 1, "was": was}}, {"$set": marker}]
        await self._table.of(org).update_all({"_id": {"$in": list(runs)}, "erased": None}, steps)

    async def delete_markers(self, org: str, runs: Sequence[str]) -> None:
        await self._table.of(org).delete({"_id": {"$in": list(runs)}, "erased": True})

    async def _mark(self, org: str, query: Document) -> None:
        due = {"$set": {"erase_at": time.time() + LEASE_SECONDS}}
        await self._table.of(org).update_all(query | {"erase_at": None}, due)

    async def _marked(self, org: str, query: Document, skipped: Sequence[str]) -> list[ErasableRun]:
        marked = {"erase_at": {"$ne": None}, "_id": {"$nin": list(skipped)}}
        return await self._find(org, query | HAS_ENDED | marked, limit=BATCH)

    async def _find(
        self,
        org: str,
        query: Document,
        *,
        sort: Sequence[tuple[str, int]] | None = None,
        limit: int = 0,
    ) -> list[ErasableRun]:
        found = await self._table.latest(org).find(query, _FIELDS, sort=sort, limit=limit)
        return [ErasableRun.of(summary) for summary in found]


def _in_conversation(thread: ConversationRef) -> tuple[Document, Document]:
    # Forks, and a deleted workflow's turns, are in no conversation but hold what was said in one.
    return thread.model_dump(), {"fork_thread": any_of([thread.key])}
