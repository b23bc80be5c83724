"""What the text around a run of digits says of it: a phone number, an amount or a time."""

import re
from bisect import bisect_right
from functools import cached_property

from sabar.runtime.detection.detectors.hits import REFERENCE, Hit, check_deadline, follows

_WORDS = (
    r"phone|(?<![^\W_])(?:t[ée]l|cell|gsm)|mobile|portable|\bfax|\bcall|\bappel|rappel|joi[ng]"
    r"|whatsapp|\bsms|msisdn|\bwa_?id|\bwa\.me/"
)
_PHONE_WORDS = re.compile(rf"(?:{_WORDS})[^0-9]{{0,30}}$")
_WHOLE_WORDS = re.compile(rf"(?!tell|t[ée]l[ée]com|joint|cells)(?:{_WORDS})[^0-9]{{0,30}}$")
"""Without the common words that merely begin like one."""
_WHATSAPP_ID = re.compile(r"(?:wa_?|whatsapp\W?_?|recipient_?)id\W*$")
_NUMBER = r"(?:num[ée]ro|num|number|contact|ligne|fixe|line)"
_OWN_NUMBER = rf"(?:[mts]on|ma|[nv]otre|leur|my|his|her|y?our|their)(?: new| nouveau)? {_NUMBER}"
_LINK = r"(?:c|s|est|is|it|le|au|sur|on|at|via|perso|personnel|pro|direct|wave|orange|money)"
_HINT = re.compile(
    rf"(?:\b(?:{_OWN_NUMBER}|contact|dial|ring|compose[rz]"
    r"|(?:reach|text|ring|contact|message) (?:me|us|him|her|them)"
    r"|(?:contacte|[ée]cri[rsv]e?|bipe)[rz]?(?:[ -](?:moi|nous|lui|la))?)"
    rf"(?:\W{{1,3}}{_LINK})*\W{{0,6}}"
    r"|(?<![^\W_])(?:from|to|sender|recipient(?:_?id)?|destinataire|exp[ée]diteur)\s*[:=]\W{0,6})$"
)
_HINT_AFTER = re.compile(rf"(?:\W{{1,3}}{_LINK}){{1,2}} {_OWN_NUMBER}(?! d[e'u])", re.IGNORECASE)
_LISTED = re.compile(r"[\s,;/]{0,40}(?:(?:ou|or|et|and)(?: le| au| on| at)? )?")
_BARE_SEPARATOR = re.compile(r"\s*[,;]|[,;]?\s*\n|\s+")
_CURRENCY_SIGNS = tuple("$€£¥")
_CURRENCY_AFTER = re.compile(
    r"(?:[.,]\d\d)?[ \xa0]?(?:[$€£¥](?!\s?\d)|(?:F ?)?CFA\b|(?:XOF|XAF|EUR|USD|GBP)\b"
    r"|(?:euros|francs|dollars)\b)"
)
_HEADING = re.compile(
    r"\b(?:t[ée]l|(?:t[ée]l[ée])?phones?|mobile|portable|cell|gsm|fax|whatsapp|msisdn|wa id)\b"
)
_TIME_WORDS = re.compile(r"(?:time|stamp|date|_at|_ts|\bts|edat|\ble|since|depuis|_ms)\W{0,6}$")
_TIMESTAMP = re.compile(
    r"1\d{9}(?:\d{3}){0,2}"  # Since 1970, in seconds, milliseconds or microseconds.
    r"|(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:(?:[01]\d|2[0-3])(?:[0-5]\d){0,2})?"
)
_SHORT_TEXT = 40


def is_named(match: re.Match[str]) -> bool:
    """Whether a word such as `phone` or `call` comes shortly before."""
    return follows(match, _PHONE_WORDS)


def is_reference(match: re.Match[str]) -> bool:
    """Whether it is called an order's number or an id. WhatsApp's ids are phone numbers."""
    return follows(match, REFERENCE) and not follows(match, _WHATSAPP_ID)


def is_amount(text: str, start: int, end: int) -> bool:
    """Whether a currency stands beside it."""
    return bool(_CURRENCY_AFTER.match(text, end)) or text.endswith(_CURRENCY_SIGNS, 0, start)


def is_timestamp(match: re.Match[str], digits: str, *, is_valid: bool) -> bool:
    """Digits that are both a time and a valid phone number are a time only if called one."""
    return bool(_TIMESTAMP.fullmatch(digits)) and (not is_valid or follows(match, _TIME_WORDS))


class Hints:
    """Signs of a phone number in one text. They are too weak for a number that is not valid."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.last: Hit | None = None
        """The last phone number, since the next in a list is one too."""

    def point_to(self, match: re.Match[str]) -> bool:
        """Whether the text around these digits suggests a phone number."""
        return bool(
            follows(match, _WHOLE_WORDS)
            or follows(match, _HINT)
            or _HINT_AFTER.match(self._text, match.end())
            or self._is_under_heading(match.start())
            or self._is_listed(match)
        )

    def _is_under_heading(self, position: int) -> bool:
        return bool(bisect_right(self._cell_edges, position) % 2)

    def _is_listed(self, match: re.Match[str]) -> bool:
        """Whether it follows a phone number in a list, and not as the next cell of a table."""
        last = self.last
        if last is None or not (gap := _LISTED.fullmatch(self._text, last.end, match.start())):
            return False
        if not _BARE_SEPARATOR.fullmatch(gap[0]):
            return True
        is_alike = len(match[0]) == last.end - last.start
        return is_alike and not self._is_under_heading(last.start)

    def is_all_of_the_text(self, match: re.Match[str]) -> bool:
        """Whether the digits are the whole text, as when someone answers with their number."""
        return len(self._text) <= _SHORT_TEXT and self._text.strip(" \n.!") == match[0]

    @cached_property
    def _cell_edges(self) -> list[int]:
        """Where each cell under a heading such as `Phone` starts and ends, in CSV or a table."""
        edges: list[int] = []
        separator, width, columns, start = "", 0, list[int](), 0
        for line in self._text.split("\n"):
            check_deadline()
            if columns and len(cells := line.split(separator)) > max(columns[0], 1):
                position = start
                for index, cell in enumerate(cells[:width]):
                    edges += (position, position + len(cell)) if index in columns else ()
                    position += len(cell) + 1
            elif line:
                separator = max("|\t;,", key=line.count)
                names = line.lower().replace("_", " ").split(separator)
                width = len(names)
                columns = [index for index, name in enumerate(names[:200]) if _is_heading(name)]
                columns = columns if width > 1 else []
            start += len(line) + 1
        return edges


def _is_heading(name: str) -> bool:
    return len(name) <= _SHORT_TEXT and bool(_HEADING.search(name)) and ":" not in name
