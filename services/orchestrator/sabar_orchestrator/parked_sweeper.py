"""Send parked messages again, and fail the runs whose messages no replica ever takes."""

import asyncio

import structlog

from sabar.contracts.messages import FailRun
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.messaging.bus import PARKED_HEADER, Bus
from sabar.runtime.storage.parked_messages import ParkedMessage, ParkedMessages
from sabar.runtime.storage.signals import Signals

log = structlog.get_logger()

_TICK_SECONDS = 0.5


class ParkedSweeper:
    def __init__(
        self, parked: ParkedMessages, signals: Signals, bus: Bus, settings: Settings
    ) -> None:
        self._parked = parked
        self._signals = signals
        self._bus = bus
        self._settings = settings

    async def run(self) -> None:
        while True:
            await retry_on_outage(self.sweep)
            await asyncio.sleep(_TICK_SECONDS)

    async def sweep(self) -> None:
        while overdue := await self._parked.refused_for(self._settings.upgrade_wait_seconds):
            await self._give_up(overdue)
        for queue in await self._parked.due_queues():
            oldest = await self._parked.drained(queue, await self._bus.oldest(queue))
            drained = oldest - self._settings.lease_seconds / 2
            while due := await self._parked.take_due(queue, drained):
                await self._bus.send_raw(due.message, {PARKED_HEADER: due.id})

    async def _give_up(self, parked: ParkedMessage) -> None:
        message = parked.message
        log.error("no replica took a message", run_id=message.run, reason=parked.reason.message)
        notice = FailRun(org=message.org, run=message.run, failure=parked.reason)
        await self._bus.send(Queue.RESULTS, notice)
        await self._signals.abandon(message)
        await self._parked.remove(message.org, parked.id)
