from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from sabar.blocks.base import InlineBlock, InlineContext, Outcome
from sabar.blocks.bodies import (
    Nested,
    Place,
    body_as_text,
    body_warnings,
    encoded,
    nesting_warnings,
)
from sabar.blocks.body_templates import Escape, declared_type, fill_body
from sabar.blocks.settings import Fixed, Templated, Text
from sabar.contracts.base import Json
from sabar.contracts.media_types import FORM
from sabar.contracts.patterns import HEADER_NAME
from sabar.contracts.values import Output, described_file
from sabar.contracts.web import WebhookResponse

# Webhooks share an origin with the API, so a workflow may not speak for that origin.
_RESERVED = frozenset(
    {
        *("connection", "content-encoding", "content-length", "transfer-encoding", "upgrade"),
        *("alt-svc", "clear-site-data", "content-security-policy", "service-worker-allowed"),
        *("set-cookie", "strict-transport-security", "x-content-type-options"),
    }
)


def _ours_to_set(name: str) -> str:
    if name.lower() in _RESERVED:
        raise ValueError(f"a workflow may not set the header '{name}'")
    return name.lower()


def _one_line(value: str) -> str:
    if not (value.isascii() and value.isprintable()):
        raise ValueError("a header's value is one line of ASCII")
    return value.strip()


class Respond(InlineBlock):
    """Answers the webhook's caller at once, while the run goes on. The first one to run counts."""

    responds = True

    status: Annotated[int, Field(ge=200, le=599)] = 200
    """The response's HTTP status."""
    headers: dict[
        Annotated[str, Field(pattern=HEADER_NAME), AfterValidator(_ours_to_set)],
        Annotated[Text, Field(max_length=8192), AfterValidator(_one_line)],
    ] = Field(default_factory=dict)
    """Cookies, framing and the origin's security headers cannot be set."""
    body: Annotated[Json, Templated(fill=fill_body)] = None
    """Text or a file is sent as it is. A map or a list goes as JSON, or as its type says."""
    nested: Annotated[Nested | None, Fixed()] = None
    """How a map goes in a form's field: as JSON text, the default, or as `name[key]`."""
    escape: Annotated[Escape | None, Fixed()] = None
    """How values are escaped in a `body` typed as text. By default, as its type requires."""
    files_as: Annotated[Literal["bytes", "descriptor"], Fixed()] = "bytes"
    """What is sent of a file that is the whole `body`."""

    def setting_warnings(self) -> dict[Place, str]:
        media = declared_type(self.headers)
        found = {} if self.escape else body_warnings(self.body, media)
        is_nested_form = media.kind == FORM and not self.nested
        return found | (nesting_warnings("body", self.body) if is_nested_form else {})

    def evaluate(self, scene: InlineContext) -> Outcome:
        body = None if self.status in (204, 304) else self.body
        media = declared_type(self.headers)
        file = described_file(body) if self.files_as == "bytes" else None
        text, kind = body_as_text("" if body is None else body, media, self.nested)
        headers = {"content-type": file.content_type if file else kind} | self.headers
        if not file:
            encoded(text, declared_type(headers))  # The step fails, and not only the answer.
        response = WebhookResponse(status=self.status, headers=headers, body=text, file=file)
        return Outcome(Output.of(body), response=response)
