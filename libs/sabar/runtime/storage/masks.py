"""The values that guardrails replaced with tokens, in one table for each run or conversation."""

import asyncio
import hashlib
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pymongo import IndexModel

from sabar.runtime.storage.database import Database, Document, stamped

_RECENT = 200
_COPIED_AT_ONCE = 1000


@dataclass(frozen=True, slots=True)
class MaskedValue:
    """A masked value, such as an e-mail address."""

    kind: str
    key: str
    """The same for every spelling of it."""
    text: str | None
    """None for a token whose value is lost."""
    elusive: bool = False
    """A model or its context gave it away, so a detector may not find it again."""


def _id(org: str, table: str, kind: str, key: str) -> str:
    return hashlib.sha256("\0".join((org, table, kind, key)).encode()).hexdigest()[:40]


def _value(entry: Document) -> MaskedValue:
    return MaskedValue(entry["kind"], entry["key"], entry["text"], entry["elusive"])


class Masks:
    """The store of masked values and their tokens."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("masks")

    async def prepare(self) -> None:
        await self._table.unscoped.create_indexes(
            [IndexModel(["org", "table", "token"]), IndexModel(["org", "table", "elusive", "at"])]
        )

    async def erase(self, org: str, tables: Sequence[str]) -> None:
        """Delete tables, whose tokens then stand for nothing."""
        await self._table.of(org).delete({"table": {"$in": list(tables)}})

    async def copy(self, org: str, source: str, table: str) -> None:
        """Copy a table, in which each token keeps its number. Safe to repeat."""
        entries = self._table.of(org)
        after: str | None = ""
        while after is not None:
            found, after = await entries.page(
                {"table": source}, None, by="token", after=after, limit=_COPIED_AT_ONCE
            )
            ids = [_id(org, table, each["kind"], each["key"]) for each in found]
            if copies := [e | {"_id": i, "table": table} for i, e in zip(ids, found, strict=True)]:
                await self._table.insert_each(copies)
        # Read last, so that it is past every token that was copied.
        if counter := await entries.get({"_id": _id(org, source, "", ""), "last": {"$ne": None}}):
            await self.reserve(org, table, counter["last"])

    async def known(self, org: str, table: str) -> list[MaskedValue]:
        """List the values to look for verbatim: every elusive one, and the latest others."""
        entries, latest = self._table.of(org), [("at", -1)]
        elusive, recent = await asyncio.gather(
            entries.find({"table": table, "elusive": True}),
            entries.find({"table": table, "elusive": False}, sort=latest, limit=_RECENT),
        )
        return [_value(entry) for entry in (*elusive, *recent) if entry["text"]]

    async def values(self, org: str, table: str, tokens: Iterable[str]) -> dict[str, MaskedValue]:
        """Look up what these tokens stand for."""
        query = {"table": table, "token": {"$in": list(tokens)}}
        return {entry["token"]: _value(entry) for entry in await self._table.of(org).find(query)}

    async def reserve(self, org: str, table: str, highest: Mapping[str, int]) -> None:
        """Reserve the token numbers up to these, by kind, so that no value gets one."""
        await self._count(org, table, "$max", highest)

    async def tokens(self, org: str, table: str, values: Sequence[MaskedValue]) -> list[str]:
        """Give each value its token. The first writer names it, and a loser's number is lost."""
        ids = [_id(org, table, value.kind, value.key) for value in values]
        missing: dict[str, MaskedValue] = {}
        for id_, value in zip(ids, values, strict=True):
            missing.setdefault(id_, value)
        tokens: dict[str, str] = {}
        while missing:
            query = {"_id": {"$in": list(missing)}}
            for entry in await self._table.of(org).find(query, {"token": 1}):
                tokens[entry["_id"]] = entry["token"]
                del missing[entry["_id"]]
            for id_, token in (await self._add(org, table, missing) if missing else {}).items():
                tokens[id_] = token
                del missing[id_]
        return [tokens[id_] for id_ in ids]

    async def unread(self, org: str, table: str, texts: Sequence[str]) -> list[str]:
        """Give those of the texts that `mark_read` has not been given."""
        by_id = {_id(org, table, "", text): text for text in texts}
        for entry in await self._table.of(org).find({"_id": {"$in": list(by_id)}}, {"_id": 1}):
            del by_id[entry["_id"]]
        return list(by_id.values())

    async def mark_read(self, org: str, table: str, texts: Sequence[str]) -> None:
        """Record that a model has searched these texts for values to mask."""
        marks = [stamped(org, {"_id": _id(org, table, "", text), "table": table}) for text in texts]
        await self._table.insert_each(marks)

    async def _add(self, org: str, table: str, values: Mapping[str, MaskedValue]) -> dict[str, str]:
        wanted = Counter(value.kind for value in values.values())
        last = await self._count(org, table, "$inc", wanted)
        entries = []
        for id_, value in values.items():
            wanted[value.kind] -= 1
            entry = {
                "_id": id_,
                "table": table,
                "token": f"<{value.kind.upper()}_{last[value.kind] - wanted[value.kind]}>",
                "kind": value.kind,
                "key": value.key,
                "text": value.text,
                "elusive": value.elusive,
                "at": time.time(),
            }
            entries.append(stamped(org, entry))
        won = await self._table.insert_each(entries)
        return {each["_id"]: each["token"] for each, ok in zip(entries, won, strict=True) if ok}

    async def _count(self, org: str, table: str, how: str, numbers: Mapping[str, int]) -> Document:
        change = {how: {f"last.{kind}": number for kind, number in numbers.items()}}
        query = {"_id": _id(org, table, "", "")}
        counter = await self._table.of(org).update(query, change)
        if counter is None:
            await self._table.of(org).insert(query | {"table": table})
            return await self._count(org, table, how, numbers)
        last: Document = counter["last"]
        return last
