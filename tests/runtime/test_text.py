import codecs

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from sabar.runtime.formats.text import decode_text

FRENCH = "Zoé\xa0: un œuf à 5 €, l'été\xa0»"


@pytest.mark.parametrize(
    ("content", "charset"),
    [
        (FRENCH.encode(), None),
        (FRENCH.encode("cp1252"), None),
        (FRENCH.encode("cp1252"), "ISO-8859-1"),
        (FRENCH.encode("cp1252"), "no-such-charset"),
        (FRENCH.encode("utf-8-sig"), None),
        (FRENCH.encode("utf-8-sig"), "iso-8859-1"),
        (FRENCH.encode("utf-16"), None),
        (codecs.BOM_UTF16_BE + FRENCH.encode("utf-16-be"), "utf-8"),
        (FRENCH.encode("utf-16-le"), "utf-16le"),
        (FRENCH.encode(), "utf-7"),
        (FRENCH.encode(), "base64"),
    ],
)
def test_the_same_text_is_read_however_it_was_saved(content, charset):
    assert decode_text(content, charset) == FRENCH


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ('<?xml version="1.0" encoding="ISO-8859-2"?><a>Łódź</a>', "iso8859-2"),
        ('<!doctype html><meta charset="windows-1251"><p>Привет</p>', "cp1251"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=Shift_JIS">太鼓', "sjis"),
        ('{"html": "<meta charset=iso-8859-1>été"}', "utf-8"),
    ],
)
def test_markup_may_name_its_own_charset(text, codec):
    assert decode_text(text.encode(codec)) == text


def test_a_stray_byte_in_declared_text_spoils_only_itself():
    assert decode_text("été".encode() + b"\xc3", "utf-8") == "été\ufffd"


@seed(12)
@settings(max_examples=300, deadline=None, database=None)
@given(st.binary(), st.sampled_from([None, "utf-8", "utf-16", "latin1", "unicode_escape"]))
def test_any_bytes_give_text_that_can_be_stored(content, charset):
    text = decode_text(content, charset)
    assert text.encode().decode() == text
