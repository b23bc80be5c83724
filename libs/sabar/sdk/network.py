"""How a connection kind reaches its server. Every way obeys the egress policy."""

import asyncio
import socket
import ssl
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from sabar.contracts.web import HttpRequest, HttpResponse

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@dataclass(frozen=True)
class Endpoint:
    """A server whose name has been resolved and checked, for a library that opens its own sockets.

    Give the library one of `ips`, never `host`: a second look-up could get another answer.
    Behind a proxy, `ips` and `port` are those of a relay on this machine, so dial it at once.
    """

    host: str
    port: int
    ips: tuple[str, ...]
    ca_file: Path | None = None
    """The operator's private certificate authorities."""

    def tls_context(self) -> ssl.SSLContext:
        """A context that checks the certificate against `host`, whichever IP was dialled."""
        context = _NamedContext(ssl.PROTOCOL_TLS_CLIENT)
        context.host = self.host
        context.load_default_certs()
        if self.ca_file:
            context.load_verify_locations(self.ca_file)
        return context


class _NamedContext(ssl.SSLContext):
    host: str

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        options["server_hostname"] = self.host
        return super().wrap_bio(*arguments[:3], **options)

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        options["server_hostname"] = self.host
        return super().wrap_socket(*arguments[:4], **options)


class Network(Protocol):
    """One connection's way out. It reaches only the values of that connection's `Address` fields.

    A private address, and traffic that is not encrypted, each need the connection's allowance.
    Failures are `SabarError`s, such as `egress_denied`, `unreachable` and `tls_failed`.
    """

    @property
    def connection(self) -> str:
        """The connection's name, for messages."""

    @property
    def allows_unencrypted(self) -> bool:
        """True if the allowance lets a protocol such as STARTTLS fall back to plain text."""

    def scrub(self, text: str) -> str:
        """Replace the connection's secrets. Needed only before cutting a server's text short."""

    async def http(self, request: HttpRequest) -> HttpResponse:
        """Send a request through the kind's `authenticate`. Its URL may be under `base_url`."""

    async def status(self, request: HttpRequest) -> int:
        """Send a request exactly as it is, and give its status. No redirect is followed."""

    async def token(self, refused: str | None = None) -> str:
        """The OAuth access token, for a protocol other than HTTP. Pass one that was refused."""

    def tcp(
        self, address: str, default_port: int | None = None, *, tls: bool | ssl.SSLContext = True
    ) -> AbstractAsyncContextManager[Streams]:
        """Open a TCP connection, and close it on the way out."""

    async def socket(
        self, address: str, default_port: int | None = None, *, encrypted: bool
    ) -> socket.socket:
        """A connected socket for the caller to close. `encrypted` promises that it will be."""

    async def resolve(
        self, address: str, default_port: int | None = None, *, encrypted: bool
    ) -> Endpoint:
        """The IP addresses that may be dialled. `encrypted` promises that the caller uses TLS."""

    async def tls_context(self) -> ssl.SSLContext:
        """A new context for a `socket`. It trusts the system's authorities and the operator's."""
