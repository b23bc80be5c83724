"""Read the texts and numbers out of a run's input, within limits and without its secrets."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sabar.contracts.base import Json
from sabar.contracts.secret_fields import is_secret_field
from sabar.runtime.security.decision_links import without_decision_tokens

_LONGEST_CHARS = 12_000
"""More than is indexed, so that a longer text still counts as cut."""
MOST_VALUES = 1000


class Value(NamedTuple):
    name: str
    """Of the field that holds it, if any does."""
    text: str


def values_in(given: Json, most: int = MOST_VALUES) -> tuple[list[Value], bool]:
    """Give the first values, and whether there are more."""
    walk = _walk(given, "")
    found = [value for value in islice(walk, most) if value]
    return found, next(walk, False) is not False


def _start_of(text: str) -> str:
    """Split into words, an approval's link would get past the blanking of what is stored."""
    start = text[:_LONGEST_CHARS].encode(errors="replace")
    return without_decision_tokens(start).decode()


def _walk(given: Json, name: str) -> Iterator[Value | None]:
    """Yield once for each item, with or without a value, so that the limit bounds the work."""
    if isinstance(given, str):
        yield Value(name, _start_of(given)) if given else None
    elif not given and not isinstance(given, int | float):
        yield None
    elif isinstance(given, dict):
        if "content_type" in given and "file" in given and "size" in given:
            yield from _walk(given.get("name"), name)
            return
        for key, item in given.items():
            yield from (None,) if is_secret_field(key) else _walk(item, key)
    elif isinstance(given, list | tuple):
        for item in given:
            yield from _walk(item, name)
    else:
        yield Value(name, str(given).lower())
