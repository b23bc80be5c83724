"""Group commit: what arrives during one write goes into the next."""

import asyncio
import contextvars
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar, cast

from sabar.runtime.storage.database import PartlyRefused

T = TypeVar("T")
R = TypeVar("R")

_LARGEST_BATCH = 200
"""A write that outlasts its timeout is sent again whole, so a slow server must get small ones."""
_GATHER_SECONDS, _LONGEST_GATHER_SECONDS = 0.002, 0.015
"""A write costs more CPU than its items, so the next waits this long for each that shared it."""
_LARGEST_BYTES = 2 * 1024 * 1024
_SMALL_BYTES = 16 * 1024
"""Items of up to this size pass the larger ones that a write has no room for."""


class Batcher(Generic[T, R]):
    """Gather the items that callers submit into shared writes, and give each its own result."""

    def __init__(self, write: Callable[[Sequence[T]], Awaitable[Sequence[R]]]) -> None:
        self._write = write
        self._waiting: list[tuple[T, asyncio.Future[R], int]] = []
        self._writer: asyncio.Task[None] | None = None
        self._next_at = 0.0

    async def submit(self, item: T, size: int = 0) -> R:
        """Give the `size` in bytes of an item that may be large."""
        future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future, size))
        if self._writer is None or self._writer.done():
            # The writer serves everyone, so it takes no one's trace or log context.
            self._writer = asyncio.create_task(self._drain(), context=contextvars.Context())
        return await future

    def _take(self) -> list[tuple[T, asyncio.Future[R], int]]:
        batch, passed, room = [], [], _LARGEST_BYTES
        for each in self._waiting:
            if room <= 0 and each[2] > _SMALL_BYTES:
                passed.append(each)
                continue
            batch.append(each)
            room -= each[2]
            if len(batch) == _LARGEST_BATCH:
                break
        self._waiting = passed + self._waiting[len(batch) + len(passed) :]
        return batch

    async def _drain(self) -> None:
        while self._waiting:
            pause = self._next_at - time.monotonic()
            if pause > 0 and len(self._waiting) < _LARGEST_BATCH:
                await asyncio.sleep(pause)
            batch, began = self._take(), time.monotonic()
            results: Sequence[object]
            try:
                results = await self._write([item for item, _, _ in batch])
            except PartlyRefused as error:  # A refused document fails only its own caller.
                results = error.results
            except Exception as error:
                results = [error] * len(batch)
            others = len(batch) - 1  # A caller who is alone never waits.
            self._next_at = began + min(others * _GATHER_SECONDS, _LONGEST_GATHER_SECONDS)
            for (_, future, _), result in zip(batch, results, strict=True):
                if future.done():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(cast(R, result))
