from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import model_validator

from sabar.blocks.settings import ConnectionOf, Templated
from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.http import AuthMode
from sabar.blocks.triggers.push import PushRequest, PushTrigger
from sabar.blocks.webhook_signatures import Scheme as Scheme
from sabar.blocks.webhook_signatures import verify
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.values import as_text
from sabar.contracts.web import ReadAs

# `webhook-id` is first because it is signed: a replay cannot pass as new under another header.
_DELIVERY_HEADERS = ("webhook-id", "x-github-delivery", "idempotency-key")


class Webhook(PushTrigger):
    """Starts a run for each POST to its address, which ends in its `path`."""

    forwards_payload = True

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
    read_as: ReadAs = "auto"
    """`auto` reads the body by its type. `text` leaves it unparsed, and `file` keeps its bytes."""

    @model_validator(mode="after")
    def _signs_or_not(self) -> Self:
        if self.auth == "signature" and not (self.scheme and self.connection):
            raise ValueError("`auth: signature` needs a `scheme` and a signing `connection`")
        if self.auth != "signature" and (self.scheme or self.connection):
            raise ValueError("`scheme` and `connection` check nothing without `auth: signature`")
        return self

    def auth_mode(self) -> AuthMode:
        return "key" if self.auth == "api_key" else self.auth

    def waits_for_result(self) -> bool:
        return self.respond == "result"

    async def receive(self, request: PushRequest) -> Event:
        if self.scheme and self.connection:
            secret = None
            with suppress(SabarError):  # `verify` refuses too, and names the scheme.
                secret = request.secret(self.connection)
            verify(self.scheme, secret, request.headers, request.body)
        body = await request.payload(self.read_as)
        return Event(body, self._delivery_id(request, body))

    def _delivery_id(self, request: PushRequest, body: Json) -> str | None:
        if self.dedupe_key:
            try:
                key = request.render(self.dedupe_key, Event(body))
            except SabarError as error:
                # The usual advice, a default of "none", would make one run of all such deliveries.
                message = error.failure.message.replace('?? "none"', '?? ""')
                raise SabarError(error.failure.code, f"In dedupe_key: {message}") from None
            # Deliveries that have no key are not one and the same.
            if key not in (None, ""):
                return as_text(key)
        return next(filter(None, map(request.stored_headers.get, _DELIVERY_HEADERS)), None)
