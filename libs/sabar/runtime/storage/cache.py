"""A cache for what every run reads: keys, routes, connections and definitions."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

FRESH_SECONDS = 1.0
"""A change must reach every replica within 2 seconds, even when its hint is lost."""


class Cache(Generic[K, V]):
    """Load values by key and keep them briefly. Callers share a load, and no error is kept."""

    def __init__(
        self,
        load: Callable[[K], Coroutine[Any, Any, V]],
        *,
        seconds: float = FRESH_SECONDS,
        size: int = 10_000,
    ) -> None:
        self._load = load
        self._seconds = seconds
        self._size = size
        # Not cachetools' TTLCache, whose look-ups took 3% of a run's CPU.
        self._loads = OrderedDict[K, tuple[asyncio.Task[V], float]]()

    async def get(self, key: K) -> V:
        kept, now = self._loads.get(key), time.monotonic()
        load = kept[0] if kept and now < kept[1] else self._begin(key, now)
        self._loads.move_to_end(key)
        return load.result() if load.done() else await asyncio.shield(load)

    def forget(self, key: K) -> None:
        self._loads.pop(key, None)

    def clear(self) -> None:
        self._loads.clear()

    def _begin(self, key: K, now: float) -> "asyncio.Task[V]":
        loads = self._loads
        loads.pop(key, None)
        while loads and (len(loads) >= self._size or next(iter(loads.values()))[1] <= now):
            loads.popitem(last=False)
        load = asyncio.create_task(self._load(key))
        load.add_done_callback(lambda done: self._forget_error(key, done))
        loads[key] = load, now + self._seconds
        return load

    def _forget_error(self, key: K, load: "asyncio.Task[V]") -> None:
        if load.cancelled() or load.exception():
            self._loads.pop(key, None)
