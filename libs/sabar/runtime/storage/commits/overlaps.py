"""Find what a value has in common with an earlier one, without a Python loop over its content."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from pydantic_core import to_json

from sabar.contracts.base import Json

_PROBE = 64
_PROBE_LEVELS = 4
_FEW_ITEMS = 8
_LARGEST_STRIDE = 64 * 1024


class Overlap(NamedTuple):
    """A run of characters, items or entries that two values share."""

    length: int
    start: int
    """In the new value."""
    source: int
    """Where it starts in the earlier one."""


def is_same(one: Json, other: Json) -> bool:
    """Unlike `==`, this tells 1 from 1.0 and `true`, and minds the order of a map's keys."""
    return one is other or (
        one == other and (isinstance(one, str) or to_json(one) == to_json(other))
    )


def in_text(new: str, old: str) -> Overlap:
    """The longest of the overlaps that a few probes find."""
    best = Overlap(0, 0, 0)
    for at, source in _alignments(new, old):
        before, after = _back(new, at, old, source), _forth(new, at, old, source)
        best = max(best, Overlap(before + after, at - before, source - before))
        if best.length >= 0.9 * min(len(new), len(old)):
            break
    return best


def _alignments(new: str, old: str) -> Iterator[tuple[int, int]]:
    yield 0, 0
    yield len(new), len(old)
    if (at := new.find(old[:_PROBE])) >= 0:
        yield at, 0
    middle = len(new) // 2
    if (source := old.find(new[middle : middle + _PROBE])) >= 0:
        yield middle, source


def in_items(new: list[Json], old: list[Json]) -> list[Overlap]:
    """What two lists begin and end with, and what a few probes find between, in order."""
    head = _forth(new, 0, old, 0)
    room = min(len(new), len(old)) - head
    tail = min(room and _back(new, len(new), old, len(old)), room)
    found = [
        Overlap(head, 0, 0),
        *_probed(new, head, len(new) - tail, old, _PROBE_LEVELS),
        Overlap(tail, len(new) - tail, len(old) - tail),
    ]
    return [
        each
        for each in found
        if each.length
        and is_same(
            new[each.start : each.start + each.length],
            old[each.source : each.source + each.length],
        )
    ]


def _probed(new: list[Json], start: int, end: int, old: list[Json], levels: int) -> list[Overlap]:
    middle = (start + end) // 2
    if not levels or end - start < _FEW_ITEMS or new[middle] not in old:
        return []
    source = old.index(new[middle])
    first = max(middle - _back(new, middle, old, source), start)
    last = min(middle + _forth(new, middle, old, source), end)
    return [
        *_probed(new, start, first, old, levels - 1),
        Overlap(last - first, first, source - (middle - first)),
        *_probed(new, last, end, old, levels - 1),
    ]


def _forth(new: Sequence[Json], at: int, old: Sequence[Json], source: int) -> int:
    most = min(len(new) - at, len(old) - source)
    return _reach(most, lambda a, b: new[at + a : at + b] == old[source + a : source + b])


def _back(new: Sequence[Json], at: int, old: Sequence[Json], source: int) -> int:
    most = min(at, source)
    return _reach(most, lambda a, b: new[at - b : at - a] == old[source - b : source - a])


def _reach(most: int, agree: Callable[[int, int], bool]) -> int:
    """How far two sequences agree. Strides grow while they do, then halve onto the difference."""
    done, stride, growing = 0, 16, True
    while stride and done < most:
        end = min(done + stride, most)
        if agree(done, end):
            done, stride = end, min(stride * 4, _LARGEST_STRIDE) if growing else stride
        else:
            stride, growing = (end - done) // 2, False
    return done
