"""Let other threads run while CEL copies a large value, which takes it a second for each million.

It does so in one call that holds the GIL, and asks each value first whether it is an integer.
Where a Python method answers that, the interpreter can switch threads.
"""

from collections.abc import Callable
from itertools import count
from typing import Any

from sabar.contracts.base import Json
from sabar.contracts.effort import expect

VALUES_A_PAUSE = 2000


class _Pause:
    __slots__ = ()

    def __index__(self) -> int:
        # CEL ignores any error here, and an abandoned try stops at its next announcement.
        expect()
        raise TypeError


_PAUSING: dict[type, Callable[[Any], Any]] = {
    kind: type(kind.__name__, (_Pause, kind), {}) for kind in (str, float, list, dict)
}


def with_pauses(value: Json) -> Json:
    """An equal value, for CEL alone."""
    seen = count(1)

    def copied(item: Json) -> Json:
        if (kind := type(item)) is list:
            item = [copied(each) for each in item]
        elif kind is dict:
            item = {key: copied(each) for key, each in item.items()}
        elif kind not in _PAUSING:
            return item  # CEL reads integers, booleans and null ten times faster.
        if next(seen) % VALUES_A_PAUSE:
            return item
        expect()
        return _PAUSING[kind](item)

    return copied(value)


def pausing(function: Callable[..., Json]) -> Callable[..., Json]:
    """The function, with pauses in the lists that it gives."""

    def paused(*arguments: Json) -> Json:
        result = function(*arguments)
        return with_pauses(result) if isinstance(result, list) else result

    return paused
