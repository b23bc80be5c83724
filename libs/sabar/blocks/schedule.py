import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from importlib.resources import files
from itertools import takewhile
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim
from pydantic import AfterValidator, Field

from sabar.blocks import cron as cron_lines
from sabar.blocks.triggers.timed import MISSED_AFTER_SECONDS as MISSED_AFTER_SECONDS
from sabar.blocks.triggers.timed import TimedTrigger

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


class Schedule(TimedTrigger):
    """Starts one run at each time that a cron line plans."""

    cron: Annotated[str, Field(max_length=500), AfterValidator(cron_lines.normalised)]
    """Five fields, as in `30 8 * * MON-FRI`; six, the second first; or such as `@daily`."""
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    """An IANA name, such as `Europe/Paris`."""

    def setting_warnings(self) -> dict[tuple[str, ...], str]:
        found = {
            "cron": ". ".join(cron_lines.warnings(self.cron)),
            "timezone": self._zone_warning(),
        }
        return {(setting,): message for setting, message in found.items() if message}

    def timetable(self) -> str:
        return f"{self.cron} {self.timezone}"

    def local_time(self, moment: int) -> datetime:
        return datetime.fromtimestamp(moment, ZoneInfo(self.timezone))

    def times_after(self, moment: int) -> Iterator[int]:
        # cronsim follows cron's rules for clock changes on five fields only, so seconds are ours.
        seconds = sorted(CronSim(cron_lines.for_cronsim(self.cron), cron_lines.ANY_TIME).seconds)
        for minute in CronSim(self._minutes, self.local_time(moment - 60)):
            start = int(minute.timestamp())
            yield from (start + second for second in seconds if start + second > moment)

    def latest_by(self, moment: int) -> int:
        # Backwards only to a time that is surely earlier: near a clock change that way skips one.
        early = self.local_time(moment - _LONGEST_CLOCK_CHANGE)
        start = int(next(CronSim(self._minutes, early, reverse=True)).timestamp())
        return max(takewhile(lambda at: at <= moment, self.times_after(start - 1)))

    @property
    def _minutes(self) -> str:
        return cron_lines.for_cronsim(self.cron).partition(" ")[2]

    def _zone_warning(self) -> str:
        zone = self.timezone
        if found := re.fullmatch(r"Etc/GMT([+-])([1-9]\d?)", zone):
            side = "behind" if found[1] == "+" else "ahead of"
            return f"{zone} is {found[2]} h {side} UTC. Name a city, as in Europe/Paris"
        if city := _WITHOUT_SUMMER_TIME.get(zone):
            return f"{zone} has no summer time. To follow the clocks, name a city, as in {city}"
        return ""
