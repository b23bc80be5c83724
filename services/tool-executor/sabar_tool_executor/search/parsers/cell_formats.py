"""What an .xlsx cell shows where its stored number misleads: 01210 for 1210, and 15% for 0.15."""

import io
import re
from collections import defaultdict
from zipfile import ZipFile

from sabar.runtime.formats.number_formats import zero_padded
from sabar_tool_executor.search.parsers.notes import ParseNotes

Shown = dict[tuple[int, int], str]
"""By row and column, counted from 0."""

# Formats 9 and 10 are the built-in percentages.
_WORTH_READING = re.compile(rb'<xf [^>]*numFmtId="(?:9|10)"|formatCode="(?:00|0#|[^"]*%)')
_NO_RESULT = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_TEXT_RESULT = re.compile(rb'<c [^>]*t="str"')
_MOST_BYTES = 20_000_000
"""Of the sheets' XML. With more, openpyxl could take most of the time that indexing has."""


def shown_cells(content: bytes, remarks: ParseNotes) -> dict[str, Shown]:
    """By sheet. Calamine is much quicker, but gives no formats."""
    shown: defaultdict[str, Shown] = defaultdict(dict)
    if not content.startswith(b"PK"):
        return shown
    archive = ZipFile(io.BytesIO(content))
    if not {"xl/styles.xml", "xl/workbook.xml"} <= set(archive.namelist()):
        return shown
    sheets = [part for part in archive.infolist() if part.filename.startswith("xl/worksheets/")]
    if any(_lacks_results(archive.read(sheet)) for sheet in sheets):
        remarks.note("Some formulas have no saved result. Open it in a spreadsheet and save it")
    if not _WORTH_READING.search(archive.read("xl/styles.xml")):
        return shown
    try:
        if sum(sheet.file_size for sheet in sheets) <= _MOST_BYTES:
            _read_formats(content, shown)
            return shown
    except MemoryError:
        raise
    except Exception:  # openpyxl refuses some files that calamine reads.
        shown.clear()
    remarks.note("Its cells' formats were not read, so 15% is 0.15 and the code 01210 is 1210")
    return shown


def _lacks_results(sheet: bytes) -> bool:
    """Empty text is a result."""
    ends = (found.start() for found in _NO_RESULT.finditer(sheet))
    return any(not _TEXT_RESULT.match(sheet, sheet.rfind(b"<c ", 0, end)) for end in ends)


def _read_formats(content: bytes, shown: dict[str, Shown]) -> None:
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        for cell in (cell for row in sheet.iter_rows() for cell in row):
            if type(cell.value) in (int, float) and (
                text := _shown(cell.value, cell.number_format)
            ):
                shown[sheet.title][cell.row - 1, cell.column - 1] = text


def _shown(value: float, number_format: str) -> str:
    # A percent sign in quotes is only text, and does not multiply.
    if "%" in re.sub(r'"[^"]*"|\\.', "", number_format):
        return f"{value * 100:.15g}%"
    return zero_padded(value, number_format) or ""
