"""Large values of run logs. An organisation's runs share one copy, until the last is erased."""

import asyncio
import hashlib
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.memory_budget import COPIES, json_weight, make_room
from sabar.runtime.storage.database import Database, Document

_PART_BYTES = 1024 * 1024
_HEAD_BYTES = 64
_SEARCHED = 8
_FALSE_STARTS = 4
_MOST_RUNS = 1000
"""A value's document lists its runs, so further ones get another copy."""


class Occurrence(NamedTuple):
    """Where a value's JSON is, without its quotes or brackets: a text may be part of another."""

    start: int
    end: int
    value: str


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
        ends = {"head": content[:_HEAD_BYTES], "last": content[-1:]}
        await values.insert({"_id": id_, "runs": [run], "size": len(content), **ends})
        for number, start in enumerate(range(0, len(content), _PART_BYTES)):
            part = {"_id": f"{id_}/{number:05d}", "data": content[start : start + _PART_BYTES]}
            await self._parts.of(org).insert(part)
        # Only a whole value can be found.
        if not await values.update({"_id": id_, "runs": run}, {"$set": {"digest": digest}}):
            await self._delete(org, id_)  # Its run was erased meanwhile.
        return id_

    async def read(self, org: str, id_: str) -> bytes:
        """In a `Reading`, it waits for the memory to parse the value."""
        if found := await self._values.of(org).get({"_id": id_}, {"size": 1}):
            size = found["size"]
            await make_room(size * COPIES)
            parts = await self._parts.of(org).find(_parts_of(id_), sort=[("_id", 1)])
            content = b"".join(part["data"] for part in parts)
            if len(content) == size:
                await make_room(json_weight(content) - size * COPIES)
                return content
        raise SabarError("not_found", f"There is no value '{id_}'")

    async def found_in(self, org: str, run: str, content: bytes) -> list[Occurrence]:
        """Find, in order, where some JSON repeats the largest values that a run holds."""
        sizes = {"$lte": len(content), "$gte": len(content) // _SEARCHED}
        query = {"runs": run, "size": sizes, "digest": {"$exists": True}}
        held = await self._values.of(org).find(query, {"runs": 0}, limit=_SEARCHED)
        return await asyncio.to_thread(_occurrences, content, held) if held else []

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


def _occurrences(content: bytes, held: Sequence[Document]) -> list[Occurrence]:
    found: list[Occurrence] = []
    for value in held:
        head, start, misses = value["head"], 0, 0
        while misses < _FALSE_STARTS and (start := content.find(head[1:], start)) >= 0:
            end, digest = start + value["size"] - 2, hashlib.sha256(head[:1])
            digest.update(memoryview(content)[start:end])
            digest.update(value["last"])
            is_free = all(end <= each.start or each.end <= start for each in found)
            if is_free and digest.hexdigest() == value["digest"]:
                found.append(Occurrence(start, end, value["_id"]))
                start = end
            else:
                start, misses = start + 1, misses + 1
    return sorted(found)


def _parts_of(id_: str) -> Document:
    return {"_id": {"$gt": f"{id_}/", "$lt": f"{id_}/~"}}
