"""Group commit: what arrives during one write goes into the next."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar, cast

from sabar.runtime.storage.database import PartlyRefused

T = TypeVar("T")
R = TypeVar("R")

_LARGEST_BATCH = 200
"""A write that outlasts its timeout is sent again whole, so a slow server must get small ones."""


class Batcher(Generic[T, R]):
    """Gather the items that callers submit into shared writes, and give each its own result."""

    def __init__(self, write: Callable[[Sequence[T]], Awaitable[Sequence[R]]]) -> None:
        self._write = write
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def submit(self, item: T) -> R:
        future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._writer is None or self._writer.done():
            # The writer serves everyone, so it takes no one's trace or log context.
            self._writer = asyncio.create_task(self._drain(), context=contextvars.Context())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:_LARGEST_BATCH], self._waiting[_LARGEST_BATCH:]
            results: Sequence[object]
            try:
                results = await self._write([item for item, _ in batch])
            except PartlyRefused as error:  # A refused document fails only its own caller.
                results = error.results
            except Exception as error:
                results = [error] * len(batch)
            for (_, future), result in zip(batch, results, strict=True):
                if future.done():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(cast(R, result))
