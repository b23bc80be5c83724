"""Tables in documents: merged cells, and the header in each passage."""

import io
import zipfile

import docx
import pptx
import pytest
import xlsxwriter
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from hypothesis import given, settings
from hypothesis import strategies as st

from sabar_tool_executor.search.parsers.formats import pieces
from sabar_tool_executor.search.parsers.notes import ParseNotes
from sabar_tool_executor.search.parsers.passages import Unreadable
from tests.search.test_reading import read
from tests.tables.files import workbook
from tests.tables.test_reading import uncalculated

ROWS = [
    ["Zone", "Délai", "", "Note"],
    ["", "Colis", "Lettre", ""],
    ["Nord", "2 j", "1 j", "Lille"],
    ["", "3 j", "", "Arras"],
    ["", "4 j", "5 j", "Nice"],
]
MERGES = [(0, 0, 1, 0), (0, 1, 0, 2), (0, 3, 1, 3), (2, 0, 3, 0), (3, 1, 3, 2)]
"""Each one's first row and column, then its last."""
HEADER = ["Zone | Délai | Délai | Note", "Zone | Colis | Lettre | Note"]
READ = [*HEADER, "Nord | 2 j | 1 j | Lille", "Nord | 3 j | 3 j | Arras", "| 4 j | 5 j | Nice"]


def filled(table, rows, merges, document):
    for top, left, bottom, right in merges:
        table.cell(top, left).merge(table.cell(bottom, right))
    for y, row in enumerate(rows):
        for x, text in enumerate(row):
            if text:
                table.cell(y, x).text = text
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def word(rows, merges):
    document = docx.Document()
    return filled(document.add_table(len(rows), len(rows[0])), rows, merges, document)


def slides(rows, merges):
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    table = shapes.add_table(len(rows), len(rows[0]), 0, 0, 9000, 9000).table
    return filled(table, rows, merges, deck)


def excel(rows, merges):
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for merge in merges:
            sheet.merge_range(*merge, "")
        for y, row in enumerate(rows):
            sheet.write_row(y, 0, row)
    return saved.getvalue()


def written(rows, merges, row_tag, cell, covered):
    spans = {(y, x): (y2 - y + 1, x2 - x + 1) for y, x, y2, x2 in merges}
    under = {(y + a, x + b) for (y, x), (h, w) in spans.items() for a in range(h) for b in range(w)}
    return "".join(
        f"<{row_tag}>"
        + "".join(
            covered
            if (y, x) in under - spans.keys()
            else cell.format(*spans.get((y, x), (1, 1)), text)
            for x, text in enumerate(row)
        )
        + f"</{row_tag}>"
        for y, row in enumerate(rows)
    )


def html(rows, merges):
    cell = "<td rowspan={} colspan={}><div>{}</div></td>"
    return f"<table>{written(rows, merges, 'tr', cell, '')}</table>".encode()


def open_document(rows, merges):
    cell = (
        '<table:table-cell table:number-rows-spanned="{}" table:number-columns-spanned="{}" '
        'office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    )
    body = written(rows, merges, "table:table-row", cell, "<table:covered-table-cell/>")
    names = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {names}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return saved.getvalue()


MAKERS = {"docx": word, "pptx": slides, "xlsx": excel, "html": html, "ods": open_document}


@pytest.mark.parametrize("suffix", MAKERS)
def test_a_merged_cell_is_in_every_place_that_it_covers(suffix):
    [(_, text)] = read(MAKERS[suffix](ROWS, MERGES), f"a.{suffix}")
    assert text.split("\n") == READ


@pytest.mark.parametrize("suffix", MAKERS)
def test_each_passage_of_a_long_table_has_the_header_and_whole_rows(suffix):
    more = [[f"Z{n}", f"Oui. {'Sans frais. ' * 9}", "1 j", "Fin"] for n in range(10)]
    first, *rest = read(MAKERS[suffix](ROWS + more, MERGES), f"a.{suffix}")
    assert first[1].split("\n")[:5] == READ
    assert rest
    for _, text in rest:
        lines = text.split("\n")
        assert lines[:2] == HEADER
        assert all(line.startswith("Z") and line.endswith("Fin") for line in lines[2:])


def test_a_word_row_that_begins_in_the_second_column_stays_there():
    document = docx.Document(io.BytesIO(word([["a", "b", "c"], ["", "e", "f"]], [])))
    row = document.tables[0].rows[1]._tr
    row.remove(row.tc_lst[0])
    row.get_or_add_trPr().append(OxmlElement("w:gridBefore", {qn("w:val"): "1"}))
    document.save(saved := io.BytesIO())
    assert read(saved.getvalue(), "a.docx")[0][1] == "a | b | c\n| e | f"


def test_a_cell_that_is_merged_only_to_be_wide_is_said_once():
    page = "<table>" + "<tr><td colspan=99>a<td colspan=99>b" * 2
    assert read(page.encode(), "a.html")[0][1] == "a | b\na | b"


def test_a_csvs_two_rows_of_names_are_both_repeated():
    text = "Ville,T1,,T2,\n,Jan,Fév,Avr,Mai\n" + "Dakar,1,2,3,4\n" * 100
    _, (_, second), *_ = read(text.encode(), "a.csv")
    assert second.startswith("Ville | T1 | | T2\n| Jan | Fév | Avr | Mai\nDakar")


def test_a_workbooks_codes_and_percentages_are_read_as_shown():
    phone = 612345678, '0#" "##" "##" "##" "##'
    file = workbook(S=[[], [None, (1210, "00000"), (0.15, "0%"), phone, (2, "0.00")]])
    assert read(file, "a.xlsx")[0][1] == "| 01210 | 15% | 06 12 34 56 78 | 2"


def test_a_formula_with_no_saved_result_gets_a_note():
    list(pieces(uncalculated(), "a.xlsx", "", remarks := ParseNotes()))
    assert "no saved result" in remarks.notes[0]


def test_a_markdown_tables_header_is_repeated_only_as_far_as_the_table_goes():
    rows = "".join(f"| A-{n} | {n} € |\n" for n in range(100))
    text = f"# Prix\n| Réf | Prix |\n|---|--:|\n{rows}\n{'La suite. ' * 200}"
    _, second, *_, last = (text for _, text in read(text.encode(), "a.md"))
    assert second.startswith("# Prix\n| Réf | Prix |\n| A-")
    assert "Réf" not in last


def test_a_table_that_lays_out_a_page_keeps_its_sections():
    page = (
        "<table><tr><td>Menu<td><h1>Congés</h1><p>25 jours.</p>"
        "<table><tr><th>Pays<th>Jours<tr><td>FR<td>5</table><tr><td>Pied</table>"
    )
    assert read(page.encode(), "a.html")[-1] == (
        "section “Congés”",
        "Congés\n25 jours.\nPays | Jours\nFR | 5\nPied",
    )


SPANS = st.sampled_from(["1", "2", "0", "-1", "x", "", "3px", "99999999"])


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.tuples(SPANS, SPANS), max_size=4), min_size=1, max_size=4))
def test_no_cell_is_lost_whatever_its_spans(rows):
    page, names = "<table>", set()
    for y, row in enumerate(rows):
        page += "<tr>"
        for x, (down, across) in enumerate(row):
            page += f'<td rowspan="{down}" colspan="{across}">c{y}{x}'
            names.add(f"c{y}{x}")
    assert names <= {word for _, text in read(page.encode(), "a.html") for word in text.split()}


def test_formatting_that_changes_a_figure_is_kept():
    document, saved = docx.Document(), io.BytesIO()
    price, volume = document.add_paragraph(), document.add_paragraph("10")
    price.add_run("50").font.strike = True
    price.add_run("40 €")
    volume.add_run("3").font.superscript = True
    document.save(saved)
    texts = [text for _, _, text in pieces(saved.getvalue(), "a.docx", "")]
    assert texts == ["[struck out: 50] 40 €", "10^3"]


def test_an_error_page_saved_as_a_document_is_refused():
    with pytest.raises(Unreadable, match="web page"):
        list(pieces(b"<html><h1>403 Forbidden</h1>", "rh.docx", ""))
