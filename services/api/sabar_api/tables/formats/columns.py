"""From cells to values. A column, and then the whole file, settle what one cell leaves open."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sabar.contracts.base import Json
from sabar_api.tables.formats import dates, numbers
from sabar_api.tables.formats.cells import Cell, Known, truth_or_json
from sabar_api.tables.formats.options import ReadingOptions, ambiguous

Readings = Mapping[str, Json]
"""A text's meanings, by the convention that gives each."""

_MARKS = {"point": ".", "comma": ","}


@dataclass
class Column:
    name: str
    is_text: bool
    cells: dict[int, Cell] = field(default_factory=dict)
    """Those that are filled, by the number of their row."""

    @cached_property
    def figures(self) -> list[str]:
        texts = {cell for cell in self.cells.values() if isinstance(cell, str)}
        return [] if self.is_text else numbers.figures_among(texts)

    @cached_property
    def as_numbers(self) -> dict[str, Readings]:
        """Empty unless every figure is one: beside `1,2,3`, `1,2` is a list too."""
        found: dict[str, Readings] = {text: numbers.readings(text) for text in self.figures}
        whole = all(each or numbers.is_digits(text) for text, each in found.items())
        return found if whole else {}

    @cached_property
    def as_dates(self) -> dict[str, Readings]:
        found: dict[str, Readings] = {text: dates.readings(text) for text in self.figures}
        return found if all(found.values()) else {}


def _shown_by(found: Iterable[Readings]) -> set[str]:
    """The conventions that some text proves, since only one fits it."""
    return {convention for each in found if len(each) == 1 for convention in each}


class Reader:
    def __init__(self, columns: Sequence[Column], options: ReadingOptions, separator: str) -> None:
        self.notes: list[str] = []
        self._options = options
        self._marks = _shown_by(each for column in columns for each in column.as_numbers.values())
        self._orders = _shown_by(each for column in columns for each in column.as_dates.values())
        # Spreadsheets save with semicolons where the comma is the decimal mark.
        self._usual_mark = "," if separator == ";" else "."

    def values(self, column: Column) -> dict[int, Json]:
        codes = numbers.codes_among(column.figures)
        given = self._options.decimal and {_MARKS[self._options.decimal]}
        marks = given or _shown_by(column.as_numbers.values()) or self._marks
        given = self._options.dates and {self._options.dates}
        orders = given or _shown_by(column.as_dates.values()) or self._orders
        values: dict[int, Json] = {}
        for row, cell in column.cells.items():
            if isinstance(cell, Known):
                values[row] = cell.value
            elif column.is_text or cell in codes:
                values[row] = cell
            elif cell in column.as_dates:
                values[row] = self._date(column, row, cell, orders)
            elif (value := truth_or_json(cell)) is not None:
                values[row] = value
            else:
                values[row] = self._number(column, row, cell, marks)
        self._note_respelling(column, values)
        self._note_amounts(column, values)
        return values

    def _date(self, column: Column, row: int, text: str, orders: set[str]) -> Json:
        found = column.as_dates[text]
        if self._options.dates and self._options.dates not in found:
            raise ambiguous(
                f"{_place(column, row)}: {text} is no date with dates={self._options.dates}"
            )
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        if len(orders) == 1:
            return found[next(iter(orders))]
        raise ambiguous(
            f"{_place(column, row)}: {text} may be {found['dmy']} or {found['mdy']}. "
            "Set the option `dates` to dmy or mdy, or name the column in the option `text`"
        )

    def _number(self, column: Column, row: int, text: str, marks: set[str]) -> Json:
        if not column.as_numbers:
            plain = numbers.readings(text, grouped=False)
            with_comma = (marks or {self._usual_mark}) == {","}
            # Among other text, only what can be nothing but a number is one.
            if with_comma and "," not in plain and "," in numbers.readings(text):
                return text
            return plain.get("," if with_comma and "," in plain else ".", text)
        found = column.as_numbers.get(text, {})
        if len(set(found.values())) < 2:
            return next(iter(found.values()), text)
        if len(marks) == 1:
            return found[next(iter(marks))]
        if not marks and self._usual_mark in text:
            return found[self._usual_mark]
        raise ambiguous(
            f"{_place(column, row)}: {text} may be {min(found.values(), key=abs)} or "
            f"{max(found.values(), key=abs)}. Set the option `decimal` to point or comma, "
            "or name the column in the option `text`"
        )

    def _note_respelling(self, column: Column, values: dict[int, Json]) -> None:
        for row, cell in column.cells.items():
            if not isinstance(cell, str):
                continue
            is_open = len(set(column.as_numbers.get(cell, {}).values())) > 1
            if (is_open or cell in column.as_dates) and cell != str(values[row]):
                self.notes.append(
                    f"In the column {column.name!r}, {cell} was read as {values[row]}"
                )
                return

    def _note_amounts(self, column: Column, values: dict[int, Json]) -> None:
        """Where numbers were probably meant."""
        left = [
            cell
            for row, cell in column.cells.items()
            if isinstance(cell, str) and isinstance(values[row], str) and numbers.is_amount(cell)
        ]
        if left and not column.is_text:
            self.notes.append(f"In the column {column.name!r}, {left[0]} is text and not a number")


def _place(column: Column, row: int) -> str:
    return f"Row {row}, column {column.name!r}"
