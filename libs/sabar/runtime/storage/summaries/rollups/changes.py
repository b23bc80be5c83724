"""Find which spans of time hold a run that has changed, or has been erased."""

import time
from collections.abc import Sequence
from typing import Any

from pymongo import IndexModel, UpdateOne

from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.summaries.rollups.spans import SLICE, expiry_of, start_of

_KEYS = [(name, 1) for name in ("org", "workflow", "changed_at", "created_at")]
_INDEX = IndexModel(_KEYS, partialFilterExpression={"changed_at": {"$gt": 0}})
_ERASING_SECONDS = 60


class RunChanges:
    """A summary has `changed_at`. An erased run leaves a note of the same shape, for its slice."""

    def __init__(self, database: Database) -> None:
        self._notes = database.table("erased_slices")
        self._runs = database.table("runs")
        self._sources = self._runs.unjournaled, self._notes.unjournaled

    async def prepare(self) -> None:
        expiry = IndexModel(["expires_at"], expireAfterSeconds=0)
        await self._notes.unscoped.create_indexes([_INDEX, expiry])
        await self._runs.unscoped.create_indexes([_INDEX])

    async def note_erasing(self, org: str, runs: Sequence[str]) -> None:
        """Call it first. The notes are dated ahead, so they outlast the erasure or a crash."""
        until = time.time() + _ERASING_SECONDS
        query = {"_id": {"$in": list(runs)}, "erased": None}
        summaries = await self._runs.latest(org).find(query, {"workflow": 1, "created_at": 1})
        slices = {(each["workflow"], start_of(each["created_at"], SLICE)) for each in summaries}
        notes = [
            UpdateOne(
                {"_id": f"{org}/{workflow}/{at}"},
                {
                    "$set": {"org": org, "workflow": workflow, "created_at": at},
                    "$max": {"changed_at": until, "expires_at": expiry_of(at)},
                },
                upsert=True,
            )
            for workflow, at in slices
            if expiry_of(at).timestamp() > until
        ]
        if notes:
            await self._notes.update_each(notes)

    async def slices(self, scope: Document, since: float, first: int, end: int) -> list[int]:
        """List, in order, the slices in a range that hold a run of `scope` changed since a time."""
        query = scope | {"changed_at": {"$gt": since}, "created_at": {"$gte": first, "$lt": end}}
        found = await self._grouped(query, {"$floor": {"$divide": ["$created_at", SLICE]}})
        return sorted({int(each) * SLICE for each in found})

    async def workflows(self, since: float) -> set[tuple[str, str]]:
        """The workflows of all organisations that have a run which has changed since a time."""
        # With a condition on `org`, the index serves.
        query = {"org": {"$gt": ""}, "changed_at": {"$gt": since}}
        found = await self._grouped(query, ["$org", "$workflow"])
        return {(org, workflow) for org, workflow in found}

    async def _grouped(self, query: Document, by: object) -> list[Any]:
        stages: list[Document] = [{"$match": query}, {"$group": {"_id": by}}]
        found = (source.aggregate(stages) for source in self._sources)
        return [each["_id"] for cursor in found async for each in cursor]
