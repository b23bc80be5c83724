"""Wake the runs that wait for a connection, once it has been changed or deleted.

It compares what is stored, so neither a crash nor a change that races with a call loses a wake.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from sabar.contracts.messages import Message, WakeRun
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.storage.cache import FRESH_SECONDS
from sabar.runtime.storage.summaries.held import HeldRuns

ChangedAt = Callable[[str, str], Awaitable[float | None]]
"""When an organisation's connection was last changed. None if it does not exist."""

_ALERT_TICK_SECONDS = 0.5
_REST_SECONDS = 0.05


class ConnectionSweeper:
    def __init__(self, held: HeldRuns, changed_at: ChangedAt, bus: Bus, settings: Settings) -> None:
        self._held = held
        self._changed_at = changed_at
        self._bus = bus
        self._check_seconds = settings.check_seconds
        # A call sent just after a change may not have seen it: caches lag, and clocks differ.
        self._margins = (0, FRESH_SECONDS, FRESH_SECONDS + settings.lease_seconds / 2)
        self._noticed = asyncio.Event()
        self._alert_until = 0.0

    def notice(self, _: Message) -> None:
        """Look now, and often for a while, as an earlier failure may still be on its way."""
        self._alert_until = time.monotonic() + self._margins[-1] + 2 * _ALERT_TICK_SECONDS
        self._noticed.set()

    async def run(self) -> None:
        while True:
            began = time.monotonic()
            self._noticed.clear()
            await retry_on_outage(self.sweep)
            await asyncio.sleep(max(time.monotonic() - began, _REST_SECONDS))
            pause = _ALERT_TICK_SECONDS if began < self._alert_until else self._check_seconds
            with suppress(TimeoutError):
                await asyncio.wait_for(self._noticed.wait(), pause)

    async def sweep(self) -> None:
        for org, name in await self._held.connections():
            now = time.time()
            changed = await self._changed_at(org, name)
            before = now if changed is None else self._seen_by(changed, now)
            async for run, seq in self._held.sent_before(org, name, before):
                wake = WakeRun(org=org, run=run, changed={name.partition("/")[0]: before})
                # Later sweeps and other replicas send the same id, and JetStream keeps one.
                id_ = f"{run}/held/{seq}/{name}/{changed and before}"
                await self._bus.send(Queue.RESULTS, wake, id_)

    def _seen_by(self, changed: float, now: float) -> float:
        """Give the time before which calls are due again. It is past, so no call loops."""
        passed = (changed + margin for margin in self._margins if changed + margin <= now)
        return max(passed, default=0)
