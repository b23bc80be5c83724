"""Keep the overflow moving: offer each lane to idle workers, and drop the calls of ended runs."""

import asyncio
import time
from contextlib import suppress

import nats.errors

from sabar.contracts.messages import RunStopped
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import Outage, retry_on_outage
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.received import return_to_queue
from sabar.runtime.storage.overflow import Overflow

_TICK_SECONDS = 1
_OFFERED = 8
_LONGEST_OFFER_SECONDS = 5


class OverflowSweeper:
    def __init__(self, overflow: Overflow, bus: Bus, lease_seconds: float) -> None:
        self._overflow = overflow
        self._bus = bus
        self._lease_seconds = lease_seconds
        self._stopped: dict[str, float] = {}

    def notice(self, stopped: RunStopped) -> None:
        self._stopped[stopped.run] = time.time()

    async def run(self) -> None:
        while True:
            began = time.monotonic()
            await retry_on_outage(self.sweep)
            # It rests at least as long as it worked, however many lanes there are.
            await asyncio.sleep(max(time.monotonic() - began, _TICK_SECONDS))

    async def sweep(self) -> None:
        stopped, self._stopped = self._stopped, {}
        if lines := await self._overflow.lines():
            await self._overflow.drop_calls(stopped)
            await asyncio.gather(*(self._offer(queue, own) for queue, own in lines.items()))

    async def _offer(self, queue: Queue, lines: list[str]) -> None:
        """Return a few messages of each lane that stands still. Whoever gets them fetches more."""
        with suppress(Outage, nats.errors.Error, TimeoutError):  # The other queues go on.
            drained = await self._bus.oldest(queue) - self._lease_seconds / 2
            await self._overflow.recover(queue, drained)
            for line in lines:
                if not await self._overflow.has_moved(line, time.time() - _TICK_SECONDS):
                    offered = await self._overflow.take(line, _OFFERED)
                    async with asyncio.timeout(_LONGEST_OFFER_SECONDS):
                        await return_to_queue(self._bus, offered)
