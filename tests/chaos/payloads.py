"""Texts that can be made again from their names, and the comparison of transcripts."""

from functools import lru_cache
from hashlib import sha256
from random import Random

_PLAIN = ["order", "parcel", "invoice", "late", "Dakar", "café", "received", "42"]
_AWKWARD = [*_PLAIN, '"quoted"', "back\\slash", "line\nbreak", "{input}", "日本語", "🥁", "\ttab"]


@lru_cache(512)
def text(name, size, *, plain=False):
    """About `size` bytes that begin with `name`. A plain one has nothing that looks like markup."""
    words = Random(name).choices(_PLAIN if plain else _AWKWARD, k=size // 7)
    return " ".join([name, *words, "end"])


def digest(value):
    return sha256(value.encode()).hexdigest()[:16]


def difference(got, expected):
    """Say where two lists first differ. None if they are equal."""
    for place, (one, other) in enumerate(zip(got, expected, strict=False)):
        if one != other:
            return f"item {place} is {_glimpse(one)}, not {_glimpse(other)}"
    return None if len(got) == len(expected) else f"{len(got)} items, not {len(expected)}"


def _glimpse(value):
    shown = repr(value)
    return f"{shown[:60]}…{shown[-30:]} ({len(shown)})"
