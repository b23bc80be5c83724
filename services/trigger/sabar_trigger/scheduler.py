"""Starting the runs that schedules plan. Every replica does, and the runs' ids keep them single."""

import asyncio
import time

import structlog

from sabar.blocks.schedule import Schedule
from sabar.runtime.database import Document
from sabar.runtime.outages import is_outage, outlast
from sabar.runtime.platform import Platform
from sabar.runtime.schedules import Progress, progress_in
from sabar.runtime.starting import RunRequest, start_run
from sabar.runtime.stores.summaries import new_run_id
from sabar.runtime.stores.workflows import Release

log = structlog.get_logger()

_AT_ONCE = 64


class Scheduler:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._workflows = platform.workflows.table

    async def prepare(self) -> None:
        await self._workflows.everyone.create_index("schedules.next_at", sparse=True)

    async def run(self) -> None:
        while True:
            await outlast(lambda: self.fire_due(int(time.time())))
            await asyncio.sleep(1.01 - time.time() % 1)

    async def fire_due(self, now: int) -> None:
        due = self._workflows.everyone.find({"schedules.next_at": {"$lte": now}}, {"draft": 0})
        while workflows := await due.to_list(_AT_ONCE):
            await asyncio.gather(*(self._fire_workflow(workflow, now) for workflow in workflows))

    async def _fire_workflow(self, workflow: Document, now: int) -> None:
        try:
            release = await self._platform.workflows.release(workflow)
            for progress in progress_in(workflow).values():
                if progress.next_at <= now:
                    await self._fire(release, progress, now)
        except Exception as error:
            # It stays due, and must not hold up the others.
            if not is_outage(error):
                log.exception("a schedule did not fire", workflow=workflow["_id"])

    async def _fire(self, release: Release, progress: Progress, now: int) -> None:
        node, last_fired = progress.node, progress.last_fired
        schedule = release.plan.triggers[node]
        assert isinstance(schedule, Schedule)
        for at in schedule.due(progress.next_at, now):
            run = new_run_id(release.org, release.name, node, "scheduled", str(at))
            request = RunRequest(release, run, node, schedule.event(at, last_fired), bulk=True)
            await start_run(self._platform, "trigger", request)
            last_fired = at
        # After the runs are stored, so a crash in between repeats their ids and loses none.
        # It matches nothing if another replica or a changed schedule has moved the entry on.
        same = progress.model_dump(include={"node", "rule", "next_at"})
        moved = {"next_at": next(schedule.times_after(now)), "last_fired": last_fired}
        await self._workflows.of(release.org).update(
            {"name": release.name, "schedules": {"$elemMatch": same}},
            {"$set": {f"schedules.$.{name}": value for name, value in moved.items()}},
        )
