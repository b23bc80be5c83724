"""Check cron lines, translate other schedulers' spellings for cronsim, and warn of pitfalls."""

import re
from calendar import monthrange
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise

from cronsim import CronSim, CronSimError

ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)

_SHORTHANDS = {
    "@minutely": "* * * * *",
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_SHAPE = (
    "It has the minute, hour, day of the month, month and day of the week, as in '30 8 * * MON-FRI'"
)
_DAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_RANGE = re.compile(r"([0-9]+)-([0-9]+)(?:/([0-9]+))?")
_STEP = re.compile(r"(\*|[0-9]+)(?:-([0-9]+))?/([0-9]+)")
_NUMBERED_DAY = re.compile(r"(^|[,-])[0-9]")


@dataclass(frozen=True)
class _Field:
    name: str
    cycle: str
    """The period after which its values start again."""
    first: int
    size: int
    names: tuple[str, ...] = ()

    def translated(self, text: str) -> str:
        text = re.sub(r"[A-Z]{3,}", lambda word: self._number(word[0]), text)
        return ",".join(self._unwrapped(term) for term in text.split(","))

    def values(self, text: str) -> list[int]:
        """List the values that it matches, but for `L` and `MON#2`. Raises `CronSimError`."""
        line = CronSim(" ".join(text if field is self else "*" for field in _FIELDS), ANY_TIME)
        sets = (line.seconds, line.minutes, line.hours, line.days, line.months, line.weekdays)
        plain = (each for each in sets[_FIELDS.index(self)] if isinstance(each, int) and each >= 0)
        return sorted({self._in_cycle(each) for each in plain})

    def listed(self, values: list[int]) -> str:
        return ", ".join(self.names[n - self.first] if self.names else str(n) for n in values)

    def _number(self, word: str) -> str:
        for number, name in enumerate(self.names, self.first):
            if name.upper().startswith(word):
                return str(number)
            if self is _WEEKDAY and word == f"{name[:3].upper()}L":
                return f"{number}L"
        return word

    def _unwrapped(self, term: str) -> str:
        """Turn a range that runs past the field's end, such as `22-2`, into a list."""
        if term.startswith("/"):
            return f"*{term}"
        if not (found := _RANGE.fullmatch(term)):
            return term
        start, end, step = int(found[1]), int(found[2]), int(found[3] or 1)
        last = 7 if self is _WEEKDAY else self.first + self.size - 1  # Sunday is 0 and 7.
        if not (step and self.first <= end < start <= last):
            return term
        return ",".join(str(self._in_cycle(n)) for n in range(start, end + self.size + 1, step))

    def _in_cycle(self, value: int) -> int:
        return (value - self.first) % self.size + self.first


_FIELDS = _SECOND, _MINUTE, _HOUR, _DAY, _MONTH, _WEEKDAY = (
    _Field("second", "minute", 0, 60),
    _Field("minute", "hour", 0, 60),
    _Field("hour", "day", 0, 24),
    _Field("day of the month", "month", 1, 31),
    _Field("month", "year", 1, 12, _MONTHS),
    _Field("day of the week", "week", 0, 7, _DAYS),
)


def normalised(written: str) -> str:
    """Tidy a line's spaces and expand its shorthand. Raises `ValueError` if it plans no time."""
    line = _SHORTHANDS.get(written.strip().lower(), " ".join(written.split()))
    for field, text in _fields_of(line).items():
        try:
            field.values(field.translated(text))
        except (CronSimError, TypeError, AssertionError):  # The last two for such as `1#2/3`.
            part = field.name
            raise ValueError(f"'{text}' is a bad {part} in the cron line. {_SHAPE}") from None
    with suppress(CronSimError, StopIteration):
        next(CronSim(for_cronsim(line), ANY_TIME))
        return line
    raise ValueError("this cron line matches no date")


@lru_cache(1000)
def for_cronsim(line: str) -> str:
    """Write a normalised line as the six fields that cronsim reads."""
    return " ".join(field.translated(text) for field, text in _fields_of(line).items())


def _fields_of(line: str) -> dict[_Field, str]:
    if line.startswith("@"):
        raise ValueError(
            f"'{line}' is not one of {', '.join(_SHORTHANDS)}. "
            "For an interval, write such as '*/5 * * * *', which is every five minutes"
        )
    if re.match(r"(CRON_)?TZ=", line, re.IGNORECASE):
        raise ValueError("the time zone goes in the `timezone` setting, not in the cron line")
    parts = re.sub(r"^CRON\((.*)\)$", r"\1", line.upper()).split()
    # Quartz may end with a year. AWS always does, and has a `?` where six fields here cannot.
    if (len(parts) == 7 and "?" in parts) or (len(parts) == 6 and "?" in (parts[2], parts[4])):
        if parts.pop() != "*":
            raise ValueError("a cron line cannot be limited to some years: end it with '*'")
        if _NUMBERED_DAY.search(parts[-1]):
            raise ValueError(
                "write the days of the week as names, such as MON-FRI: "
                "1 is Sunday in Quartz and AWS, whose form this line has, but Monday here"
            )
    if len(parts) not in (5, 6):
        raise ValueError(f"wrong number of fields in the cron line. {_SHAPE}")
    fields = dict(zip(_FIELDS, ["0", *parts][-6:], strict=True))
    return fields | {field: "*" for field in (_DAY, _WEEKDAY) if fields[field] == "?"}


def warnings(line: str) -> Iterator[str]:
    """Yield each way in which a normalised line may not plan the times that it seems to."""
    written = _fields_of(line)
    fields = {field: field.translated(text) for field, text in written.items()}
    for field, text in written.items():
        for term in text.split(","):
            yield from _uneven_step(field, term, fields[field])
    yield from _absent_days(written[_DAY], fields)
    for small, large in ((_SECOND, _MINUTE), (_MINUTE, _HOUR)):
        if fields[small] == "*" and re.fullmatch(r"[0-9,]+|\*/(?!1$)[0-9]+", fields[large]):
            part, cycle = small.name, large.name
            yield (
                f"With '*' as the {part}, it runs 60 times in each planned {cycle}. "
                "Write 0 there to run once, or 0-59 if that is meant"
            )
    if not (fields[_DAY].startswith("*") or fields[_WEEKDAY].startswith("*")):
        yield (
            f"It runs on day {written[_DAY]} of the month and also on every {written[_WEEKDAY]}, "
            "not only when both match. For the first Monday of a month, write '* * MON#1' as the "
            "last three fields"
        )
    if "?" in line and _NUMBERED_DAY.search(written[_WEEKDAY]):
        yield (
            "Day 1 of the week is Monday here, but Sunday in Quartz and AWS. "
            "Write the days as names, such as MON-FRI"
        )


def _uneven_step(field: _Field, term: str, whole: str) -> Iterator[str]:
    """Warn of a step that is not an interval: it counts within its field, then starts again."""
    if not (found := _STEP.fullmatch(text := field.translated(term))):
        return
    values, step = field.values(text), int(found[3])
    if found[2] and int(found[2]) - int(found[1]) + 1 < field.size:
        # Part of the field, such as office hours, whose gap is meant.
        is_doubtful = len(values) == 1 and found[1] != found[2]
    elif field is _DAY:
        is_doubtful = step > 1
    else:
        planned = field.values(whole)
        gaps = {b - a for a, b in pairwise([*planned, planned[0] + field.size])}
        is_doubtful = field.size % step != 0 and max(gaps) > 1
    if is_doubtful:
        unit = field.name.split()[0]
        listed = field.listed(values) if field.names else f"{unit} {field.listed(values)}"
        yield (
            f"'{term}' does not mean every {step} {unit}s: it starts again each {field.cycle}, and "
            f"gives only {listed}. Write that without a step if it is meant"
        )


def _absent_days(written: str, fields: dict[_Field, str]) -> Iterator[str]:
    terms = written.split(",")
    if "L" in fields[_DAY]:
        return
    day = max([_DAY.values(fields[_DAY])[0], *(int(term) for term in terms if term.isdigit())])
    if short := [n for n in _MONTH.values(fields[_MONTH]) if monthrange(2001, n)[1] < day]:
        yield (
            f"There is no day {day} in {_MONTH.listed(short)}"
            + (" except in leap years" if day == 29 else "")
            + ", so that run is left out. For the last day of each month, write L"
        )
