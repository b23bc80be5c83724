"""What every contract is built from."""

import re
from typing import Annotated, Any, Final

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

FORMAT: Final = 1
"""The format version of every message and stored document."""

Json = Any
"""A JSON value. Checked once where it enters, not again on each hop."""

NAME_PATTERN: Final = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
"""The name of an organisation, workflow or connection: safe in a URL."""

_UNITS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_UNITS |= {
    "h": 3600,
    "hr": 3600,
    "hour": 3600,
    "d": 86400,
    "day": 86400,
    "w": 604800,
    "week": 604800,
}
_AMOUNTS = re.compile(rf"(\d{{1,12}}(?:\.\d{{1,6}})?) ?({'|'.join(_UNITS)}|)s?(?![a-z]) ?")


def _seconds(value: object) -> object:
    if not isinstance(value, str | bool):
        return value
    text = str(value).strip().lower()
    parts = _AMOUNTS.findall(text)
    ambiguous = len(parts) > 1 and not all(unit for _, unit in parts)
    if not parts or ambiguous or _AMOUNTS.sub("", text):
        raise ValueError("write a number of seconds, or text such as 30s, 10m or 1h30m")
    return sum(float(amount) * _UNITS.get(unit, 1) for amount, unit in parts)


Duration = Annotated[
    float,
    Field(ge=0, le=10 * 365 * 86400),
    BeforeValidator(_seconds),
    WithJsonSchema({"type": ["number", "string"], "examples": [30, "10m"]}),
]
"""Seconds."""


class Contract(BaseModel):
    """Written by Sabar. Unknown fields are ignored, so two releases can run side by side."""

    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)


class UserInput(BaseModel):
    """Written by a person. An unknown field is a mistake to report."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)
