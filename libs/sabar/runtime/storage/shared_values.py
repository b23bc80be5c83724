"""Large values of run logs. An organisation's runs share one copy, until the last is erased."""

import asyncio
import hashlib
import secrets
from collections.abc import Sequence

from sabar.contracts.failures import SabarError
from sabar.runtime.storage.database import Database

_PART_BYTES = 1024 * 1024
_MOST_RUNS = 1000
"""A value's document lists its runs, so further ones get another copy."""


class SharedValues:
    """A run holds a value before any commit names it, so a crash leaves nothing without an owner.

    A value that has lost its last run is never taken up again, so erasing races with no writer.
    """

    def __init__(self, database: Database) -> None:
        self._values = database.table("shared_values")
        self._parts = database.table("shared_value_parts")

    async def prepare(self) -> None:
        await self._values.unscoped.create_index(["org", "digest"])
        await self._values.unscoped.create_index(["org", "runs"])

    async def hold(self, org: str, run: str, content: bytes) -> str:
        """Keep a value for a run, and give its id. Its decision links must be blanked already."""
        values = self._values.of(org)
        digest = (await asyncio.to_thread(hashlib.sha256, content)).hexdigest()
        has_room = {"runs.0": {"$exists": True}, f"runs.{_MOST_RUNS - 1}": {"$exists": False}}
        usable = {"digest": digest, "$or": [{"runs": run}, has_room]}
        if found := await values.update(usable, {"$addToSet": {"runs": run}}):
            return str(found["_id"])
        id_ = secrets.token_hex(16)
        await values.insert({"_id": id_, "runs": [run], "size": len(content)})
        for number, start in enumerate(range(0, len(content), _PART_BYTES)):
            part = {"_id": f"{id_}/{number:05d}", "data": content[start : start + _PART_BYTES]}
            await self._parts.of(org).insert(part)
        # Only a whole value can be found.
        if not await values.update({"_id": id_, "runs": run}, {"$set": {"digest": digest}}):
            await self._delete(org, id_)  # Its run was erased meanwhile.
        return id_

    async def read(self, org: str, id_: str) -> bytes:
        parts = await self._parts.of(org).find(_parts_of(id_), sort=[("_id", 1)])
        content = b"".join(part["data"] for part in parts)
        if not await self._values.of(org).count({"_id": id_, "size": len(content)}):
            raise SabarError("not_found", f"There is no value '{id_}'")
        return content

    async def release(self, org: str, runs: Sequence[str]) -> None:
        """Delete the values that no other run holds."""
        values, theirs = self._values.of(org), {"runs": {"$in": list(runs)}}
        await values.update_all(theirs, {"$pull": theirs})
        while unheld := await values.find({"runs": []}, {"_id": 1}, limit=100):
            for value in unheld:
                await self._delete(org, value["_id"])

    async def _delete(self, org: str, id_: str) -> None:
        await self._parts.of(org).delete(_parts_of(id_))
        await self._values.of(org).delete({"_id": id_})


def _parts_of(id_: str) -> dict[str, object]:
    return {"_id": {"$gt": f"{id_}/", "$lt": f"{id_}/~"}}
