"""What a grid needs: a page of cells, the meaning of what is typed, and edits that check first."""

import asyncio
from collections.abc import Sequence
from typing import Literal

from pydantic_core import to_json

from sabar.contracts.base import Contract, Json, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.tables import DataTable, Row, is_blank
from sabar.runtime.storage.table_edits import Edited, TableEdit, column_gone
from sabar_api.idempotency import CREATES
from sabar_api.routing import PAGE_SIZE, Caller, Cursor, Limit, Offset, api_router
from sabar_api.tables.append import first_rows
from sabar_api.tables.formats.numbers import codes_among
from sabar_api.tables.formats.options import AmbiguousCell, ReadingOptions
from sabar_api.tables.formats.typed import read_typed, split_range, typed_text
from sabar_api.wiring import TheSettings, TheTableEdits, TheTables

router = api_router("tables")


class GridCell(Contract):
    stored: str
    """Its value, as JSON text."""
    typed: str | None
    """What is typed to get it. Null for text that is typed as it is."""


class GridRow(Contract):
    id: str
    run: str | None
    cells: dict[str, GridCell]
    """By column id."""


class GridPage(Contract):
    table: DataTable
    rows: list[GridRow]
    next: str | None


class TypedText(UserInput):
    text: str
    row: str
    column: str
    """The column's id."""
    pasted: bool = False
    """If so, tabs and line breaks separate cells."""
    decimal_comma: bool = False
    """Whether the person usually writes one."""
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    as_text: bool = False


class Ambiguity(Contract):
    text: str
    option: str
    """The field of the request that settles it."""
    meanings: dict[str, Json]
    """By that field's value."""


class TypedCells(Contract):
    columns: tuple[str, ...] = ()
    """The ids of the columns that they go in."""
    rows: tuple[list[GridCell | None], ...] = ()
    notes: tuple[str, ...] = ()
    ambiguity: Ambiguity | None = None
    """If there is one, nothing was read."""


@router.get("/tables/{name}/grid")
async def get_grid(
    tables: TheTables,
    caller: Caller,
    name: str,
    cursor: Cursor = None,
    offset: Offset = 0,
    limit: Limit = PAGE_SIZE,
) -> GridPage:
    """Give the columns and some rows, as of one moment."""
    org = caller.org
    while True:
        before = await tables.document(org, name)
        page = await tables.rows(org, name, cursor, offset, limit)
        table = await tables.get(org, name)
        if table.column_ids == dict(before["columns"]):
            rows = await asyncio.to_thread(_grid_rows, table, page.items)
            return GridPage(table=table, rows=rows, next=page.next)


@router.post("/tables/{name}/typed")
async def read_typed_cells(
    settings: TheSettings, tables: TheTables, caller: Caller, name: str, typed: TypedText
) -> TypedCells:
    """Read text as an import would, for the cells from this one on. It changes nothing."""
    table = await tables.get(caller.org, name)
    ids = list(table.column_ids.values())
    if typed.column not in ids:
        raise column_gone()
    rows = await asyncio.to_thread(split_range, typed.text) if typed.pasted else [[typed.text]]
    if len(rows) > settings.max_table_rows:
        raise settings.exceeded("max_table_rows", "The table")
    first, width = ids.index(typed.column), max(map(len, rows), default=0)
    names = table.columns[first : first + width]
    if any(text.strip() for row in rows for text in row[len(names) :]):
        raise SabarError(
            "invalid_request",
            f"What was pasted has {width:,} columns, and the table has {len(names):,} from this "
            "cell on. Add columns, or paste further left",
        )
    sample = await first_rows(tables, caller.org, name)
    held = {each: _held(sample, each, typed.row) for each in names}
    text = list(names) if typed.as_text else []
    options = ReadingOptions(decimal=typed.decimal, dates=typed.dates, text=text)
    try:
        read = await asyncio.to_thread(
            read_typed, rows, held, options, decimal_comma=typed.decimal_comma
        )
    except AmbiguousCell as two:
        meanings = dict(two.meanings)
        return TypedCells(ambiguity=Ambiguity(text=two.text, option=two.option, meanings=meanings))
    cells = await asyncio.to_thread(
        lambda: tuple([None if is_blank(v) else _grid_cell(v) for v in row] for row in read.rows)
    )
    return TypedCells(
        columns=tuple(ids[first : first + width]), rows=cells, notes=tuple(read.notes)
    )


@router.post("/tables/{name}/edits", openapi_extra=CREATES)
async def edit_table(
    table_edits: TheTableEdits, caller: Caller, name: str, edit: TableEdit
) -> Edited:
    """Change cells, and add or delete rows, unless someone else has changed them meanwhile."""
    return await table_edits.apply(caller.org, name, edit)


def _held(rows: Sequence[Row], column: str, edited: str) -> list[Json]:
    """List a column's values, less the edited figure, so that '42 can be retyped as a number."""
    values = ((row.id, row.cells.get(column)) for row in rows)
    return [v for row, v in values if row != edited or not isinstance(v, str) or codes_among([v])]


def _grid_rows(table: DataTable, rows: Sequence[Row]) -> list[GridRow]:
    ids = table.column_ids
    return [
        GridRow(id=row.id, run=row.run, cells={ids[n]: _grid_cell(v) for n, v in row.cells.items()})
        for row in rows
    ]


def _grid_cell(value: Json) -> GridCell:
    typed = typed_text(value)
    return GridCell(stored=to_json(value).decode(), typed=None if typed == value else typed)
