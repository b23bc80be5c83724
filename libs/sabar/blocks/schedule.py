import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from importlib.resources import files
from itertools import takewhile
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim
from pydantic import AfterValidator, Field

from sabar.blocks import cron as cron_lines
from sabar.blocks.base import TriggerBlock
from sabar.contracts.base import Json

MISSED_AFTER_SECONDS = 60

_LONGEST_CLOCK_CHANGE = 2 * 3600
_WITHOUT_SUMMER_TIME = {"EST": "America/New_York", "MST": "America/Denver"}


@cache
def _zones() -> dict[str, str]:
    # The package's list, since a machine's own may add names such as `localtime`.
    return {name.lower(): name for name in (files("tzdata") / "zones").read_text().split()}


def _zone(written: str) -> str:
    if name := _zones().get(written.strip().lower()):
        return name
    raise ValueError(f"'{written}' is not an IANA time zone, such as Europe/Paris or UTC")


class Schedule(TriggerBlock):
    """Starts one run at each time that a cron line plans."""

    event_fields = ("scheduled_at", "previous_at", "last_success_at")

    cron: Annotated[str, Field(max_length=500), AfterValidator(cron_lines.checked)]
    """Five fields, as in `30 8 * * MON-FRI`; six, the second first; or such as `@daily`."""
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    """An IANA name, such as `Europe/Paris`."""
    payload: Json = None
    """The event's body."""
    missed: Literal["latest", "skip"] = "latest"
    """Of the times that Sabar is over a minute late for, whether the latest runs, or none."""
    overlap: Literal["allow", "skip", "queue"] = "allow"
    """While a run has not ended, whether the next starts anyway, is skipped, or waits for it."""

    def setting_warnings(self) -> dict[tuple[str, ...], str]:
        found = {"cron": ". ".join(cron_lines.doubts(self.cron)), "timezone": self._zone_doubt()}
        return {(setting,): message for setting, message in found.items() if message}

    def event(
        self, at: int, last_fired: int | None, last_success: int | None = None
    ) -> dict[str, Json]:
        previous = self.latest_by(at - 1) if last_fired is None else last_fired
        # A run by hand may have succeeded after the time that a late run was planned for.
        since = min(at, previous if last_success is None else last_success)
        return {
            "body": self.payload,
            "headers": {},
            "query": {},
            "scheduled_at": self._local(at).isoformat(),
            "previous_at": self._local(previous).isoformat(),
            "last_success_at": self._local(since).isoformat(),
        }

    def due(self, first: int, now: int) -> list[int]:
        """The times to run now, when none has run from `first` on."""
        late = now - MISSED_AFTER_SECONDS - 1
        missed = [self.latest_by(late)] if first <= late and self.missed == "latest" else []
        recent = takewhile(lambda at: at <= now, self.times_after(max(first - 1, late)))
        return [*missed, *recent]

    def times_after(self, moment: int) -> Iterator[int]:
        # cronsim follows cron's rules for clock changes on five fields only, so seconds are ours.
        seconds = sorted(CronSim(cron_lines.translated(self.cron), cron_lines.ANY_TIME).seconds)
        for minute in CronSim(self._minutes, self._local(moment - 60)):
            start = int(minute.timestamp())
            yield from (start + second for second in seconds if start + second > moment)

    def latest_by(self, moment: int) -> int:
        # Backwards only to a time that is surely earlier: near a clock change that way skips one.
        early = self._local(moment - _LONGEST_CLOCK_CHANGE)
        start = int(next(CronSim(self._minutes, early, reverse=True)).timestamp())
        return max(takewhile(lambda at: at <= moment, self.times_after(start - 1)))

    @property
    def _minutes(self) -> str:
        return cron_lines.translated(self.cron).partition(" ")[2]

    def _zone_doubt(self) -> str:
        zone = self.timezone
        if found := re.fullmatch(r"Etc/GMT([+-])([1-9]\d?)", zone):
            side = "behind" if found[1] == "+" else "ahead of"
            return f"{zone} is {found[2]} h {side} UTC. Name a city, as in Europe/Paris"
        if city := _WITHOUT_SUMMER_TIME.get(zone):
            return f"{zone} has no summer time. To follow the clocks, name a city, as in {city}"
        return ""

    def _local(self, moment: int) -> datetime:
        return datetime.fromtimestamp(moment, ZoneInfo(self.timezone))
