"""Start queued runs and resume paused ones, under a cap per workflow. The rest stay in MongoDB."""

import asyncio
from contextlib import suppress
from functools import partial

import nats.errors
import structlog

from sabar.contracts.failures import as_too_new
from sabar.contracts.messages import BacklogGrew, StartRun, WakeRun
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import Outage, retry_on_outage
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.dispatcher import Turns
from sabar.runtime.messaging.lanes import Lane
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.summaries.scheduling import backlog_of, parts_of
from sabar_orchestrator.driver import Driver

log = structlog.get_logger()

_BATCH = 64
_BATCHES_AT_ONCE = 16
_STARTS_AT_ONCE = 128
_FULL_PAUSE_SECONDS = 0.05
_RESCAN_SECONDS = 2


def _lane_of(backlog: str) -> Lane:
    org, workflow, _ = parts_of(backlog)
    return Lane(org, workflow)


class Admission:
    """Organisations take turns, then their workflows. None waits for another's runs to start."""

    def __init__(self, summaries: Summaries, driver: Driver, bus: Bus, concurrency: int) -> None:
        self._summaries = summaries
        self._scheduling = summaries.scheduling
        self._driver = driver
        self._bus = bus
        self._concurrency = concurrency
        self._due: set[str] = set()
        self._served: set[str] = set()
        self._held_by: dict[str, set[str]] = {}
        """By a paused workflow's backlog, those of its runs' children, which open with it."""
        self._noticed = asyncio.Event()
        self._batches = Turns(_BATCHES_AT_ONCE)
        self._starts = Turns(_STARTS_AT_ONCE)

    def notice(self, hint: BacklogGrew) -> None:
        backlog = backlog_of(hint.org, hint.workflow)
        self._due.update((backlog, *self._held_by.pop(backlog, ())))
        self._noticed.set()

    async def watch_backlogs(self) -> None:
        """Poll MongoDB for queued runs, in case a hint was lost."""
        while True:
            self._due.update(await retry_on_outage(self._scheduling.backlogs))
            self._noticed.set()
            await asyncio.sleep(_RESCAN_SECONDS)

    async def run(self) -> None:
        """Serve each backlog in a task of its own."""
        self._served.clear()
        async with asyncio.TaskGroup() as group:
            while True:
                for backlog in self._due - self._served:
                    self._served.add(backlog)
                    group.create_task(self._serve(backlog))
                await self._noticed.wait()
                self._noticed.clear()

    async def _serve(self, backlog: str) -> None:
        while backlog in self._due:
            self._due.remove(backlog)
            try:
                async with self._batches.turn(_lane_of(backlog)):
                    started = await retry_on_outage(partial(self.admit, backlog))
            except Exception:  # The other backlogs go on, and the next scan finds this one.
                log.exception("a backlog was not served", backlog=backlog)
                break
            if backlog in self._due and not started:
                # Longer when many are full, or looking at them would take the CPU that they need.
                await asyncio.sleep(_FULL_PAUSE_SECONDS * max(len(self._served) / 8, 1))
        self._served.remove(backlog)

    async def admit(self, backlog: str) -> int:
        """Start as many of a backlog's oldest runs as its cap allows, and give their number."""
        if await self._driver.gate.is_closed(backlog):
            org, _, above = parts_of(backlog)
            if above:
                self._held_by.setdefault(backlog_of(org, above), set()).add(backlog)
            return 0
        lane = _lane_of(backlog)
        waiting = await self._scheduling.oldest_in(backlog, _BATCH)
        if not waiting:
            return 0
        # Counted after the listing: what another replica admits in between is on our list too.
        room = self._concurrency - await self._scheduling.count_running(*lane)
        if room < len(waiting) or len(waiting) == _BATCH:
            self._due.add(backlog)
        if room <= 0:
            return 0
        runs = await self._scheduling.claim(backlog, waiting[:room])
        await asyncio.gather(*(self._start(lane, run) for run in runs))
        return len(runs)

    async def _start(self, lane: Lane, run: Document) -> None:
        try:
            async with self._starts.turn(lane):
                await self._driver.handle(await self._opening_of(run))
        except Exception as error:
            if as_too_new(error):
                await self._offer_to_others(run)
            else:
                # The sweeper wakes it, and then a worker retries it or fails it with a reason.
                log.exception("a run did not start", run_id=run["_id"])

    async def _opening_of(self, run: Document) -> StartRun | WakeRun:
        if "start" in run:
            return await self._summaries.opening_of(run)
        return WakeRun(org=run["org"], run=run["_id"])  # It had begun, and any message resumes it.

    async def _offer_to_others(self, run: Document) -> None:
        """Send a wake, so that a replica that knows the run's blocks starts it."""
        with suppress(Outage, nats.errors.Error):
            await self._bus.send(Queue.STARTS, WakeRun(org=run["org"], run=run["_id"]))
