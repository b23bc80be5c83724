"""Normalise words for the index: no case or accents, and stemmed in English and French."""

import hashlib
import re
import unicodedata
from functools import lru_cache

from Stemmer import Stemmer

_MARKS = re.compile("[\u0300-\u036f\u064b-\u0652]")
_LETTERS = str.maketrans({"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "đ": "d"})
# Chinese and Japanese have no spaces, so each character counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_CODE = re.compile(r"(?<![a-z0-9])[a-z0-9]+(?:[-_./][a-z0-9]+)+")
_DIGIT = re.compile(r"\d")
_FEMININE = re.compile(r"ees?$")
# Not those that mean something in the other language, such as "car", "son" and "or".
_COMMON = frozenset(
    _WORD.findall(
        "a an and are as at be by can do does for from how i in is it its me my of on s that the "
        "this to was we what when where which who why with you your "
        "au aux avec c ce ces cette comment d dans de des du elle en est et il j je l la le les m "
        "ma mes mon n ne nous ou par pas pour qu quand que quel quelle quelles quels qui sa se ses "
        "sont sur t un une vos votre vous y"
    )
)


def folded(text: str) -> str:
    return _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_LETTERS)


def words(text: str) -> list[str]:
    """A code such as INV-2026-07 also counts whole, so that it outranks its scattered parts."""
    text = folded(text)
    codes = (code for code in _CODE.findall(text) if _DIGIT.search(code))
    return [*_WORD.findall(text), *("".join(_WORD.findall(code)) for code in codes)]


class Terms:
    """For one thread: the stemmers keep state."""

    def __init__(self) -> None:
        self._english, self._french = Stemmer("english", 0), Stemmer("french", 0)
        self.of = lru_cache(200_000)(self._of)

    def _of(self, word: str) -> frozenset[int]:
        """Both languages' stems, so that nothing rests on guessing a text's language."""
        # The French stemmer knows the ending -ée only by its accent.
        stems = self._english.stemWord(word), self._french.stemWord(_FEMININE.sub("e", word))
        digests = (hashlib.blake2b(stem.encode(), digest_size=8).digest() for stem in stems)
        return frozenset(map(int.from_bytes, digests))

    def weights(self, query: str) -> dict[int, float]:
        asked = set(words(query))
        weights: dict[int, float] = {}
        for word in sorted(asked - _COMMON or asked):
            for term in self.of(word):
                weights[term] = max(weights.get(term, 0), 1 / len(self.of(word)))
        return weights
