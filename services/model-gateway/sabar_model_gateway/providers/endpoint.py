"""A connection, with the wire that it speaks and the channel that carries it."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from pydantic_core import from_json, to_json

from sabar.contracts.connections import DEFAULT_ADDRESSES, MODEL_PROVIDERS, Connection
from sabar.contracts.failures import SabarError
from sabar.contracts.transcript import ModelChoice
from sabar.runtime.security.secrets import Credentials
from sabar_model_gateway.providers import faults, json_fields
from sabar_model_gateway.providers.transports import Chunks, Transport, Transports
from sabar_model_gateway.providers.wire import JsonObject, Wire
from sabar_model_gateway.providers.wires import (
    anthropic,
    chat_completions,
    gemini,
    ollama,
    responses,
)

_WIRES = {
    "openai": responses.WIRE,
    "openai_compatible": chat_completions.WIRE,
    "anthropic": anthropic.WIRE,
    "gemini": gemini.WIRE,
    "ollama": ollama.WIRE,
}

CALL_ACCEPTED: ContextVar[asyncio.Event | None] = ContextVar("answering", default=None)
"""Set once the provider has accepted the call, which then costs even if it fails."""


@dataclass(frozen=True)
class Endpoint:
    credentials: Credentials
    connection: Connection
    base_url: str
    wire: Wire
    transport: Transport

    @classmethod
    async def to(cls, credentials: Credentials, transports: Transports) -> "Endpoint":
        connection = credentials.connection
        wire = wire_of(connection)
        if not (credentials.secret or "").isascii():
            raise faults.Fault("provider_auth", "the secret holds a character that is not ASCII")
        if not (base_url := connection.base_url):
            # An allowance only counts at the connection's own address.
            base_url = DEFAULT_ADDRESSES[connection.provider]
            connection = connection.model_copy(update={"base_url": base_url})
        return cls(credentials, connection, base_url, wire, await transports.get(wire.transport))

    def send(self, url: str, body: JsonObject | None, choice: ModelChoice | None = None) -> Chunks:
        content = None if body is None else to_json(body, inf_nan_mode="null")
        headers = self.wire.headers(self.credentials, choice)
        return self.transport.send(self.connection, url, headers, content)

    async def post(self, url: str, body: JsonObject, most: int, refusal: SabarError) -> JsonObject:
        """For a reply that is one JSON object, of at most so many bytes."""
        content = bytearray()
        async with aclosing(self.send(url, body)) as chunks:
            while chunk := await next_chunk(chunks):
                content += chunk
                if len(content) > most:
                    raise refusal
        try:
            return json_fields.mapping(from_json(content))
        except ValueError:
            raise faults.bad_reply() from None


def wire_of(connection: Connection) -> Wire:
    if (connection.provider, connection.api) == ("openai_compatible", "responses"):
        return responses.WIRE
    if wire := _WIRES.get(connection.provider):
        return wire
    raise SabarError(
        "wrong_connection",
        f"Connection '{connection.name}' is for {connection.provider}, not for models. Use one "
        f"for {', '.join(MODEL_PROVIDERS)}",
    )


async def next_chunk(chunks: Chunks) -> bytes:
    """Empty at the end of the body."""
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
    try:
        yield
    except faults.Fault as fault:
        raise fault.explained(credentials, model) from None
