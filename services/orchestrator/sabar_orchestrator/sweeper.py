"""Wake the runs whose timer is due or whose message was lost, and resend lost signals."""

import asyncio
import time
from collections import deque

import nats.errors

from sabar.contracts.messages import WakeRun
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import Outage, retry_on_outage
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.storage.parked_messages import ParkedMessages
from sabar.runtime.storage.signals import Signals
from sabar.runtime.storage.summaries.scheduling import DueRun, NextCheck, RunScheduling

_TICK_SECONDS = 0.25
_BATCH = 100
_LONGEST_CHECKS = 8
_BEHIND_CHECKS = 240
_READINGS = 256


class Sweeper:
    def __init__(
        self,
        scheduling: RunScheduling,
        signals: Signals,
        parked: ParkedMessages,
        bus: Bus,
        settings: Settings,
    ) -> None:
        self._scheduling = scheduling
        self._signals = signals
        self._parked = parked
        self._bus = bus
        self._settings = settings
        self._readings: deque[tuple[float, dict[Queue, float]]] = deque(maxlen=_READINGS)
        self._held: list[tuple[float, WakeRun, str]] = []
        """The wakes for lost messages, each with the time of its finding and its message's id."""

    async def watch_runs(self) -> None:
        while True:
            began = time.monotonic()
            full = await retry_on_outage(self.sweep_runs) == _BATCH
            # It rests as long as it worked, or it would slow a busy platform down further.
            await asyncio.sleep(min(time.monotonic() - began, 1) if full else _TICK_SECONDS)

    async def watch_signals(self) -> None:
        while True:
            await retry_on_outage(self.sweep_signals)
            await asyncio.sleep(self._settings.lease_seconds / 4)

    async def sweep_runs(self) -> int:
        """Check a batch of the runs that are due, and give their number."""
        now = time.time()
        due = await self._scheduling.due(now, _BATCH)
        if due:
            times = await asyncio.gather(*map(self._drained, Queue))
            drained = dict(zip(Queue, times, strict=True))
            settled = await self._settled(drained)
            # Read second: a message is parked before it leaves its queue.
            parked = await self._parked.runs_among([each.run for each in due])
            checks = (
                self._check(each, drained, settled, now, parked=each.run in parked) for each in due
            )
            await self._scheduling.reschedule(await asyncio.gather(*checks))
        if self._held:
            await self._send_held()
        return len(due)

    async def sweep_signals(self) -> None:
        """Send again each signal that has left its queue without being taken."""
        drained = await self._drained(Queue.RESULTS)
        while signal := await self._signals.take_for_resend(drained):
            await self._bus.send_raw(signal, {})

    async def _drained(self, queue: Queue) -> float:
        """Give a time such that all that was sent earlier has left the queue."""
        # The margin covers the way from a decision to its publishing, and clocks that differ.
        try:
            oldest = await self._bus.oldest(queue)
            if queue == Queue.RESULTS:
                oldest = await self._parked.drained(queue, oldest)
        except (Outage, nats.errors.Error):
            if queue == Queue.RESULTS:
                raise
            return 0  # Nothing counts as lost in it, and the other queues' runs still recover.
        return oldest - self._settings.lease_seconds / 2

    async def _settled(self, drained: dict[Queue, float]) -> dict[Queue, float]:
        """Give the latest reading of the queues whose calls' results have all been handled.

        A wake can overtake a result, whose call would then be made again.
        """
        readings = self._readings
        readings.append((time.time(), drained))
        handled = await self._bus.oldest(Queue.RESULTS)
        return next((reading for at, reading in reversed(readings) if at <= handled), {})

    async def _send_held(self) -> None:
        """Send the wakes that can no longer overtake a result.

        A call that waited in the overflow during a reading looks lost as soon as it has been made.
        """
        handled = await self._bus.oldest(Queue.RESULTS)
        if ready := [(wake, id_) for at, wake, id_ in self._held if at <= handled]:
            parked = await self._parked.runs_among([wake.run for wake, _ in ready])
            wakes = [each for each in ready if each[0].run not in parked]
            await asyncio.gather(*(self._bus.send(Queue.RESULTS, *each) for each in wakes))
            self._held = [each for each in self._held if each[0] > handled]

    async def _check(
        self,
        due: DueRun,
        drained: dict[Queue, float],
        settled: dict[Queue, float],
        now: float,
        *,
        parked: bool,
    ) -> NextCheck:
        """Wake a run if its timer is due or a message of its is lost. A parked one is not lost."""
        timer, gone = due.wake_at or float("inf"), {} if parked else settled
        lost = any(sent < gone.get(queue, 0) for queue, sent in due.waits.items())
        # A call that has long been in its queue is looked at less often. Otherwise each run of
        # a backlog would cost a write every few seconds, and the backlog would feed itself.
        usual = self._settings.check_seconds
        age = now - min(due.waits.values(), default=now)
        later = now + (usual if lost else min(max(age / 2, usual), _LONGEST_CHECKS * usual))
        if not (lost or parked) and any(sent < drained[each] for each, sent in due.waits.items()):
            # It may be lost. That is known once the results that wait now have been handled.
            later = now + min(max(now - drained[Queue.RESULTS], 1), usual)
        if due.is_behind:  # Or a flood into one conversation would be woken whole, again and again.
            later = now + max(age, _BEHIND_CHECKS * usual)
        check_at = later if timer <= now else min(timer, later)
        if not ((lost or timer <= now) and due.woken_at < drained[Queue.RESULTS]):
            return NextCheck(due, check_at)
        # Replicas that sweep at once send the same id, and JetStream keeps one.
        id_ = f"{due.run}/{due.check_at}"
        if lost:
            wake = WakeRun(org=due.org, run=due.run, drained=gone)
            self._held.append((time.time(), wake, f"{id_}/lost"))
        if timer <= now:
            await self._bus.send(Queue.RESULTS, WakeRun(org=due.org, run=due.run), id_)
        return NextCheck(due, check_at, woken_at=now)
