"""Lease each poll trigger that is due, poll it, and set when it is next due."""

import asyncio
import time
from contextlib import suppress
from functools import partial

import structlog
from cachetools import TTLCache

from sabar.blocks.base import Catalog
from sabar.blocks.triggers.poll import PollTrigger
from sabar.contracts.failures import Failure, SabarError, TooNew
from sabar.runtime.hosting.outages import is_outage, retry_on_outage
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.polls.timers import PollLease, PollTimers
from sabar.runtime.storage.workflows import Workflows
from sabar_tool_executor.polls.poll import PollRunner

log = structlog.get_logger()

_AT_ONCE = 64
_IDLE_SECONDS = 1
_FIRST_RETRY_SECONDS = 60
_LONGEST_RETRY_SECONDS = 300
_DAY = 86400


def retry_delay(every: float, failures: int, retry_after: float | None) -> float:
    """Seconds until the next try. It doubles with each failure, and a server may ask for more."""
    doubled = min(every, _FIRST_RETRY_SECONDS) * 2.0 ** min(failures - 1, 30)
    return max(min(doubled, max(every, _LONGEST_RETRY_SECONDS)), min(retry_after or 0, _DAY))


class Poller:
    def __init__(
        self, timers: PollTimers, workflows: Workflows, catalog: Catalog, runner: PollRunner
    ) -> None:
        self._timers = timers
        self._workflows = workflows
        self._runner = runner
        self._types = [name for name, block in catalog.items() if issubclass(block, PollTrigger)]
        self._long_polls = {
            name
            for name, block in catalog.items()
            if issubclass(block, PollTrigger) and block.long_polls
        }
        self._unloadable: TTLCache[str, bool] = TTLCache(1000, 60)
        """Definitions that need a block, setting or connection kind that this replica lacks."""
        self._wake = asyncio.Event()
        self._under_way: set[asyncio.Task[None]] = set()
        """Without the long polls, which mostly wait."""

    async def prepare(self) -> None:
        await self._timers.prepare()

    async def run(self) -> None:
        if not self._types:
            await asyncio.Future()
        async with asyncio.TaskGroup() as polls:
            while True:
                self._wake.clear()
                room = _AT_ONCE - len(self._under_way)
                leases = await retry_on_outage(partial(self._claim, room)) if room else []
                for lease in leases:
                    task = polls.create_task(self.serve(lease))
                    if lease.type not in self._long_polls:
                        self._under_way.add(task)
                        task.add_done_callback(self._under_way.discard)
                if len(leases) == room:  # More may be due.
                    if len(self._under_way) == _AT_ONCE:
                        await asyncio.wait(self._under_way, return_when=asyncio.FIRST_COMPLETED)
                    continue
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), _IDLE_SECONDS)

    async def claim(self) -> PollLease | None:
        """Lease a due trigger that this replica can run."""
        return next(iter(await self._claim(1)), None)

    async def _claim(self, most: int) -> list[PollLease]:
        return await self._timers.claim(self._types, self._unloadable, most)

    def _wake_at(self, due: float) -> None:
        """Be on time for a poll that comes soon. The others wait to share a claim."""
        if (seconds := due - time.time()) < 2 * _IDLE_SECONDS:
            asyncio.get_running_loop().call_later(max(seconds, 0) + 0.002, self._wake.set)

    async def serve(self, lease: PollLease) -> None:
        """Poll while the lease holds. If this fails, the lease lapses and the poll is repeated."""
        try:
            async with asyncio.TaskGroup() as tasks:
                poll = tasks.create_task(self._poll(lease))
                renewal = tasks.create_task(self._renew_until_lost(lease))
                await asyncio.wait((poll, renewal), return_when=asyncio.FIRST_COMPLETED)
                poll.cancel()
                renewal.cancel()
            if not poll.cancelled():
                await self._timers.release(lease, *poll.result())
                self._wake_at(poll.result()[0])
        except* Exception as errors:
            if not all(map(is_outage, errors.exceptions)):
                log.exception("a poll was cut off", workflow=lease.workflow["_id"], node=lease.node)

    async def _renew_until_lost(self, lease: PollLease) -> None:
        while True:
            await asyncio.sleep(self._timers.lease_seconds / 4)
            if not await retry_on_outage(lambda: self._timers.renew(lease)):
                return

    async def _poll(self, lease: PollLease) -> tuple[float, Document]:
        """When the trigger is next due, and what has changed in its status."""
        began = time.time()
        try:
            release = await self._workflows.release(lease.workflow)
        except (SabarError, TooNew):
            return self._leave_to_others(lease)
        trigger = release.plan.triggers.get(lease.node)
        if not isinstance(trigger, PollTrigger):
            return self._leave_to_others(lease)
        try:
            result = await self._runner.poll(release, lease.node)
        except TooNew:
            return self._leave_to_others(lease)
        except SabarError as error:
            return _after_failure(lease, trigger, error.failure)
        if result is None:
            return began, {}
        status = {
            "last_polled_at": time.time(),
            "error": None,
            "failures": 0,
            "since": result.checkpoint.since,
            "restarted": result.checkpoint.restarted,
            "moved_at": result.checkpoint.moved_at,
            "skipped": [item.model_dump(mode="json") for item in result.checkpoint.skipped],
        }
        return time.time() if result.more else began + trigger.every, status

    def _leave_to_others(self, lease: PollLease) -> tuple[float, Document]:
        self._unloadable[lease.workflow["published"]["definition"]] = True
        return lease.was_due, {}


def _after_failure(
    lease: PollLease, trigger: PollTrigger, failure: Failure
) -> tuple[float, Document]:
    now, failures = time.time(), lease.failures + 1
    log.warning("a poll failed", workflow=lease.workflow["_id"], node=lease.node, code=failure.code)
    error = failure.model_dump(include={"code", "message"})
    due = now + retry_delay(trigger.every, failures, failure.retry_after)
    return due, {"last_polled_at": now, "error": error, "failures": failures}
