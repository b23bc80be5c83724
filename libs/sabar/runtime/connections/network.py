"""The `Network` that a connection kind is given: HTTP and TCP under the egress policy."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from yarl import URL

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.web import HttpRequest, HttpResponse
from sabar.runtime.connections.http_client import HttpClient, address_of
from sabar.runtime.hosting.call_memory import CallMemory
from sabar.runtime.security.authorities import tls_context
from sabar.runtime.security.egress import CONNECT_SECONDS, Egress, check_encryption
from sabar.runtime.security.secrets import Credentials
from sabar.sdk import Endpoint, Streams


class ConnectionNetwork:
    def __init__(
        self,
        egress: Egress,
        limits: Limits,
        credentials: Credentials,
        memory: CallMemory | None = None,
    ) -> None:
        self._memory = memory or CallMemory()
        self._egress = egress
        self._limits = limits
        self._credentials = credentials
        self._connection = credentials.connection
        self._streams: set[Streams] = set()

    @property
    def connection(self) -> str:
        return self._connection.name

    @property
    def allows_unencrypted(self) -> bool:
        return self._connection.allowance.http

    def scrub(self, text: str) -> str:
        return self._credentials.scrub(text)

    def has_lost_a_stream(self) -> bool:
        """True if the server has closed a connection that `tcp` opened."""
        return any(reader.at_eof() or writer.is_closing() for reader, writer in self._streams)

    async def http(self, request: HttpRequest) -> HttpResponse:
        once = request.method.upper() not in ("GET", "HEAD")
        client = HttpClient(
            self._egress, self._limits, self._credentials, None, once, memory=self._memory
        )
        return await client.send(request)

    async def status(self, request: HttpRequest) -> int:
        response = await self._egress.send(
            request.method,
            address_of(request, self._connection),
            connection=self._connection,
            headers=request.headers,
            body=request.body,
        )
        response.close()
        return response.status

    async def token(self, refused: str | None = None) -> str:
        tokens = self._credentials.tokens
        assert tokens is not None, "only a kind that uses OAuth has tokens"
        if refused:
            await tokens.replace(refused)
        return await tokens.token(self._credentials)

    @asynccontextmanager
    async def tcp(
        self, address: str, default_port: int | None = None, *, tls: bool | ssl.SSLContext = True
    ) -> AsyncIterator[Streams]:
        streams = await self._open_streams(address, default_port, tls)
        self._streams.add(streams)
        try:
            yield streams
        except BaseException:
            streams[1].transport.abort()  # Half a request may be waiting to go out.
            raise
        finally:
            self._streams.discard(streams)
            streams[1].close()

    async def socket(
        self, address: str, default_port: int | None = None, *, encrypted: bool
    ) -> socket.socket:
        host, port = self._server(address, default_port, encrypted=encrypted)
        return await self._egress.connect(self._connection, host, port)

    async def resolve(
        self, address: str, default_port: int | None = None, *, encrypted: bool
    ) -> Endpoint:
        host, port = self._server(address, default_port, encrypted=encrypted)
        ips, port = await self._egress.resolve(self._connection, host, port)
        return Endpoint(host, port, ips, self._egress.ca_file)

    async def tls_context(self) -> ssl.SSLContext:
        # Reading the system's certificates would hold up the event loop.
        return await asyncio.to_thread(tls_context, self._egress.ca_file)

    async def _open_streams(
        self, address: str, default_port: int | None, tls: bool | ssl.SSLContext
    ) -> Streams:
        host, port = self._server(address, default_port, encrypted=bool(tls))
        context = await self.tls_context() if tls is True else tls
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                sock = await self._egress.connect(self._connection, host, port)
                try:
                    return await asyncio.open_connection(
                        sock=sock,
                        ssl=context or None,
                        server_hostname=host if context else None,
                        limit=self._limits.max_value_bytes,
                    )
                except BaseException:
                    sock.close()
                    raise
        except ssl.SSLError as error:
            server = f"{host}:{port}"
            raise SabarError("tls_failed", f"No secure connection to {server}: {error}") from None
        except OSError as error:
            message = f"Cannot reach {host}:{port}: {error.strerror or 'no answer'}"
            raise SabarError("unreachable", message, retryable=True) from None

    def _server(
        self, address: str, default_port: int | None, *, encrypted: bool
    ) -> tuple[str, int]:
        # Any other text could have been changed without the secrets being dropped.
        if address not in self._connection.addresses():
            message = f"'{address}' is not an address of the connection '{self.connection}'"
            raise SabarError("invalid_url", message)
        url = URL(address)
        if not (port := url.explicit_port or default_port or url.port):
            raise SabarError("invalid_url", f"The address of '{self.connection}' needs a port")
        check_encryption(self._connection, address, encrypted=encrypted)
        return url.raw_host or "", port
