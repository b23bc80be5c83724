from typing import Annotated

from pydantic import AfterValidator, Field

from sabar.blocks.base import InlineBlock, Outcome, Scene
from sabar.blocks.settings import Text
from sabar.contracts.base import Json
from sabar.contracts.connections import HEADER_NAME
from sabar.contracts.values import Output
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
    body: Json = None
    """Text is sent as it is, anything else as JSON."""

    def evaluate(self, scene: Scene) -> Outcome:
        output = Output.of(None if self.status in (204, 304) else self.body)
        kind = "text/plain; charset=utf-8" if output.parsed is None else "application/json"
        headers = {"content-type": kind} | self.headers
        response = WebhookResponse(status=self.status, headers=headers, body=output.raw)
        return Outcome(output, response=response)
