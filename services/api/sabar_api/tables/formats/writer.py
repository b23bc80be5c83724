"""Write a table as a file that reads back as the same rows."""

import csv
import io
from collections.abc import Iterator

from pydantic_core import to_json

from sabar.contracts.base import Json
from sabar.contracts.values import as_text
from sabar_api.tables.formats.cells import MARK, Cell, ParsedCell, marked_inside, needs_mark
from sabar_api.tables.formats.grid import Contents
from sabar_api.tables.formats.numbers import EXACT_DIGITS, is_digits, is_long_integer
from sabar_api.tables.formats.options import Format


def write_table(table: Contents, kind: Format) -> bytes:
    if kind == "jsonl":
        objects = (dict(zip(table.columns, row, strict=True)) for row in table.rows)
        return b"".join(to_json(each) + b"\n" for each in objects)
    if kind == "xlsx":
        from sabar_api.tables.formats.workbook import write_workbook

        return write_workbook(_cells(table, marks_codes=True))
    text = io.StringIO()
    # With all text in quotes, no separator inside a cell can be taken for the file's.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_in_csv(cell) for cell in row] for row in _cells(table))
    # Without the byte-order mark, Excel garbles accents.
    return text.getvalue().encode("utf-8-sig")


def _in_csv(cell: Cell) -> Json:
    if not isinstance(cell, ParsedCell):
        return marked_inside(cell)
    if isinstance(cell.value, str):
        return MARK + marked_inside(cell.value)
    return as_text(cell.value) if isinstance(cell.value, bool) else cell.value


def _cells(table: Contents, *, marks_codes: bool = False) -> Iterator[list[Cell]]:
    """Yield the rows to write. `marks_codes` keeps a number beside codes from being read as one."""
    yield [_cell(name, False) for name in table.columns]
    marked = [marks_codes and _has_numbers(column) for column in zip(*table.rows, strict=True)]
    for row in table.rows:
        yield [_cell(*each) for each in zip(row, marked, strict=True)]


def _has_numbers(column: tuple[Json, ...]) -> bool:
    return any(type(each) in (int, float) for each in column)


def _cell(value: Json, marks_code: bool) -> Cell:
    match value:
        case None:
            return ""
        case str():
            return (
                ParsedCell(value)
                if needs_mark(value) or (marks_code and is_digits(value))
                else value
            )
        case bool():
            return ParsedCell(value)
        case dict() | list():
            return as_text(value)
    if is_long_integer(str(value)):
        return ParsedCell(value)
    if abs(value) >= 10**EXACT_DIGITS:
        # Digits alone would be read back as a code.
        return f"{value}.0" if isinstance(value, int) else repr(value)
    if not value % 1:
        return ParsedCell(int(value))
    return ParsedCell(value) if float(f"{value:.{EXACT_DIGITS}g}") == value else repr(value)
