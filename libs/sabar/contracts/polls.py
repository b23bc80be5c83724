"""How a poll trigger is doing, as the API shows it."""

from datetime import datetime

from sabar.contracts.base import Contract


class PollError(Contract):
    code: str
    message: str


class SkippedItem(Contract):
    """An item that could start no run. It is not tried again."""

    id: str
    reason: str
    at: datetime


class PollStatus(Contract):
    last_polled_at: datetime | None = None
    """When the latest poll of the published version ended, whether or not it succeeded."""
    next_at: datetime
    error: PollError | None = None
    """Why the latest poll failed."""
    failures: int = 0
    """How many polls in a row have failed."""
    since: datetime | None = None
    """When the first poll of this source ended. What was there before it started no run."""
    restarted: bool = False
    """The node polled another source before, so it skipped what this one held at `since`."""
    moved_at: datetime | None = None
    """When a poll last found a connection at a new address, and went on from the same cursor."""
    skipped: tuple[SkippedItem, ...] = ()
    """The latest ten, newest first."""
