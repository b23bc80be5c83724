"""What every contract is built from."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Final, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, WithJsonSchema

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


class UserInput(BaseModel):
    """Written by a person. An unknown field is a mistake to report."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Contract(BaseModel):
    """Written by Sabar. Unknown fields are ignored, so two releases can run side by side.

    That goes for a `UserInput` inside it too, which was checked when its user wrote it.
    """

    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        strict = [info for info in cls.model_fields.values() if _holds_input(info.annotation)]
        for info in strict:
            read = TypeAdapter[Any](info.annotation or Any).validate_python
            info.metadata.append(BeforeValidator(partial(_ignoring_unknown, read)))
        if strict:
            cls.model_rebuild(force=True)


def _holds_input(annotation: object) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, UserInput):
        return True
    return any(map(_holds_input, get_args(annotation)))


def _ignoring_unknown(read: Callable[..., object], value: object) -> object:
    return read(value, extra="ignore")


def _as_if_ignored(schema: dict[str, Any]) -> None:
    schema.pop("additionalProperties", None)


class Relayed(Contract):
    """A contract that a replica reads and then writes elsewhere, so it keeps unknown fields."""

    model_config = ConfigDict(extra="allow", json_schema_extra=_as_if_ignored)
