from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from itertools import takewhile
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field

from sabar.blocks.base import TriggerBlock
from sabar.contracts.base import Json

MISSED_AFTER_SECONDS = 60

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)
_LONGEST_CLOCK_CHANGE = 2 * 3600


def _cron_line(written: str) -> str:
    line = _SHORTHANDS.get(written.strip().lower(), " ".join(written.split()))
    try:
        next(CronSim(line, _ANY_TIME))
    except CronSimError as error:
        raise ValueError(
            f"{str(error).lower()} in the cron line. It has the minute, hour, day of the month, "
            "month and day of the week, as in '30 8 * * MON-FRI'"
        ) from None
    except StopIteration:
        raise ValueError("this cron line matches no date") from None
    return line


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

    event_fields = ("scheduled_at", "previous_at")

    cron: Annotated[str, Field(max_length=500), AfterValidator(_cron_line)]
    """Five fields, as in `30 8 * * MON-FRI`; six, the second first; or such as `@daily`."""
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    """An IANA name, such as `Europe/Paris`."""
    payload: Json = None
    """The event's body."""
    missed: Literal["latest", "skip"] = "latest"
    """Of the times that Sabar is over a minute late for, whether the latest runs, or none."""

    def event(self, at: int, last_fired: int | None) -> dict[str, Json]:
        previous = self.latest_by(at - 1) if last_fired is None else last_fired
        return {
            "body": self.payload,
            "headers": {},
            "query": {},
            "scheduled_at": self._local(at).isoformat(),
            "previous_at": self._local(previous).isoformat(),
        }

    def due(self, first: int, now: int) -> list[int]:
        """The times to run now, when none has run from `first` on."""
        late = now - MISSED_AFTER_SECONDS - 1
        missed = [self.latest_by(late)] if first <= late and self.missed == "latest" else []
        recent = takewhile(lambda at: at <= now, self.times_after(max(first - 1, late)))
        return [*missed, *recent]

    def times_after(self, moment: int) -> Iterator[int]:
        # cronsim follows cron's rules for clock changes on five fields only, so seconds are ours.
        seconds = sorted(CronSim(self.cron, _ANY_TIME).seconds)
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
        return " ".join(self.cron.split()[-5:])

    def _local(self, moment: int) -> datetime:
        return datetime.fromtimestamp(moment, ZoneInfo(self.timezone))
