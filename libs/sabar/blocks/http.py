import re
from contextlib import suppress
from functools import partial
from typing import Annotated, Literal, Self
from urllib.parse import quote, unquote, urlencode

from pydantic import Field, model_validator
from pydantic_core import to_json

from sabar.blocks.base import ActionBlock, Effect, World
from sabar.blocks.settings import ConnectionOf, Templated, Text
from sabar.contracts.base import Json
from sabar.contracts.connections import HEADER_NAME
from sabar.contracts.failures import SabarError
from sabar.contracts.values import Output, as_text, parse_json
from sabar.contracts.web import RETRYABLE_STATUSES, HttpRequest

_QUOTED_CHARS = 1000
_FRAMING_HEADERS = frozenset({"host", "content-length", "transfer-encoding"})


class Http(ActionBlock):
    """Sends an HTTP request. The output is the response's body."""

    connection: Annotated[str | None, ConnectionOf(("http",))] = None
    """Gives the base address and the secret. The URL must stay on its origin."""
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] = "GET"
    """The request's method."""
    url: Annotated[str, Templated(encode=partial(quote, safe=""))]
    """Whole, or a path under the connection's address. Placeholders in it are percent-encoded."""
    query: dict[str, Json] = Field(default_factory=dict)
    """A list repeats its key."""
    headers: dict[Annotated[str, Field(pattern=HEADER_NAME)], Text] = Field(default_factory=dict)
    """The request's headers."""
    body: Json = None
    """Text is sent as it is, anything else as JSON."""
    form: dict[str, Json] | None = None
    """A URL-encoded body, in place of `body`."""
    allow_status: list[Annotated[int, Field(ge=100, le=599)]] = Field(default_factory=list)
    """Statuses outside 2xx that are not a failure."""

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        if self.body is not None and self.form is not None:
            raise ValueError("give `body` or `form`, not both")
        if not self.connection and not self.url.lower().startswith(("http://", "https://", "{")):
            raise ValueError("without a `connection`, `url` is a whole address: https://…")
        return self

    def usual_effect(self) -> Effect:
        return "read" if self.method in ("GET", "HEAD") else "write"

    async def run(self, world: World) -> Output:
        response = await world.http(self._request())
        if response.status // 100 != 2 and response.status not in self.allow_status:
            quoted = response.text[:_QUOTED_CHARS] + "…" * (len(response.text) > _QUOTED_CHARS)
            raise SabarError(
                "http_status",
                f"The server answered {response.status}: {quoted}",
                retryable=response.status in RETRYABLE_STATUSES,
                retry_after=response.retry_after,
            )
        with suppress(SabarError):
            parsed = parse_json(response.text, world.limits, "The response")
            return Output(raw=response.text, parsed=parsed)
        return Output(raw=response.text)

    def _request(self) -> HttpRequest:
        # Percent-encoding leaves dots alone, so a value of ".." would climb out of its path.
        path = re.split(r"[?#]", self.url)[0]
        if {".", ".."} & set(re.split(r"[/\\]", unquote(path))):
            raise SabarError("invalid_url", "A URL's path may not hold '.' or '..' as a segment")
        headers = {name.lower(): value for name, value in self.headers.items()}
        for name, value in headers.items():
            if name in _FRAMING_HEADERS:
                raise SabarError("invalid_header", f"The header '{name}' is set by Sabar")
            if not value.replace("\t", " ").isprintable():
                message = f"The header '{name}' holds a line break or another control character"
                raise SabarError("invalid_header", message)
        body, content_type = self._content()
        if content_type:
            headers.setdefault("content-type", content_type)
        return HttpRequest(
            self.method, self.url, self.connection, _pairs(self.query), headers, body
        )

    def _content(self) -> tuple[bytes | None, str | None]:
        if self.form is not None:
            return urlencode(_pairs(self.form)).encode(), "application/x-www-form-urlencoded"
        if isinstance(self.body, str):
            return self.body.encode(), "text/plain; charset=utf-8"
        return (None, None) if self.body is None else (to_json(self.body), "application/json")


def _pairs(values: dict[str, Json]) -> tuple[tuple[str, str], ...]:
    return tuple(
        (name, as_text(item))
        for name, value in values.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    )
