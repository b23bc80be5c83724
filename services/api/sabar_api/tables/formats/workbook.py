"""Excel's .xlsx. Unlike the library that file search uses, openpyxl shows formats and formulas."""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from typing import Any
from zipfile import ZipFile

from openpyxl import Workbook, load_workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.styles import Font

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.formats.number_formats import zero_padded
from sabar_api.tables.formats import dates, numbers
from sabar_api.tables.formats.cells import Cell, ParsedCell, TextCell, cell_of
from sabar_api.tables.formats.grid import Contents, read_grid
from sabar_api.tables.formats.merges import Merges
from sabar_api.tables.formats.numbers import EXACT_DIGITS
from sabar_api.tables.formats.options import ReadingOptions, ambiguous, unreadable

_LONGEST_CELL = 32_767
_LONG_INTEGER = "0;-0;0;@"
"""The format of a number that is exported as text, since Excel would round it."""
_DECIMALS = re.compile(r"(?:#,##)?0\.(0+)")
_ESCAPED = re.compile(r"_x(00[0-9A-Fa-f]{2}|FFF[EF])_")
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def read_workbook(
    content: bytes, options: ReadingOptions, limits: Limits, code_columns: Collection[str] = ()
) -> Contents:
    with ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.max_table_unpacked_bytes:
            raise limits.exceeded("max_table_unpacked_bytes", "Unpacked, the workbook")
        if "xl/workbook.xml" not in archive.namelist():
            raise unreadable("It is not an .xlsx workbook. Save it as .xlsx or as CSV")
        # Programs that cannot calculate ask Excel to, and may store 0 until then.
        zero_is_unknown = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        sheet = _chosen(_opened(content, data_only=True).worksheets, options.sheet)
        merges = Merges(archive.read(sheet._worksheet_path))
    doubtful: set[str] = set()

    def rows() -> Iterator[list[Cell]]:
        for row in _rows(sheet):
            for cell in row:
                is_empty = cell is not EMPTY_CELL and cell.value is None and cell.data_type == "n"
                if is_empty or (zero_is_unknown and cell.value == 0):
                    doubtful.add(cell.coordinate)
            yield [_read(cell) for cell in row]

    contents = read_grid(merges.filled(rows()), options, limits, code_columns=code_columns)
    contents.notes += merges.notes
    for row in _rows(_opened(content, data_only=False)[sheet.title]) if doubtful else ():
        for cell in row:
            if cell.data_type == "f" and cell.coordinate in doubtful:
                raise unreadable(
                    f"The formula in {cell.coordinate} has no saved result. Open the file in a "
                    "spreadsheet, recalculate it and save it"
                )
    return contents


def _opened(content: bytes, *, data_only: bool) -> Any:
    return load_workbook(io.BytesIO(content), read_only=True, data_only=data_only, keep_links=False)


def _rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would hide cells.
    yield from sheet.iter_rows()


def _chosen(sheets: list[Any], name: str | None) -> Any:
    if name:
        named = [
            each for each in sheets if each.title.strip().casefold() == name.strip().casefold()
        ]
        if not named:
            raise unreadable(f"It has no sheet {name!r}, only {_titles(sheets)}")
        return named[0]
    filled = [
        sheet
        for sheet in sheets
        if sheet.sheet_state == "visible"
        and any(cell.value is not None for row in _rows(sheet) for cell in row)
    ]
    if len(filled) > 1:
        raise ambiguous(f"It has the sheets {_titles(filled)}. Name one in the option `sheet`")
    return (filled or sheets)[0]


def _titles(sheets: list[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _read(cell: Any) -> Cell:
    match value := cell.value:
        case None:
            return ""
        case str():
            text = _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
            return ParsedCell(text) if text and cell.style_array.quotePrefix else _text(text, cell)
        case bool():
            return ParsedCell(value)
        case datetime():
            has_time = value.time() != time() or "h" in cell.number_format.lower()
            return value.isoformat() if has_time else value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return _number(value, cell.number_format)


def _text(text: str, cell: Any) -> Cell:
    if cell.number_format == _LONG_INTEGER and numbers.is_long_integer(text):
        return ParsedCell(int(text), text)
    read = cell_of(text)
    if cell.number_format != "@" or not isinstance(read, str):
        return read
    is_figure = numbers.readings(read) or set(dates.readings(read).values()) - {read}
    return TextCell(read) if is_figure else read


def _number(value: float, number_format: str) -> Cell:
    decimals = _DECIMALS.fullmatch(number_format)
    if value % 1 or abs(value) >= 1e21 or (decimals and abs(value) < 10**EXACT_DIGITS):
        # Excel's own precision: 0.3, and not 0.30000000000000004.
        exact = float(f"{value:.{EXACT_DIGITS}g}")
        shown = f"{exact:.{len(decimals[1])}f}" if decimals else str(exact)
        number = exact if value % 1 or not decimals else int(value)
        return ParsedCell(number, shown if float(shown) == exact else str(exact))
    shown = zero_padded(value, number_format) or ""
    # Only a leading zero shows that it is a code, and not a figure.
    return shown if shown.startswith("0") and len(shown) > 1 else str(int(value))


def write_workbook(rows: Iterable[list[Cell]]) -> bytes:
    """Write an .xlsx file with no formula. Text that is `ParsedCell` gets Excel's unseen quote."""
    workbook, saved = Workbook(write_only=True), io.BytesIO()
    sheet = workbook.create_sheet("Table")
    sheet.freeze_panes = "A2"
    with closing(sheet):
        for number, row in enumerate(rows, 1):
            sheet.append([_written(sheet, cell, number, at) for at, cell in enumerate(row, 1)])
    workbook.save(saved)
    return saved.getvalue()


def _written(sheet: Any, cell: Cell, row: int, column: int) -> Any:
    value = cell.value if isinstance(cell, ParsedCell) else cell
    if type(value) is int and numbers.is_long_integer(str(value)):
        digits = WriteOnlyCell(sheet, str(value))
        digits.number_format = _LONG_INTEGER
        return digits
    if not isinstance(value, str) or not value:
        return None if value == "" else value
    text = _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
    if len(text) > _LONGEST_CELL:
        raise SabarError(
            "limit_exceeded",
            f"Column {column} of row {row - 1} is longer than the {_LONGEST_CELL:,} characters "
            "that Excel allows. Export as CSV or JSON Lines",
        )
    written = WriteOnlyCell(sheet, text)
    written.data_type = "s"
    if isinstance(cell, ParsedCell):
        written.quotePrefix = True
    if row == 1:
        written.font = Font(name="Calibri", size=11, bold=True)
    return written
