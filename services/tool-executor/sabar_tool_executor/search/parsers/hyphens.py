"""Words that a line's end cuts: “rembour-/sement” is one word, and “third-/party” has a hyphen."""

import re

from sabar_tool_executor.search.parsers.notes import ParseNotes

# PDFium writes \x02 for a hyphen and the line break after it.
_TOKEN = re.compile(r"\w+(?:[-\x02]\w+)*")
_CUT = "\x02"
_FIRST_HALVES = frozenset(
    _TOKEN.findall(
        "cross double first full half high long low non one open real second self "
        "short single third three two well world "
        "après arrière avant celle celles celui ceux demi dix là peut "
        "quatre rendez sous vice vingt"
    )
)
_SECOND_HALVES = frozenset(
    _TOKEN.findall(
        "based driven free friendly known level making owned party related specific term up wide "
        "elle elles il ils là même mêmes moi nous vous"
    )
)
_SHORTEST_WORD = 4
"""Shorter words are also common syllables."""


class Hyphens:
    """Decides by the words that the file has used so far. A search finds either reading."""

    def __init__(self, remarks: ParseNotes) -> None:
        self._remarks = remarks
        self._seen: set[str] = set()

    def mended(self, page: str) -> str:
        self._seen.update(token for token in _TOKEN.findall(page.lower()) if _CUT not in token)
        return _TOKEN.sub(self._mend, page) if _CUT in page else page

    def _mend(self, token: re.Match[str]) -> str:
        if _CUT not in token[0]:
            return token[0]
        whole, apart = token[0].replace(_CUT, ""), token[0].replace(_CUT, "-")
        left, _, right = token[0].partition(_CUT)
        is_compound = apart.lower() in self._seen or (
            whole.lower() not in self._seen
            and self._are_words(left.rpartition("-")[2], right.partition("-")[0])
        )
        shown, other = (apart, whole) if is_compound else (whole, apart)
        self._remarks.spellings[shown] = other
        return shown

    def _are_words(self, left: str, right: str) -> bool:
        # No word is cut after its first letter, so that is e-mail or T-shirt.
        is_capitalised_anew = left[-1].isupper() != right[0].isupper()
        if len(left) == 1 or left[-1].isdigit() or right[0].isdigit() or is_capitalised_anew:
            return True
        left, right = left.lower(), right.lower()
        are_known = all(
            len(half) >= _SHORTEST_WORD and half in self._seen for half in (left, right)
        )
        return are_known or left in _FIRST_HALVES or right in _SECOND_HALVES
