"""Make the tokens of decision links, and blank them in whatever a run could read.

A run that read one could approve its own write. A token begins with a marker, so that it is found
without a look-up, however its link was rewritten. Blanking keeps the length, and so JSON stays
valid and a file keeps its size.
"""

import re
import secrets
from base64 import b64encode
from itertools import cycle, islice

from ahocorasick_rs import BytesAhoCorasick, MatchKind

_MARKER = b"SabarDecisionToken"
_BREAK = rb"(?:=?(?:\r?\n|(?:\\r)?\\n))"
"""Where a mail wraps a line, as it is or inside JSON."""
_BREAKS = re.compile(b"(%s)" % _BREAK)


class _Spelling:
    """What comes before a token's secret, and the signs that the secret is then made of."""

    def __init__(self, before: bytes, signs: bytes, blank: bytes, hints: tuple[bytes, ...]) -> None:
        self._pattern = re.compile(b"(%s)(%s)" % (before, signs))
        self._blank = blank
        self.hints = hints

    def blanked(self, content: bytes) -> bytes:
        if any(hint in content for hint in self.hints):
            return self._pattern.sub(self._replace, content)
        return content

    def _replace(self, found: re.Match[bytes]) -> bytes:
        if not (b"\n" in found[2] or b"\\" in found[2]):
            return found[1] + (self._blank * len(found[2]))[: len(found[2])]
        blanks, pieces = cycle(self._blank), _BREAKS.split(found[2])
        pieces[::2] = [bytes(islice(blanks, len(signs))) for signs in pieces[::2]]
        return found[1] + b"".join(pieces)


def _marked(marker: bytes, sign: bytes, skipped: int, secret: int, blank: bytes) -> _Spelling:
    wrapped = b"(?:%s?%s)" % (_BREAK, sign)
    letters = (_BREAK + b"?").join(re.escape(bytes([each])) for each in marker)
    middle = len(marker) // 2
    halves = marker[:middle], marker[middle:]  # A line is wrapped in one of them at most.
    before = b"%s%s{%d}" % (letters, wrapped, skipped)
    return _Spelling(before, b"%s{1,%d}" % (wrapped, secret), blank, halves)


_SPELLINGS = (
    _marked(_MARKER, b"[0-9a-f]", 0, 40, b"x"),
    # Base64, as a mail's body may be, has three spellings of any text.
    *(
        _marked(b64encode(_MARKER[at : at + 15]), rb"[\w+/-]", 4, 52, b64encode(b"xxx"))
        for at in range(3)
    ),
    # An earlier release's token has no marker.
    _Spelling(
        rb"apr_[0-9a-f]{32}(?:\?token=|%3[Ff]token%3[Dd])",
        rb"(?!%s)[\w-]{43}" % _MARKER,
        b"x",
        (b"?token=", b"token%3"),
    ),
)
_HINTS = [hint for spelling in _SPELLINGS for hint in spelling.hints]
# Only this kind of match uses vector instructions, with which a megabyte takes 0.2 ms.
_ANY_HINT = BytesAhoCorasick(_HINTS, MatchKind.LeftmostFirst)
_OVERLAP = max(map(len, _HINTS))
_WINDOW = 256 * 1024
"""The search lists every match, so it is given a part at a time."""


def _has_hint(content: bytes) -> bool:
    if len(content) <= _WINDOW:
        return bool(_ANY_HINT.find_matches_as_indexes(content))
    parts = (content[at : at + _WINDOW] for at in range(0, len(content), _WINDOW - _OVERLAP))
    return any(map(_ANY_HINT.find_matches_as_indexes, parts))


def new_decision_token() -> str:
    return _MARKER.decode() + secrets.token_hex(20)


def without_decision_tokens(content: bytes) -> bytes:
    if _has_hint(content):
        for spelling in _SPELLINGS:
            content = spelling.blanked(content)
    return content
