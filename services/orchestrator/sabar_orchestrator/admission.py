"""Starting the runs that nobody waits for, under a cap per workflow. The rest stay in MongoDB."""

import asyncio
import secrets
import time
from contextlib import suppress
from functools import partial

import structlog

from sabar.contracts.messages import BacklogGrew
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.storage.backlogs import backlog_of
from sabar.runtime.storage.database import Document
from sabar_orchestrator.driver import Driver

log = structlog.get_logger()

_BATCH = 64
_FULL_PAUSE_SECONDS = 0.05
_RESCAN_SECONDS = 2


class Admission:
    def __init__(self, platform: Platform, driver: Driver) -> None:
        self._platform = platform
        self._driver = driver
        self._runs = platform.summaries.table.unjournaled
        self._backlogs: set[str] = set()
        self._noticed = asyncio.Event()

    def notice(self, hint: BacklogGrew) -> None:
        self._backlogs.add(backlog_of(hint.org, hint.workflow))
        self._noticed.set()

    async def watch_backlogs(self) -> None:
        """Hints can be lost."""
        while True:
            found = await retry_on_outage(
                lambda: self._runs.distinct("backlog", {"backlog": {"$gt": ""}})
            )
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
        org, _, workflow = backlog.partition("/")
        oldest = self._runs.find(
            {"backlog": backlog}, {"_id": 1}, sort=[("order", 1)], limit=_BATCH
        )
        waiting = [run["_id"] for run in await oldest.to_list(None)]
        if not waiting:
            return 0
        # Counted after the listing: what another replica admits in between is on our list too.
        running = {"org": org, "workflow": workflow, "status": "running"}
        room = self._platform.settings.workflow_concurrency
        room -= await self._runs.count_documents(running)
        if room < len(waiting) or len(waiting) == _BATCH:
            self._backlogs.add(backlog)
        if room <= 0:
            return 0
        runs = await self._claim(backlog, waiting[:room])
        await asyncio.gather(*map(self._start, runs))
        return len(runs)

    async def _claim(self, backlog: str, ids: list[str]) -> list[Document]:
        token = secrets.token_hex(8)
        claim = {"status": "running", "admitter": token}
        await self._runs.update_many(
            {"_id": {"$in": ids}, "backlog": backlog},
            {
                "$set": claim | self._platform.summaries.starting(time.time()),
                "$unset": {"backlog": ""},
            },
        )
        # In the order of arrival, in which their passes then queue under a memory key.
        claimed = await self._runs.find({"_id": {"$in": ids}, "admitter": token}).to_list(None)
        return sorted(claimed, key=lambda run: run["order"])

    async def _start(self, run: Document) -> None:
        try:
            await self._driver.handle(await self._platform.summaries.start_of(run))
        except Exception:
            # The sweeper wakes it, and then the worker loop retries it or fails it with a reason.
            log.exception("a run did not start", run_id=run["_id"])
