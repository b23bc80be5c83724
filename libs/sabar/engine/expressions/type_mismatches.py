"""Detect a condition that compares text with the number or boolean it spells, as in `"2" == 2`."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from decimal import Decimal

from sabar.contracts.base import Json

MISMATCH = "\x00mismatch:"
"""Starts what `Mismatches` answers when it finds one. The name of the other type follows."""

Slot = int | str

_NUMBER = re.compile(
    r"[-+]?(?:[0-9]{1,400}(?:\.[0-9]{0,400})?|\.[0-9]{1,400})(?:e[-+]?[0-9]{1,2})?"
)
_BOOLEANS = {"true": True, "false": False}
_LONGEST_SPELLING = 1000
_NAMES = {bool: "a boolean", int: "an int", float: "a double"}


def spelled(text: str) -> bool | int | float | None:
    """The number or boolean that a text spells, if it spells one."""
    if len(text) > _LONGEST_SPELLING:
        return None
    text = text.strip().lower()
    if not _NUMBER.fullmatch(text):
        return _BOOLEANS.get(text)
    number = Decimal(text)
    return int(number) if number == int(number) else float(number)


class Mismatches:
    """The checks that one evaluation of a condition calls, on values that CEL found unequal.

    Inside `exists` and its like, an operand that is the same for every item is passed only once:
    converting it for each would take quadratic time. A variable is only named, by its slot.
    """

    def __init__(self, exact: Callable[[Json], Json], variables: Mapping[str, Json]) -> None:
        self._exact = exact
        self._operands: dict[Slot, Json] = dict(variables.items())
        self._answers: dict[tuple[Slot, Slot], str] = {}
        self._searched: set[Slot] = set()
        self._indexes: dict[Slot, dict[Hashable, list[Json]]] = {}

    def is_kept(self, slot: int) -> bool:
        return slot in self._operands

    def between(self, left_slot: Slot, left: Json, right_slot: Slot, right: Json) -> str:
        """Check the operands of `==` or `!=`. One that is passed each time has the slot 0."""
        left, right = self._kept(left_slot, left), self._kept(right_slot, right)
        if not (left_slot and right_slot):
            return self._answer(left, right)
        if (slots := (left_slot, right_slot)) not in self._answers:
            self._answers[slots] = self._answer(left, right)
        return self._answers[slots]

    def among(self, left_slot: Slot, left: Json, right_slot: Slot, right: Json) -> str:
        """Check the operands of `in`."""
        left, items = self._kept(left_slot, left), self._kept(right_slot, right)
        if not isinstance(items, list | dict):
            return ""
        # An index pays only from the second search on.
        if right_slot and right_slot in self._searched:
            items = self._index(right_slot, items).get(self._key(left), ())
        self._searched.add(right_slot)
        return next(filter(None, (self._answer(left, item) for item in items)), "")

    def _kept(self, slot: Slot, operand: Json) -> Json:
        return self._operands.setdefault(slot, operand) if slot else operand

    def _index(self, slot: Slot, items: Json) -> dict[Hashable, list[Json]]:
        if slot not in self._indexes:
            index = self._indexes[slot] = defaultdict(list)
            for item in {repr(item): item for item in items}.values():
                index[self._key(item)].append(item)
        return self._indexes[slot]

    def _key(self, value: Json) -> Hashable:
        """Return a key that is the same for a value and for a text that spells it."""
        if isinstance(value, list):
            return tuple(map(self._key, value))
        if isinstance(value, dict):
            return frozenset((key, self._key(item)) for key, item in value.items())
        meant = spelled(value) if isinstance(value, str) else None
        key: Hashable = self._exact(value) if meant is None else meant
        return key

    def _answer(self, left: Json, right: Json) -> str:
        """Lists and maps count when such texts are all that they differ by."""
        answer = ""
        for one, other in _leaves(left, right):
            if isinstance(one, str) != isinstance(other, str):
                text, value = (one, other) if isinstance(one, str) else (other, one)
                value = self._exact(value)
                if type(value) not in _NAMES or not _equal(spelled(text), value):
                    return ""
                answer = answer or MISMATCH + _NAMES[type(value)]
            elif not _equal(one, other):
                return ""
        return answer


def _leaves(left: Json, right: Json) -> Iterator[tuple[Json, Json]]:
    if isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        for pair in zip(left, right, strict=True):
            yield from _leaves(*pair)
    elif isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
        for key in left:
            yield from _leaves(left[key], right[key])
    else:
        yield left, right


def _equal(one: Json, other: Json) -> bool:
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)
