"""Files as programs save them, and what Sabar reads in them."""

import io

import xlsxwriter

from sabar.contracts.limits import Limits
from sabar_api.tables.formats.options import ReadingOptions
from sabar_api.tables.formats.reader import read_table


def contents(file, limits=Limits(), **options):  # noqa: B008
    file = file.encode() if isinstance(file, str) else file
    return read_table(file, "", ReadingOptions(**options), limits)


def read(file, **options):
    table = contents(file, **options)
    rows = (zip(table.columns, row, strict=True) for row in table.rows)
    return [{name: cell for name, cell in row if cell is not None} for row in rows]


def workbook(**sheets):
    """A cell is a value, or a value and its number format."""
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved, {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for y, row in enumerate(rows):
                for x, cell in enumerate(row):
                    value, shown = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.write(y, x, value, book.add_format({"num_format": shown}))
    return saved.getvalue()
