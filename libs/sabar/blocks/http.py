import re
from typing import Annotated, Literal, Self
from urllib.parse import unquote

from pydantic import Field, model_validator

from sabar.blocks.base import ActionBlock, ActionContext, Effect
from sabar.blocks.bodies import (
    Body,
    Nested,
    Place,
    body_warnings,
    fields,
    names_a_file,
    nesting_warnings,
    with_body,
)
from sabar.blocks.body_templates import Escape, declared_type, fill_body, fill_field, fill_url
from sabar.blocks.http_content import Content, FilesAs
from sabar.blocks.http_exchange import HttpExchange
from sabar.blocks.settings import ConnectionOf, Fixed, Templated, Text
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.media_types import FORM, MULTIPART, media_type
from sabar.contracts.patterns import HEADER_NAME
from sabar.contracts.values import Output, as_text
from sabar.contracts.web import HttpRequest

_FRAMING_HEADERS = frozenset({"host", "content-length", "transfer-encoding"})


class _Request(ActionBlock):
    """These settings come before those that `http` shares with other blocks."""

    connection: Annotated[str | None, ConnectionOf(("http",))] = None
    """Gives the base address and the secret. The URL must stay on its origin."""
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] = "GET"
    """The request's method."""
    url: Annotated[str, Templated(fill=fill_url)]
    """Whole, or a path under the connection's address. Placeholders in it are percent-encoded."""
    query: Annotated[dict[str, Json], Templated(fill=fill_field)] = Field(default_factory=dict)
    """A list repeats its key."""
    headers: dict[Annotated[str, Field(pattern=HEADER_NAME)], Text] = Field(default_factory=dict)
    """The request's headers."""
    body: Annotated[Json, Templated(fill=fill_body)] = None
    """Text or a file is sent as it is. A map or a list goes as JSON, or as its type says."""
    form: Annotated[dict[str, Json] | None, Templated(fill=fill_field)] = None
    """A form, in place of `body`. It is URL-encoded, or multipart if it holds a file."""
    nested: Annotated[Nested | None, Fixed()] = None
    """How a map goes in a form or a query: as JSON text, the default, or as `name[key]`."""
    escape: Annotated[Escape | None, Fixed()] = None
    """How values are escaped in a `body` typed as text. By default, as its type requires."""
    files_as: Annotated[FilesAs | None, Fixed()] = None
    """How files are sent. By default as bytes, but inside JSON as their descriptors."""


class Http(HttpExchange, _Request):
    """Sends an HTTP request. The output is the response's body, as text or as a file."""

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        if self.body is not None and self.form is not None:
            raise ValueError("give `body` or `form`, not both")
        if not self.connection and not self.url.lower().startswith(("http://", "https://", "{")):
            raise ValueError("without a `connection`, `url` is a whole address: https://…")
        if self.paginate and self.method not in ("GET", "POST") and "{" not in self.method:
            raise ValueError("`paginate` reads, so its `method` is GET or POST")
        return self

    def usual_effect(self) -> Effect:
        is_search = self.method == "POST" and self.paginate is not None
        return "read" if self.method in ("GET", "HEAD") or is_search else "write"

    def streams_files(self) -> bool:
        return self.files_as != "base64"

    def setting_warnings(self) -> dict[Place, str]:
        media = declared_type(self.headers)
        is_form = media.kind in (FORM, MULTIPART)
        found = {} if self.escape else body_warnings(self.body, media)
        if not self.nested:
            found |= nesting_warnings("query", self.query) | nesting_warnings("form", self.form)
            found |= nesting_warnings("body", self.body) if is_form else {}
        if not (self.files_as or is_form) and names_a_file(self.body):
            found["body",] = (
                "holds a file, of which JSON carries only the descriptor; send it in `form`, "
                "or set `files_as` to base64 or descriptor"
            )
        if self.form is not None and media.kind and not is_form:
            found["form",] = f"goes as a form, though its Content-Type says {media.kind}"
        return found

    async def run(self, world: ActionContext) -> Output:
        return await self.exchange(world, await self._request(world))

    async def _request(self, world: ActionContext) -> HttpRequest:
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
        body = await self._content(world, headers)
        query = tuple((name, as_text(value)) for name, value in fields(self.query, self.nested))
        return with_body(HttpRequest(self.method, self.url, self.connection, query, headers), body)

    async def _content(self, world: ActionContext, headers: dict[str, str]) -> Body | None:
        """Also sets the Content-Type, where the author has not or cannot."""
        if self.form is None and self.body is None:
            return None
        media = media_type(headers.get("content-type"))
        content = Content(world, media, self.nested, self.files_as)
        body, kind = await (
            content.of_body(self.body) if self.form is None else content.of_form(self.form)
        )
        if not media.kind or kind.startswith(f"{MULTIPART}; boundary="):
            headers["content-type"] = kind
        return body
