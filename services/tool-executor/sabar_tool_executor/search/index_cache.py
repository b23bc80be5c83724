"""Indexes and embeddings, kept in memory since neither ever changes. Text is never kept."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache

from sabar.runtime.storage.documents import Documents
from sabar_tool_executor.search.ranking import Matrix, Part, matrix

Vectors = dict[tuple[str, int], Matrix]
"""By file and part."""

_READ_AT_ONCE = 16


class IndexCache:
    def __init__(self, documents: Documents, max_bytes: int) -> None:
        self._documents = documents
        self._entries: LRUCache[tuple[object, ...], tuple[int, Any]] = LRUCache(
            max_bytes, getsizeof=lambda entry: entry[0]
        )
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def parts(self, org: str, files: Sequence[str]) -> list[Part]:
        """Load the indexes of files that are `ready`."""
        async with self._turn(org):
            known = {f: self._entries[org, f][1] for f in files if (org, f) in self._entries}
            if missing := [file for file in files if file not in known]:
                read: defaultdict[str, list[Part]] = defaultdict(list)
                query = {"file": {"$in": missing}}
                for stored in await self._documents.parts.of(org).find(query, {"passages": 0}):
                    read[stored["file"]].append(Part.of(stored))
                for file, parts in read.items():
                    known[file] = sorted(parts, key=lambda part: part.number)
                    self._keep((org, file), sum(part.size for part in parts), known[file])
        return [part for file in files for part in known.get(file, ())]

    async def vectors(self, org: str, space: str, parts: Sequence[Part]) -> Vectors:
        """Load the embeddings of those parts that have them."""
        found: Vectors = {}
        missing: dict[str, Part] = {}
        table = self._documents.vectors.of(org)
        async with self._turn(org):
            for part in parts:
                if entry := self._entries.get((org, part.file, part.number, space)):
                    found[part.file, part.number] = entry[1]
                else:
                    missing[vectors_id(org, space, part)] = part
            ids = list(missing)
            for start in range(0, len(ids), _READ_AT_ONCE):
                query = {"_id": {"$in": ids[start : start + _READ_AT_ONCE]}, "due": None}
                for stored in await table.find(query):
                    part = missing[stored["_id"]]
                    rows = matrix(stored["vectors"], len(part.lengths))
                    found[part.file, part.number] = rows
                    self._keep((org, part.file, part.number, space), rows.nbytes, rows)
        return found

    def _turn(self, org: str) -> asyncio.Lock:
        """Lock an index, so that a burst of searches loads it once."""
        return self._locks.setdefault(org, asyncio.Lock())

    def _keep(self, key: tuple[object, ...], size: int, value: object) -> None:
        with suppress(ValueError):  # It is larger than the whole cache.
            self._entries[key] = size, value


def vectors_id(org: str, space: str, part: Part) -> str:
    return f"{org}/{part.file}/{part.number}/{space}"
