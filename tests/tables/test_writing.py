import csv
import io

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sabar.contracts.failures import SabarError
from sabar_api.tables.formats.grid import Contents
from sabar_api.tables.formats.writer import write_table
from tests.tables.files import contents

FORMULAS = ["=1+1", "+33 6", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", '="007"', "\uff1d1"]
LOOKALIKES = [
    "42",
    "007",
    "1,234",
    "TRUE",
    "03/04/2026",
    "[1]",
    "'",
    "'=1",
    "sep=;",
    "_x000D_",
    "#N/A",
]
TEXTS = st.sampled_from(FORMULAS + LOOKALIKES) | st.text("01,.;/'\"=-e+ \t\r\n|\0a", min_size=1)
TEXTS |= st.text(min_size=1)
SCALARS = TEXTS | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
VALUES = (
    st.none()
    | SCALARS
    | st.lists(SCALARS, max_size=2)
    | st.dictionaries(TEXTS, SCALARS, max_size=2)
)


@st.composite
def tables(draw):
    names = TEXTS.map(str.strip).filter(bool)
    columns = draw(st.lists(names, min_size=1, max_size=3, unique=True))
    row = st.lists(VALUES, min_size=len(columns), max_size=len(columns))
    filled = row.filter(lambda cells: any(cell is not None for cell in cells))
    return Contents(columns, draw(st.lists(filled, min_size=1, max_size=4)))


def typed(rows):
    """In Python, True equals 1."""
    return [[(isinstance(cell, bool), cell) for cell in row] for row in rows]


@pytest.mark.parametrize("kind", ["csv", "xlsx", "jsonl"])
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(tables())
@example(Contents(["code"], [["007"], [42], ["42"], [10**20], [0.1 + 0.2], [1.234]]))
def test_an_export_imports_as_the_same_rows(kind, table):
    back = contents(write_table(table, kind))
    assert (back.columns, typed(back.rows)) == (table.columns, typed(table.rows))


def test_no_exported_cell_is_a_formula():
    table = Contents(["=name", "n"], [[text, -1] for text in FORMULAS])
    saved = write_table(table, "csv").decode("utf-8-sig")
    header, *rows = csv.reader(io.StringIO(saved, newline=""))
    marked = ["'" + text.replace("\r", "\r'") for text in FORMULAS]
    assert (header, rows) == (["'=name", "n"], [[text, "-1"] for text in marked])

    sheet = openpyxl.load_workbook(io.BytesIO(write_table(table, "xlsx"))).active
    assert {(cell.data_type, cell.quotePrefix) for cell in sheet["A"]} == {("s", True)}
    assert (sheet["A2"].value, sheet["B2"].value) == ("=1+1", -1)


def test_nor_is_one_in_a_spreadsheet_that_expects_semicolons():
    rows = [["x", each] for each in ("a;=1+1;b", "hi\n=2+2", 'a;"=3', "a;'=4", {"k": ";@x"})]
    saved = write_table(Contents(["a", "b"], rows), "csv")
    misread = csv.reader(io.StringIO(saved.decode("utf-8-sig"), newline=""), delimiter=";")
    assert not [cell for row in misread for cell in row if cell.startswith(("=", "@"))]
    assert contents(saved).rows == rows


def test_plain_text_is_exported_as_it_is():
    table = Contents(["a"], [["007"], ["Zoé"], ["'tis"], ["2026-04-03"]])
    lines = write_table(table, "csv").decode().split("\r\n")
    assert lines == ['\ufeff"a"', '"007"', '"Zoé"', '"\'tis"', '"2026-04-03"', ""]


def test_a_cell_too_long_for_excel_is_named_and_not_cut():
    with pytest.raises(SabarError, match="Column 2 of row 1 is longer"):
        write_table(Contents(["a", "b"], [[1, "x" * 40_000]]), "xlsx")
