"""Start the runs that timed triggers plan. Every replica does; the runs' ids prevent doubles."""

import asyncio
import time

import structlog

from sabar.blocks.triggers.timed import TimedTrigger
from sabar.contracts.failures import TooNew
from sabar.runtime.hosting.outages import is_outage, retry_on_outage
from sabar.runtime.runs.start import RunRequest, RunStarter
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.pauses import pauses_in
from sabar.runtime.storage.schedule_progress import Progress, progress_in
from sabar.runtime.storage.schedule_states import (
    CLAIM_SECONDS,
    Claim,
    ScheduleState,
    ScheduleStates,
    scheduled_run_id,
    states_in,
)
from sabar.runtime.storage.workflows import Release, Workflows
from sabar_trigger.schedule_overlap import after_publishing, with_due_times, with_paused_times

log = structlog.get_logger()

_AT_ONCE = 64


def due_query(now: int) -> Document:
    queued = {"schedule_states.queued": {"$gt": 0}, "pauses.current": None}
    return {"$or": [{"schedules.next_at": {"$lte": now}}, queued]}


class Scheduler:
    def __init__(self, workflows: Workflows, states: ScheduleStates, starter: RunStarter) -> None:
        self._workflows = workflows
        self._states = states
        self._starter = starter

    async def prepare(self) -> None:
        await self._workflows.table.unscoped.create_index("schedules.next_at", sparse=True)
        await self._states.prepare()

    async def run(self) -> None:
        while True:
            await retry_on_outage(lambda: self.fire_due(int(time.time())))
            await asyncio.sleep(1.01 - time.time() % 1)

    async def fire_due(self, now: int) -> None:
        due = self._workflows.table.unscoped.find(due_query(now), {"draft": 0})
        while workflows := await due.to_list(_AT_ONCE):
            await asyncio.gather(*(self._fire_workflow(workflow, now) for workflow in workflows))

    async def _fire_workflow(self, workflow: Document, now: int) -> None:
        try:
            release = await self._workflows.release(workflow)
            states, published = self._states, progress_in(workflow)
            pause = pauses_in(workflow).current
            for node, progress in published.items():
                state = await states.ensure(workflow, release, node)
                if state and pause:
                    await self._pass_over(release, progress, state, now, pause.at)
                elif state and (progress.next_at <= now or state.queued):
                    await self._fire(release, progress, state, now)
            for node, state in states_in(workflow).items():
                if state.queued and node not in published:
                    emptied = after_publishing(state, None)
                    await states.replace(release.org, release.name, state, emptied)
        except TooNew:
            pass  # It stays due for a replica that has its blocks.
        except Exception as error:
            # It stays due, and must not hold up the others.
            if not is_outage(error):
                log.exception("a schedule did not fire", workflow=workflow["_id"])

    async def _fire(
        self, release: Release, progress: Progress, old: ScheduleState, now: int
    ) -> None:
        """Start a schedule's due runs. If its state changes meanwhile, the next tick goes on."""
        node, last_fired = progress.node, progress.last_fired
        schedule = release.plan.triggers[node]
        assert isinstance(schedule, TimedTrigger)
        states, allows = self._states, schedule.overlap == "allow"
        holder = None if allows else await states.holder(release.org, old, now)
        state = after_publishing(old, schedule)
        state = with_due_times(state, schedule, progress.next_at, now, holder)
        run = scheduled_run_id(release, node, state.queued[0]) if state.queued else None
        # The turn is taken before the run is stored, as replicas may differ on whether it is free.
        if run and holder is None:
            claim = Claim(run=run, expires=now + CLAIM_SECONDS, planned_at=state.queued[0])
            holder, state = run, state.model_copy(update={"claim": claim})
        if state != old:
            if (stored := await states.replace(release.org, release.name, old, state)) is None:
                return
            state = stored
            _log_skip(release, old, state)
        if run and holder == run:
            at = state.queued[0]
            await self._start(release, schedule, state, at, state.previous(last_fired))
            started = state.model_copy(update={"queued": state.queued[1:], "last_started": at})
            await states.replace(release.org, release.name, state, started)
        if progress.next_at > now:
            return
        for at in schedule.due(progress.next_at, now) if allows else ():
            await self._start(release, schedule, state, at, state.previous(last_fired))
            last_fired = at
        # After the runs are stored, so a crash in between repeats their ids and loses none.
        await self._move_on(release, schedule, progress, now, last_fired)

    async def _pass_over(
        self, release: Release, progress: Progress, old: ScheduleState, now: int, paused_at: float
    ) -> None:
        """Note a paused schedule's due times, and start no run."""
        if progress.next_at > now:
            return
        schedule = release.plan.triggers[progress.node]
        assert isinstance(schedule, TimedTrigger)
        state = after_publishing(old, schedule)
        state = with_paused_times(state, schedule, progress.next_at, now, paused_at)
        if state == old or await self._states.replace(release.org, release.name, old, state):
            await self._move_on(release, schedule, progress, now, progress.last_fired)

    async def _move_on(
        self,
        release: Release,
        schedule: TimedTrigger,
        progress: Progress,
        now: int,
        last_fired: int | None,
    ) -> None:
        # It matches nothing if another replica or a changed schedule has moved the entry on.
        same = progress.model_dump(include={"node", "rule", "next_at"})
        moved = {"next_at": next(schedule.times_after(now)), "last_fired": last_fired}
        await self._workflows.table.of(release.org).update(
            {"name": release.name, "schedules": {"$elemMatch": same}},
            {"$set": {f"schedules.$.{name}": value for name, value in moved.items()}},
        )

    async def _start(
        self,
        release: Release,
        schedule: TimedTrigger,
        state: ScheduleState,
        at: int,
        previous: int | None,
    ) -> None:
        run = scheduled_run_id(release, state.node, at)
        event = schedule.event(at, previous, state.since)
        request = RunRequest(release, run, state.node, event, bulk=True, schedule=state.id)
        await self._starter.start("trigger", request)


def _log_skip(release: Release, old: ScheduleState, new: ScheduleState) -> None:
    if new.skipped != old.skipped:
        about = {"org": release.org, "workflow": release.name, "node": new.node}
        log.warning("a schedule skipped a time", **about, reason=new.skipped[0].reason)
