"""CSV files and spreadsheets. Each passage repeats the header row, and gives its rows' numbers."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from sabar.runtime.formats.csv_rows import split_rows
from sabar_tool_executor.search.parsers import escapes, grids
from sabar_tool_executor.search.parsers.cell_formats import shown_cells
from sabar_tool_executor.search.parsers.grids import Span
from sabar_tool_executor.search.parsers.notes import ParseNotes
from sabar_tool_executor.search.parsers.passages import Area, Piece, named

_ODF = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_csv(text: str, _: ParseNotes) -> Iterator[Piece]:
    return _table("", (list(map(_unescaped, row)) for row in split_rows(text)[1]))


def _unescaped(cell: str) -> str:
    """A database's export has cells of JSON and of HTML."""
    cell = escapes.json_unescaped(cell) if cell.startswith(("{", "[")) else cell
    return escapes.entities_decoded(cell) if "&" in cell else cell


def read_workbook(content: bytes, remarks: ParseNotes) -> Iterator[Piece]:
    from python_calamine import load_workbook

    workbook = load_workbook(io.BytesIO(content))
    open_document = _open_document_spans(content) if b"opendocument" in content[:100] else None
    formatted = shown_cells(content, remarks)
    for name in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(name)
        rows = [list(map(_shown, row)) for row in sheet.to_python(skip_empty_area=False)]
        for (y, x), text in formatted.get(name, {}).items():
            rows[y][x] = text
        ranges = sheet.merged_cell_ranges
        spans = [Span(y, x, y2 - y + 1, x2 - x + 1) for (y, x), (y2, x2) in ranges or ()]
        if open_document is not None:
            spans = open_document[name]
        elif ranges is None and rows:
            remarks.note(
                "In this format, a merged cell is read in its first row only. If it has any, "
                "save it as .xlsx"
            )
        yield from _table(named("sheet", name), grids.unmerged(rows, spans))


def _open_document_spans(content: bytes) -> dict[str, list[Span]]:
    """An .ods file's merged cells by sheet, which calamine does not give."""
    spans: defaultdict[str, list[Span]] = defaultdict(list)
    held, row, column = list[Span](), 0, 0
    for _, element in iterparse(io.BytesIO(ZipFile(io.BytesIO(content)).read("content.xml"))):
        rows, columns, rows_alike, columns_alike = (
            int(element.get(f"{_ODF}number-{count}", 1))
            for count in ("rows-spanned", "columns-spanned", "rows-repeated", "columns-repeated")
        )
        if element.tag in (f"{_ODF}table-cell", f"{_ODF}covered-table-cell"):
            held += [Span(row, column, rows, columns)] if rows * columns > 1 else []
            column += columns_alike
        elif element.tag == f"{_ODF}table-row":
            row, column = row + rows_alike, 0
        elif element.tag == f"{_ODF}table":
            spans[element.get(f"{_ODF}name", "")], held, row = held, [], 0
        element.clear()
    return spans


def _shown(cell: object) -> str:
    # Excel's own precision: 1042 and 0.3, not 1042.0 and 0.30000000000000004.
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _table(place: str, rows: Iterable[Sequence[str]]) -> Iterator[Piece]:
    for number, text, header in grids.lines(rows):
        yield Area(place, "row", header=header), number, text
