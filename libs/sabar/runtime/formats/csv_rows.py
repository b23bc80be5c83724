"""Split CSV text into cells, whichever separator it was saved with."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile, islice

ONE_COLUMN = "\uffff"
"""As a separator: it is no character, so no text has it."""

_ROWS_SAMPLED = 50
_DECLARED = re.compile(r"sep=(.)[,;\t]*(?:\r\n?|\n)", re.IGNORECASE)


def split_rows(
    text: str, separator: str | None = None, *, strict: bool = False
) -> tuple[str, Iterator[list[str]]]:
    """Detect the separator, and give it with the rows. Excel's `sep=;` line is no row."""
    csv.field_size_limit(len(text) + 1)
    if declared := _DECLARED.match(text):
        text, separator = text[declared.end() :], separator or declared[1]
    if not separator:
        fits = {each: _fit(_rows(text, each, strict=True)) for each in "\t;,|"}
        separator = max(fits, key=fits.__getitem__) if any(fits.values()) else ONE_COLUMN
    return separator, _rows(text, separator, strict=strict)


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _fit(rows: Iterator[list[str]]) -> int:
    """Count the rows that split into equally many cells. `csv.Sniffer` fails on a title row."""
    widths: list[int] = []
    with suppress(csv.Error):
        for row in islice((row for row in rows if "".join(row).strip()), _ROWS_SAMPLED):
            widths.append(len(row))
    below_title = list(dropwhile(lambda width: width == 1, widths))
    split = [width for width in below_title if width > 1]
    alike = max(Counter(split).values(), default=0)
    # Else it is one column of sentences, some of which have a comma.
    is_table = below_title == widths or (len(split) > 1 and len(split) * 4 > len(below_title) * 3)
    return alike if is_table else 0
