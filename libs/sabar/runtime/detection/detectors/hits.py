"""A detector's result, and the helpers that detectors share."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from sabar.contracts.effort import expect
from sabar.contracts.failures import SabarError

END = r"(?![A-Za-z0-9]|[-.][0-9])"
REFERENCE = re.compile(
    r"(?:\b(?:order|commande|invoice|facture|r[ée]f(?:[ée]rence)?|isbn|sku|part|pièce|ticket|lot|id"
    r"|dossier|contrat|colis|tracking|serial|s[ée]rie|account|compte|abonné|adhérent|member)|_id)"
    r"(?:\W{1,3}(?:n°|no|number|num[ée]ro|is|est))*\W{0,6}$"
)
"""Words after which a number is a shop's own."""
_CONTEXT_CHARS = 48
_DEADLINE = ContextVar("deadline", default=float("inf"))


class Hit(NamedTuple):
    """A value that a detector found."""

    start: int
    end: int
    kind: str
    key: str
    """The same for every spelling of the value."""
    elusive: bool = False
    """Its context gave it away."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Set the deadline that `check_deadline` enforces."""
    token = _DEADLINE.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def check_deadline() -> None:
    """Raise once the deadline has passed. A thread cannot be stopped, so detectors call this."""
    expect()
    if time.monotonic() > _DEADLINE.get():
        raise SabarError("timeout", "The checks did not finish in time")


def standalone_pattern(first: str, rest: str) -> re.Pattern[str]:
    """Compile a pattern for a value that is no part of a longer one.

    With its first character first, `re` skips quickly.
    """
    return re.compile(rf"{first}(?<![A-Za-z0-9].)(?<![0-9][-.].)(?:{rest}){END}", re.ASCII)


def scan(
    pattern: re.Pattern[str], text: str, judge: Callable[[re.Match[str]], Hit | None]
) -> Iterator[Hit]:
    """Yield the matches that `judge` accepts.

    A refused candidate may overlap a real value, so the search goes on from within it.
    """
    position = 0
    check_deadline()
    while match := pattern.search(text, position):
        check_deadline()
        hit = judge(match)
        position = max(hit.end if hit else 0, match.start() + 1)
        if hit:
            yield hit


def follows(match: re.Match[str], words: re.Pattern[str]) -> bool:
    """Whether one of the words comes shortly before."""
    start = match.start()
    return bool(words.search(match.string[max(0, start - _CONTEXT_CHARS) : start].lower()))


def compact(text: str) -> str:
    """Strip separators, and put the rest in upper case."""
    return re.sub(r"[ .()/-]", "", text).upper()
