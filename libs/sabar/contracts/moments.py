"""Read a date or a time as a person types it."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from pydantic import TypeAdapter

from sabar.contracts.base import Duration

_DAYS_BACK = {"today": 0, "aujourd'hui": 0, "yesterday": 1, "hier": 1}
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_DAY_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[t ]\d.*")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?")
_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$")
"""In an address, the `+` of an offset that was not escaped arrives as a space."""
_UNIX_SECONDS = re.compile(r"\d{10}(\.\d+)?")
_AGO = re.compile(r"(?:-|il y a )?(\d.*?[a-z])(?: ago)?")
_SECONDS = TypeAdapter[float](Duration)
_YEARS = range(1970, 3000)


def read_moment(value: object, *, end: bool = False) -> datetime:
    """Give the instant that a value names, in UTC. A day means its start or, with `end`, its end.

    A time with no offset is in UTC.
    """
    moment = None
    with suppress(ValueError, OverflowError):
        moment = value if isinstance(value, datetime) else _read(str(value), end)
        moment = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
    if moment is None or moment.tzinfo is not UTC or moment.year not in _YEARS:
        raise ValueError(
            "write a date such as 2026-03-14 or 2026-03-14 09:30, an age such as 2h or 7d, "
            "or today or yesterday"
        )
    return moment


def _read(typed: str, end: bool) -> datetime:
    text, now = " ".join(typed[:100].lower().replace("\u2019", "'").split()), datetime.now(UTC)
    word, _, rest = text.partition(" ")
    if text == "now":
        return now
    if _CLOCK.fullmatch(text):
        word, rest = "today", text
    if word in _DAYS_BACK:
        day = now.date() - timedelta(days=_DAYS_BACK[word])
        if clock := _CLOCK.fullmatch(rest):
            hour, minute, second = (int(part or 0) for part in clock.groups())
            return datetime.combine(day, time(hour, minute, second))
        if not rest:
            return _edge(day, end)
    if _DAY.fullmatch(text):
        return _edge(date.fromisoformat(text), end)
    if _DAY_AND_TIME.fullmatch(text):
        text = _LOST_PLUS.sub(r"\1+\2", text).replace(" utc", "z")
        return datetime.fromisoformat(re.sub(r"(?<=[t ])(\d:)", r"0\1", text, count=1).upper())
    if _UNIX_SECONDS.fullmatch(text):
        return datetime.fromtimestamp(float(text), UTC)
    if age := _AGO.fullmatch(text):
        return now - timedelta(seconds=_SECONDS.validate_python(age[1]))
    raise ValueError(text)


def _edge(day: date, end: bool) -> datetime:
    return datetime.combine(day + timedelta(days=end), time())
