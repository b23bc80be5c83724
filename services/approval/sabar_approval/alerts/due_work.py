"""Serve leased work as it falls due, a few at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from sabar.runtime.hosting.outages import retry_on_outage

T = TypeVar("T")


async def serve_when_due(
    due_in: Callable[[], Awaitable[float]],
    lease: Callable[[], Awaitable[T | None]],
    serve: Callable[[T], Coroutine[Any, Any, None]],
    wake: asyncio.Event,
    at_once: int,
) -> None:
    """`due_in` gives the seconds until the next look. Setting `wake` cuts them short."""
    slots = asyncio.Semaphore(at_once)

    def release(_: object) -> None:
        slots.release()
        wake.set()

    async with asyncio.TaskGroup() as group:
        while True:
            await slots.acquire()
            wake.clear()
            wait = await retry_on_outage(due_in)
            if wait <= 0 and (taken := await retry_on_outage(lease)):
                group.create_task(serve(taken)).add_done_callback(release)
                continue
            slots.release()
            with suppress(TimeoutError):
                await asyncio.wait_for(wake.wait(), max(wait, 0.01))
