"""Let pure code announce work whose cost depends on a user's data.

No result depends on it. It lets the caller, which has a clock, move the work off its event loop.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_ITEMS_AT_A_TIME = 2000

WATCHER: ContextVar[Callable[[float], None] | None] = ContextVar("effort", default=None)


class Abandoned(BaseException):
    """The caller gave this try up. Not an Exception, so that no handler takes it for a failure."""


def expect(microseconds: float = 0) -> None:
    """Say roughly how long the next piece of work takes. Raises Abandoned if it must not run."""
    if watcher := WATCHER.get():
        watcher(microseconds)


def announcing(items: Sequence[T]) -> Iterable[T]:
    """The items, for a loop that does very little with each."""
    return items if len(items) <= _ITEMS_AT_A_TIME else _in_stretches(items)


def _in_stretches(items: Sequence[T]) -> Iterator[T]:
    for start in range(0, len(items), _ITEMS_AT_A_TIME):
        expect()
        yield from items[start : start + _ITEMS_AT_A_TIME]
