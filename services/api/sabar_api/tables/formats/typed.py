"""Read what is typed or pasted in the grid, as an import reads a file's cells."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

from sabar.contracts.base import Json
from sabar.contracts.values import as_text
from sabar_api.tables.formats import numbers
from sabar_api.tables.formats.cells import MARK, cell_of, needs_mark, reads_as_value, tidied
from sabar_api.tables.formats.columns import Column, Reader
from sabar_api.tables.formats.grid import Contents
from sabar_api.tables.formats.notes import notes_on_typed
from sabar_api.tables.formats.options import ReadingOptions

_QUOTED_CELL = re.compile(r'(?<![^\t\r\n])"(?P<inside>(?:[^"]|"")*+)"(?![^\t\r\n])')
_OPENS_WITH_QUOTE = re.compile(_QUOTED_CELL.pattern + r'|(?<![^\t\r\n])"[^\t\r\n]*')
_NEEDS_QUOTES = re.compile(r'[\t\r\n"]')


def split_range(text: str) -> list[list[str]]:
    """Split a spreadsheet's clipboard text into cells. An empty line is a row of blanks."""
    text = text.removeprefix("\ufeff")
    escaped = text if _quotes_every_cell(text) else _OPENS_WITH_QUOTE.sub(_quoted, text)
    csv.field_size_limit(max(csv.field_size_limit(), len(escaped) + 1))
    rows = list(csv.reader(io.StringIO(escaped, newline=""), csv.excel_tab))
    return [row or [""] for row in rows]


def _quotes_every_cell(text: str) -> bool:
    """Whether every cell is quoted, as some programs copy. One alone is likely a quotation."""
    rest, cells = _QUOTED_CELL.subn("", text)
    return cells > 1 and not rest.strip("\t\r\n")


def _quoted(cell: re.Match[str]) -> str:
    """Escape a cell's quotes if they are text, as those of `"No" I said` are."""
    if _NEEDS_QUOTES.search(cell["inside"] or ""):
        return cell[0]
    return '"' + cell[0].replace('"', '""') + '"'


def read_typed(
    rows: Sequence[Sequence[str]],
    held: Mapping[str, Sequence[Json]],
    options: ReadingOptions,
    *,
    decimal_comma: bool,
) -> Contents:
    """Read typed cells. `held` has their columns, each with some of the values that it holds."""
    columns = [
        Column(name, name in options.text, options.decimal == "point", numbers.holds_codes(values))
        for name, values in held.items()
    ]
    for number, row in enumerate(rows):
        for column, text in zip(columns, row, strict=False):
            if (cell := cell_of(text)) != "":
                column.cells[number] = cell
    reader = Reader(columns, options, ";" if decimal_comma else ",")
    read = [_with_long_integers(each, reader.values(each), held[each.name]) for each in columns]
    notes = [note for each in zip(columns, read, strict=True) for note in notes_on_typed(*each)]
    table = [[values.get(n) for values in read[: len(row)]] for n, row in enumerate(rows)]
    return Contents(list(held), table, notes)


def _with_long_integers(
    column: Column, values: dict[int, Json], held: Sequence[Json]
) -> dict[int, Json]:
    """Read long ids as numbers if the column holds its ids so. Else they stay text."""
    if column.is_text or column.joins_codes or not any(map(_is_long_number, held)):
        return values
    texts = {row: cell for row, cell in column.cells.items() if isinstance(cell, str)}
    if not any(map(numbers.is_long_integer, texts.values())):
        return values
    return values | {
        row: int(text)
        for row, text in texts.items()
        if numbers.is_long_integer(text) or (numbers.is_digits(text) and numbers.is_plain(text))
    }


def _is_long_number(value: Json) -> bool:
    return type(value) is int and abs(value) >= 10**numbers.EXACT_DIGITS


def typed_text(value: Json) -> str:
    """Give what a person would type to get this value."""
    if not isinstance(value, str):
        return repr(value) if isinstance(value, float) else as_text(value)
    is_misread = needs_mark(value) if value.startswith(MARK) else reads_as_value(tidied(value))
    return MARK + value if is_misread else value
