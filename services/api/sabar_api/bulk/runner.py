"""Work on the bulk jobs, a batch at a time, in turns and at the pace of each workflow."""

import asyncio
import time
from contextlib import suppress
from typing import Literal

import structlog

from sabar.contracts.replacements import Skipped
from sabar.contracts.runs import RunSummary
from sabar.runtime.hosting.outages import is_outage, retry_on_outage
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.runs.replacements.checks import check_summary
from sabar.runtime.runs.replacements.replacer import Replacer
from sabar.runtime.storage.bulk_jobs import BulkJobs, StoredJob
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.summaries.scheduling import backlog_of
from sabar.runtime.storage.workflows import Workflows
from sabar_api.bulk.actions import NotYet, RunActions
from sabar_api.bulk.matches import listing_searches, page_of_matches

log = structlog.get_logger()

_LISTED_AT_ONCE = 1000
_BATCH = 25
_CANCELLED_AT_ONCE = 100
_MOST_QUEUED = 1000
"""A run that arrives meanwhile queues behind no more of a job's replacements than this."""
_WAIT_SECONDS = 0.5


class BulkRunner:
    def __init__(
        self,
        jobs: BulkJobs,
        actions: RunActions,
        summaries: Summaries,
        workflows: Workflows,
        replacer: Replacer,
        settings: Settings,
    ) -> None:
        self._jobs = jobs
        self._actions = actions
        self._summaries = summaries
        self._workflows = workflows
        self._replacer = replacer
        self._settings = settings
        self._noticed = asyncio.Event()

    def notice(self) -> None:
        self._noticed.set()

    async def run(self) -> None:
        idle = self._settings.lease_seconds / 2
        while True:
            self._noticed.clear()
            due = await retry_on_outage(self._jobs.next_due)
            if due is not None and due <= time.time():
                await retry_on_outage(self.advance_due)
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(idle if due is None else min(due - time.time(), idle)):
                    await self._noticed.wait()

    async def finish_replacements(self) -> None:
        """Finish the replacements that a crash cut short, in a job or not."""
        while True:
            if not await retry_on_outage(self._replacer.finish_abandoned):
                await asyncio.sleep(self._settings.lease_seconds)

    async def advance_due(self) -> bool:
        """Do one batch of the job that has waited longest. False if none was due."""
        job = await self._jobs.take(self._settings.lease_seconds)
        if job is None:
            return False
        is_listed = job.searches_done == len(listing_searches(job))
        if job.status == "stopping":
            await self._jobs.end(job, "stopped", listed=is_listed)
        elif not is_listed:
            await self._list(job)
        elif workflows := await self._jobs.pending_workflows(job):
            await self._work(job, workflows)
        else:
            await self._jobs.end(job, "finished", listed=True)
        return True

    async def _list(self, job: StoredJob) -> None:
        """All its runs are listed before any is touched, so what it does changes no match."""
        searches = listing_searches(job)
        runs, cursor = await page_of_matches(
            self._summaries, job, searches[job.searches_done], job.cursor, _LISTED_AT_ONCE
        )
        await self._jobs.add_items(job, runs)
        if job.action == "retry":
            await self._jobs.record(job, {run.id: why for run in runs if (why := _refusal(run))})
        done = job.searches_done + (cursor is None)
        matched = await self._jobs.count_items(job) if done == len(searches) else job.matched
        await self._jobs.release(job, 0, searches_done=done, cursor=cursor, matched=matched)

    async def _work(self, job: StoredJob, workflows: list[str]) -> None:
        """Do a batch of the first workflow that can take one. A paused one holds up no other."""
        waiting: Literal["paused", "busy"] = "paused"
        for workflow in workflows:
            if job.action == "retry" and await self._workflows.is_paused(job.org, workflow):
                continue
            waiting, began = "busy", time.monotonic()
            if await self._do_batch(job, workflow):
                # It rests, since the process also answers requests. A cancel is in a hurry.
                rest = 0 if job.action == "cancel" else (time.monotonic() - began) / 4
                await self._jobs.release(job, min(rest, _WAIT_SECONDS), waiting=None)
                return
        await self._jobs.release(job, _WAIT_SECONDS, waiting=waiting)

    async def _do_batch(self, job: StoredJob, workflow: str) -> bool:
        if (room := await self._room(job, workflow)) <= 0:
            return False
        # The end of a chat's turn lets the next one start, so the latest is cancelled first.
        runs = await self._jobs.pending(job, workflow, room, newest_first=job.action == "cancel")
        if job.action == "retry":
            runs = await self._summaries.replacements.first_in_line(job.org, workflow, runs)
        outcomes: dict[str, Skipped | None] = {}
        await asyncio.gather(*(self._apply(job, run, outcomes) for run in runs))
        await self._jobs.record(job, outcomes)
        return bool(outcomes)

    async def _room(self, job: StoredJob, workflow: str) -> int:
        if job.action == "cancel":
            return _CANCELLED_AT_ONCE
        scheduling, settings = self._summaries.scheduling, self._settings
        if not job.latest:  # A retry starts at once, so the job itself keeps to the cap.
            running = await scheduling.count_running(job.org, workflow)
            return min(settings.workflow_concurrency - running, _BATCH)
        # Half of the backlog stays free, so that no new event is refused for the job's sake.
        most = min(max(settings.max_backlog_runs // 2, 1), _MOST_QUEUED)
        return min(
            most - await scheduling.count_queued(backlog_of(job.org, workflow), most), _BATCH
        )

    async def _apply(self, job: StoredJob, run: str, outcomes: dict[str, Skipped | None]) -> None:
        try:
            await self._actions.apply(job, run)
            outcomes[run] = None
        except Skipped as why:
            outcomes[run] = why
        except NotYet:
            pass
        except Exception as error:
            if not is_outage(error):  # One run must not hold up the job for ever.
                log.exception("a bulk job skipped a run", job=job.id, run_id=run)
                outcomes[run] = Skipped("unreadable", "An error occurred, which Sabar has logged")


def _refusal(run: RunSummary) -> Skipped | None:
    try:
        check_summary(run)
    except Skipped as why:
        return why
    return None
