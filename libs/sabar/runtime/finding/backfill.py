"""Build the indexes of the search, and index the runs that were stored without terms."""

import asyncio
import time

import structlog

from sabar.contracts.messages import Origin
from sabar.engine.machine.fold import fold
from sabar.engine.machine.state import RunState
from sabar.runtime.finding.listings import Listings, listing
from sabar.runtime.finding.terms import WITHHELD
from sabar.runtime.hosting.outages import is_server_error, retry_on_outage
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.migrations import RECORD, TABLE
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.summaries import Summaries

log = structlog.get_logger()

_BATCH = 200
_LEASE_SECONDS = 60
_IDLE_SECONDS = 30


class Backfill:
    """Replicas take turns. A batch that two of them do, or that a crash cuts, comes out alike."""

    def __init__(
        self, database: Database, summaries: Summaries, run_log: RunLog, listings: Listings
    ) -> None:
        self._installation = database.table(TABLE).unjournaled
        self._summaries = summaries
        self._log = run_log
        self._listings = listings

    async def run(self) -> None:
        await retry_on_outage(self._summaries.index.build)
        while True:
            if not await retry_on_outage(self.index_batch):
                await asyncio.sleep(_IDLE_SECONDS)

    async def index_batch(self) -> bool:
        """False if no run lacks terms, or another replica is at work."""
        runs = await self._summaries.index.unindexed(_BATCH)
        if not (runs and await self._take_turn()):
            return False
        began = time.monotonic()
        try:
            await self._summaries.index.fill({run: await self._fields(*run) for run in runs})
            # It rests as long as it worked, which leaves MongoDB to the runs.
            await asyncio.sleep(time.monotonic() - began)
        finally:
            await self._installation.update_one(RECORD, {"$unset": {"indexing_until": ""}})
        return True

    async def _take_turn(self) -> bool:
        now = time.time()
        free = RECORD | {"indexing_until": {"$not": {"$gt": now}}}
        taken = {"$set": {"indexing_until": now + _LEASE_SECONDS}}
        return bool((await self._installation.update_one(free, taken)).matched_count)

    async def _fields(self, org: str, run: str) -> Document:
        try:
            return await self._listings.of(org, await self._origin(org, run))
        except Exception as error:
            if is_server_error(error):
                raise
            # Such as a plug-in that is gone, without which the workflow's masks are unknown.
            log.warning("a run's input cannot be indexed", run=run, reason=type(error).__name__)
            return listing({}, {}, {}, WITHHELD)

    async def _origin(self, org: str, run: str) -> Origin:
        origin = await self._logged_origin(org, run)
        if origin is None:
            # The stored start is dropped only once the log has it.
            start = await self._summaries.stored_start(org, run)
            origin = start.origin if start else await self._logged_origin(org, run)
        if origin is None:
            raise LookupError(run)
        return origin

    async def _logged_origin(self, org: str, run: str) -> Origin | None:
        """Read no further than it takes to have the event, and a channel's completed message."""
        state = RunState(org, run)
        async for commit in self._log.read(org, run):
            state = fold(state, commit.facts)
            if state.origin and not state.origin.incoming:
                break
        return state.origin
