"""A cache for what every run reads: keys, routes, connections and definitions."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from cachetools import TTLCache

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
        self._loads: TTLCache[K, asyncio.Task[V]] = TTLCache(size, seconds)

    async def get(self, key: K) -> V:
        load = self._loads.get(key)
        if load is None:
            load = self._loads[key] = asyncio.create_task(self._load(key))
            load.add_done_callback(lambda done: self._forget_error(key, done))
        return load.result() if load.done() else await asyncio.shield(load)

    def forget(self, key: K) -> None:
        self._loads.pop(key, None)

    def clear(self) -> None:
        self._loads.clear()

    def _forget_error(self, key: K, load: "asyncio.Task[V]") -> None:
        if load.cancelled() or load.exception():
            self._loads.pop(key, None)
