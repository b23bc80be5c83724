"""Find given words in a folded text: an author's keywords, and values that were masked before."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from sabar.runtime.detection.normalisation import fold

_GAP = r"[\s,_-]"
# Thai to Myanmar, Khmer, Hangul, kana and ideographs: no space marks where a word ends.
_UNSPACED = re.compile("[\u0e00-\u11ff\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff]")


class Term:
    """A word or phrase to find, whatever separates its words."""

    def __init__(self, written: str, *, stem: bool = False) -> None:
        self._words = [word for word in re.split(_GAP, fold(written)) if word]
        self._longest = max(self._words, key=len, default="")
        self._stem = stem
        self.key = " ".join(self._words)

    def may_be_in(self, folded: str) -> bool:
        return bool(self._longest) and self._longest in folded

    def within(self, folded: str) -> Iterator[tuple[int, int]]:
        if not self.may_be_in(folded):
            return
        pattern = re.compile(f"{_GAP}{{1,8}}".join(map(re.escape, self._words)))
        position = 0
        while match := pattern.search(folded, position):
            start, end = match.span()
            position = start + 1
            if _joined(folded, start):
                continue
            while self._stem and _joined(folded, end):
                end += 1
            if not _joined(folded, end):
                position = end
                yield start, end


@lru_cache(maxsize=32768)
def keyword(written: str) -> Term:
    return Term(written.removesuffix("*"), stem=written.endswith("*"))


def _joined(text: str, index: int) -> bool:
    """Whether the signs on both sides of this place belong to one word."""
    pair = text[index - 1 : index + 1] if index else ""
    letters = all(unicodedata.category(sign)[0] in "LMN" for sign in pair)
    return len(pair) == 2 and letters and not _UNSPACED.search(pair)
