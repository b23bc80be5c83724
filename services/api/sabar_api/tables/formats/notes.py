"""Notes on the cells that were, or may have been, read otherwise than they were meant."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta

from sabar.contracts.base import Json
from sabar_api.tables.formats import dates, headings, numbers
from sabar_api.tables.formats.cells import ParsedCell, TextCell
from sabar_api.tables.formats.columns import Column

Values = Mapping[int, Json]
"""A column's, by the number of their row."""

_SERIAL_ZERO = date(1899, 12, 30)
_SERIALS = 10_000, 73_050
"""From 1927 to 2099."""
_RECENT_SERIALS = 42_005, 48_213
"""From 2015 to 2031."""
_FORMULA_ERROR = re.compile(r"#(?:N/A|(?:DIV/0|VALUE|VALEUR|REF|NUM|NOMBRE)!|(?:NAME|NOM)\?|#{3,})")
_ROUNDED_CODE = re.compile(r"\d[.,]\d{1,5}E\+[12]\d")
_FREE_DIGIT = re.compile(r"(?<![^\W_])\d")
_NO_VALUE = frozenset({"n/a", "na", "nd", "nc", "null", "none", "nan", "-", "?", "tbd", "#n/a"})
_LONGEST_UNIT = 30


def notes_on(columns: Sequence[Column], values: Sequence[Values], first_row: int) -> list[str]:
    """List what a person should check in an imported table."""
    notes, skipped = [], 0
    if unit := _unit_in(first_row, columns, values):
        skipped = first_row
        notes.append(
            f"Row {first_row} may give units or more names, such as {unit}, but is now a row of "
            "the table"
        )
    for column, read in zip(columns, values, strict=True):
        if not column.is_text:
            checks = (_respelt, _zeros, _left_as_text, _serials, _damaged)
            data = {row: value for row, value in read.items() if row != skipped}
            found = (next(check(column, data), "") for check in checks)
            notes += [f"In the column {column.name!r}, {note}" for note in found if note]
    return notes


def notes_on_typed(column: Column, values: Values) -> list[str]:
    """List what a person should check in typed cells, which have no file and no options."""
    found = (next(check(column, values), "") for check in (_respelt, _typed_zeros, _amounts))
    return [f"In the column {column.name!r}, {note}" for note in found if note]


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_date(value: Json) -> bool:
    return isinstance(value, str) and value in dates.readings(value).values()


def _unit_in(row: int, columns: Sequence[Column], values: Sequence[Values]) -> str:
    """Find a cell of that row, if it has only words where the others have numbers or dates."""
    units = []
    for column, read in zip(columns, values, strict=True):
        cell, below = read.get(row, ""), [value for at, value in read.items() if at != row]
        if not isinstance(cell, str) or _is_date(cell):
            return ""
        figures = sum(_is_number(value) or _is_date(value) for value in below)
        if cell and figures * 2 > len(below) and not isinstance(column.cells[row], ParsedCell):
            units.append(cell)
    are_words = all(len(unit) <= _LONGEST_UNIT and not _FREE_DIGIT.search(unit) for unit in units)
    return next((unit for unit in units if are_words and unit.lower() not in _NO_VALUE), "")


def _written(column: Column, values: Values) -> Iterator[tuple[int, str, Json]]:
    """Yield the row, the text and the value of each cell that had to be read."""
    cells = ((row, column.cells[row], value) for row, value in values.items())
    return ((row, cell, value) for row, cell, value in cells if isinstance(cell, str))


def _respelt(column: Column, values: Values) -> Iterator[str]:
    for _, text, value in _written(column, values):
        is_open = len(set(column.as_numbers.get(text, {}).values())) > 1
        if (is_open or text in column.as_dates) and text != str(value):
            yield f"{text} was read as {value}"


def _zeros(column: Column, values: Values) -> Iterator[str]:
    """Note final zeros that matter: 3.10 is 3.1 as a price, but not as a version."""
    is_named = headings.names_labels(column.name)
    for _, text, value in _written(column, values):
        dotted = text.replace(",", ".") if is_named and isinstance(value, float) else text
        if column.joins_codes and text in column.codes and numbers.readings(text):
            yield f"{text} was kept as text, like the figures that the table already has there"
        elif text in column.labels and numbers.has_final_zero(text):
            yield (
                f"{text} and the figures beside it were kept as text. To read them as numbers, "
                "set the option `decimal` to point"
            )
        elif _is_number(value) and numbers.is_like_version(dotted) and column.may_hold_labels:
            yield (
                f"{text} was read as the number {value}. To keep it as written, name the column "
                "in the option `text`"
            )


def _typed_zeros(column: Column, values: Values) -> Iterator[str]:
    for _, text, value in _written(column, values):
        if _is_number(value) and numbers.is_like_version(text) and column.may_hold_labels:
            yield (
                f"{text} was saved as the number {value}. To keep it as written, type an "
                "apostrophe before it"
            )


def _amounts(column: Column, values: Values) -> Iterator[str]:
    for _, text, value in _written(column, values):
        if isinstance(value, str) and numbers.is_amount(text):
            yield f"{text} is text and not a number"


def _left_as_text(column: Column, values: Values) -> Iterator[str]:
    """Note the text where numbers or dates were probably meant."""
    for row, value in values.items():
        is_formatted = isinstance(column.cells[row], TextCell) and value not in column.codes
        if is_formatted and numbers.is_plain(str(value)):
            yield f"{value} is text and not a number, since its cell is formatted as Text"
    left = [
        (row, text)
        for row, text, value in _written(column, values)
        if isinstance(value, str) and not _is_date(value) and not _FORMULA_ERROR.fullmatch(text)
    ]
    yield from _amounts(column, values)
    for kind, is_one in (("number", _is_number), ("date", _is_date)):
        if left and sum(map(is_one, values.values())) >= len(left):
            (row, text), more = left[0], len(left) - 1
            note = f"{text[:40]} in row {row} is text and not a {kind}"
            yield f"{note}, like {more:,} more {'cells' if more > 1 else 'cell'}" if more else note


def _serials(column: Column, values: Values) -> Iterator[str]:
    """Note the numbers that may be dates, which a spreadsheet holds as counts of days."""
    counts = [value for value in values.values() if _is_number(value)]
    if not counts or headings.names_amounts(column.name):
        return
    if headings.names_dates(column.name) or any(map(_is_date, values.values())):
        serials = [count for count in counts if _SERIALS[0] <= count <= _SERIALS[1]]
    else:
        low, high = _RECENT_SERIALS
        are_recent = len(counts) > 1 and low <= min(counts) and max(counts) <= high
        serials = [count for count in counts if are_recent and count % 100]
    for serial in serials:
        yield (
            f"{serial} was read as a number, but may be a spreadsheet's count of days for "
            f"{_SERIAL_ZERO + timedelta(int(serial))}. If so, format those cells as dates and "
            "save the file again"
        )


def _damaged(column: Column, values: Values) -> Iterator[str]:
    for row, text, _ in _written(column, values):
        if _FORMULA_ERROR.fullmatch(text):
            yield f"{text} in row {row} is a spreadsheet's error, and was kept as text"
        elif _ROUNDED_CODE.fullmatch(text):
            yield f"{text} in row {row} may be a long number whose last digits a spreadsheet cut"
        elif "\ufffd" in text:
            yield f"row {row} has \ufffd in place of a character that was lost before the import"
