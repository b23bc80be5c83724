"""Read a file's bytes as a table. The content says what kind it is, since names often mislead."""

import csv
import io
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Collection, Iterator
from itertools import islice

from pydantic_core import from_json

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.media_types import codec_name
from sabar.contracts.tables import is_blank
from sabar.contracts.values import check_value
from sabar.runtime.formats.csv_rows import ONE_COLUMN, split_rows
from sabar.runtime.formats.text import decode_text
from sabar_api.tables.formats.cells import Cell, ParsedCell, cell_of, unmarked_inside
from sabar_api.tables.formats.grid import Contents, read_grid
from sabar_api.tables.formats.numbers import codes_among, is_digits, is_long_integer
from sabar_api.tables.formats.options import ReadingOptions, unreadable

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "none": ONE_COLUMN}
_EXPORTED = ",", ONE_COLUMN
_OTHER_KINDS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "compressed with gzip",
    b"<?xml": "XML",
    b"{\\rtf": "RTF",
}
_WEB_PAGE = re.compile(r"\s*<(?:!doctype html|html|table)[\s>]", re.IGNORECASE)
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
_NOT_ASCII_WORD = re.compile(r"\w{0,20}[^\x00-\x7f]\w{0,20}")
_CHARS_SAMPLED = 1000
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_SAVE_AS_UTF8 = "Save it as UTF-8 (in Excel: CSV UTF-8), or name its own in the option `encoding`"


def read_table(
    content: bytes,
    name: str,
    options: ReadingOptions,
    limits: Limits,
    code_columns: Collection[str] = (),
) -> Contents:
    """Read a file. `code_columns` names, in lower case, the columns whose figures are text."""
    contents = _contents(content, name, options, limits, code_columns)
    for number, row in enumerate(contents.rows, 1):
        check_value(row, limits, f"Row {number} of the table")
    return contents


def _contents(
    content: bytes, name: str, options: ReadingOptions, limits: Limits, codes: Collection[str]
) -> Contents:
    for start, kind in _OTHER_KINDS.items():
        if content.startswith(start):
            raise unreadable(f"It is {kind}. Save it as CSV, JSON Lines or plain .xlsx")
    if content.startswith(b"PK\x03\x04"):
        from sabar_api.tables.formats.workbook import read_workbook

        return read_workbook(content, options, limits, codes)
    text, notes = _decoded(content, options.encoding)
    if _WEB_PAGE.match(text):
        raise unreadable("It is a web page. Open it in a spreadsheet, and save it as CSV or .xlsx")
    if _JSON.match(text) or name.lower().endswith((".jsonl", ".ndjson", ".json")):
        contents = _read_objects(_objects(text), limits)
    else:
        separator, rows = split_rows(text, _SEPARATORS.get(options.separator or ""), strict=True)
        has_mark = content.startswith(BOM_UTF8)
        bare = _bare_numbers(text, limits, has_mark) if separator in _EXPORTED else set()
        contents = read_grid(_cells(rows, bare), options, limits, separator, codes)
    contents.notes += notes
    return contents


def _decoded(content: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """Decode the file, with a note if it did not say how to read its accents."""
    if encoding and not codec_name(encoding):
        raise unreadable(f"There is no encoding {encoding!r}")
    text = decode_text(content, encoding).lstrip("\ufeff")
    head, is_utf8 = text[:_CHARS_SAMPLED], content.endswith(text.encode(errors="replace"))
    if head.count("\0") * 5 > len(head) * 2 or (
        not is_utf8 and len(_CONTROL.findall(head)) * 30 > len(head)
    ):
        raise unreadable(f"It is not {encoding or 'utf-8'} text. {_SAVE_AS_UTF8}")
    if is_utf8 or content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return text, []
    if encoding and (lost := text.find("\ufffd")) >= 0:
        line = text.count("\n", 0, lost) + 1
        raise unreadable(f"Line {line} is not {encoding} text. {_SAVE_AS_UTF8}")
    if encoding or not (word := _NOT_ASCII_WORD.search(text)):
        return text, []
    return text, [
        f"The file is not UTF-8, and was read as Windows-1252. If {word[0]!r} is not what it says, "
        "set the option `encoding`"
    ]


def _cells(rows: Iterator[list[str]], numbers: set[tuple[int, int]]) -> Iterator[list[Cell]]:
    done = 0
    try:
        for row in rows:
            yield [
                ParsedCell(int(text), text)
                if (done, at) in numbers
                else cell_of(unmarked_inside(text))
                for at, text in enumerate(row)
            ]
            done += 1
    except csv.Error:
        raise unreadable(
            f"In row {done + 1}, a cell begins with a quote and does not end with one. Put quotes "
            'around the whole cell, and write each quote inside it twice ("")'
        ) from None


def _bare_numbers(text: str, limits: Limits, has_mark: bool) -> set[tuple[int, int]]:
    """The row and position of each whole number that has no quotes, and would be read as a code.

    An export quotes all text and nothing else, which alone tells 75002 from the code "01210".
    With its byte-order mark too, even a long id is a number.
    """
    if not text.startswith('"'):
        return set()
    typed = csv.reader(io.StringIO(text, newline=""), quoting=csv.QUOTE_NONNUMERIC)
    both = zip(typed, csv.reader(io.StringIO(text, newline="")), strict=True)
    bare, with_codes = set[tuple[int, int]](), set[int]()
    try:
        for number, (values, texts) in enumerate(islice(both, limits.max_table_rows + 1)):
            for at, (value, written) in enumerate(zip(values, texts, strict=True)):
                if has_mark and not isinstance(value, str) and is_long_integer(written):
                    bare.add((number, at))
                    with_codes.add(at)
                elif codes_among([written]):
                    if not isinstance(value, str):
                        return set()
                    with_codes.add(at)
                elif not isinstance(value, str) and is_digits(written):
                    bare.add((number, at))
    except (ValueError, csv.Error):  # It has text without quotes, so they say nothing.
        return set()
    return {place for place in bare if place[1] in with_codes}


def _objects(text: str) -> Iterator[tuple[str, Json]]:
    """Yield the JSON objects of a file: one on each line, or all in one list."""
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
