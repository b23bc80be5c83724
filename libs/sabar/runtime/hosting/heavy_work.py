"""Run a pure function on the event loop if it is quick, and otherwise again in a thread.

It learns which from the function's calls of `contracts.effort.expect`.
"""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from threading import Event, get_ident
from time import clock_gettime, perf_counter, pthread_getcpuclockid, thread_time
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

import structlog

from sabar.contracts.effort import WATCHER, Abandoned

T = TypeVar("T")

_SECONDS_ON_THE_LOOP = 0.005
_SWITCH_SECONDS = 0.0003
_SLICE_SECONDS = 0.001
_REST_SECONDS = 0.004
_MOST_RESTS = 250
_MOST_IDLE_RESTS = 4


def share_the_gil() -> None:
    """Have whoever holds the GIL give it up soon.

    With Python's 5 ms, a working thread starves the loop, which waits after each system call. A
    busy loop also starves Motor's threads, as it takes the GIL back before they wake.
    """
    sys.setswitchinterval(_SWITCH_SECONDS)


def use_resting_threads() -> None:
    """Have `asyncio.to_thread` rest its work too, in this task and those that it starts."""
    asyncio.get_running_loop().set_default_executor(Threads())
    WATCHER.set(_check_own_thread)


def _check_own_thread(microseconds: float) -> None:
    if watcher := Threads.watchers.get(get_ident()):
        watcher.check(microseconds)


class Threads(ThreadPoolExecutor):
    """Threads that note what they work on."""

    at_work: ClassVar[dict[int, dict[str, Any]]] = {}
    """By thread, what a log line would say of its job, such as its run."""
    watchers: ClassVar[dict[int, "_ThreadWatcher"]] = {}

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        about, watcher = structlog.contextvars.get_contextvars(), _ThreadWatcher()

        def job() -> T:
            self.at_work[get_ident()], self.watchers[get_ident()] = about, watcher
            try:
                return fn(*args, **kwargs)
            finally:
                del self.at_work[get_ident()], self.watchers[get_ident()]

        return super().submit(job)


_threads = Threads(4, "heavy")
_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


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
    watcher, context = _ThreadWatcher(), copy_context()
    context.run(WATCHER.set, watcher.check)
    async with _turns.setdefault(org, asyncio.Lock()):
        try:
            return await asyncio.get_running_loop().run_in_executor(_threads, context.run, work)
        finally:
            watcher.abandoned.set()


def _check_deadline(deadline: float, microseconds: float) -> None:
    if perf_counter() + microseconds / 1e6 > deadline:
        raise Abandoned


class _ThreadWatcher:
    """Stops work that nobody awaits, and rests it while the loop is busy.

    Each time that the loop takes the GIL back it waits, and one run needs it hundreds of times.
    """

    def __init__(self) -> None:
        self.abandoned = Event()
        self._loop_clock = pthread_getcpuclockid(get_ident())
        self._loop_seconds = clock_gettime(self._loop_clock)
        self._slice_ends = 0.0
        self._own_seconds: float | None = None

    def check(self, _microseconds: float) -> None:
        if perf_counter() < self._slice_ends:
            return
        # One call into C can last for many slices, and then owes a rest for each.
        worked = 0 if self._own_seconds is None else thread_time() - self._own_seconds
        rests, idle = min(max(int(worked / _SLICE_SECONDS), 1), _MOST_RESTS), 0
        for _ in range(rests):
            before, self._loop_seconds = self._loop_seconds, clock_gettime(self._loop_clock)
            idle = 0 if self._loop_seconds > before else idle + 1
            # A run that waits for MongoDB leaves the loop idle for a moment.
            if idle > min(rests // 10, _MOST_IDLE_RESTS) or self.abandoned.wait(_REST_SECONDS):
                break
        if self.abandoned.is_set():
            raise Abandoned
        self._slice_ends, self._own_seconds = perf_counter() + _SLICE_SECONDS, thread_time()
