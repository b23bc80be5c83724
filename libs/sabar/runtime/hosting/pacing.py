"""Leave the event loop to small work between the steps that large data makes long."""

import asyncio
import time

_LARGE_BYTES = 1024 * 1024
_RESTS_A_STEP = 3
_LONGEST_REST_SECONDS = 1.0
_LOOK_SECONDS = 0.01
_STRETCH_SECONDS = 0.001


class Stretches:
    """Cuts a loop of short steps into stretches, between which other work gets its turn."""

    def __init__(self) -> None:
        self._ends = time.monotonic() + _STRETCH_SECONDS

    async def give_way(self) -> None:
        if time.monotonic() > self._ends:
            await asyncio.sleep(0)
            self._ends = time.monotonic() + _STRETCH_SECONDS


async def rest_after(seconds: float) -> None:
    """Follow a step that held the loop with a rest, for as long as others have work to catch up."""
    await asyncio.sleep(0)
    ends = time.monotonic() + min(_RESTS_A_STEP * seconds, _LONGEST_REST_SECONDS)
    while ends - time.monotonic() > _LOOK_SECONDS:
        before = time.thread_time()
        await asyncio.sleep(_LOOK_SECONDS)
        if time.thread_time() - before < _LOOK_SECONDS / 10:
            return


class Pacer:
    """Lets long steps start one at a time, each after a rest from the one before it.

    Parsing 10 MB cannot be interrupted. A small run needs dozens of turns of the loop, so it
    would take seconds if each of them held such a step.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._resting: asyncio.Task[None] | None = None

    async def give_way(self, size: int) -> None:
        """Call it just before working on `size` bytes. The step lasts until the next `await`."""
        if size > _LARGE_BYTES:
            await self._turn.acquire()
            self._resting = asyncio.create_task(self._rest(time.monotonic()))
            self._resting.add_done_callback(lambda _: self._turn.release())

    async def _rest(self, began: float) -> None:
        await rest_after(time.monotonic() - began)
