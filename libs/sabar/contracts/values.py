"""Step outputs and file references, and parsing users' JSON within the limits."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from operator import not_

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import from_json, to_json

from sabar.contracts.base import Contract, Json
from sabar.contracts.effort import announcing, expect
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.media_types import BYTES, PLAIN_TYPE

_FILE_ID = re.compile("[0-9a-f]{32}")
_LONGEST_DESCRIPTOR = 4096
_BYTES_A_MICROSECOND = 50
_CONTAINERS = (dict, list)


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


class Paging(Contract):
    """How far a paged request got."""

    pages: int
    more: bool = False
    """It stopped at its limit, as it was told to, and the server may have more."""
    next: Json = None
    """With `more`: the link, cursor or number of the page that was not read."""
    last: Json = None
    """The last page without its items, where a server may put the cursor of the next sync."""


class Output(Contract):
    """What a step or a tool gives: text, and JSON when there is some."""

    raw: str = ""
    parsed: Json = None
    files: tuple[FileRef, ...] = Field(default=(), exclude_if=not_)
    citations: tuple[Citation, ...] = Field(default=(), exclude_if=not_)
    status: int | None = Field(default=None, exclude_if=not_)
    """Of an HTTP response, as `headers` are. With several pages, the last one's."""
    headers: dict[str, str] = Field(default_factory=dict, exclude_if=not_)
    """By lower-case name."""
    paging: Paging | None = Field(default=None, exclude_if=not_)
    parsed_omitted: SkipJsonSchema[bool] = Field(default=False, exclude_if=not_)
    """Sabar's own mark on a tool's result in a log: parsing `raw` gives what `parsed` was."""

    @classmethod
    def of(cls, value: Json) -> "Output":
        if value is None or isinstance(value, str):
            return cls(raw=value or "")
        return cls(raw=as_text(value), parsed=value)

    @property
    def value(self) -> Json:
        return self.raw if self.parsed is None else self.parsed


def described_file(value: Json) -> FileRef | None:
    """The file that a value describes, as a map or as that map's text.

    Anyone can write a descriptor, so it does not show that the run holds the file.
    """
    with suppress(ValueError):
        if isinstance(value, str) and value.startswith('{"file":'):
            value = from_json(value[:_LONGEST_DESCRIPTOR])
        if isinstance(value, dict) and value.keys() == FileRef.model_fields.keys():
            file = FileRef.model_validate(value)
            if _FILE_ID.fullmatch(file.file):
                plain = PLAIN_TYPE.fullmatch(file.content_type.lower())
                return file if plain else file.model_copy(update={"content_type": BYTES})
    return None


def described_files(value: Json) -> Iterator[FileRef]:
    """Each file that is described anywhere in a value."""
    if file := described_file(value):
        yield file
    elif isinstance(value, dict | list):
        expect(len(value))
        for item in value.values() if isinstance(value, dict) else value:
            yield from described_files(item)


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


def same_json(one: Json, other: Json) -> bool:
    """Compare two JSON values. Unlike `==`, it tells `true` from 1 and `false` from 0."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_json(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(same_json, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def parse_json(text: str | bytes, limits: Limits, subject: str) -> Json:
    expect(len(text) / _BYTES_A_MICROSECOND)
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
        for item in announcing(level):
            if isinstance(item, _CONTAINERS):
                nested = True
                below.extend(item.values() if isinstance(item, dict) else item)
            elif isinstance(item, float) and not math.isfinite(item):
                raise SabarError("malformed_json", f"{subject} holds a number that is out of range")
        if not nested:
            return
        level = below
    raise limits.exceeded("max_nesting", subject)
