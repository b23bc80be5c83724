"""Running a schedule by hand and retrying its runs, in turn with the runs that it plans."""

import time
from dataclasses import replace
from datetime import datetime

from sabar.blocks.triggers.timed import TimedTrigger
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.platform import Platform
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


async def by_hand(platform: Platform, workflow: Document, request: RunRequest) -> RunRequest:
    """The request with a schedule's event, if it starts at one.

    A draft, or a run with an input of its own, is a trial that does not count for the schedule.
    """
    release, node, given = request.release, request.trigger, request.event["body"]
    schedule = release.plan.triggers[node]
    if not isinstance(schedule, TimedTrigger):
        return request
    states, state = ScheduleStates(platform, release.org), states_in(workflow).get(node)
    if release.version and given in (None, schedule.payload) and not request.conversation:
        state = await states.ensure(workflow, release, node)
        # A repeated request finds its run, and needs no turn.
        if schedule.overlap != "allow" and not await states.id_for(request.run):
            if state is None:
                raise SabarError("conflict", "The workflow was published meanwhile. Try again")
            state = await _claim(platform, release.org, release.name, state.id, request.run)
        request = replace(request, schedule=state.id if state else None)
    progress = progress_in(workflow).get(node)
    previous = progress.last_fired if progress else None
    previous, since = (state.previous(previous), state.since) if state else (previous, None)
    event = request.event | schedule.event(int(time.time()), previous, since)
    return replace(request, event=event if given is None else event | {"body": given})


async def claim_for_retry(platform: Platform, head: Head) -> None:
    """Take the turn for a failed run, if it is of a schedule whose runs must not overlap."""
    org, run, origin = head.state.org, head.state.run, head.state.origin
    if origin is None and (start := await platform.summaries.stored_start(org, run)):
        origin = start.origin  # It failed before it began.
    if not (origin and "scheduled_at" in origin.event):
        return
    state_id = await ScheduleStates(platform, org).id_for(run)
    if not (state_id and (found := await _find(platform, org, origin.workflow, state_id))):
        return
    workflow, state = found
    schedule = (await platform.workflows.release(workflow)).plan.triggers.get(state.node)
    if not isinstance(schedule, TimedTrigger) or schedule.overlap == "allow":
        return
    since, source = None, await platform.workflows.source(org, origin.definition)
    if "last_success_at" in source and "last_success_at" in origin.event:
        since = int(datetime.fromisoformat(origin.event["last_success_at"]).timestamp())
    await _claim(platform, org, origin.workflow, state_id, run, after_seq=head.seq, since=since)


async def _claim(
    platform: Platform,
    org: str,
    name: str,
    state_id: str,
    run: str,
    *,
    after_seq: int = -1,
    since: int | None = None,
) -> ScheduleState:
    """With `since`, only if no run has succeeded for a later time."""
    states = ScheduleStates(platform, org)
    while found := await _find(platform, org, name, state_id):
        state, now = found[1], time.time()
        if since is not None and state.since > since:
            raise SabarError(
                "conflict",
                "Another run of this schedule has succeeded since, and a retry would cover the "
                "same time again. Start a new run to cover what is left",
            )
        holder = await states.holder(state, now)
        if holder != run and (holder or state.queued):
            busy = f"{holder} has not ended" if holder else "a planned one is about to start"
            message = f"The schedule '{state.node}' has one run at a time, and {busy}"
            raise SabarError("conflict", f"{message}. Try again once it has ended")
        claim = Claim(run=run, expires=now + CLAIM_SECONDS, after_seq=after_seq)
        if claimed := await states.replace(name, state, state.model_copy(update={"claim": claim})):
            return claimed
    raise SabarError("not_found", f"There is no workflow '{name}'")


async def _find(
    platform: Platform, org: str, name: str, state_id: str
) -> tuple[Document, ScheduleState] | None:
    workflow = await platform.workflows.table.of(org).get({"name": name}, {"draft": 0}) or {}
    return next(((workflow, s) for s in states_in(workflow).values() if s.id == state_id), None)
