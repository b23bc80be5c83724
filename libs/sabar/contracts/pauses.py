"""A workflow's pause, as it is stored and as the API shows it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from sabar.contracts.access import Actor
from sabar.contracts.base import Contract
from sabar.contracts.failures import Failure
from sabar.contracts.subjects import Queue

WORKFLOW_PAUSED = "workflow_paused"
"""A worker did not make a call, as its run is paused. It is sent again, and uses no retry."""
HELD_FOR_PAUSE = Failure(code=WORKFLOW_PAUSED, message="A pause held this call back")
PAUSING_QUEUES = frozenset({Queue.MODELS, Queue.HOSTED, Queue.NETWORK, Queue.SANDBOX})
"""Their calls run code or reach other systems. The others only keep a run's own records."""

Span = tuple[float, float]
"""A stretch of time, from its start to its end."""

PauseCause = Literal["workflow", "parent", "child"]
"""Whose workflow is paused: a run's own, that of a run above it, or that of one that it awaits."""


class Pause(Contract):
    at: datetime
    by: Actor
    reason: str | None = None


class PauseStatus(Pause):
    queued_runs: int
    """The runs that were accepted and have not begun."""
    begun_runs: int
    """The runs that have begun and not ended."""


def joined(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Put spans in order, and make one of those that touch."""
    whole: list[Span] = []
    for start, end in sorted(spans):
        if whole and start <= whole[-1][1]:
            whole[-1] = whole[-1][0], max(end, whole[-1][1])
        elif start < end:
            whole.append((start, end))
    return tuple(whole)


def seconds_in(spans: Iterable[Span], since: float) -> float:
    """Add up the time after `since` in spans that do not overlap."""
    return sum(end - max(start, since) for start, end in spans if end > since)
