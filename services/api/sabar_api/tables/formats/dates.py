"""Dates, as people and spreadsheets write them. A table holds them as ISO 8601 text."""

import re
from contextlib import suppress
from datetime import date, time

_NAMES = (
    "january february march april may june july august september october november december",
    "jan feb mar apr may jun jul aug sep oct nov dec",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "janv févr mars avr mai juin juil août sept oct nov déc",
)
_MONTHS = {name: number for names in _NAMES for number, name in enumerate(names.split(), 1)}
_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)", r"(?P<m>\d\d?)", r"(?P<y>[12]\d{3})"
_ANY_YEAR, _NAME = r"(?P<y>[12]\d{3}|\d\d)", r"(?P<m>[a-zéû]{3,9})\.?"
_TIME = (
    r"(?:(?:T|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?"
    r"(?:[ \u202f]?(?P<half>[ap])m)?)?"
)
_BOTH = ("dmy", "mdy")
_SPELLINGS = [
    (orders, re.compile(spelling + _TIME, re.IGNORECASE))
    for orders, spelling in (
        (_BOTH, rf"{_YEAR}(?P<s>[-/.]){_MONTH}(?P=s){_DAY}"),
        (_BOTH, rf"{_DAY}(?:st|nd|rd|th|er)?[- ]{_NAME},?[- ]{_ANY_YEAR}"),
        (_BOTH, rf"{_NAME} {_DAY}(?:st|nd|rd|th)?,? {_YEAR}"),
        # Nobody puts the month first with points.
        (_BOTH, rf"{_DAY}\.{_MONTH}\.{_YEAR}"),
        (("dmy",), rf"{_DAY}(?:/|-(?=\d+-\d{{4}})){_MONTH}[-/]{_ANY_YEAR}"),
        (("mdy",), rf"{_MONTH}(?:/|-(?=\d+-\d{{4}})){_DAY}[-/]{_ANY_YEAR}"),
    )
]


def readings(text: str) -> dict[str, str]:
    """Give the date that a text means, under each order of day and month that fits it."""
    meanings: dict[str, str] = {}
    for orders, spelling in _SPELLINGS if 6 <= len(text) <= 40 else ():
        if found := spelling.fullmatch(text):
            with suppress(ValueError):
                meanings |= dict.fromkeys(orders, _iso(found))
    return meanings


def _iso(found: re.Match[str]) -> str:
    year, month = int(found["y"]), _MONTHS.get(found["m"].lower()) or int(found["m"])
    if year < 100:
        year += 2000 if year < 50 else 1900
    day = date(year, month, int(found["d"])).isoformat()
    if not found["hour"]:
        return day
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "p")
    return f"{day}T{time(hour, int(found['minute']), int(found['second'] or 0))}"
