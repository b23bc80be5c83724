"""Measure the memory that a run's state takes, and check a run against its limits."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from functools import partial
from sys import getsizeof
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple
from pydantic import BaseModel
from rpds import HashTrieMap, List

from sabar.contracts.effort import expect
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import MB, Limits
from sabar.engine.machine.records import replace
from sabar.runtime.hosting.heavy_work import in_thread
from sabar.runtime.storage.run_log import Head

_LONG_TEXT = 200
_WORTH_WEIGHING = 8 * MB
_MAP_ENTRY = 100


class Scale:
    """Adds up the bytes of objects and of all that they hold. What they share counts once."""

    def __init__(self, enough: int) -> None:
        self.total = 0
        self._enough = enough
        self._seen: set[int] = set()

    def add(self, objects: Iterable[object]) -> int:
        """Give the total, which stops growing past `enough`. The caller must keep the objects."""
        pending, seen, total = list(objects), self._seen, self.total
        while pending and total <= self._enough:
            each = pending.pop()
            if each is None or isinstance(each, int):
                continue
            if isinstance(each, float) or (isinstance(each, str) and len(each) < _LONG_TEXT):
                total += getsizeof(each)
            elif id(each) not in seen:
                expect()
                seen.add(id(each))
                total += getsizeof(each) + _push_parts(each, pending)
        self.total = total
        return total


def _push_parts(whole: Any, pending: list[object]) -> int:
    """List what an object holds. Gives those of its own bytes that `getsizeof` does not see."""
    if isinstance(whole, dict):
        pending += whole.values()
        return sum(len(key) for key in whole if isinstance(key, str))
    if isinstance(whole, list | tuple | frozenset | List):
        pending += whole
    elif isinstance(whole, BaseModel):
        pending += whole.__dict__.values()
        return getsizeof(whole.__dict__) + getsizeof(whole.model_fields_set)
    elif isinstance(whole, Struct):
        pending += astuple(whole)
    elif isinstance(whole, HashTrieMap):
        pending += whole.values()
        return _MAP_ENTRY * len(whole)
    elif is_dataclass(whole):
        pending += (getattr(whole, each.name) for each in fields(whole))
    return 0


async def weighed(head: Head, limits: Limits) -> Head:
    """Measure a head if it may have doubled or passed the limit, so that most never are."""
    if head.weight <= min(2 * head.weighed + _WORTH_WEIGHING, limits.max_state_bytes):
        return head
    scale = Scale(limits.max_state_bytes)
    weight = await in_thread(head.state.org, partial(scale.add, [head.state]))
    return replace(head, weight=weight, weighed=weight)


def excess_of(head: Head, limits: Limits) -> SabarError | None:
    """The limit that a weighed run is over, if any."""
    if head.size > limits.max_run_bytes:
        return limits.exceeded("max_run_bytes", "What the run has stored")
    if head.weighed > limits.max_state_bytes:
        return limits.exceeded("max_state_bytes", "What the run holds at one time")
    return None
