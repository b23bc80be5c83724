"""Merged cells. A workbook stores their value in the first one, and shows it beside every row."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from openpyxl.utils import range_boundaries

from sabar_api.tables.formats.cells import Cell

_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})["']""")


class Merges:
    """A sheet's ranges of merged cells."""

    def __init__(self, sheet_xml: bytes) -> None:
        # openpyxl lists them only if it holds the whole sheet in memory.
        self._by_first_row: defaultdict[int, list[tuple[int, int, str]]] = defaultdict(list)
        for found in _MERGE.finditer(sheet_xml):
            left, top, _, bottom = range_boundaries(name := found[1].decode())
            self._by_first_row[top].append((left - 1, bottom, name))
        self.notes: list[str] = []

    def filled(self, rows: Iterable[list[Cell]]) -> Iterator[list[Cell]]:
        """Yield the rows, each with the values of the merged cells that reach down into it."""
        reaching: dict[int, tuple[int, str, Cell]] = {}
        for number, row in enumerate(rows, 1):
            # A row with nothing of its own only makes the row above it taller.
            if any(cell != "" for cell in row):
                reaching = {at: merge for at, merge in reaching.items() if merge[0] >= number}
                for at, (_, name, cell) in reaching.items():
                    row += [""] * (at + 1 - len(row))
                    row[at] = cell
                    self.notes = self.notes or [
                        f"Merged cells, such as {name}, gave their value to each of their rows"
                    ]
                for at, bottom, name in self._by_first_row.get(number, ()):
                    if at < len(row) and row[at] != "":
                        reaching[at] = bottom, name, row[at]
            yield row
