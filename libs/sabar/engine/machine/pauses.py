"""Stop a run while its workflow, or that of a run above it, is paused, and take it up again.

A paused run logs the results that reach it, and advances no step. Its timers keep their times
and wait for the resume. Its deadlines move on by the time that it was paused.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sabar.contracts import facts as f
from sabar.contracts import messages as m
from sabar.contracts.pauses import PAUSING_QUEUES, WORKFLOW_PAUSED, Span, joined
from sabar.engine.machine.state import Step
from sabar.engine.machine.transition import Transition

_RESEND_SECONDS = 1
"""A worker may learn of a resume this much later than the run."""


@dataclass(frozen=True)
class PauseNews:
    """How things stand with the workflows that pause a run. It is read afresh, so never sent."""

    workflow: str | None
    """The one that is paused now."""
    spans: Sequence[Span] = ()
    """When any of them was."""


def take_news(transition: Transition, news: PauseNews) -> None:
    pause, now = transition.state.pause, transition.now
    # A run stays paused past its workflow's resume, until its turn comes.
    extend_timeouts(transition, (*news.spans, (pause.at, now)) if pause else news.spans)
    if news.workflow and not (pause and pause.workflow == news.workflow):
        transition.record(f.RunPaused(at=now, workflow=news.workflow))
    elif pause and not news.workflow:
        _resume(transition)


def extend_timeouts(transition: Transition, spans: Sequence[Span]) -> None:
    counted = transition.state.paused_spans
    if new := [span for span in joined(spans) if joined((*counted, span)) != counted]:
        transition.record(f.TimeoutsExtended(at=transition.now, spans=tuple(new)))


def _resume(transition: Transition) -> None:
    now = transition.now
    transition.record(f.RunResumed(at=now))
    for step in transition.state.running:
        if step.recall:
            # It may have given up its place under its memory key, so it asks again.
            deadline = transition.deadline(step.node, step.frame)
            transition.record(f.StepResumed(at=now, step=step.id, deadline=deadline))
            transition.record(f.HistoryAsked(at=now, step=step.id, recall=step.recall))
        elif not (step.call or step.hold or step.resume_at):
            transition.ready.append(step.id)


def holds_call(transition: Transition, step: Step, result: m.CallFinished) -> bool:
    """True if a worker held the step's call back for a pause. It is then to be sent again."""
    failure, now = result.failure, transition.now
    if not (failure and failure.code == WORKFLOW_PAUSED and step.queue in PAUSING_QUEUES):
        return False
    until = now + _RESEND_SECONDS
    if failure.may_have_written:  # Only this fact keeps the failure, for the run's list of writes.
        transition.record(
            f.StepHeld(at=now, step=step.id, failure=failure, awaiting=(), until=until)
        )
    else:
        transition.record(f.StepSlept(at=now, step=step.id, reason="paused", until=until))
    return True


def resend_lost_calls(transition: Transition, wake: m.WakeRun) -> None:
    """All that a wake does to a paused run. A write that was made then gives its stored result."""
    for step in transition.state.running:
        if step.call and step.queue and step.call.sent_at < wake.drained.get(step.queue, 0):
            transition.record(f.CallResent(at=transition.now, step=step.id))
