from typing import Annotated, Literal, Self

from pydantic import model_validator

from sabar.blocks.base import TriggerBlock
from sabar.blocks.rate_limit import RateLimit
from sabar.blocks.settings import ConnectionOf, Templated, UrlPath
from sabar.contracts.web import ReadAs

Scheme = Literal["standard", "github", "stripe"]


class Webhook(TriggerBlock):
    """Starts a run for each POST to its address, which ends in its `path`."""

    path: UrlPath
    """Unique within the organisation."""
    auth: Literal["none", "api_key", "signature"]
    """`api_key` takes a key that may run the workflow, as a bearer token."""
    scheme: Scheme | None = None
    """How the sender signs, with `auth: signature`."""
    connection: Annotated[str | None, ConnectionOf(("signing",))] = None
    """With `auth: signature`, the `signing` connection that holds the secret."""
    respond: Literal["accepted", "result"] = "accepted"
    """`result` waits for the run, up to the node's `timeout`. So does a `respond` node."""
    dedupe_key: Annotated[str | None, Templated()] = None
    """Text with `{event.…}` placeholders. Deliveries with the same key share one run."""
    rate_limit: RateLimit | None = None
    """Requests over it get 429."""
    read_as: ReadAs = "auto"
    """`auto` reads the body by its type. `text` leaves it unparsed, and `file` keeps its bytes."""

    @model_validator(mode="after")
    def _signs_or_not(self) -> Self:
        if self.auth == "signature" and not (self.scheme and self.connection):
            raise ValueError("`auth: signature` needs a `scheme` and a signing `connection`")
        if self.auth != "signature" and (self.scheme or self.connection):
            raise ValueError("`scheme` and `connection` check nothing without `auth: signature`")
        return self

    def rate(self) -> RateLimit | None:
        return self.rate_limit

    def route(self) -> str:
        return self.route_to(self.path)

    @staticmethod
    def route_to(path: str) -> str:
        return f"hooks/{path.strip('/')}"
