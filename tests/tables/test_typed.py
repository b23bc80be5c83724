import pytest
from hypothesis import given
from hypothesis import strategies as st

from sabar.contracts.limits import Limits
from sabar_api.tables.formats.grid import Contents
from sabar_api.tables.formats.options import ReadingOptions
from sabar_api.tables.formats.reader import read_table
from sabar_api.tables.formats.typed import read_typed, split_range, typed_text
from sabar_api.tables.formats.writer import write_table

ID = 1234567890123456789


def typed(text, held=(), *, comma=False):
    return read_typed([[text]], {"a": held}, ReadingOptions(), decimal_comma=comma).rows[0][0]


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    "text",
    [
        *("1 234,50", "1\u202f234,50", "1,234.5", "-3", "007", "'007", "'42", "'tis", str(ID)),
        *("25/12/2026", "25 déc. 2026", "VRAI", "[1]", "{draft}", "12 €", "=1+1", " a "),
    ],
)
def test_text_is_read_as_an_import_reads_it(text, separator):
    file = f'a{separator}b\n"{text}"{separator}x'.encode()
    [[imported, _]] = read_table(file, "", ReadingOptions(), Limits()).rows
    assert repr(typed(text, comma=separator == ";")) == repr(imported)


@pytest.mark.parametrize(
    ("held", "text", "value"),
    [
        (["01210", 75001], "75002", "75002"),
        (["3.9"], "3.10", "3.10"),
        (["42", 7], "8", 8),
        ([ID], str(ID + 1), ID + 1),
        ([ID], f"'{ID}", str(ID)),
        ([7], str(ID), str(ID)),
    ],
)
def test_a_figure_is_of_its_columns_kind(held, text, value):
    assert typed(text, held) == value


@given(
    st.text("'0123456789,./- =[]true\n", max_size=12).filter(lambda t: t and t == t.strip())
    | st.integers(-(10**14), 10**14)
    | st.floats(-1e14, 1e14)
    | st.booleans()
)
def test_a_value_is_edited_as_text_that_gives_it_back(value):
    assert typed(typed_text(value)) == value


@pytest.mark.parametrize(
    ("pasted", "rows"),
    [
        ("a\tb\r\n\tc\r\n", [["a", "b"], ["", "c"]]),
        ("1\n\n3", [["1"], [""], ["3"]]),
        ('"a\n""b""\tc"\t"No" I said\t"Yes"\n', [['a\n"b"\tc', '"No" I said', '"Yes"']]),
        ('"open\t5" nail, or so\nx', [['"open', '5" nail, or so'], ["x"]]),
        ('"a"\t"5"" nail"\r\n""\t"d"\r\n', [["a", '5" nail'], ["", "d"]]),
        ('"Yes"\n', [['"Yes"']]),
    ],
)
def test_a_pasted_range_is_split(pasted, rows):
    assert split_range(pasted) == rows


@pytest.mark.parametrize("kind", ["csv", "xlsx", "jsonl"])
def test_a_long_id_is_exported_as_its_digits_and_comes_back_a_number(kind):
    rows = [[ID, str(ID)], [-ID, "007"], [7, "x"]]
    file = write_table(Contents(["number", "text"], rows), kind)
    assert read_table(file, "", ReadingOptions(), Limits()).rows == rows
    as_written = read_table(file, "", ReadingOptions(text=["number"]), Limits())
    assert str(as_written.rows[0][0]) == str(ID)
