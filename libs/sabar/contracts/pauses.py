"""A workflow's pause, as it is stored and as the API shows it."""

from datetime import datetime
from typing import Literal

from sabar.contracts.access import Actor
from sabar.contracts.base import Contract

WORKFLOW_PAUSED = "workflow_paused"
"""A worker did not make a call, as its run is paused. It is sent again, and uses no retry."""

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
