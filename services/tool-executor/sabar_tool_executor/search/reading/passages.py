"""Cutting a file's text into passages, each of which knows its place."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

PASSAGE_CHARS = 900
_OVERLAP_CHARS = 200
_LEAD_CHARS = 400
_TITLE_CHARS = 80
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+")
# A log's colour codes, then characters that show nothing.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\ufeff\ufffe\ud800-\udfff]"
)


class Unreadable(Exception):
    """Its message is shown to the user."""


@dataclass(frozen=True, slots=True)
class Area:
    """A stretch of a file that no passage runs past."""

    place: str = ""
    """Such as `page 3`."""
    unit: Literal["", "line", "row", "paragraph"] = ""
    """What its pieces' numbers count."""
    lead: str = ""
    """The heading or header row that each of its passages begins with."""


Piece = tuple[Area, int, str]


def plain(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", text).split())


def named(kind: str, title: str) -> str:
    title = plain(title)
    return f"{kind} “{title if len(title) <= _TITLE_CHARS else title[:_TITLE_CHARS] + '…'}”"


def passages(pieces: Iterable[Piece]) -> Iterator[tuple[str, str]]:
    """Each one's place and text."""
    for area, within in groupby(pieces, key=lambda piece: piece[0]):
        held: list[tuple[int, str]] = []
        size = 0
        for _, number, text in within:
            for bit in _bits(plain(text), area):
                if held and size + len(bit) > PASSAGE_CHARS:
                    yield _passage(area, held)
                    # What straddles the cut is then whole in one of the two. Rows stand alone.
                    repeats = area.unit != "row" and len(held[-1][1]) <= _OVERLAP_CHARS
                    held = held[-1:] if repeats and len(held) > 1 else []
                    size = sum(len(each) + 1 for _, each in held)
                held.append((number, bit))
                size += len(bit) + 1
        if held:
            yield _passage(area, held)


def _bits(text: str, area: Area) -> Iterator[str]:
    for sentence in [text] if area.unit == "row" else _SENTENCE_END.split(text):
        if len(sentence) > PASSAGE_CHARS:
            yield from textwrap.wrap(sentence, _OVERLAP_CHARS, break_on_hyphens=False)
        elif sentence:
            yield sentence


def _passage(area: Area, held: list[tuple[int, str]]) -> tuple[str, str]:
    first, last = held[0][0], held[-1][0]
    span = f"{area.unit} {first}" if first == last else f"{area.unit}s {first}-{last}"
    lines = [" ".join(bit for _, bit in same) for _, same in groupby(held, lambda each: each[0])]
    lead = plain(area.lead)[:_LEAD_CHARS]
    if lead and not lines[0].startswith(lead):
        lines.insert(0, lead)
    return ", ".join(filter(None, (area.place, area.unit and span))), "\n".join(lines)
