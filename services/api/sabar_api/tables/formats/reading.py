"""From a file's bytes to a table. The content says what kind it is, since names often mislead."""

import csv
import io
import re
from collections.abc import Iterator

from pydantic_core import from_json

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.tables import is_blank
from sabar.contracts.values import check_value
from sabar.runtime.delimited import ONE_COLUMN, split_rows
from sabar_api.tables.formats.cells import Cell, cell_of, unmarked_inside
from sabar_api.tables.formats.grid import Contents, read_grid
from sabar_api.tables.formats.options import ReadingOptions, unreadable

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "none": ONE_COLUMN}
_OTHER_KINDS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "compressed with gzip",
    b"<?xml": "XML",
}
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_SAVE_AS_UTF8 = (
    "Save it as UTF-8 (in Excel: CSV UTF-8), or set the option `encoding`, such as to "
    "windows-1252 for Excel's plain CSV or utf-16 for its Unicode Text"
)


def read_table(content: bytes, name: str, options: ReadingOptions, limits: Limits) -> Contents:
    contents = _contents(content, name, options, limits)
    for number, row in enumerate(contents.rows, 1):
        check_value(row, limits, f"Row {number} of the table")
    return contents


def _contents(content: bytes, name: str, options: ReadingOptions, limits: Limits) -> Contents:
    for start, kind in _OTHER_KINDS.items():
        if content.startswith(start):
            raise unreadable(f"It is {kind}. Save it as CSV, JSON Lines or plain .xlsx")
    if content.startswith(b"PK\x03\x04"):
        from sabar_api.tables.formats.workbook import read_workbook

        return read_workbook(content, options, limits)
    text = _decoded(content, options.encoding)
    if _JSON.match(text) or name.lower().endswith((".jsonl", ".ndjson", ".json")):
        return _read_objects(_objects(text), limits)
    separator, rows = split_rows(text, _SEPARATORS.get(options.separator or ""), strict=True)
    return read_grid(_cells(rows), options, limits, separator)


def _decoded(content: bytes, encoding: str) -> str:
    try:
        text = content.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise unreadable(f"Line {line} is not {encoding} text. {_SAVE_AS_UTF8}") from None
    except (LookupError, ValueError):
        raise unreadable(f"There is no encoding {encoding!r}") from None
    if text.count("\0", 0, 1000) * 5 > min(len(text), 1000) * 2:
        raise unreadable(f"It is not {encoding} text. {_SAVE_AS_UTF8}")
    return text


def _cells(rows: Iterator[list[str]]) -> Iterator[list[Cell]]:
    done = 0
    try:
        for row in rows:
            yield [cell_of(unmarked_inside(text)) for text in row]
            done += 1
    except csv.Error:
        raise unreadable(
            f"In row {done + 1}, a cell begins with a quote and does not end with one. Put quotes "
            'around the whole cell, and write each quote inside it twice ("")'
        ) from None


def _objects(text: str) -> Iterator[tuple[str, Json]]:
    """One on each line, or all in one list."""
    if text.lstrip().startswith("["):
        yield from ((f"Item {n}", item) for n, item in enumerate(_parsed(text, "It"), 1))
        return
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line := line.lstrip("\ufeff").strip():
            yield f"Line {number}", _parsed(line, f"Line {number}")


def _parsed(text: str, place: str) -> Json:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        cause = str(error) if "\n" in text else str(error).replace("line 1 column", "character")
        message = (
            f"{place} is not valid JSON: {cause}. JSON Lines has one whole object on each line"
        )
        raise SabarError("unreadable", message) from None


def _read_objects(objects: Iterator[tuple[str, Json]], limits: Limits) -> Contents:
    columns: dict[str, None] = {}
    rows = []
    for place, given in objects:
        if not isinstance(given, dict):
            raise unreadable(f'{place} is not an object, such as {{"input": "Hello"}}')
        row = {name.strip(): value for name, value in given.items()}
        if len(row) < len(given):
            raise unreadable(f"{place} has two names that differ only by spaces")
        columns |= dict.fromkeys(row)
        if not all(map(is_blank, row.values())):
            rows.append(row)
        if len(columns) > limits.max_table_columns:
            raise limits.exceeded("max_table_columns", "The file")
        if len(rows) > limits.max_table_rows:
            raise limits.exceeded("max_table_rows", "The file")
    if not columns:
        raise unreadable("It holds no rows")
    return Contents(list(columns), [[row.get(name) for name in columns] for row in rows])
