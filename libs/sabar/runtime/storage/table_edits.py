"""Change a table's cells and rows only if they are still as the person saw them.

Columns are named by their ids, so an edit follows a renamed column and never makes one. Cells are
the JSON text that is stored, so undoing an edit puts back exactly what was there.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from pydantic import Field
from pydantic_core import from_json

from sabar.contracts.base import Contract, Json, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import parse_json
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.table_layout import Layout, visible_rows
from sabar.runtime.storage.tables import Tables

_WRITTEN_AT_ONCE = 25


class CellChange(UserInput):
    row: str
    column: str
    """The column's id."""
    before: str | None
    """The JSON text that the cell is thought to hold, or null for a blank."""
    after: str | None


class TableEdit(UserInput):
    cells: list[CellChange] = Field(default_factory=list)
    add: list[dict[str, str]] = Field(default_factory=list)
    """Rows for the end, each with JSON text by column id."""
    remove: dict[str, dict[str, str]] = Field(default_factory=dict)
    """What each row to delete is thought to hold, by the row's id."""


class Conflict(Contract):
    row: str
    column: str
    found: str | None


class Edited(Contract):
    added: tuple[str, ...] = ()
    """The ids of the new rows."""
    conflicts: tuple[Conflict, ...] = ()
    """The cells that someone else has changed. If there are any, the edit was not made."""


def column_gone() -> SabarError:
    return SabarError("not_found", "The column was deleted meanwhile")


def _changed_meanwhile() -> SabarError:
    return SabarError("conflict", "A row changed while it was being saved. Try again")


class TableEdits:
    """Apply edits from the grid, and refuse those that conflict with someone else's."""

    def __init__(self, database: Database, tables: Tables, limits: Limits) -> None:
        self._documents = database.table("tables")
        self._rows = database.table("table_rows")
        self._tables = tables
        self._limits = limits

    async def apply(self, org: str, name: str, edit: TableEdit) -> Edited:
        """Check a whole edit, then write it. One that is cut short can be sent again."""
        table = await self._tables.document(org, name)
        layout, rows = Layout.of(table), self._rows.of(org)
        ids = [*{each.row for each in edit.cells}, *edit.remove]
        found = await rows.find(visible_rows(table) | {"_id": {"$in": ids}})
        stored = {row["_id"]: row["cells"] for row in found}
        writes, added = await asyncio.to_thread(self._checked, layout, stored, edit)
        if conflicts := _conflicts(layout, stored, edit):
            return Edited(conflicts=conflicts)
        if added:
            await self._tables.check_room(org, table, len(added) - len(edit.remove))
        writes |= {row: None for row in edit.remove if row in stored}
        changed = list(writes.items())
        for start in range(0, len(changed), _WRITTEN_AT_ONCE):
            some = changed[start : start + _WRITTEN_AT_ONCE]
            if not all(await asyncio.gather(*(self._write(org, r, stored[r], c) for r, c in some))):
                raise _changed_meanwhile()
        await self._documents.of(org).update({"name": name}, {"$set": {"updated_at": time.time()}})
        new = await self._tables.append_to(org, table, (), added) if added else []
        return Edited(added=tuple(row.id for row in new))

    def _checked(
        self, layout: Layout, stored: Mapping[str, dict[str, str]], edit: TableEdit
    ) -> tuple[dict[str, Mapping[str, str | None] | None], list[dict[str, Json]]]:
        """Validate an edit. Gives the texts to write, by row and column id, and rows to add."""
        names = {key: name for name, key in layout.keys.items()}

        def values(texts: Mapping[str, str | None]) -> dict[str, Json]:
            if not texts.keys() <= names.keys():
                raise column_gone()
            return {
                names[key]: text and parse_json(text.encode(), self._limits, "The cell")
                for key, text in texts.items()
            }

        by_row: defaultdict[str, dict[str, str | None]] = defaultdict(dict)
        for change in edit.cells:
            by_row[change.row][change.column] = change.after
        if not by_row.keys() <= stored.keys():
            raise SabarError("not_found", "The row was deleted meanwhile")
        writes: dict[str, Mapping[str, str | None] | None] = {}
        for row, texts in by_row.items():
            kept = {names[key]: from_json(t) for key, t in stored[row].items() if key in names}
            packed = layout.packed(kept | values(texts), self._limits, "The row")
            writes[row] = {key: packed.get(key) for key in texts}
        added = [values(texts) for texts in edit.add]
        for cells in added:
            layout.packed(cells, self._limits, "The row")
        return writes, added

    async def _write(
        self, org: str, row: str, read: Mapping[str, str], texts: Mapping[str, str | None] | None
    ) -> bool:
        """Write cells, or delete the row if `texts` is None. False if it has changed."""
        rows = self._rows.of(org)
        if texts is None:
            return await rows.delete({"_id": row, "cells": read})
        same: Document = {f"cells.{key}": read.get(key) for key in texts}
        change = {
            "$set": {f"cells.{key}": text for key, text in texts.items() if text},
            "$unset": {f"cells.{key}": "" for key, text in texts.items() if not text},
        }
        return await rows.update({"_id": row} | same, change) is not None


def _conflicts(
    layout: Layout, stored: Mapping[str, dict[str, str]], edit: TableEdit
) -> tuple[Conflict, ...]:
    # A cell that already holds what is wanted is no conflict, so an edit can be sent twice.
    expected: list[tuple[str, str, Sequence[str | None]]] = [
        (each.row, each.column, (each.before, each.after)) for each in edit.cells
    ]
    for row in edit.remove.keys() & stored.keys():
        expected += [(row, key, [edit.remove[row].get(key)]) for key in layout.keys.values()]
    return tuple(
        Conflict(row=row, column=column, found=stored[row].get(column))
        for row, column, allowed in expected
        if stored[row].get(column) not in allowed
    )
