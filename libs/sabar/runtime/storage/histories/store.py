"""Take the histories out of a commit's facts as it is stored, and put them back as it is read."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from pydantic import BaseModel, ValidationError
from pymongo import IndexModel

from sabar.contracts.facts import Fact
from sabar.contracts.failures import SabarError, TooNew, as_too_new
from sabar.engine.machine.state import RunState
from sabar.runtime.security.decision_links import without_decision_tokens
from sabar.runtime.storage.database import Database, Document, Table
from sabar.runtime.storage.histories.eraser import BY_BOOK, ListEraser
from sabar.runtime.storage.histories.fields import (
    ITEM_TYPES,
    HistoryField,
    changed,
    fields_of,
    lineage_of,
)
from sabar.runtime.storage.histories.pages import Pages, off_loop
from sabar.runtime.storage.histories.writer import ListWriter

HISTORIES = "histories"
"""The `kind` of a commit's first entry, which lists its references. No earlier release reads it."""
_LEAST_CHARS = 1500
"""A shorter list stays in its commit, where it costs no other write."""

_KINDS = {"run_started", "pass_started", "pass_screened", "screening_began", "screening_ended"}


class Histories:
    """The store of the histories that commits refer to."""

    def __init__(self, database: Database) -> None:
        self._table = table = database.table("histories")
        self._pages = Pages(table)
        self._eraser = ListEraser(table)
        self._writer = ListWriter(table, self._pages, self._eraser)

    async def prepare(self) -> None:
        await self._table.unscoped.create_indexes(
            [IndexModel(["key", "depth"]), IndexModel(BY_BOOK), IndexModel(["run"])]
        )

    async def take_out(
        self, state: RunState, facts: Sequence[Fact]
    ) -> tuple[Sequence[Fact], list[Document]]:
        """Store the facts' long histories. Gives the facts without them, and their references."""
        found = [
            (at, field)
            for at, fact in enumerate(facts)
            if fact.kind in _KINDS
            for field in fields_of(fact)
        ]
        if not found or state.origin is None:
            return facts, []
        left, references = list(facts), []
        holds: dict[tuple[str, ...], Document | None] = {}
        for at, field in found:
            items = await off_loop(state.org, len(field.items), partial(_as_json, field))
            if (size := sum(map(len, items))) < _LEAST_CHARS:
                continue
            if (same := tuple(items)) not in holds:
                lineage = lineage_of(state, facts[at], field)
                holds[same] = await self._writer.put(state.org, state.run, items, lineage)
            if hold := holds[same]:
                left[at] = changed(left[at], field.path, partial(_cut, field))
                place = {"fact": at, "path": field.path, "start": field.start, "type": field.type}
                sizes = {"size": size, "stored": sum(map(len, hold.get("items", {}).values()))}
                references.append(place | sizes | {"id": hold["_id"], "nonce": hold["nonce"]})
        return left, references

    def reader(self, org: str, references: Sequence[Document]) -> "HistoryReader":
        return HistoryReader(org, references, self._table, self._pages)

    async def erase(self, org: str, runs: Sequence[str]) -> None:
        """Erase what these runs' histories held, but for what another run's still does."""
        await self._eraser.release(org, {"run": {"$in": list(runs)}})


class HistoryReader:
    """Puts back the histories of one commit. Facts that had the same one read it once."""

    def __init__(
        self, org: str, references: Sequence[Document], table: Table, pages: Pages
    ) -> None:
        self._org = org
        self._table = table
        self._pages = pages
        self._references = defaultdict[int, list[Document]](list)
        for each in references:
            self._references[each["fact"]].append(each)
        self._lists: dict[str, list[object]] = {}

    async def put_back(self, at: int, fact: Fact) -> Fact:
        """Give the commit's fact at this index as it was before `take_out`."""
        for each in self._references.get(at, ()):
            if each["id"] not in self._lists:
                self._lists[each["id"]] = await self._read(each)
            insert = partial(_inserted, each["start"], self._lists[each["id"]])
            try:
                fact = changed(fact, each["path"], insert)
            except AttributeError:
                raise TooNew.in_field(each["path"][-1]) from None
        return fact

    async def _read(self, reference: Document) -> list[object]:
        if (item_type := ITEM_TYPES.get(reference["type"])) is None:
            raise TooNew.in_field("history")
        query = {"_id": reference["id"], "nonce": reference["nonce"], "released": None}
        hold = await self._table.latest(self._org).get(query, {"spans": 1, "digest": 1})
        stored = await self._pages.read(self._org, hold) if hold else None
        if stored is None:
            raise SabarError("not_found", "The run's history has been erased")
        try:
            return await stored.parse(self._org, item_type.validate_json)
        except ValidationError as error:
            raise as_too_new(error) or error from None


def stored_bytes(references: Sequence[Document]) -> int:
    """Roughly what a commit's histories added to the database."""
    return sum({each["id"]: each["stored"] for each in references}.values())


def whole_bytes(references: Sequence[Document]) -> int:
    """Roughly the size of a commit's histories as JSON."""
    return sum({each["id"]: each["size"] for each in references}.values())


def _as_json(field: HistoryField) -> list[str]:
    lines = b"\n".join(map(ITEM_TYPES[field.type].serializer.to_json, field.items))
    return without_decision_tokens(lines).decode().split("\n")


def _cut(field: HistoryField, items: tuple[BaseModel, ...]) -> tuple[BaseModel, ...]:
    return items[: field.start] + items[field.start + len(field.items) :]


def _inserted(start: int, more: Sequence[object], items: Sequence[object]) -> tuple[object, ...]:
    return (*items[:start], *more, *items[start:])
