"""Tell text from gibberish, which would be indexed and never found."""

import re

from sabar.runtime.formats.text import decode_text
from sabar_tool_executor.search.parsers.format_detection import READ
from sabar_tool_executor.search.parsers.notes import ParseNotes
from sabar_tool_executor.search.parsers.passages import Unreadable

_CHARS_SAMPLED = 100_000
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_HIGH = "\x80-\xff\u0152\u0153\u0160\u0161\u0178\u017d\u017e\u0192\u02c6\u02dc\u2020-\u2022\u2030"
# What Russian, Greek, Arabic or Japanese looks like in Windows-1252. French has two in a row.
_MISREAD_WORD = re.compile(f"[{_HIGH}]{{4,}}")
_SPACING = re.compile(f"\xa0|([{_HIGH}])\\1{{2,}}")
"""A no-break space, a ruled line or a row of dots."""
_ASCII_LETTER = re.compile("[A-Za-z]")
_TWICE_ENCODED = re.compile("\xc3[\xa7-\xab\xae\xaf\xb4\xb9\xbb\xbc]|\xe2\u20ac\u2122")


def is_binary(text: str) -> bool:
    """Exports leave the odd control character in text. Many of them mean a binary file."""
    return len(_CONTROL.findall(text, 0, _CHARS_SAMPLED)) * 20 > min(len(text), _CHARS_SAMPLED)


def is_misread(text: str) -> bool:
    """Whether much of it is another alphabet's bytes, shown as accented Latin letters."""
    sample = text[:_CHARS_SAMPLED]
    odd = sum(len(word[0]) for word in _MISREAD_WORD.finditer(_SPACING.sub(" ", sample)))
    return odd >= 6 and odd * 5 > len(_ASCII_LETTER.findall(sample))


def legible_text(content: bytes, charset: str | None, remarks: ParseNotes) -> str:
    text = decode_text(content, charset)
    if is_binary(text):
        raise Unreadable(f"It is not text, or is UTF-16 with no byte-order mark. {READ}")
    if is_misread(text):
        raise Unreadable(
            "Its letters come out as gibberish, so it is in an encoding that it does not name. "
            "Save it as UTF-8"
        )
    if garbled := _TWICE_ENCODED.search(text):
        remarks.note(
            f"Some accents are garbled, as in “{garbled[0]}”, so their words will not be found. "
            "Save it again as UTF-8"
        )
    elif "\ufffd" in text:
        remarks.note("Some characters are lost, and show as “\ufffd”. Save it again as UTF-8")
    return text
