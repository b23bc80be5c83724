"""What each schedule remembers of its runs: the last success, whose turn it is, and skipped times.

The states are in their workflow's document, so they outlast runs and go with the workflow.
Publishing never writes them. A run's summary names the state that it counts for in `schedule`.
"""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from typing import Self

from sabar.blocks.triggers.timed import TimedTrigger
from sabar.contracts.base import Relayed
from sabar.contracts.schedules import ScheduleStatus, SkipReason
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.schedule_progress import Progress, progress_in
from sabar.runtime.storage.signals import Signals
from sabar.runtime.storage.summaries import Summaries, new_run_id
from sabar.runtime.storage.workflows import Release, Workflows

CLAIM_SECONDS = 60
_SKIPS_KEPT = 10
_TIMES_LOOKED_BACK = 30
_YEAR = 366 * 86400


class Claim(Relayed):
    """Holds the turn for a run until its summary shows that it has started, or been retried."""

    run: str
    expires: float
    planned_at: int | None = None
    after_seq: int = -1
    """For a retry, where the run's log stood when it had failed."""


class Skip(Relayed):
    first: int
    last: int
    reason: SkipReason
    run: str | None = None


class ScheduleState(Relayed):
    id: str
    """Differs from that of a deleted workflow of the same name, whose runs may still end."""
    node: str
    rule: str
    revision: int = 0
    began_at: int
    """Where the window of its first run begins."""
    last_success: int | None = None
    last_started: int | None = None
    seen_until: int = 0
    """Each planned time up to this one has been queued or skipped."""
    queued: tuple[int, ...] = ()
    """Planned times whose runs are still to be stored."""
    claim: Claim | None = None
    skipped: tuple[Skip, ...] = ()

    @property
    def since(self) -> int:
        return self.began_at if self.last_success is None else self.last_success

    def previous(self, last_fired: int | None) -> int | None:
        return max(filter(None, (last_fired, self.last_started)), default=None)

    def skipping(self, times: Sequence[int], reason: SkipReason, run: str | None = None) -> Self:
        """Return a copy with these times noted as skipped."""
        if not times:
            return self
        first, older = times[0], self.skipped
        # One entry for all that a single run holds up.
        if run and older and (older[0].reason, older[0].run) == (reason, run):
            first, older = older[0].first, older[1:]
        skip = Skip(first=first, last=times[-1], reason=reason, run=run)
        return self.model_copy(update={"skipped": (skip, *older)[:_SKIPS_KEPT]})


def scheduled_run_id(release: Release, node: str, at: int) -> str:
    return new_run_id(release.org, release.key, node, "scheduled", str(at))


def rule_of(schedule: TimedTrigger) -> str:
    """Text that changes with the schedule's times or its `overlap`."""
    return f"{schedule.timetable()} {schedule.overlap}"


def states_in(workflow: Document) -> dict[str, ScheduleState]:
    stored = workflow.get("schedule_states", ())
    return {each["node"]: ScheduleState.model_validate(each) for each in stored}


def statuses_in(workflow: Document) -> dict[str, ScheduleStatus]:
    """Give the status of each published schedule that has fired, by node."""
    published = progress_in(workflow)
    return {
        node: ScheduleStatus.model_validate(
            state.model_dump() | {"last_success_at": state.last_success}
        )
        for node, state in states_in(workflow).items()
        if node in published
    }


class ScheduleStates:
    """Read and change the schedules' states."""

    def __init__(self, workflows: Workflows, summaries: Summaries, signals: Signals) -> None:
        self._workflows = workflows.table
        self._runs = summaries.scheduled
        self._signals = signals

    async def prepare(self) -> None:
        await self._workflows.unscoped.create_index("schedule_states.queued", sparse=True)
        await self._runs.prepare()

    async def id_for(self, org: str, run: str) -> str | None:
        """Give the id of the state that a run counts for, if it is stored and counts for one."""
        return await self._runs.schedule_of(org, run)

    async def find(self, org: str, name: str, id_: str) -> tuple[Document, ScheduleState] | None:
        """Give a state and its workflow, without the draft."""
        workflow = await self._workflows.of(org).get({"name": name}, {"draft": 0}) or {}
        return next(((workflow, s) for s in states_in(workflow).values() if s.id == id_), None)

    async def record_success(self, run: RunState) -> None:
        """Move a schedule's last success up to this run's time, if the run counts for one.

        It goes before the summary says that the run has ended, which lets the next run start and
        retention erase this one.
        """
        origin = run.origin
        if not (run.status == "succeeded" and origin and "scheduled_at" in origin.event):
            return

        async def write() -> None:
            if state_id := await self.id_for(run.org, run.run):
                at = int(datetime.fromisoformat(origin.event["scheduled_at"]).timestamp())
                await self._workflows.of(run.org).update_all(
                    {"name": origin.workflow, "schedule_states.id": state_id},
                    {"$max": {"schedule_states.$.last_success": at}},
                )

        await retry_on_outage(write)

    async def ensure(self, workflow: Document, release: Release, node: str) -> ScheduleState | None:
        """Get or create a published schedule's state. None if that version is gone meanwhile."""
        states, published = states_in(workflow), progress_in(workflow)
        if node in states:
            return states[node]
        schedule = release.plan.triggers[node]
        assert isinstance(schedule, TimedTrigger)
        left = [state for state in states.values() if state.node not in published]
        renamed = next((state for state in left if state.rule == rule_of(schedule)), None)
        same = {"name": release.name, "published.at": workflow["published"]["at"]}
        if renamed:
            # Not `$`, which is ambiguous when a query has two conditions on the list.
            place = f"schedule_states.{list(states).index(renamed.node)}"
            query: Document = {f"{place}.id": renamed.id, f"{place}.node": renamed.node}
            change: Document = {"$set": {f"{place}.node": node}, "$inc": {f"{place}.revision": 1}}
        else:
            state = await self._first_state(workflow, release, schedule, published[node])
            query, change = {}, {"$push": {"schedule_states": state.model_dump()}}
        absent = {"schedule_states.node": {"$ne": node}}
        workflows = self._workflows.of(release.org)
        await workflows.update_all(same | query | absent, change)
        return states_in(await workflows.get(same, {"schedule_states": 1}) or {}).get(node)

    async def replace(
        self, org: str, name: str, old: ScheduleState, new: ScheduleState
    ) -> ScheduleState | None:
        """Store `new` and return it as stored. None if it has changed since `old` was read."""
        same = old.model_dump(include={"id", "revision"})
        if new.claim != old.claim:
            # The run that takes the turn must know of the success that freed it.
            same["last_success"] = old.last_success
        new = new.model_copy(update={"revision": old.revision + 1})
        fields = new.model_dump(exclude={"last_success"})
        changes = {f"schedule_states.$.{key}": value for key, value in fields.items()}
        query = {"name": name, "schedule_states": {"$elemMatch": same}}
        return new if await self._workflows.of(org).update(query, {"$set": changes}) else None

    async def holder(self, org: str, state: ScheduleState, now: float) -> str | None:
        """Find the run that has the schedule's turn: it has not ended, or is about to start."""
        # The claim first: a run that starts between the two reads is then seen by the second.
        claim = state.claim
        is_held = claim and await self._is_valid(org, claim, now)
        if claim and is_held and not await self._runs.has_passed(org, claim.run, claim.after_seq):
            return claim.run
        return await self._runs.unfinished_run(org, state.id)

    async def _is_valid(self, org: str, claim: Claim, now: float) -> bool:
        """A claim lapses in case its maker has died, but not while a retry is on its way."""
        if claim.expires > now:
            return True
        return claim.after_seq >= 0 and await self._signals.any_for(org, claim.run)

    async def _first_state(
        self, workflow: Document, release: Release, schedule: TimedTrigger, progress: Progress
    ) -> ScheduleState:
        node = progress.node
        identity = repr((release.org, release.name, node, workflow["published"]["at"]))
        state_id = hashlib.sha256(identity.encode()).hexdigest()[:24]
        began_at, last_success = schedule.latest_by(progress.next_at - 1), None
        if progress.last_fired is not None:
            # It fired before it had a state. Its latest runs are found by their ids.
            began_at, times = progress.last_fired, [progress.last_fired]
            while len(times) < _TIMES_LOOKED_BACK and times[0] - times[-1] < _YEAR:
                times.append(schedule.latest_by(times[-1] - 1))
            planned = {scheduled_run_id(release, node, at): at for at in times}
            if runs := await self._runs.assign(release.org, list(planned), state_id):
                began_at = schedule.latest_by(min(planned[run] for run in runs) - 1)
                good = (planned[run] for run, status in runs.items() if status == "succeeded")
                last_success = max(good, default=None)
        return ScheduleState(
            id=state_id,
            node=node,
            rule=rule_of(schedule),
            began_at=began_at,
            last_success=last_success,
        )
