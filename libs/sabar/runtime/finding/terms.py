"""Turn text into the terms that are indexed, and a query into those that must all be there.

| Text | Indexed | A query for it asks for |
|---|---|---|
| `Café` | `cafe` | `cafe` |
| `A-1042` | `a`, `1042`, `a1042` | `a1042` |
| `awa@example.org` | `awa`, `example`, `org`, `awa@example.org` | `awa@example.org` |
| `東京都` | each character, `東京`, `京都` | `東京`, `京都` |
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from sabar.blocks.trigger_tags import MAX_TAG_CHARS

# No word or tag begins as these marks do.
EMPTY = "!empty"
"""The run has no other term. A run with none at all has yet to be indexed."""
CUT = "!cut"
"""Its input has more than was indexed."""
MASKED = "!masked"
"""Masked values were left out."""
WITHHELD = "!withheld"
"""All its input was left out, as nobody could tell beforehand what a mask would hide."""

_LONGEST = 100
_UNSEEN = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u064b-\u065f\u0670\u0640"  # Accents and vowel points.
    "\u00ad\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff]"
)
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "œ": "oe", "æ": "ae", "ŋ": "n", "\u0131": "i"}
    | dict.fromkeys("\u2010\u2012\u2013\u2212", "-")
)
_IDEOGRAPHS = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_IDEOGRAPH = re.compile(f"[{_IDEOGRAPHS}]")
# Thai, Lao, Tibetan, Burmese, Khmer, kana, and Korean, which joins particles to its words.
_SPACELESS = re.compile(
    f"[{_IDEOGRAPHS}\u0e01-\u0fff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7af]+"
)
# `\w` lacks the vowel signs of Indic scripts.
_PART = r"(?:[^\W_]|[\u0900-\u0963\u0970-\u0dff])++"
_COMPOUND = re.compile(rf"{_PART}(?:[-_./]{_PART})*+")
_JOINT = re.compile("[-_./]")
_EMAIL = re.compile(r"(?<![\w+-])\w[\w.+-]{0,63}+@[\w-]++(?:\.[\w-]++)++")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NUMBERED = re.compile(r"[a-z]+(\d{3,})")
_DIGIT = re.compile(r"\d")


def terms_of(text: str) -> Iterator[str]:
    """Give a text's terms in order, with repeats."""
    return _terms(text, indexing=True)


def terms_asked(query: str) -> list[str]:
    return list(dict.fromkeys(_terms(query, indexing=False)))


def tag_term(name: str, value: str) -> str:
    return unicodedata.normalize("NFC", f"#{name}:{one_line(value, MAX_TAG_CHARS)}").casefold()


def one_line(text: str, most: int) -> str:
    """Give the start of a text, with single spaces for all its white space."""
    return " ".join(text.lstrip()[: most * 4].split())[:most].rstrip()


def _folded(text: str) -> str:
    apart = unicodedata.normalize("NFKD", text).casefold()
    return unicodedata.normalize("NFC", _UNSEEN.sub("", apart).translate(_PLAIN))


def _terms(text: str, *, indexing: bool) -> Iterator[str]:
    is_plain = text.isascii()
    for chunk in (text.lower() if is_plain else _folded(text)).split():
        if not (is_plain or chunk.isascii()):
            for stretch in _SPACELESS.findall(chunk):
                yield from _characters(stretch, indexing)
            chunk = _SPACELESS.sub(" ", chunk)
        if chunk.isalpha() or chunk.isdigit():
            yield chunk[:_LONGEST]
        else:
            yield from (term[:_LONGEST] for term in _in_chunk(chunk, indexing))


def _characters(stretch: str, indexing: bool) -> Iterator[str]:
    """Without a dictionary no word can be told, so each pair of characters counts as one."""
    if len(stretch) == 1:
        yield stretch
    for first, second in pairwise(f"{stretch} "):
        if second != " ":
            yield first + second
        if indexing and _IDEOGRAPH.match(first):
            yield first


def _in_chunk(chunk: str, indexing: bool) -> Iterator[str]:
    if "@" in chunk:
        yield from _EMAIL.findall(chunk)
        # Asked for by its parts, an address would match another with the same words.
        chunk = chunk if indexing else _EMAIL.sub(" ", chunk)
    if len(chunk) >= 36:
        yield from _UUID.findall(chunk)
        chunk = _UUID.sub(" ", chunk)
    for compound in _COMPOUND.findall(chunk):
        parts, paired = _JOINT.split(compound), set[str]()
        for left, right in pairwise(parts):
            if _DIGIT.search(left + right):
                paired |= {left, right}
                # 10.42 is not 1042.
                yield f"{left}-{right}" if (left[-1] + right[0]).isdigit() else left + right
        for part in parts:
            if indexing or part not in paired:
                yield part
            if indexing and (numbered := _NUMBERED.fullmatch(part)):
                yield numbered[1]
