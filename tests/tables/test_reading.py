import io
import json
import unicodedata
import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from tests.tables.files import contents, read, workbook

ROWS = [
    {"prénom": "Zoé", "code": "01210", "prix": 1234.5, "jour": "2026-04-03", "ok": True},
    {"prénom": "Aïssa; N'Dour, fils", "code": "75001", "prix": -3, "jour": "2026-12-25"},
    {"prénom": "+33612345678", "prix": 1.125, "ok": False},
]
COMMAS = """prénom,code,prix,jour,ok
Zoé,01210,1234.50,2026-04-03,true
"Aïssa; N'Dour, fils",75001,-3,2026-12-25,
+33612345678,,1.125,,false
"""
SEMICOLONS = """prénom;code;prix;jour;ok
Zoé;01210;1\u202f234,50;03/04/2026;VRAI
"Aïssa; N'Dour, fils";75001;-3;25/12/2026;
+33612345678;;1,125;;FAUX
"""
TABS = """prénom\tcode\tprix\tjour\tok
Zoé\t="01210"\t1,234.50\t4/3/26\tTRUE
Aïssa; N'Dour, fils\t="75001"\t-3\t12/25/26
+33612345678\t\t1.125\t\tFalse
"""
SHEET = [
    ["prénom", "code", "prix", "jour", "ok"],
    ["Zoé", (1210, "00000"), (1234.5, "#,##0.00"), (date(2026, 4, 3), "dd/mm/yyyy"), True],
    ["Aïssa; N'Dour, fils", (75001, "00000"), "-3", (date(2026, 12, 25), "d mmm yy"), None],
    ["+33612345678", None, 1.125, None, False],
]
SAVED = {
    "commas": COMMAS,
    "semicolons": SEMICOLONS,
    "tabs": TABS,
    "windows": "\ufeff" + SEMICOLONS.replace("\n", "\r\n"),
    "old mac": COMMAS.replace("\n", "\r"),
    "declared separator": "\ufeffsep=;\r\n" + SEMICOLONS,
    "title": "Cas de test\n" + COMMAS,
    "padded titles": "Cas, avril;;;;\nExporté le;03/04/2026;;;\n;;;;\n" + SEMICOLONS,
    "empty rows": "\n" + COMMAS.replace("\n", "\n,,,,\n \n"),
    "empty columns": "".join(f";{line};;\n" for line in SEMICOLONS.splitlines()),
    "spaces": TABS.replace("\t", " \t "),
    "decomposed accents": unicodedata.normalize("NFD", COMMAS),
    "workbook": workbook(Cases=SHEET),
    "workbook with a title": workbook(Empty=[], Cases=[["Cas de test"], [], *SHEET, []]),
    "json lines": "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
    "json list": json.dumps(ROWS, indent=2),
}


@pytest.mark.parametrize("how", SAVED)
def test_the_same_data_gives_the_same_rows_however_it_was_saved(how):
    assert json.dumps(read(SAVED[how]), sort_keys=True) == json.dumps(ROWS, sort_keys=True)


@pytest.mark.parametrize(
    "text",
    [
        *("007", "+33 6 12", "12345678901234567890", "1E5", "1.2.3", "192.168.100.200", "12%"),
        *("612 345 678", "null", "NaN", "'tis", "{draft}", "=1+1", "31/02/2026", "٣", "1e+999"),
    ],
)
def test_what_only_looks_like_something_else_stays_text(text):
    assert read(f"a,b\n{text},x") == [{"a": text, "b": "x"}]


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ('a,b\n"1,234",x\n"2,000.5",x', {}, [1234, 2000.5]),
        ('a,b\n"1,234",x\n"0,5",x', {}, [1.234, 0.5]),
        ('a,b\n"1,234",2.5', {}, [1234]),
        ('a,b\n"1,234",x', {"decimal": "comma"}, [1.234]),
        ("a\n007\n130\nn/a", {}, ["007", "130", "n/a"]),
        ("a;b\n1,234;x", {}, [1.234]),
        ("a;b\n1.234;2,5", {}, [1234]),
        ("a;b\n12,5;x\nroute 66;x", {}, [12.5, "route 66"]),
        ('a,b\n"1,2",x\n"1,2,3",x', {}, ["1,2", "1,2,3"]),
        ("a,b\n03/04/2026,x", {"dates": "mdy"}, ["2026-03-04"]),
        ("a,b\n03/04/2026,25/12/2026", {}, ["2026-04-03"]),
        ("a,b\n03/04/2026,x\n3.10,x", {"text": ["A"]}, ["03/04/2026", "3.10"]),
        ('a,b\n3 avril 2026,x\n"Apr 3, 2026",x\n03.04.2026,x', {}, ["2026-04-03"] * 3),
        ("a,b\n12/25/2026 2:30 PM,x", {}, ["2026-12-25T14:30:00"]),
        ('a,b\n"{""k"": [1]}",x', {}, [{"k": [1]}]),
        ("a\nHello\nHi, you\nBye; now\nOK", {}, ["Hello", "Hi, you", "Bye; now", "OK"]),
        ("a\n12,5\n13,75", {"separator": "none"}, [12.5, 13.75]),
        ("Title\na,2025\nx,1", {"header_row": 2}, ["x"]),
        ("a,b\nZoé,x".encode("cp1252"), {"encoding": "windows-1252"}, ["Zoé"]),
        ("a\tb\nZoé\tx".encode("utf-16"), {"encoding": "utf-16"}, ["Zoé"]),
        (workbook(One=[["a"], [1]], Two=[["a"], [2]]), {"sheet": "two"}, [2]),
        (
            workbook(S=[["a"], [0.1 + 0.2], [(612345678, "00 00 00 00 00")]]),
            {},
            [0.3, "06 12 34 56 78"],
        ),
        (
            workbook(S=[["a"], [(datetime.fromisoformat("2026-04-03"), "d/m/yy h:mm")]]),
            {},
            ["2026-04-03T00:00:00"],
        ),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_the_column_the_file_or_an_option_settles_a_doubt(text, options, values):
    assert [row["a"] for row in read(text, **options)] == values


def uncalculated():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["a", "b"])
    book.active.append([1, "=A2*2"])
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ('a,b\nx,y\n"1,234",x', "Row 3, column 'a': 1,234 may be 1.234 or 1234.*`decimal`"),
        ("a;b\n1.234;x", "1.234 may be 1.234 or 1234"),
        ("a,b\n03/04/2026,x", "may be 2026-04-03 or 2026-03-04.*`dates`"),
        ("a,b,a\n1,2,3", "columns 1 and 3 are both named 'a'"),
        ("a,b\nx,y\nHello, you, there, now\nx,y", "Row 3 has 'there' in column 3.*quotes"),
        ("a,b,\nx,y,z", "column 3, which has no name"),
        ("a\n12,5\n13,75", "`separator` to none"),
        (workbook(S=[["a", "b"], ["x", "y"], [*"xyzw"], ["x", "y"]]), "Row 3 has 'z' in column 3"),
        ("1,2\n3,4", "Row 1 holds values"),
        ('a,b\nx,"open\ny,z', "In row 2, a cell begins with a quote"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not utf-8 text.*CSV UTF-8.*`encoding`"),
        ("<html><table><tr><td>a,b", "a web page"),
        ("a,b\nx,y".encode("utf-16-le"), "not utf-8 text"),
        (" \n\n", "It is empty"),
        ('{"a": 1}\n{"a": ', "Line 2 is not valid JSON"),
        ('{"a": 1}\n[2]', "Line 2 is not an object"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old .xls"),
        (workbook(One=[["a"]], Two=[["a"]]), "sheets 'One', 'Two'.*`sheet`"),
        (uncalculated(), "formula in B2 has no saved result"),
        (workbook(S=[["a", "b"], [0, "=A2+2"]]), "formula in B2 has no saved result"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_file_that_cannot_be_read_for_sure_is_refused_with_the_cause(file, cause):
    with pytest.raises(SabarError, match=cause):
        read(file)


def test_the_notes_say_what_was_decided():
    assert contents("Title\n\n;when;n\n0;25/12/2026;1,250").notes == [
        "Row 3 names the columns. What is above it was left out",
        "A column with no name was named 'column 1'",
        "In the column 'when', 25/12/2026 was read as 2026-12-25",
        "In the column 'n', 1,250 was read as 1.25",
    ]
    assert contents("item,price\nTea,$2.50\nTotal,2.5").notes == [
        "Row 3 may not be data, but is now a row of the table",
        "In the column 'price', $2.50 is text and not a number",
    ]
    assert contents(COMMAS).notes == []


def inflating():
    saved = io.BytesIO(workbook(S=[["a"]]))
    with zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", b" " * 2_000_000)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("file", "limit"),
    [
        ("a\n1\n2\n3", {"max_table_rows": 2}),
        ('{"a": 1}\n' * 3, {"max_table_rows": 2}),
        ("a,b,c", {"max_table_columns": 2}),
        (inflating(), {"max_table_unpacked_bytes": 1_000_000}),
        (workbook(S=[["a"], *[["x" * 30_000]] * 10]), {"max_file_bytes": 100_000}),
    ],
    ids=["rows", "lines", "columns", "zip bomb", "repeated text"],
)
def test_a_file_over_a_limit_is_refused_by_its_name(file, limit):
    with pytest.raises(SabarError, match=f"SABAR_{next(iter(limit)).upper()}"):
        contents(file, Limits(**limit))


def test_codes_are_all_text_beside_one_with_a_letter():
    assert contents(b"code\n01210\n75001\n2A004").rows == [["01210"], ["75001"], ["2A004"]]


def test_a_number_in_the_french_telephone_format_keeps_its_zero():
    sheet = [["tel"], [(612345678, '0#" "##" "##" "##" "##')]]
    assert read(workbook(a=sheet)) == [{"tel": "06 12 34 56 78"}]
