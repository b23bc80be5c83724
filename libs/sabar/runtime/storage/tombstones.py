"""Deleted workflows: for each name, the latest generation that was deleted.

While a tombstone has a `due` time, an orchestrator has runs to stop or data to erase for it.
"""

import time
from contextlib import suppress

from pymongo import ReturnDocument
from pymongo.errors import DuplicateKeyError

from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.database import Database, Document


def before_generation(generation: int) -> Document:
    """Match the documents of earlier generations. Those of generation 0 may lack the field."""
    return {"generation": {"$not": {"$gte": generation}} if generation else {"$lt": 0}}


def since_generation(generation: int) -> Document:
    """Match the documents of this generation and later ones."""
    return {"generation": {"$gte": generation}} if generation else {}


class Tombstones:
    """The store of tombstones."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("tombstones")
        self.cache = Cache(self._load)

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("due", sparse=True)

    async def get(self, org: str, name: str) -> Document | None:
        return await self._table.of(org).get({"_id": f"{org}/{name}"})

    async def generation(self, org: str, name: str) -> int:
        """Give the generation of the workflow that has this name, or of the next to have it."""
        found = await self.get(org, name)
        return int(found["generation"]) + 1 if found else 0

    async def is_deleted(self, org: str, name: str, generation: int) -> bool:
        """Whether that generation has been deleted, as of up to a second ago."""
        return generation < await self.cache.get((org, name))

    async def add(self, workflow: Document, lease: float) -> Document:
        """Mark a workflow as deleted. If the caller dies, an orchestrator goes on after `lease`."""
        org, name, now = workflow["org"], workflow["name"], time.time()
        generation, revision = workflow.get("generation", 0), workflow.get("revision", 0)
        fields = {"name": name, "generation": generation, "revision": revision}
        fields |= {"deleted_at": now, "due": now + lease}
        query = {"_id": f"{org}/{name}", "generation": {"$lt": generation}}
        with suppress(DuplicateKeyError):  # Someone else has deleted it already.
            await self._table.of(org).update(query, {"$set": fields}, upsert=True)
        tombstone = await self.get(org, name)
        assert tombstone is not None
        return tombstone

    async def claim(self, lease: float) -> Document | None:
        """Lease the tombstone that has waited longest. It is due again if this replica dies."""
        now = time.time()
        claimed: Document | None = await self._table.unjournaled.find_one_and_update(
            {"due": {"$lte": now}},
            {"$set": {"due": now + lease}},
            sort=[("due", 1)],
            return_document=ReturnDocument.AFTER,
        )
        return claimed

    async def release(self, claimed: Document, pause: float | None) -> None:
        """Set when a deletion goes on, or None if it is done. A later one keeps its own time."""
        query = {"_id": claimed["_id"], "generation": claimed["generation"]}
        done = {"$unset": {"due": ""}}
        change = done if pause is None else {"$set": {"due": time.time() + pause}}
        await self._table.latest(claimed["org"]).update(query, change)

    async def _load(self, key: tuple[str, str]) -> int:
        return await self.generation(*key)
