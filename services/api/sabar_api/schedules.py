"""Make a schedule's manual runs and retries obey its `overlap`, as its planned runs do."""

import time
from dataclasses import replace
from datetime import datetime

from sabar.blocks.triggers.timed import TimedTrigger
from sabar.contracts.failures import SabarError
from sabar.contracts.replacements import Skipped
from sabar.runtime.runs.start import RunRequest
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.schedule_progress import progress_in
from sabar.runtime.storage.schedule_states import (
    CLAIM_SECONDS,
    Claim,
    ScheduleState,
    ScheduleStates,
    states_in,
)
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Workflows


class ScheduleBusy(SabarError):
    """Another run has the schedule's turn, for now."""


class ScheduleTurns:
    def __init__(self, states: ScheduleStates, workflows: Workflows, summaries: Summaries) -> None:
        self._states = states
        self._workflows = workflows
        self._summaries = summaries

    async def manual_request(self, workflow: Document, request: RunRequest) -> RunRequest:
        """Give a request its schedule's event and turn, if it starts at a schedule.

        A draft, or a run with an input of its own, is a trial that does not count for the schedule.
        """
        release, node, given = request.release, request.trigger, request.event["body"]
        schedule = release.plan.triggers[node]
        if not isinstance(schedule, TimedTrigger):
            return request
        states, state = self._states, states_in(workflow).get(node)
        if release.version and given in (None, schedule.payload) and not request.conversation:
            state = await states.ensure(workflow, release, node)
            # A repeated request finds its run, and needs no turn.
            if schedule.overlap != "allow" and not await states.id_for(release.org, request.run):
                if state is None:
                    raise SabarError("conflict", "The workflow was published meanwhile. Try again")
                state = await self._claim(release.org, release.name, state.id, request.run)
            request = replace(request, schedule=state.id if state else None)
        progress = progress_in(workflow).get(node)
        previous = progress.last_fired if progress else None
        previous, since = (state.previous(previous), state.since) if state else (previous, None)
        event = request.event | schedule.event(int(time.time()), previous, since)
        return replace(request, event=event if given is None else event | {"body": given})

    async def claim_for_retry(self, head: Head) -> None:
        """Take the turn for a failed run, if it is of a schedule whose runs must not overlap."""
        if found := await self._turn_for(head):
            name, state, since = found
            org, run = head.state.org, head.state.run
            await self._claim(org, name, state.id, run, after_seq=head.seq, since=since)

    async def check_retry(self, head: Head) -> None:
        """Raise if `claim_for_retry` would refuse for good, and take nothing."""
        if found := await self._turn_for(head):
            _refuse_if_covered(*found[1:])

    async def _turn_for(self, head: Head) -> tuple[str, ScheduleState, int | None] | None:
        """Give the workflow and the schedule whose turn a run needs, and its window's start."""
        org, run, origin = head.state.org, head.state.run, head.state.origin
        if origin is None and (start := await self._summaries.stored_start(org, run)):
            origin = start.origin  # It failed before it began.
        if not (origin and "scheduled_at" in origin.event):
            return None
        state_id = await self._states.id_for(org, run)
        if not (state_id and (found := await self._states.find(org, origin.workflow, state_id))):
            return None
        workflow, state = found
        schedule = (await self._workflows.release(workflow)).plan.triggers.get(state.node)
        if not isinstance(schedule, TimedTrigger) or schedule.overlap == "allow":
            return None
        since, source = None, await self._workflows.source(org, origin.definition)
        if "last_success_at" in source and "last_success_at" in origin.event:
            since = int(datetime.fromisoformat(origin.event["last_success_at"]).timestamp())
        return origin.workflow, state, since

    async def _claim(
        self,
        org: str,
        name: str,
        state_id: str,
        run: str,
        *,
        after_seq: int = -1,
        since: int | None = None,
    ) -> ScheduleState:
        """Take the turn. With `since`, only if no run has succeeded for a later time."""
        states = self._states
        while found := await self._states.find(org, name, state_id):
            state, now = found[1], time.time()
            _refuse_if_covered(state, since)
            holder = await states.holder(org, state, now)
            if holder != run and (holder or state.queued):
                busy = f"{holder} has not ended" if holder else "a planned one is about to start"
                message = f"The schedule '{state.node}' has one run at a time, and {busy}"
                raise ScheduleBusy("conflict", f"{message}. Try again once it has ended")
            claim = Claim(run=run, expires=now + CLAIM_SECONDS, after_seq=after_seq)
            wanted = state.model_copy(update={"claim": claim})
            if claimed := await states.replace(org, name, state, wanted):
                return claimed
        raise SabarError("not_found", f"There is no workflow '{name}'")


def _refuse_if_covered(state: ScheduleState, since: int | None) -> None:
    if since is not None and state.since > since:
        raise Skipped(
            "schedule",
            "Another run of this schedule has succeeded since, and a retry would cover "
            "the same time again. Start a new run to cover what is left",
        )
