"""From cells to values. A column, and then the whole file, settle what one cell leaves open."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar_api.tables.formats import dates, headings, numbers
from sabar_api.tables.formats.cells import Cell, ParsedCell, TextCell, truth_or_json
from sabar_api.tables.formats.options import AmbiguousCell, ReadingOptions, ambiguous

Readings = Mapping[str, Json]
"""A text's meanings, by the convention that gives each."""

_LETTER = re.compile(r"[^\d\s.,'\u2019-]")
_MARKS = {"point": ".", "comma": ","}


@dataclass
class Column:
    """One column's cells, and what they say about how to read each other."""

    name: str
    is_text: bool
    has_decimal_option: bool = False
    joins_codes: bool = False
    """It is appended to a column whose figures are text."""
    cells: dict[int, Cell] = field(default_factory=dict)
    """Those that are filled, by the number of their row."""

    @cached_property
    def figures(self) -> list[str]:
        texts = {cell for cell in self.cells.values() if isinstance(cell, str)}
        return [] if self.is_text else numbers.figures_among(texts)

    @cached_property
    def _with_text_cells(self) -> list[str]:
        formatted = (cell.value for cell in self.cells.values() if isinstance(cell, TextCell))
        return [*self.figures, *formatted]

    @cached_property
    def codes(self) -> set[str]:
        """The figures that stay text for the sake of their neighbours."""
        if self.joins_codes:
            return numbers.dotted_among(self.figures) | set(filter(numbers.is_digits, self.figures))
        return numbers.codes_among(self._with_text_cells) | self.labels

    @cached_property
    def may_hold_labels(self) -> bool:
        return not (self.has_decimal_option or headings.names_amounts(self.name))

    @cached_property
    def labels(self) -> set[str]:
        """Versions or section numbers, if reading them as numbers would change one."""
        dotted = numbers.dotted_among(self._with_text_cells)
        if not (self.may_hold_labels and any(map(numbers.has_final_zero, dotted))):
            return set()
        # Where a column has gaps, pandas writes the id 12 as 12.0.
        are_whole = all(text.endswith(".0") for text in dotted) and "vers" not in self.name.lower()
        is_named = headings.names_labels(self.name) and not are_whole
        is_shown = len(dotted) == len(set(self._with_text_cells)) and numbers.are_versions(dotted)
        return dotted if is_named or is_shown else set()

    @cached_property
    def as_numbers(self) -> dict[str, Readings]:
        """The cells' readings as numbers. Empty if most are words, or if `1,2` may be a list."""
        found: dict[str, Readings] = {text: numbers.readings(text) for text in self.figures}
        odd = [text for text, each in found.items() if not (each or numbers.is_digits(text))]
        return found if self._are_strays(odd) and all(map(_LETTER.search, odd)) else {}

    @cached_property
    def as_dates(self) -> dict[str, Readings]:
        found: dict[str, Readings] = {text: dates.readings(text) for text in self.figures}
        odd = [text for text, each in found.items() if not each]
        return {text: each for text, each in found.items() if each} if self._are_strays(odd) else {}

    @cached_property
    def is_mixed(self) -> bool:
        """Whether some figures, such as `about 30`, are neither numbers nor dates like the rest."""
        are_numbers = (self.as_numbers.get(t) or numbers.is_digits(t) for t in self.figures)
        return len(self.as_dates) < len(self.figures) and not all(are_numbers)

    def _are_strays(self, odd: list[str]) -> bool:
        """Whether they fill at most half of the cells that hold a figure."""
        strays, figures = set(odd), set(self.figures)
        texts = [cell for cell in self.cells.values() if isinstance(cell, str) and cell in figures]
        return sum(text in strays for text in texts) * 2 <= len(texts)


def _shown_by(found: Iterable[Readings]) -> set[str]:
    """The conventions that some text proves, since only one fits it."""
    return {convention for each in found if len(each) == 1 for convention in each}


class Reader:
    """Turn cells into values, with the decimal mark and the date order that the file shows."""

    def __init__(self, columns: Sequence[Column], options: ReadingOptions, separator: str) -> None:
        self._options = options
        pure = [column for column in columns if not column.is_mixed]
        self._marks = _shown_by(each for column in pure for each in column.as_numbers.values())
        self._orders = _shown_by(each for column in pure for each in column.as_dates.values())
        # Spreadsheets save with semicolons where the comma is the decimal mark.
        self._usual_mark = "," if separator == ";" else "."

    def values(self, column: Column) -> dict[int, Json]:
        given = self._options.decimal and {_MARKS[self._options.decimal]}
        marks = given or _shown_by(column.as_numbers.values()) or self._marks
        given = self._options.dates and {self._options.dates}
        orders = given or _shown_by(column.as_dates.values()) or self._orders
        values: dict[int, Json] = {}
        as_shown = column.is_text or column.joins_codes
        for row, cell in column.cells.items():
            if isinstance(cell, ParsedCell):
                values[row] = cell.shown if cell.shown and as_shown else cell.value
            elif column.is_text or cell in column.codes:
                values[row] = cell
            elif (value := truth_or_json(cell)) is not None:
                values[row] = value
            else:
                values[row] = self._figure(column, row, cell, marks, orders)
        return values

    def _figure(
        self, column: Column, row: int, text: str, marks: set[str], orders: set[str]
    ) -> Json:
        try:
            if text in column.as_dates:
                return self._date(column, row, text, orders)
            return self._number(column, row, text, marks)
        except SabarError:
            if not column.is_mixed:
                raise
            return text  # The column holds text anyway, and a note says so.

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
        raise AmbiguousCell(
            f"{_place(column, row)}: {text} may be {found['dmy']} or {found['mdy']}. "
            "Set the option `dates` to dmy or mdy, or name the column in the option `text`",
            text,
            "dates",
            found,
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
        raise AmbiguousCell(
            f"{_place(column, row)}: {text} may be {min(found.values(), key=abs)} or "
            f"{max(found.values(), key=abs)}. Set the option `decimal` to point or comma, "
            "or name the column in the option `text`",
            text,
            "decimal",
            {name: found[mark] for name, mark in _MARKS.items()},
        )


def _place(column: Column, row: int) -> str:
    return f"Row {row}, column {column.name!r}"
