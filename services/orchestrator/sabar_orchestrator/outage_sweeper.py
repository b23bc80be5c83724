"""Wake the runs that wait out an outage: one to probe, and then as many as the service takes.

Any number of orchestrators can do so, as each turn is taken from the connection's stored circuit.
"""

import asyncio
import time
from contextlib import suppress

from sabar.contracts.messages import WakeRun
from sabar.contracts.subjects import Queue
from sabar.runtime.circuits.circuit import Circuit
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.storage.connection_health import ConnectionHealth
from sabar.runtime.storage.summaries.outages import OutageWaits, Waiter

_BUSY_TICK_SECONDS = 0.1
_BLOCKED_TICK_SECONDS = 0.4


class OutageSweeper:
    def __init__(
        self, waits: OutageWaits, health: ConnectionHealth, bus: Bus, check_seconds: float
    ) -> None:
        self._waits = waits
        self._health = health
        self._bus = bus
        self._check_seconds = check_seconds

    async def run(self) -> None:
        while True:
            began = time.monotonic()
            self._waits.grew.clear()
            if pause := await retry_on_outage(self.sweep):
                await asyncio.sleep(max(pause, time.monotonic() - began))
            else:
                # Runs that another orchestrator held are found at the next look, if it has died.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._waits.grew.wait(), self._check_seconds)
                await asyncio.sleep(_BUSY_TICK_SECONDS)

    async def sweep(self) -> float | None:
        """Give the turns that are due, and say when to look again. None if no run waits."""
        waiting, circuits = await self._waits.routes(), await self._health.circuits()
        for key, circuit in circuits.items():
            if circuit.is_empty:  # So that calls stop reading it.
                await self._health.change(*key, lambda *_: None)
        pause = _BLOCKED_TICK_SECONDS if waiting else None
        for (org, name), routes in waiting.items():
            circuit, now = circuits.get((org, name)) or Circuit(), time.time()
            if key_to_probe := circuit.route_to_probe(routes, now):
                await self._probe(org, name, key_to_probe)
            for route in routes:
                if circuit.is_flowing(route, now):
                    await self._resume(org, name, route, circuit)
                    pause = _BUSY_TICK_SECONDS
        return pause

    async def _probe(self, org: str, name: str, route: str) -> None:
        def take(circuit: Circuit, now: float) -> bool:
            if is_due := circuit.route_to_probe([route], now) is not None:
                circuit.woken_at = now
            return is_due

        waiters = await self._waits.next_in_line(org, f"{name}/{route}", 1, to_probe=True)
        if waiters and (await self._health.change(org, name, take))[1]:
            await self._wake(org, f"{name}/{route}", waiters, 1)

    async def _resume(self, org: str, name: str, route: str, seen: Circuit) -> None:
        # One more than there is room for shows whether a queue is left.
        most = seen.room(route, time.time())
        waiters = await self._waits.next_in_line(org, f"{name}/{route}", most + 1)
        waiting = sum(each.calls for each in waiters)
        _, calls = await self._health.change(
            org, name, lambda circuit, now: circuit.take_turns(route, waiting, now)
        )
        await self._wake(org, f"{name}/{route}", waiters, calls)

    async def _wake(self, org: str, turn: str, waiters: list[Waiter], calls: int) -> None:
        wakes: dict[Waiter, WakeRun] = {}
        for waiter in waiters:
            if (given := min(waiter.calls, calls)) > 0:
                wakes[waiter] = WakeRun(org=org, run=waiter.run, turns={turn: given})
            calls -= given
        if wakes:
            await self._waits.mark_woken(list(wakes))
            await asyncio.gather(*(self._bus.send(Queue.RESULTS, each) for each in wakes.values()))
