"""How long each organisation keeps its runs, and how far the sweep of them has got."""

import time
from contextlib import suppress

from pymongo import ReturnDocument
from pymongo.errors import DuplicateKeyError

from sabar.runtime.storage.database import Database, Document


class Retentions:
    """The store of retention settings and of the sweep's progress."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("retention")

    async def days(self, org: str) -> int | None:
        found = await self._table.of(org).get({"_id": org})
        return int(found["days"]) if found else None

    async def set(self, org: str, days: int | None) -> None:
        if days is None:
            await self._table.of(org).delete({"_id": org})
            return
        change = {"$set": {"days": days, "due": 0, "place": {}}}
        with suppress(DuplicateKeyError):  # Someone else set it this very moment, and wins.
            await self._table.of(org).update({"_id": org}, change, upsert=True)

    async def claim(self, lease: float) -> Document | None:
        """Lease the organisation that has waited longest. It is due again if this replica dies."""
        now = time.time()
        claimed: Document | None = await self._table.unjournaled.find_one_and_update(
            {"due": {"$lte": now}},
            {"$set": {"due": now + lease}},
            sort=[("due", 1)],
            return_document=ReturnDocument.AFTER,
        )
        return claimed

    async def release(self, claimed: Document, place: Document, pause: float) -> None:
        """Store the sweep's progress and its next time, unless the setting has changed."""
        change = {"$set": {"place": place, "due": time.time() + pause}}
        query = {"_id": claimed["_id"], "due": claimed["due"]}
        await self._table.latest(claimed["org"]).update(query, change)
