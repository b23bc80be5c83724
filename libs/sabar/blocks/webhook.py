from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sabar.blocks.origins import Origins, as_list
from sabar.blocks.settings import ConnectionOf, Templated
from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.http import AuthMode
from sabar.blocks.triggers.push import PushRequest, PushTrigger
from sabar.blocks.webhook_signatures import Algorithm, HmacRecipe, verify, verify_token
from sabar.blocks.webhook_signatures import Scheme as Scheme
from sabar.contracts.failures import SabarError
from sabar.contracts.values import as_text
from sabar.contracts.web import ReadAs

# `webhook-id` is first because it is signed: a replay cannot pass as new under another header.
_DELIVERY_HEADERS = ("webhook-id", "x-github-delivery", "idempotency-key")
_TAKEN_BY = {
    "header": ("hmac", "token"),
    "parameter": ("token",),
    **dict.fromkeys(("algorithm", "signs", "timestamp_header"), ("hmac",)),
}

_Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda name: name.strip().upper() if isinstance(name, str) else name),
]
_Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class Webhook(PushTrigger):
    """Starts a run for each request to its address, which ends in its `path`."""

    forwards_payload = True
    event_fields = ("method",)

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
    methods: Annotated[tuple[_Method, ...], Field(min_length=1), BeforeValidator(as_list)] = (
        "POST",
    )
    """The methods that start a run. The run reads which one did as `{event.method}`."""
    origins: Origins = ()
    """The sites whose pages may call it from a browser, such as `https://shop.example.com`."""
    conversation: Annotated[str | None, Templated()] = None
    """Text with `{event.…}` placeholders. Requests with the same text are one conversation."""
    header: _Name | None = None
    """With `hmac` or `token`, the header that holds it. A token is in Authorization by default."""
    parameter: _Name | None = None
    """With `token`, the query parameter that holds it, for a sender that can set no header."""
    algorithm: Algorithm | None = None
    """With `hmac`, the hash function. `sha256` by default."""
    signs: str | None = None
    """With `hmac`, the text that is signed, such as `<time>.<body>`. The body by default."""
    timestamp_header: _Name | None = None
    """With `hmac`, the header that holds the Unix time that `signs` calls `<time>`."""

    @model_validator(mode="after")
    def _signs_or_not(self) -> Self:
        if self.auth == "signature" and not (self.scheme and self.connection):
            raise ValueError("`auth: signature` needs a `scheme` and a signing `connection`")
        if self.auth != "signature" and (self.scheme or self.connection):
            raise ValueError("`scheme` and `connection` check nothing without `auth: signature`")
        return self

    @model_validator(mode="after")
    def _fits_its_scheme(self) -> Self:
        for name, schemes in _TAKEN_BY.items():
            if getattr(self, name) and self.scheme not in schemes:
                raise ValueError(f"`{name}` does nothing without `scheme: {schemes[0]}`")
        if self.scheme == "hmac" and not self.header:
            raise ValueError("`scheme: hmac` needs the `header` that holds the signature")
        if self.header and self.parameter:
            raise ValueError("give `header` or `parameter`, not both")
        if self.signs and self.signs.count("<body>") != 1:
            raise ValueError("`signs` must have <body> once, as in <time>.<body>")
        if ("<time>" in (self.signs or "")) != bool(self.timestamp_header):
            raise ValueError("`timestamp_header` and <time> in `signs` go together")
        if "GET" in self.methods and self.scheme not in (None, "token"):
            raise ValueError("a GET has no body to sign. Use `scheme: token` or `auth: api_key`")
        return self

    def http_methods(self) -> tuple[str, ...]:
        return self.methods

    def allowed_origins(self) -> Sequence[str]:
        return self.origins

    def is_sent_its_secret(self) -> bool:
        return self.scheme == "token"

    def has_conversations(self) -> bool:
        return bool(self.conversation)

    def auth_mode(self) -> AuthMode:
        return "key" if self.auth == "api_key" else self.auth

    def waits_for_result(self) -> bool:
        return self.respond == "result"

    async def receive(self, request: PushRequest) -> Event:
        if self.scheme and self.connection:
            secret = None
            with suppress(SabarError):  # Verifying refuses too, and names the scheme.
                secret = request.secret(self.connection)
            self._verify(self.scheme, secret, request)
        body, fields = await request.payload(self.read_as), {"method": request.method}
        event = Event(body, fields=fields)
        delivery = _filled("dedupe_key", self.dedupe_key, request, event) or next(
            filter(None, map(request.stored_headers.get, _DELIVERY_HEADERS)), None
        )
        conversation = _filled("conversation", self.conversation, request, event)
        return Event(body, delivery, fields, conversation=conversation)

    def _verify(self, scheme: Scheme, secret: str | None, request: PushRequest) -> None:
        header, recipe = self.header or "Authorization", None
        if self.parameter:
            return verify_token(secret, request.query.get(self.parameter), self.parameter)
        if scheme == "token":
            return verify_token(secret, request.headers.get(header), header)
        if scheme == "hmac":
            algorithm, signs = self.algorithm or "sha256", self.signs or "<body>"
            recipe = HmacRecipe(header, algorithm, signs, self.timestamp_header)
        return verify(scheme, secret, request.headers, request.body, recipe)


def _filled(setting: str, template: str | None, request: PushRequest, event: Event) -> str | None:
    """None if it comes out empty: requests that have no key are not one and the same."""
    if not template:
        return None
    try:
        key = request.render(template, event)
    except SabarError as error:
        # The usual advice, a default of "none", would give all such requests the same key.
        message = error.failure.message.replace('?? "none"', '?? ""')
        raise SabarError(error.failure.code, f"In {setting}: {message}") from None
    return None if key in (None, "") else as_text(key)
