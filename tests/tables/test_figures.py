"""Figures that are not the numbers they look like, and the notes that say what was decided."""

import io
from datetime import date

import openpyxl
import pytest
import xlsxwriter

from sabar.contracts.failures import SabarError
from sabar_api.tables.formats.grid import Contents
from sabar_api.tables.formats.writer import write_table
from tests.support.user import ok
from tests.tables.files import contents, read, workbook
from tests.tables.test_routes import cells, rows, send


def column(name, *texts, separator=",", **options):
    """Its values and the file's notes."""
    lines = [f"{name}{separator}other", *(f'"{text}"{separator}x' for text in texts)]
    table = contents("\n".join(lines), **options)
    return [row[0] for row in table.rows], " / ".join(table.notes)


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("version", ["3.10"]),
        ("pythonVersion", ["3.10", "3.11", "3"]),
        ("Version", ["1.0", "2.0"]),
        ("N° d'article", ["12.20", "12.21"]),
        ("expected", ["3.9", "3.10"]),
        ("expected", ["3.10", "3.10.2"]),
    ],
)
def test_versions_and_section_numbers_stay_as_written(name, texts):
    values, notes = column(name, *texts)
    assert values == texts
    assert "were kept as text" in notes


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("Prices", ["4.5", "4.20", "12"]),
        ("Débit", ["12.5", "12.10"]),
        ("PU", ["4.5", "4.20", "9.99"]),
        ("Temp", ["21.5", "21.10", "22.05"]),
        ("Section length (m)", ["3.10", "4.25"]),
        ("Article margin", ["3.10", "4.25"]),
        ("No of hours", ["1.50", "2.25"]),
    ],
)
def test_prices_and_measures_are_not_taken_for_versions(name, texts):
    assert column(name, *texts)[0] == [float(text) for text in texts]


def test_a_final_zero_is_dropped_with_a_note_unless_it_is_an_amounts():
    values, notes = column("expected", "3.10", "4.25")
    assert values == [3.1, 4.25]
    assert "3.10 was read as the number 3.1" in notes
    assert "3,10 was read as the number 3.1" in column("version", "3,10", separator=";")[1]
    assert column("prix", "3.9", "3.10") == ([3.9, 3.1], "")
    assert column("version", "3.9", "3.10", decimal="point") == ([3.9, 3.1], "")
    assert column("id", "12.0", "13.0") == ([12, 13], "")


def test_a_cell_formatted_as_text_is_text():
    texts = ["3.10", "42", "03/04/2026", "1,50"]
    table = contents(workbook(S=[["a"], *([(text, "@")] for text in texts)]))
    assert table.rows == [[text] for text in texts]
    assert table.notes == [
        "In the column 'a', 42 is text and not a number, since its cell is formatted as Text"
    ]
    postcodes = workbook(S=[["a"], [("01210", "@")], [75002]])
    assert read(postcodes) == [{"a": "01210"}, {"a": "75002"}]


def test_the_option_text_keeps_a_workbooks_numbers_as_they_are_shown():
    file = workbook(S=[["a"], [(3.1, "0.00")], [(2, "0.0")], [3.9]])
    assert contents(file, text=["a"]).rows == [["3.10"], ["2.0"], ["3.9"]]
    assert contents(file).rows == [[3.1], [2], [3.9]]


@pytest.mark.parametrize(
    ("texts", "values", "note"),
    [
        (["12,5", "1 250", "env. 30"], [12.5, 1250, "env. 30"], "env. 30 in row 4 is text"),
        (["1,250.5", "7", "<5", "n/a"], [1250.5, 7, "<5", "n/a"], "not a number, like 1 more cell"),
        (["1,234", "5", "6", "env. 30"], ["1,234", 5, 6, "env. 30"], "1,234 in row 2 is text"),
        (["25/12/2026", "fin 2026"], ["2026-12-25", "fin 2026"], "row 3 is text and not a date"),
        (["25/12/2026", "31/02/2026"], ["2026-12-25", "31/02/2026"], "31/02/2026 in row 3"),
        (["4", "#DIV/0!"], [4, "#DIV/0!"], "row 3 is a spreadsheet's error"),
        (["2.2177E+11"], [221770000000], "last digits a spreadsheet cut"),
        (["Zo\ufffd"], ["Zo\ufffd"], "lost before the import"),
    ],
)
def test_an_odd_cell_is_named_and_changes_no_other(texts, values, note):
    found, notes = column("a", *texts)
    assert found == values
    assert note in notes


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("Date de livraison", ["46115"]),
        ("createdAt", ["46115.5"]),
        ("a", ["2026-12-25", "46115"]),
        ("a", ["46115", "46120"]),
    ],
)
def test_a_date_serial_gets_a_note(name, texts):
    assert "count of days for 2026-04-03" in column(name, *texts)[1]


def test_other_numbers_are_not_taken_for_serials():
    assert column("salary", "46115", "46120")[1] == column("a", "46115", "75002")[1] == ""
    assert contents(workbook(S=[["date"], [(date(2026, 4, 3), "dd/mm/yyyy")]])).notes == []


@pytest.mark.parametrize("units", [";kg;m2", "Unité;(kg);[m²]", "text;number;number"])
def test_a_row_of_units_gets_one_note_and_its_columns_stay_numbers(units):
    table = contents(f"nom;poids;surface\n{units}\nA;12,5;1 200\nB;3;40")
    assert table.rows[1:] == [["A", 12.5, 1200], ["B", 3, 40]]
    [note] = table.notes
    assert note.startswith("Row 2 may give units")


def test_merged_cells_give_their_value_to_each_of_their_rows():
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved) as book:
        sheet = book.add_worksheet()
        for merged, text in {"A1:C2": "Tarifs", "A4:A5": "Nord", "C5:C6": "24 h"}.items():
            sheet.merge_range(merged, text)
        sheet.write_row("A3", ["zone", "ville", "délai"])
        sheet.write_column("B4", ["Lille", "Arras", "Nice"])
    table = contents(saved.getvalue())
    assert table.rows == [
        ["Nord", "Lille", None],
        ["Nord", "Arras", "24 h"],
        [None, "Nice", "24 h"],
    ]
    assert "Merged cells, such as A4:A5" in table.notes[-1]


def test_a_header_of_two_rows_gets_a_note_and_either_can_be_chosen():
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved) as book:
        sheet = book.add_worksheet()
        for merged, text in {"A1:A2": "zone", "B1:C1": "délai", "D1:D2": "note"}.items():
            sheet.merge_range(merged, text)
        sheet.write_row("B2", ["colis", "lettre"])
        sheet.write_row("A3", ["Nord", "lent", "vite", "x"])
    assert "Row 2 may name columns too" in contents(saved.getvalue()).notes[0]
    assert contents(saved.getvalue(), header_row=2).columns == ["zone", "colis", "lettre", "note"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_french_excels_csv_is_read_in_each_of_its_encodings(encoding):
    table = contents("prénom;prix\r\nZoé, sœur à 5 €;12,5\r\n".encode(encoding))
    assert (table.columns, table.rows) == (["prénom", "prix"], [["Zoé, sœur à 5 €", 12.5]])
    assert ("If 'prénom' is not what it says" in str(table.notes)) == (encoding == "cp1252")


def test_the_option_encoding_names_another_and_must_fit():
    file = "a,b\nПривет,x".encode("cp1251")  # noqa: RUF001
    assert contents(file, encoding="windows-1251") == Contents(["a", "b"], [["Привет", "x"]])
    for encoding, cause in {"utf-8": "Line 2 is not utf-8", "base64": "no encoding"}.items():
        with pytest.raises(SabarError, match=cause):
            contents(file, encoding=encoding)


def test_a_number_beside_codes_is_exported_as_its_digits():
    table = Contents(["code"], [["01210"], [75002], [75003.0]])
    assert write_table(table, "csv").decode("utf-8-sig").split() == [
        *('"code"', '"01210"', "75002", "75003")
    ]
    sheet = openpyxl.load_workbook(io.BytesIO(write_table(table, "xlsx"))).active
    assert [cell.value for cell in sheet["A"]] == ["code", "01210", 75002, 75003]
    assert contents('"code"\n01210\n75002').rows == [["01210"], ["75002"]]


async def test_appended_codes_are_text_like_those_of_the_table(user):
    ok(await send(user, "cp,version,n\n01210,3.10,1"))
    added = ok(await send(user, "CP,version,n\n75002,3.9,2", mode="append"))
    assert "75002 was kept as text" in added["notes"][0]
    assert (await cells(user))[1] == {"cp": "75002", "version": "3.9", "n": 2}

    first, _ = await rows(user)
    ok(await user.api.post("/tables/t/rows", json={"rows": [{"cp": "01000"}]}))
    ok(await user.api.patch(f"/tables/t/rows/{first['id']}", json={"cells": {"cp": 69003}}))
    lines = (await user.api.get("/tables/t/export")).text.splitlines()
    assert lines[1].startswith("69003,")


async def test_an_uploads_charset_is_its_encoding(user):
    declared = {"content-type": "text/csv; charset=windows-1251"}
    file = "a\n" + "Привет"
    ok(await user.api.post("/tables/t/import", content=file.encode("cp1251"), headers=declared))
    assert await cells(user) == [{"a": "Привет"}]
