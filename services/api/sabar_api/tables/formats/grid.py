"""Turn the rows of a CSV file or a sheet into a table: find its header, and each column's cells."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, dropwhile, islice

from sabar.contracts.base import Json
from sabar.contracts.limits import Limits
from sabar.contracts.values import as_text
from sabar_api.tables.formats import dates, numbers
from sabar_api.tables.formats.cells import Cell, ParsedCell
from sabar_api.tables.formats.columns import Column, Reader
from sabar_api.tables.formats.notes import notes_on
from sabar_api.tables.formats.options import ReadingOptions, ambiguous, unreadable

_ROWS_SAMPLED = 50
_NOT_DATA = frozenset({"total", "totals", "grand total", "total général", "```"})
_FEW_TITLES = 3
_MOST_TITLES = 20


@dataclass
class Contents:
    """A table's columns and rows, as read from a file or to be written to one."""

    columns: list[str]
    rows: list[list[Json]]
    """Null for a blank cell."""
    notes: list[str] = field(default_factory=list)
    """What the reader decided, for the person to check."""


@dataclass(frozen=True)
class _Line:
    number: int
    cells: dict[int, Cell]
    """Those that are filled, by their position."""
    width: int


def read_grid(
    rows: Iterable[list[Cell]],
    options: ReadingOptions,
    limits: Limits,
    separator: str = "",
    code_columns: Collection[str] = (),
) -> Contents:
    """Read rows as a table. With no separator they are a sheet's. `code_columns` stay text."""
    lines = dropwhile(lambda line: line.number < (options.header_row or 1), _lines(rows, limits))
    if not (first := list(islice(lines, _ROWS_SAMPLED))):
        where = f" from row {options.header_row} on" if options.header_row else ""
        raise unreadable(f"It is empty{where}")
    at = 0 if options.header_row else _header_among(first, is_sheet=not separator)
    header, notes = first[at], []
    if at:
        notes.append(f"Row {header.number} names the columns. What is above it was left out")
    if not options.header_row:
        notes += _doubts_about(header)
        notes += _second_header(header, first[at + 1 : at + 2])
    columns, kept = _columns(header, options, code_columns), []
    for line in chain(first[at + 1 :], lines):
        if line.cells == header.cells and len(header.cells) > 1:
            notes.append(f"Row {line.number} repeats the header, and is now a row of the table")
        if _text(next(iter(line.cells.values())))[:20].casefold() in _NOT_DATA:
            notes.append(f"Row {line.number} may not be data, but is now a row of the table")
        kept.append(line.number)
        if len(kept) > limits.max_table_rows:
            raise limits.exceeded("max_table_rows", "The file")
        for position, cell in line.cells.items():
            if position not in columns:
                columns[position] = _unnamed(header, line, position, options, separator)
                notes.append(f"A column with no name was named {columns[position].name!r}")
            columns[position].cells[line.number] = cell
    ordered = [columns[position] for position in sorted(columns)]
    reader = Reader(ordered, options, separator)
    values = [reader.values(column) for column in ordered]
    table = [[column.get(number) for column in values] for number in kept]
    notes = notes[:20] + notes_on(ordered, values, kept[0] if kept else 0)
    return Contents([column.name for column in ordered], table, notes)


def _lines(rows: Iterable[list[Cell]], limits: Limits) -> Iterator[_Line]:
    size = 0
    for number, row in enumerate(rows, 1):
        cells = {position: cell for position, cell in enumerate(row) if cell != ""}
        if len(cells) > limits.max_table_columns:
            raise limits.exceeded("max_table_columns", f"Row {number}")
        # A workbook can repeat one long text in every cell.
        size += sum(len(_text(cell)) for cell in cells.values())
        if size > limits.max_file_bytes:
            raise limits.exceeded("max_file_bytes", "The text in the file")
        if cells:
            yield _Line(number, cells, len(row))


def _text(cell: Cell) -> str:
    return as_text(cell.value) if isinstance(cell, ParsedCell) else cell


def _is_value(cell: Cell) -> bool:
    if isinstance(cell, ParsedCell):
        return not isinstance(cell.value, str)
    return bool(numbers.readings(cell) or dates.readings(cell))


def _header_among(lines: list[_Line], *, is_sheet: bool) -> int:
    under_titles = (
        at for at in range(1, len(lines))[:_MOST_TITLES] if _is_header(lines, at, is_sheet)
    )
    return max(under_titles, default=0)


def _is_header(lines: list[_Line], at: int, is_sheet: bool) -> bool:
    """Whether a line is a header under titles, which are far narrower or set apart by a gap."""
    line, below = lines[at], lines[at + 1 :]
    above = max(len(each.cells) for each in lines[:at])
    if len(line.cells) <= above or any(map(_is_value, line.cells.values())):
        return False
    is_apart = line.number > lines[at - 1].number + 1
    is_wide = above * 2 <= len(line.cells) and min(lines[0].cells) <= min(line.cells)
    # Else it is one row with too many separators, or with a remark beside it.
    if at <= _FEW_TITLES and above == 1:
        is_followed = is_sheet or sum(each.width > 1 for each in below) * 2 > len(below)
    else:
        is_followed = sum(len(each.cells) > above for each in below) * 2 > len(below)
    return (is_apart or is_wide) and is_followed


def _doubts_about(header: _Line) -> list[str]:
    values = [_text(cell) for cell in header.cells.values() if _is_value(cell)]
    if len(values) == len(header.cells):
        raise ambiguous(
            f"Row {header.number} holds values such as {values[0]}, and no names. Add a row that "
            "names the columns, or give its number in the option `header_row`"
        )
    return [
        f"Row {header.number} was taken as the columns' names, {each} included"
        for each in values[:1]
    ]


def _second_header(header: _Line, below: list[_Line]) -> list[str]:
    """Note a row that may be a second header: a name merged over two rows is in both."""
    return [
        f"Row {line.number} may name columns too, but is now a row of the table. To take its "
        "names, give its number in the option `header_row`"
        for line in below
        if line.cells != header.cells
        and any(cell == header.cells.get(at) for at, cell in line.cells.items())
    ]


def _column(name: str, options: ReadingOptions, code_columns: Collection[str] = ()) -> Column:
    is_text = name.casefold() in {each.casefold() for each in options.text}
    return Column(name, is_text, options.decimal == "point", name.casefold() in code_columns)


def _columns(header: _Line, options: ReadingOptions, codes: Collection[str]) -> dict[int, Column]:
    names = {position: _text(cell).strip() for position, cell in header.cells.items()}
    seen: dict[str, int] = {}
    for position, name in names.items():
        if seen.setdefault(name, position) != position:
            raise unreadable(
                f"In row {header.number}, columns {seen[name] + 1} and {position + 1} are both "
                f"named {name[:60]!r}. Rename one"
            )
    known = {name.casefold() for name in seen}
    if unknown := [name for name in options.text if name.casefold() not in known]:
        raise unreadable(f"The option `text` names {unknown[0]!r}, which is no column of the file")
    return {position: _column(name, options, codes) for position, name in names.items()}


def _unnamed(
    header: _Line, line: _Line, position: int, options: ReadingOptions, separator: str
) -> Column:
    is_beyond = bool(separator) and position >= header.width
    if not is_beyond and (options.header_row or position < max(header.cells)):
        return _column(f"column {position + 1}", options)
    advice = ["Name that column"]
    if is_beyond:
        advice.append(f"put quotes around a cell that holds {separator!r}")
    if is_beyond and header.width == 1:
        advice.append("set the option `separator` to none if there is one column")
    raise ambiguous(
        f"Row {line.number} has {_text(line.cells[position])[:40]!r} in column {position + 1}, "
        f"which has no name in row {header.number}. {', '.join(advice)}, or give the row of names "
        "in the option `header_row`"
    )
