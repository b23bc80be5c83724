"""Turn any format's table into lines: spread its merged cells, and find its header."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

_ROWS_SAMPLED = 50
_MOST_HEADER_ROWS = 3
_REPEATED_CHARS = 300


class Span(NamedTuple):
    """A merged cell's first row and column, counted from 0, and how many of each it covers."""

    row: int
    column: int
    rows: int
    columns: int


class Line(NamedTuple):
    number: int
    text: str
    header: str
    """Empty above the header."""


def unmerged(rows: list[list[str]], spans: Iterable[Span]) -> list[list[str]]:
    """The same rows, with each merged cell's text in all that it covers, so each stands alone."""
    own = [_filled(row) for row in rows]
    used = sorted({at for row in rows for at, cell in enumerate(row) if cell.strip()})
    widening: set[int] = set()
    for top, left, height, across in spans:
        if top >= len(rows) or left >= len(rows[top]) or not (text := rows[top][left]).strip():
            continue
        again = text if len(text) <= _REPEATED_CHARS else text[:_REPEATED_CHARS] + "…"
        widening.update(range(left + 1, min(left + across, used[-1])))
        # A title across the table is said once, and a row with nothing of its own is only space.
        right = left + (across if own[top] > 1 else 1)
        columns = used[bisect_left(used, left) : bisect_left(used, right)]
        for row in (rows[at] for at in range(top, min(top + height, len(rows))) if own[at]):
            row.extend([""] * (columns[-1] + 1 - len(row)))
            for at in columns:
                row[at] = row[at] or again
    # A column that holds nothing only makes the merged cells over it wider.
    if widening := widening.difference(used):
        return [[cell for at, cell in enumerate(row) if at not in widening] for row in rows]
    return rows


def lines(rows: Iterable[Sequence[str]]) -> Iterator[Line]:
    """Each row that is not empty."""
    filled = ((number, row) for number, row in enumerate(rows, 1) if _filled(row))
    first = list(islice(filled, _ROWS_SAMPLED))
    # The header is the first row that is more than half full, so a title above it is not.
    most = max((_filled(row) for _, row in first), default=0)
    start = next((at for at, (_, row) in enumerate(first) if _filled(row) * 2 > most), 0)
    names = [row for _, row in first[start : start + 1]]
    for _, row in first[start + 1 : start + _MOST_HEADER_ROWS]:
        if not _goes_on(names[-1], row):
            break
        names.append(row)
    header = "\n".join(map(_line, names))
    for at, (number, row) in enumerate(chain(first, filled)):
        yield Line(number, _line(row), header if at >= start else "")


def _goes_on(names: Sequence[str], row: Sequence[str]) -> bool:
    """Whether a name stands over several columns, whose own names are in the row under it."""
    if any(left and left == right for left, right in pairwise(names)):
        return True
    # CSV keeps no merged cells, only the gaps after them.
    beside = zip(pairwise(names), row[1:], strict=False)
    fills_a_gap = any(left and not right and under for (left, right), under in beside)
    return fills_a_gap and all(any(map(str.isalpha, cell)) for cell in row if cell)


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _line(row: Sequence[str]) -> str:
    return " | ".join(" ".join(cell.split()) for cell in row).rstrip("| ")
