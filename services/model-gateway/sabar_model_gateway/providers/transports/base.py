"""The base classes of transports."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Generic, Literal, TypeVar

import httpx2
from cachetools import LRUCache

from sabar.contracts.connections import Connection
from sabar.contracts.failures import SabarError
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.egress_transport import EgressTransport
from sabar_model_gateway.providers import faults

Chunks = AsyncGenerator[bytes, None]
TransportName = Literal["plain_http", "openai_sdk", "anthropic_sdk"]
Client = TypeVar("Client")

HEADERS = {"Content-Type": "application/json", "User-Agent": "Sabar"}
_MAX_CLIENTS = 256


def invalid_url(connection: Connection) -> SabarError:
    message = f"The address of connection '{connection.name}' is not valid"
    return SabarError("invalid_url", message)


def refused(response: httpx2.Response) -> faults.Fault:
    return faults.from_status(response.status_code, response.headers, response.content)


class Transport(ABC):
    def __init__(self, egress: Egress) -> None:
        self.egress = egress

    @abstractmethod
    def send(
        self, connection: Connection, url: str, headers: dict[str, str], body: bytes | None
    ) -> Chunks:
        """Send a POST, or a GET if there is no body."""


class SdkTransport(Transport, Generic[Client]):
    def __init__(self, egress: Egress) -> None:
        super().__init__(egress)
        # The key holds the address and the allowance. Secrets go with each request instead.
        self._clients: LRUCache[Connection, Client] = LRUCache(_MAX_CLIENTS)

    @abstractmethod
    def client(self, connection: Connection, http: httpx2.AsyncClient) -> Client:
        """Make a client that takes nothing from the process's environment and never retries."""

    @abstractmethod
    async def open(
        self, client: Client, url: str, headers: dict[str, str], body: bytes | None
    ) -> httpx2.Response:
        """Send the request, and return a successful response with its body unread."""

    async def send(
        self, connection: Connection, url: str, headers: dict[str, str], body: bytes | None
    ) -> Chunks:
        try:
            if (client := self._clients.get(connection)) is None:
                transport = EgressTransport(self.egress, connection)
                http = httpx2.AsyncClient(transport=transport, trust_env=False)
                client = self._clients[connection] = self.client(connection, http)
            response = await self.open(client, url, headers, body)
        except httpx2.InvalidURL:
            raise invalid_url(connection) from None
        async with aclosing(response):
            async for chunk in response.aiter_raw():
                yield chunk
