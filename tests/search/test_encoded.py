"""Encoded files are decoded, or refused with the cause. None is indexed as gibberish."""

import base64
import gzip
import io
import json
import quopri
import random
import re
import zipfile
from email.message import EmailMessage

import matplotlib
import pytest
from fpdf import FPDF
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sabar_tool_executor.search.parsers.formats import pieces
from sabar_tool_executor.search.parsers.notes import ParseNotes
from sabar_tool_executor.search.parsers.passages import Unreadable, passages, plain
from tests.support.documents import pdf, slides, word_file, workbook

SAID = "Le café est remboursé sous quatorze jours, et le thé dès la réception du colis abîmé"
NOISE = random.Random(1).randbytes(900)
BLOB = base64.b64encode(NOISE).decode()


def read(content, name, content_type=""):
    """The passages, all of their text, and the notes."""
    remarks, content = ParseNotes(), content.encode() if isinstance(content, str) else content
    found = list(passages(pieces(content, name, content_type, remarks)))
    return found, "\n".join(text for _, text in found), " ".join(remarks.notes)


def mail(text=SAID, **how):
    message = EmailMessage()
    message["Subject"] = "Réclamation"
    message.set_content(text, **how)
    return message


def zipped(name, text):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr(name, text)
    return saved.getvalue()


NOTEBOOK = {
    "cells": [
        {
            "source": ["print(policy)\n"],
            "outputs": [{"text": [SAID]}, {"data": {"image/png": BLOB, "text/plain": ["<Fig>"]}}],
        }
    ]
}
REFERENCES = SAID.encode("ascii", "xmlcharrefreplace").decode()
ENCODED = {
    "escaped.json": json.dumps({"text": f"Titre\n{SAID}"}, indent=1),
    "twice.jsonl": json.dumps({"body": json.dumps({"text": SAID})}),
    "app.log": f"12:00 INFO {json.dumps({'text': SAID})}",
    "fr.properties": f"text={json.dumps(SAID)[1:-1]}",
    "export.csv": 'id,data\n1,"' + json.dumps([SAID]).replace('"', '""') + '"',
    "references.xml": f"<a>{REFERENCES}</a>",
    "declared.xml": f'<!DOCTYPE a [<!ENTITY c "caf&#233;">]><a>{SAID.replace("café", "&c;")}</a>',
    "latin.xml": f'<?xml version="1.0" encoding="ISO-8859-1"?><a>{SAID}</a>'.encode("latin-1"),
    "entities.md": f"{SAID.replace('é', '&eacute;')} ![](data:image/png;base64,{BLOB})",
    "undeclared.html": f"<p>{SAID}".encode("cp1252"),
    "base64.eml": mail(cte="base64").as_bytes(),
    "printable.eml": mail(cte="quoted-printable", charset="iso-8859-1").as_bytes(),
    "page.mht": mail(f"<p>{REFERENCES}", subtype="html", cte="quoted-printable").as_bytes(),
    "mail.txt": mail(cte="base64").as_bytes(),
    "two.mbox": (b"From a@b.fr Mon Mar  2 09:00:00 2026\n" + mail(cte="base64").as_bytes()) * 2,
    "printable.txt": quopri.encodestring(SAID.encode()),
    "event.ics": f"BEGIN:VCALENDAR\r\nSUMMARY:{SAID[:12]}\r\n {SAID[12:]}".replace(",", "\\,"),
    "pasted.txt": b"Voici :\n" + base64.encodebytes(SAID.encode()),
    "field.json": json.dumps({"content": base64.b64encode(f"{SAID}. {SAID}".encode()).decode()}),
    "base64.pdf": base64.encodebytes(pdf(SAID)),
    "analysis.ipynb": json.dumps(NOTEBOOK),
    "pdf.txt": pdf(SAID),
    "word.doc": word_file((None, SAID)),
    "slides.pdf": slides(("A", SAID, "B")),
    "workbook.csv": workbook(S=[[SAID]]),
    "page.xls": f"<html><table><tr><td>{REFERENCES}</table>",
}


@pytest.mark.parametrize("name", ENCODED)
def test_an_encoded_or_misnamed_file_is_read_as_its_text(name):
    _, text, notes = read(ENCODED[name], name)
    assert SAID in text.replace("\n", " ")
    assert not re.search(r"\w{30}|\\[nu]", text)
    assert notes == ""


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("rtf.txt", r"{\rtf1\ansi caf\'e9}", r"\.rtf files. Save it as \.docx"),
        ("zip.txt", zipped("a.txt", SAID * 50), "Unpack it"),
        ("gzip.log", gzip.compress(SAID.encode()), "Unpack it"),
        ("odt.docx", zipped("mimetype", "application/vnd.oasis.opendocument.text"), r"\.odt"),
        ("word.xml", '<?xml version="1.0"?>\n<?mso-application progid="Word"?>', "saved as XML"),
        ("a.txt", "%!PS-Adobe-3.0", r"Save it as \.pdf"),
        ("a.txt", BLOB, "not text"),
        ("a.html", NOISE, "not text"),
        ("a.txt", "Возврат товара занимает неделю".encode("cp1251"), "Save it as UTF-8"),
        ("a.csv", "返品は十四日以内に受け付けます".encode("euc-jp"), "Save it as UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_cannot_be_decoded_is_refused_with_the_cause(name, content, cause):
    with pytest.raises(Unreadable, match=cause):
        read(content, name)


@pytest.mark.parametrize("blob", [BLOB, NOISE.hex(), base64.encodebytes(NOISE).decode()], ids=len)
def test_binary_data_within_text_is_left_out_with_a_note(blob):
    _, text, notes = read(f"Signed by Awa:\n{blob}\nThe end.", "a.txt")
    assert text == "Signed by Awa:\n…\nThe end."
    assert "left out" in notes


@pytest.mark.parametrize(
    "text",
    [
        r"C:\users\new\table, and /search?a=1&copy=2&b=C3",
        "/".join(["Documents", "ProjectPlans2026", "QuarterlyReview"] * 5),
        "ACGT" * 60,
        f"https://files.example/a?signature={BLOB[:170]}",
        f"Key {BLOB[:64]}",
        "\n".join([NOISE[:32].hex(), NOISE[32:64].hex()]),
        "Été à Noël : « déjà-vu » ±½° ····· Þýðing",
    ],
)
def test_what_only_looks_encoded_is_kept(text):
    assert read(text, "a.txt")[1:] == (text, "")


def test_a_mail_gives_its_subject_one_of_its_bodies_and_its_attachments():
    message = mail("Bonjour")
    message.add_alternative("<p>Bonjour</p>", subtype="html")
    for name, content in {"reçu.pdf": pdf(SAID), "all.zip": zipped("a", "b")}.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    found, _, notes = read(message.as_bytes(), "a.eml")
    assert [(place, text[:20]) for place, text in found] == [
        ("headers", "Subject: Réclamation"),
        ("paragraph 1", "Bonjour"),
        ("attachment “reçu.pdf”, page 1", SAID[:20]),
    ]
    assert "The attachment “all.zip” was left out" in notes


def test_html_is_read_in_the_charset_of_its_upload():
    assert read("<p>Привет".encode("cp1251"), "a.html", "text/html; charset=cp1251")[1] == "Привет"


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.text(st.characters(categories=["L", "Zs", "So"]) | st.sampled_from('"\n\t/'), max_size=30)
)
def test_any_json_string_reads_as_it_was_before_it_was_escaped(text):
    assert read(json.dumps({"k": text}), "a.json")[1] == plain(f'{{"k": "{text}"}}')


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("a third-\nparty tool", "a third-party tool"),
        ("Jean-\nPierre has INV-\n2026", "Jean-Pierre has INV-2026"),
        ("A drop-off, or a drop-\noff", "A drop-off, or a drop-off"),
        ("Something some-\nthing, some thing", "Something something, some thing"),
        ("Voulez-\nvous un rem-\nbourse-\nment", "Voulez-vous un remboursement"),
        ("REMBOUR-\nSEMENT, Pa-\nris, e-\nmail", "REMBOURSEMENT, Paris, e-mail"),
    ],
)
def test_a_hyphen_at_a_lines_end_stays_only_in_a_compound(written, shown):
    assert read(pdf(written), "a.pdf")[1] == shown


def pdf_without_letters(*, good_page):
    """Its embedded font has lost the table from glyphs to letters."""
    document = FPDF()
    document.add_font("Own", fname=f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf")
    for font in ["Own", "Helvetica"][: 1 + good_page]:
        document.add_page()
        document.set_font(font)
        document.multi_cell(0, 6, SAID)
    document.add_page()
    document.image(Image.new("L", (8, 8)))
    return bytes(document.output()).replace(b"/ToUnicode", b"/NoUnicode")


def test_a_pdfs_gibberish_is_refused_or_its_pages_are_named():
    with pytest.raises(Unreadable, match=r"gibberish.*OCR"):
        read(pdf_without_letters(good_page=False), "a.pdf")
    codes = {sign: chr(33 + at) for at, sign in enumerate(dict.fromkeys(SAID))}
    with pytest.raises(Unreadable, match="gibberish"):
        read(pdf("".join(map(codes.get, SAID))), "a.pdf")
    found, _, notes = read(pdf_without_letters(good_page=True), "a.pdf")
    assert [place for place, _ in found] == ["page 2"]
    assert "The text of page 1 was left out" in notes
    assert "pictures and no text on page 3" in notes


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Café··········2,50\nThé···········2,00",) * 2,
        (
            "status=200 id=42\nsubject=Caf=C3=A9 size=41\nstatus=404 user=\nend",
            "status=200 id=42\nsubject=Café size=41\nstatus=404 user=\nend",
        ),
    ],
    ids=["a menu with leaders", "a log that quotes an e-mail"],
)
def test_ordinary_text_is_not_taken_for_an_encoding(text, found):
    assert read(text, "a.txt")[1] == found
