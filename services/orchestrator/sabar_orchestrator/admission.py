"""Start the runs that nobody waits for, under a cap per workflow. The rest stay in MongoDB."""

import asyncio
from contextlib import suppress
from functools import partial

import nats.errors
import structlog

from sabar.contracts.failures import as_too_new
from sabar.contracts.messages import BacklogGrew, WakeRun
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import Outage, retry_on_outage
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.summaries.scheduling import backlog_of
from sabar_orchestrator.driver import Driver

log = structlog.get_logger()

_BATCH = 64
_FULL_PAUSE_SECONDS = 0.05
_RESCAN_SECONDS = 2


class Admission:
    def __init__(self, summaries: Summaries, driver: Driver, bus: Bus, concurrency: int) -> None:
        self._summaries = summaries
        self._scheduling = summaries.scheduling
        self._driver = driver
        self._bus = bus
        self._concurrency = concurrency
        self._backlogs: set[str] = set()
        self._noticed = asyncio.Event()

    def notice(self, hint: BacklogGrew) -> None:
        self._backlogs.add(backlog_of(hint.org, hint.workflow))
        self._noticed.set()

    async def watch_backlogs(self) -> None:
        """Poll MongoDB for queued runs, in case a hint was lost."""
        while True:
            found = await retry_on_outage(self._scheduling.backlogs)
            self._backlogs.update(found)
            self._noticed.set()
            await asyncio.sleep(_RESCAN_SECONDS)

    async def run(self) -> None:
        """Workflows take turns, a batch each, so that a flood in one does not hold up another."""
        while True:
            await self._noticed.wait()
            self._noticed.clear()
            backlogs, self._backlogs = self._backlogs, set()
            started = [await retry_on_outage(partial(self.admit, backlog)) for backlog in backlogs]
            if self._backlogs:
                if not any(started):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._noticed.wait(), _FULL_PAUSE_SECONDS)
                self._noticed.set()

    async def admit(self, backlog: str) -> int:
        """Start as many of a backlog's oldest runs as its cap allows, and give their number."""
        org, _, workflow = backlog.partition("/")
        waiting = await self._scheduling.oldest_in(backlog, _BATCH)
        if not waiting:
            return 0
        # Counted after the listing: what another replica admits in between is on our list too.
        room = self._concurrency - await self._scheduling.count_running(org, workflow)
        if room < len(waiting) or len(waiting) == _BATCH:
            self._backlogs.add(backlog)
        if room <= 0:
            return 0
        runs = await self._scheduling.claim(backlog, waiting[:room])
        await asyncio.gather(*map(self._start, runs))
        return len(runs)

    async def _start(self, run: Document) -> None:
        try:
            await self._driver.handle(await self._summaries.start_of(run))
        except Exception as error:
            if as_too_new(error):
                await self._offer_to_others(run)
            else:
                # The sweeper wakes it, and then a worker retries it or fails it with a reason.
                log.exception("a run did not start", run_id=run["_id"])

    async def _offer_to_others(self, run: Document) -> None:
        """Send a wake, so that a replica that knows the run's blocks starts it."""
        with suppress(Outage, nats.errors.Error):
            await self._bus.send(Queue.STARTS, WakeRun(org=run["org"], run=run["_id"]))
