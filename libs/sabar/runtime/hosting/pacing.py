"""Leave the event loop to small work between the steps that large data makes long."""

import asyncio
import time

_LARGE_BYTES = 1024 * 1024
_LONGEST_REST_SECONDS = 0.1
_STRETCH_SECONDS = 0.001


class Stretches:
    """Cuts a loop of short steps into stretches, between which other work gets its turn."""

    def __init__(self) -> None:
        self._ends = time.monotonic() + _STRETCH_SECONDS

    async def give_way(self) -> None:
        if time.monotonic() > self._ends:
            await asyncio.sleep(0)
            self._ends = time.monotonic() + _STRETCH_SECONDS


class Pacer:
    """Lets long steps start one at a time, each after a rest as long as the one before it.

    Parsing 10 MB cannot be interrupted. A small run needs dozens of turns of the loop, so it
    would take seconds if each of them held such a step.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def give_way(self, size: int) -> None:
        """Call it just before working on `size` bytes. The step lasts until the next `await`."""
        if size > _LARGE_BYTES:
            await self._turn.acquire()
            loop = asyncio.get_running_loop()
            loop.call_soon(self._rest, loop, time.monotonic())

    def _rest(self, loop: asyncio.AbstractEventLoop, began: float) -> None:
        loop.call_later(min(time.monotonic() - began, _LONGEST_REST_SECONDS), self._turn.release)
