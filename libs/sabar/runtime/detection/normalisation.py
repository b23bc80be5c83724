"""Undo the escapes and disguises in a text, and map each character back to the original."""

import html
import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property, lru_cache
from urllib.parse import unquote

from sabar.contracts.effort import expect

# Several backslashes, for JSON within JSON. A pair is taken whole, so no escape is ever split.
_ESCAPED = re.compile(
    r"\\(?:\\{0,3}[nrt\"/]|\\?u[dD][89abAB]\w\w\\{1,2}u[dD][c-fC-F]\w\w|\\?u[0-9a-fA-F]{4}|\\)"
)
_DISGUISED = re.compile(
    "[\xa0\xad\u2000-\u2015\u202a-\u202f\u2060-\u2069\u2212\u3000\ufeff\uff01-\uff5e]"
)
_ENCODED = re.compile(r"%[0-9A-Fa-f]{2}(?:%[0-9A-Fa-f]{2}){0,47}|&#?\w{2,8};")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
# Accents, and the vowel signs that Hebrew and Arabic mostly leave out. Other marks make a letter.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\ufe0f]")
_PLAIN = str.maketrans(
    {"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "\u2019": "'"}
    # Cyrillic and Greek letters that pass for Latin ones.
    | dict(zip("\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0456", "aeopcyxi", strict=True))
    | dict(zip("\u0455\u0458\u043a\u043c\u043d\u0442\u0432", "sjkmhtb", strict=True))
    | dict(zip("\u03b1\u03b5\u03b9\u03ba\u03bf\u03c1\u03c4\u03c5", "aeikoptu", strict=True))
)

_FEW = 40

_Piece = tuple[int, int, int]
"""Of a rewritten piece: its end here, then its start and end in the source."""


class View:
    """A rewritten text that knows where each of its characters came from."""

    def __init__(self, text: str, source: "View | None" = None) -> None:
        self.text = text
        self._source = source
        self._starts: list[int] = []
        self._pieces: list[_Piece] = []

    def rewritten(self, pattern: re.Pattern[str], rewrite: Callable[[str], str]) -> "View":
        view, shift = View("", self), 0

        def replace(match: re.Match[str]) -> str:
            nonlocal shift
            new, (start, end) = rewrite(match[0]), match.span()
            if len(new) != end - start:
                view._starts.append(start + shift)
                view._pieces.append((start + shift + len(new), start, end))
                shift += len(new) - (end - start)
            return new

        expect()
        view.text = pattern.sub(replace, self.text)
        return view

    def origin(self, start: int, end: int) -> tuple[int, int]:
        """Map a span of this view to the original text."""
        if self._source is None:
            return start, end
        return self._source.origin(self._back(start)[0], self._back(end - 1)[1])

    def _back(self, index: int) -> tuple[int, int]:
        """Give the span of the source that the character at this index was made from."""
        place = bisect_right(self._starts, index) - 1
        end, source_start, source_end = self._pieces[place] if place >= 0 else (0, 0, 0)
        if index < end:
            return source_start, source_end
        return index - end + source_end, index - end + source_end + 1


class NormalisedText:
    """A text at three levels of normalisation. Each is made only if a check reads it."""

    def __init__(self, text: str) -> None:
        self.plain = View(text).rewritten(_ESCAPED, _unescaped).rewritten(_DISGUISED, _undisguised)

    @cached_property
    def decoded(self) -> View:
        """The text without the encodings of URLs and HTML."""
        encoded = "%" in self.plain.text or "&" in self.plain.text
        return self.plain.rewritten(_ENCODED, _decoded) if encoded else self.plain

    @cached_property
    def folded(self) -> View:
        """The text without case, accents or look-alike letters."""
        text = self.decoded.text
        # Most texts have a few accented letters, many times over.
        for sign in list(set(_NOT_ASCII.findall(text)))[:_FEW]:
            expect()
            text = text.replace(sign, plain) if len(plain := _folded(sign)) == 1 else text
        view = View(text, self.decoded).rewritten(_NOT_ASCII, _folded)
        view.text = view.text.lower()
        return view


def fold(text: str) -> str:
    """Strip a text of its escapes, case, accents and look-alike letters."""
    return NormalisedText(text).folded.text


@lru_cache(maxsize=4096)
def _unescaped(escape: str) -> str:
    if not escape.strip("\\"):
        return "\\"
    try:
        sign: str = json.loads('"' + re.sub(r"\\+", r"\\", escape) + '"')
        sign.encode()
    except ValueError:
        return "\ufffd"
    return sign


def _undisguised(sign: str) -> str:
    category = unicodedata.category(sign)
    if category == "Cf":
        return ""
    return "-" if sign in "\u2010\u2011\u2012\u2013\u2212" else unicodedata.normalize("NFKC", sign)


def _decoded(code: str) -> str:
    plain = unquote(code) if code[0] == "%" else html.unescape(code)
    return code if "\ufffd" in plain else plain.replace("\xa0", " ")


@lru_cache(maxsize=16384)
def _folded(sign: str) -> str:
    bare = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", sign).casefold())
    return _ACCENTS.sub("", bare).translate(_PLAIN)
