"""Triggers that start runs at planned times. Times are whole seconds since 1970."""

from abc import abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile
from typing import Literal

from sabar.blocks.base import TriggerBlock
from sabar.blocks.triggers.forms import trigger_form
from sabar.contracts.base import Json

MISSED_AFTER_SECONDS = 60


class TimedTrigger(TriggerBlock):
    """Starts one run at each time of a timetable that has no first time and no last."""

    model_config = trigger_form("timed", last=("payload", "missed", "overlap"))
    event_fields = ("scheduled_at", "previous_at", "last_success_at")

    payload: Json = None
    """The event's body."""
    missed: Literal["latest", "skip"] = "latest"
    """Of the times that Sabar is over a minute late for, whether the latest runs, or none."""
    overlap: Literal["allow", "skip", "queue"] = "allow"
    """While a run has not ended, whether the next starts anyway, is skipped, or waits for it."""

    @abstractmethod
    def timetable(self) -> str:
        """Text that changes whenever the planned times do."""

    @abstractmethod
    def times_after(self, moment: int) -> Iterator[int]:
        """The planned times that are later than the moment, in order."""

    @abstractmethod
    def latest_by(self, moment: int) -> int:
        """The last planned time that is not later than the moment."""

    def local_time(self, moment: int) -> datetime:
        """A time in the zone that events show."""
        return datetime.fromtimestamp(moment, UTC)

    def event(
        self, at: int, last_fired: int | None, last_success: int | None = None
    ) -> dict[str, Json]:
        """The event of the run that is planned for `at`."""
        previous = self.latest_by(at - 1) if last_fired is None else last_fired
        # A run by hand may have succeeded after the time that a late run was planned for.
        since = min(at, previous if last_success is None else last_success)
        return {
            "body": self.payload,
            "headers": {},
            "query": {},
            "scheduled_at": self.local_time(at).isoformat(),
            "previous_at": self.local_time(previous).isoformat(),
            "last_success_at": self.local_time(since).isoformat(),
        }

    def due(self, first: int, now: int) -> list[int]:
        """The times to run now, when none has run from `first` on."""
        late = now - MISSED_AFTER_SECONDS - 1
        missed = [self.latest_by(late)] if first <= late and self.missed == "latest" else []
        recent = takewhile(lambda at: at <= now, self.times_after(max(first - 1, late)))
        return [*missed, *recent]
