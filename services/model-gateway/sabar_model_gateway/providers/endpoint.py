"""Send requests to a connection's provider, in the format and with the credentials of its kind."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from pydantic_core import from_json

from sabar.blocks.providers import ANY_MODEL_PROVIDER
from sabar.contracts.connections import Connection
from sabar.contracts.failures import SabarError
from sabar.contracts.transcript import ModelChoice
from sabar.runtime.hosting.call_memory import current_memory
from sabar.runtime.security.secrets import Credentials
from sabar.sdk import HttpRequest, ModelKind, ProviderTraits, VendorCloud
from sabar_model_gateway.providers import faults, json_fields
from sabar_model_gateway.providers.bodies import encode_body
from sabar_model_gateway.providers.transports import Chunks, Transport, Transports
from sabar_model_gateway.providers.wire import JsonObject, Wire
from sabar_model_gateway.providers.wires import (
    anthropic,
    chat_completions,
    converse,
    gemini,
    ollama,
    responses,
    vertex,
)

_WIRES: dict[str, Wire] = {
    module.WIRE.name: module.WIRE
    for module in (anthropic, chat_completions, converse, gemini, ollama, responses)
}

CALL_ACCEPTED: ContextVar[asyncio.Event | None] = ContextVar("answering", default=None)
"""Set once the provider has accepted the call, which then costs even if it fails."""


@dataclass(frozen=True)
class Encoded:
    """A request's body that is not JSON."""

    content: bytes
    content_type: str


@dataclass(frozen=True)
class Endpoint:
    """A connection, with its wire format and the transport that carries that."""

    credentials: Credentials
    base_url: str
    traits: ProviderTraits
    wire: Wire
    transport: Transport
    list_url: str
    """The root of its list of models."""

    @classmethod
    async def to(
        cls, credentials: Credentials, transports: Transports, model: str = ""
    ) -> "Endpoint":
        kind, wire = model_kind(credentials), wire_of(credentials, model)
        if kind.base_url and not credentials.connection.base_url:
            # An allowance only counts at the connection's own address.
            connection = credentials.connection.model_copy(update={"base_url": kind.base_url})
            credentials = replace(credentials, connection=connection)
        transport = await transports.get(wire.transport)
        await transports.load(wire.libraries)
        return cls(credentials, kind.api_root(), kind.traits(), wire, transport, kind.list_root())

    @property
    def cloud(self) -> VendorCloud | None:
        return model_kind(self.credentials).vendor_cloud

    def url_of(self, model: str) -> str:
        """Where a model's calls go."""
        if self.cloud == "google":
            model = model_kind(self.credentials).canonical_model(model)
        return self.wire.url(self.base_url, model)

    @property
    def connection(self) -> Connection:
        return self.credentials.connection

    async def send(
        self, url: str, body: JsonObject | Encoded | None, choice: ModelChoice | None = None
    ) -> Chunks:
        """Send a POST, or a GET if there is no body, as the connection's kind authenticates it."""
        method, headers = "GET" if body is None else "POST", self.wire.headers(choice)
        content: bytes | None
        if isinstance(body, Encoded):
            content, headers = body.content, {**headers, "Content-Type": body.content_type}
        else:
            content = None if body is None else encode_body(body)
        request = HttpRequest(method, url, headers=headers, body=content)
        for is_resent in (False, True):
            signed = await self.credentials.sign(request)
            try:
                async with aclosing(self._transmit(signed.request, content)) as chunks:
                    async for chunk in chunks:
                        yield chunk
                return
            except faults.Fault as fault:
                # A status comes before any chunk, so nothing is yielded twice.
                if fault.status != 401 or signed.token is None:
                    raise
                if is_resent or not await self.credentials.refused(signed):
                    raise faults.token_refused(fault, self.cloud) from None

    def _transmit(self, request: HttpRequest, content: bytes | None) -> Chunks:
        if not all(value.isascii() for value in request.headers.values()):
            raise faults.Fault("provider_auth", "the secret holds a character that is not ASCII")
        return self.transport.send(self.connection, request.url, dict(request.headers), content)

    async def post(
        self, url: str, body: JsonObject | Encoded, most: int, refusal: SabarError
    ) -> JsonObject:
        """Send a request whose reply is one JSON object. Over `most` bytes, raise `refusal`."""
        content = bytearray()
        async with aclosing(self.send(url, body)) as chunks:
            while chunk := await next_chunk(chunks):
                content += chunk
                if len(content) > most:
                    raise refusal
                await current_memory().take(len(chunk))
        try:
            return json_fields.mapping(from_json(content))
        except ValueError:
            raise faults.bad_reply() from None


def model_kind(credentials: Credentials) -> ModelKind:
    if isinstance(kind := credentials.kind, ModelKind):
        return kind
    connection = credentials.connection
    raise SabarError(
        "wrong_connection",
        f"Connection '{connection.name}' is for {connection.provider}, not for models. Use one "
        f"for {', '.join(ANY_MODEL_PROVIDER)}",
    )


def wire_of(credentials: Credentials, model: str = "") -> Wire:
    kind = model_kind(credentials)
    if kind.vendor_cloud == "google":
        return vertex.wire_for(kind.canonical_model(model))
    return _WIRES[kind.wire_format()]


async def next_chunk(chunks: Chunks) -> bytes:
    """Read a reply's next bytes, which are empty at the end of the body."""
    try:
        chunk = await anext(chunks, b"")
    except SabarError as error:
        if error.failure.code in ("unreachable", "connection_lost"):
            what = "the network failed"
            raise faults.Fault("provider_unavailable", what, error.failure.message) from None
        raise
    if call_accepted := CALL_ACCEPTED.get():
        call_accepted.set()
    return chunk


@contextmanager
def explain_faults(credentials: Credentials, model: str | None) -> Iterator[None]:
    """Turn each `Fault` into an error for the user, with the secrets scrubbed."""
    try:
        yield
    except faults.Fault as fault:
        raise fault.explained(credentials, model, model_kind(credentials).vendor_cloud) from None
