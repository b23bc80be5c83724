"""Users' JSON: reading it within limits, and writing it as text."""

import math
from operator import not_

from pydantic import Field
from pydantic_core import from_json, to_json

from sabar.contracts.base import Contract, Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits


class FileRef(Contract):
    """A stored file, as a run's event refers to it."""

    file: str
    name: str
    content_type: str
    size: int


class Citation(Contract):
    """A source: a web page, or a place in a stored file."""

    title: str
    url: str | None = None
    file: str | None = None
    place: str | None = None
    """Such as `page 3`."""


class Output(Contract):
    """What a step or a tool gives: text, and JSON when there is some."""

    raw: str = ""
    parsed: Json = None
    files: tuple[FileRef, ...] = Field((), exclude_if=not_)
    citations: tuple[Citation, ...] = Field((), exclude_if=not_)

    @classmethod
    def of(cls, value: Json) -> "Output":
        if value is None or isinstance(value, str):
            return cls(raw=value or "")
        return cls(raw=as_text(value), parsed=value)

    @property
    def value(self) -> Json:
        return self.raw if self.parsed is None else self.parsed


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


def parse_json(text: str | bytes, limits: Limits, subject: str) -> Json:
    try:
        value = from_json(text, allow_inf_nan=False)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise limits.exceeded("max_nesting", subject) from None
        raise SabarError("malformed_json", f"{subject} is not valid JSON: {error}") from None
    check_value(value, limits, subject)
    return value


def check_value(value: Json, limits: Limits, subject: str) -> None:
    """Refuse what could be stored but not read back."""
    level = [value]
    for _ in range(limits.max_nesting + 1):
        below: list[Json] = []
        nested = False
        for item in level:
            if isinstance(item, dict | list):
                nested = True
                below.extend(item.values() if isinstance(item, dict) else item)
            elif isinstance(item, float) and not math.isfinite(item):
                raise SabarError("malformed_json", f"{subject} holds a number that is out of range")
        if not nested:
            return
        level = below
    raise limits.exceeded("max_nesting", subject)
