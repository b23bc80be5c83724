"""Compare integers beyond CEL's 64 bits, which it would round to the same double."""

import math
from collections.abc import Iterable, Iterator

from sabar.contracts.base import Json
from sabar.contracts.effort import announcing

_LEAST, _MOST = -(2**63), 2**64 - 1


class BigIntegers:
    """Gives each such integer a double of its own, in the same order, so that they compare exactly.

    Raises OverflowError for one that is too large for a double.
    """

    def __init__(self, values: Iterable[Json]) -> None:
        found = sorted(set(_big_in(values)), key=abs)
        self._doubles: dict[int, float] = {}
        last = {True: float(_MOST), False: float(_LEAST)}
        for number in found:
            following = math.nextafter(last[number > 0], math.copysign(math.inf, number))
            last[number > 0] = self._doubles[number] = max(float(number), following, key=abs)
        self._integers = {double: number for number, double in self._doubles.items()}

    def as_doubles(self, value: Json) -> Json:
        if not self._doubles:
            return value
        if isinstance(value, dict):
            return {key: self.as_doubles(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.as_doubles(item) for item in value]
        return self._doubles.get(value, value) if isinstance(value, int) else value

    def exact(self, value: Json) -> Json:
        """The integer that a double stands for. Any other value is returned as it is."""
        return self._integers.get(value, value) if isinstance(value, float) else value


def _big_in(values: Iterable[Json]) -> Iterator[int]:
    level = list(values)
    while level:
        below: list[Json] = []
        for value in announcing(level):
            if type(value) is int:
                if not _LEAST <= value <= _MOST:
                    yield value
            elif type(value) is dict:
                below += value.values()
            elif type(value) is list:
                below += value
        level = below
