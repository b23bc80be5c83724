"""One cell's text, and the mark that keeps it text.

As in a spreadsheet, an apostrophe in front says "the rest is text". An export adds it to whatever
would be read as something else, a formula above all, and an import takes it off only there.
"""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic_core import from_json

from sabar.contracts.base import Json
from sabar_api.tables.formats import dates, numbers

MARK = "'"

_SIGN = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"
_FORMULA = re.compile(rf"\s*{_SIGN}")
_INNER_FORMULA = re.compile(rf"""(?<=[;\r\n])(?=['" \t]*{_SIGN})""")
_INNER_MARK = re.compile(rf"""(?<=[;\r\n])'(?=['" \t]*{_SIGN})""")
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')
"""How some programs keep Excel from dropping leading zeros."""
_TRUTH = {"true": True, "false": False}
_SPREADSHEET_TRUTH = {"VRAI": True, "FAUX": False, "WAHR": True, "FALSCH": False}


@dataclass(frozen=True, slots=True)
class ParsedCell:
    """A value that needs no more reading."""

    value: Json
    shown: str = field(default="", compare=False)
    """How its file shows it, for a column that is kept as written."""


class TextCell(ParsedCell):
    """A figure in a cell that a workbook formats as Text."""


Cell = str | ParsedCell
"""Empty text is a blank cell."""


def tidied(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n"))


def cell_of(text: str) -> Cell:
    if text.startswith(MARK) and needs_mark(text):
        return ParsedCell(text[1:])
    text = tidied(text)
    return ParsedCell(kept[1]) if (kept := _KEPT_AS_TEXT.fullmatch(text)) else text


def marked_inside(text: str) -> str:
    """Mark a formula after a semicolon or a line break, where a spreadsheet may start a cell."""
    return _INNER_FORMULA.sub(MARK, text)


def unmarked_inside(text: str) -> str:
    return _INNER_MARK.sub("", text)


def truth_or_json(text: str) -> Json:
    """Read a text as true, false or JSON. None if it is neither."""
    if text.startswith(("{", "[")):
        with suppress(ValueError):
            return from_json(text, allow_inf_nan=False)
    return _TRUTH.get(text[:6].lower(), _SPREADSHEET_TRUTH.get(text))


def needs_mark(text: str) -> bool:
    if text.startswith(MARK) and numbers.is_digits(text.lstrip(MARK)):
        return True
    text = text.lstrip(MARK)
    return bool(_FORMULA.match(text) or text != tidied(text) or reads_as_value(text))


def reads_as_value(text: str) -> bool:
    """Whether it would be read as a number, a date, true, false or JSON."""
    return bool(
        truth_or_json(text) is not None
        or numbers.readings(text)
        or set(dates.readings(text).values()) - {text}
    )
