"""Run a pure function on the event loop if it is quick, and otherwise again in a thread.

It learns which from the function's calls of `contracts.effort.expect`.
"""

import asyncio
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from threading import Event
from time import perf_counter
from typing import TypeVar
from weakref import WeakValueDictionary

from sabar.contracts.effort import WATCHER, Abandoned

T = TypeVar("T")

_SECONDS_ON_THE_LOOP = 0.005
_SWITCH_SECONDS = 0.0002
"""The loop waits this long for the GIL after each system call. Python's 5 ms would starve it."""

_threads = ThreadPoolExecutor(4, "heavy")
_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
_intervals: Counter[float] = Counter({sys.getswitchinterval(): 1})


async def computed(org: str, work: Callable[[], T]) -> T:
    """The result of `work`, which must have no effect, as a first try may be cut short."""
    token = WATCHER.set(partial(_check_deadline, perf_counter() + _SECONDS_ON_THE_LOOP))
    try:
        return work()
    except Abandoned:
        pass
    finally:
        WATCHER.reset(token)
    return await in_thread(org, work)


async def in_thread(org: str, work: Callable[[], T]) -> T:
    """Run work that is known to be long. An organisation has one thread at a time."""
    abandoned, context = Event(), copy_context()
    context.run(WATCHER.set, partial(_check_wanted, abandoned))
    async with _turns.setdefault(org, asyncio.Lock()):
        try:
            with _quick_switches():
                return await asyncio.get_running_loop().run_in_executor(_threads, context.run, work)
        finally:
            abandoned.set()


def _check_deadline(deadline: float, microseconds: float) -> None:
    if perf_counter() + microseconds / 1e6 > deadline:
        raise Abandoned


def _check_wanted(abandoned: Event, _: float) -> None:
    if abandoned.is_set():
        raise Abandoned


@contextmanager
def _quick_switches() -> Iterator[None]:
    """Only meanwhile: at other times they would cost CPU, between the loop and Motor's threads."""
    _intervals[_SWITCH_SECONDS] += 1
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        _intervals[_SWITCH_SECONDS] -= 1
        sys.setswitchinterval(min(+_intervals))
