"""Decide which of a schedule's due times run, wait or are skipped. It does no I/O."""

from sabar.blocks.triggers.timed import MISSED_AFTER_SECONDS, TimedTrigger
from sabar.runtime.storage.schedule_states import ScheduleState, rule_of

MAX_QUEUED = 100


def after_publishing(state: ScheduleState, schedule: TimedTrigger | None) -> ScheduleState:
    """Drop the queued times of a schedule that has been changed or removed."""
    rule = rule_of(schedule) if schedule else state.rule
    if schedule and rule == state.rule:
        return state
    # The run of a time that has the turn may be stored already.
    kept = 1 if schedule and state.claim and state.claim.planned_at in state.queued else 0
    state = state.skipping(state.queued[kept:], "republished")
    return state.model_copy(update={"rule": rule, "queued": state.queued[:kept]})


def with_due_times(
    state: ScheduleState, schedule: TimedTrigger, next_at: int, now: int, holder: str | None
) -> ScheduleState:
    """Queue each time from `next_at` to now, or note it as skipped, unless that is done already.

    `holder` is the run that has the turn. Under `overlap: allow` the caller starts the due times.
    """
    if next_at <= state.seen_until:
        next_at = next(schedule.times_after(state.seen_until))
    if next_at > now:
        return state
    due, before = schedule.due(next_at, now), state
    if schedule.overlap == "skip" and not (holder or state.queued):
        due = due[-1:]  # One would hold up the rest, and the latest covers most.
    if not due or next_at < due[0]:
        last = schedule.latest_by(due[0] - 1 if due else now - MISSED_AFTER_SECONDS - 1)
        state = state.skipping([next_at, last], "missed")
    if schedule.overlap == "allow" and state is before:
        return state
    queued = state.queued
    if schedule.overlap == "skip" and (holder or queued):
        state = state.skipping(due, "overlap", holder)
    elif schedule.overlap != "allow":
        queued += tuple(due)
        # The first may be about to start.
        dropped = queued[1 : max(1, len(queued) - MAX_QUEUED + 1)]
        state = state.skipping(dropped, "queue_full", holder)
        queued = queued[:1] + queued[1 + len(dropped) :]
    return state.model_copy(update={"queued": queued, "seen_until": now})


def with_paused_times(
    state: ScheduleState, schedule: TimedTrigger, next_at: int, now: int, paused_at: float
) -> ScheduleState:
    """Note each time from `next_at` to now as skipped for a pause, unless that is done already.

    Under `missed: latest` the last of them is queued, and runs after the resume.
    """
    if next_at <= state.seen_until:
        next_at = next(schedule.times_after(state.seen_until))
    if next_at > now:
        return state
    # What was queued before the pause keeps its place.
    kept = tuple(at for at in state.queued if at < paused_at)
    first, last = min((next_at, *state.queued[len(kept) :])), schedule.latest_by(now)
    if schedule.missed == "latest":
        kept, last = (*kept, last), schedule.latest_by(last - 1)
    older = state.skipped
    if first <= last and older and older[0].reason == "paused" and older[0].last >= paused_at:
        first, state = older[0].first, state.model_copy(update={"skipped": older[1:]})
    state = state.skipping([first, last] if first <= last else [], "paused")
    return state.model_copy(update={"queued": kept, "seen_until": now})
