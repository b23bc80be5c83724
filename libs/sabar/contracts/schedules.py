"""A schedule's recent past, as the API shows it."""

from datetime import datetime
from typing import Literal

from sabar.contracts.base import Contract

SkipReason = Literal["overlap", "queue_full", "missed", "republished", "paused"]


class SkippedTimes(Contract):
    """Planned times in a row that started no run."""

    first: datetime
    last: datetime
    reason: SkipReason
    run: str | None = None
    """The run that had not ended."""


class ScheduleStatus(Contract):
    last_success_at: datetime | None
    queued: list[datetime]
    """The planned times that wait for a run to end or for a resume, oldest first."""
    skipped: list[SkippedTimes]
    """The latest ten, newest first."""
