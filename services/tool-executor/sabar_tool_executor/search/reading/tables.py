"""CSV files and spreadsheets. Each passage repeats the header row, and gives its rows' numbers."""

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from sabar.runtime.delimited import split_rows
from sabar_tool_executor.search.reading.passages import Area, Piece, named

_ROWS_SAMPLED = 50


def read_csv(text: str) -> Iterator[Piece]:
    _, rows = split_rows(text)
    return _table("", rows)


def read_workbook(content: bytes) -> Iterator[Piece]:
    from python_calamine import load_workbook

    workbook = load_workbook(io.BytesIO(content))
    for name in workbook.sheet_names:
        rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
        yield from _table(named("sheet", name), ([_shown(cell) for cell in row] for row in rows))


def _shown(cell: object) -> str:
    # Excel's own precision: 1042 and 0.3, not 1042.0 and 0.30000000000000004.
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _table(place: str, rows: Iterable[Sequence[str]]) -> Iterator[Piece]:
    lines = ((number, row) for number, row in enumerate(rows, 1) if _filled(row))
    first = list(islice(lines, _ROWS_SAMPLED))
    # The header is the first row that is more than half full, so a title above it is not.
    most = max((_filled(row) for _, row in first), default=0)
    header_at, header = next(((n, row) for n, row in first if _filled(row) * 2 > most), (0, []))
    above, below = Area(place, "row"), Area(place, "row", _line(header))
    for number, row in chain(first, lines):
        yield above if number < header_at else below, number, _line(row)


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _line(row: Sequence[str]) -> str:
    return " | ".join(row).rstrip("| ")
