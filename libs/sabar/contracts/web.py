"""HTTP, as blocks see it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from operator import not_
from typing import Literal

from pydantic import Field

from sabar.contracts.base import Contract
from sabar.contracts.values import FileRef

RETRYABLE_STATUSES = frozenset({408, 425, 429, 500, 502, 503, 504, 529})

ReadAs = Literal["auto", "text", "file"]
"""What a body becomes. With `auto`, what is not text becomes a file."""
BodyPart = bytes | FileRef
"""A file must be one that the run holds."""
Naming = Callable[[str, str], tuple[str, str]]
"""From the name and type that a server gives a file, to those that it is saved under."""


@dataclass(frozen=True, slots=True)
class HttpRequest:
    method: str
    url: str
    """Whole, or relative to the connection's address."""
    connection: str | None = None
    query: tuple[tuple[str, str], ...] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    stop_at: frozenset[int] = frozenset()
    """Redirects with these statuses are not followed."""
    read_as: ReadAs = "text"
    body_parts: tuple[BodyPart, ...] = ()
    """In place of `body`, for `world.http`: sent in order, each file as it is read from storage."""
    save_as: Naming | None = None
    """Lets `world.http` save a large download as it comes, and give it as the response's `file`."""


@dataclass(frozen=True, slots=True)
class Download:
    """A response's body that is a file. `world.files.save` makes it a file of the run."""

    name: str
    content_type: str
    content: bytes


@dataclass(frozen=True, slots=True)
class HttpResponse:
    status: int
    text: str
    retry_after: float | None = None
    download: Download | None = None
    """In place of `text`, if the request's `read_as` allows it."""
    location: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    """By lower-case name, with repeated values joined by commas. Cookies are left out."""
    url: str = ""
    """The address that answered, after any redirect."""
    file: FileRef | None = None
    """In place of `download`, for a large one, if the request has `save_as` and succeeded."""


class WebhookResponse(Contract):
    """What a run answers its webhook's caller."""

    status: int
    headers: dict[str, str]
    body: str
    file: FileRef | None = Field(default=None, exclude_if=not_)
    """Its bytes are sent in place of `body`."""


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds that a server asks for. `headers` must ignore letter case."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "").strip()
        if value.isascii() and value.replace(".", "", 1).isdigit() and len(value) < 16:
            return float(value) * scale
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - now)
    except (ValueError, OverflowError):
        return None
