"""Enforce the egress policy: encryption and public addresses, unless an allowance says more."""

import ipaddress
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import aiohttp
from aiohappyeyeballs import start_connection
from aiohttp import ThreadedResolver
from aiohttp.abc import AbstractResolver
from yarl import URL

from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.failures import Interrupted, SabarError

CONNECT_SECONDS = 10
_CONNECT_TIMEOUT = aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS)
_NO_ALLOWANCE = Allowance()
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Clouds serve machine credentials at these, and at link-local addresses.
_METADATA = {
    ipaddress.ip_address("fd00:ec2::254"),  # AWS
    ipaddress.ip_address("fd00:ec2::23"),  # AWS, for pods
    ipaddress.ip_address("fd20:ce::254"),  # Google
    ipaddress.ip_address("168.63.129.16"),  # Azure: a public address, served by the host
    ipaddress.ip_address("192.0.0.192"),  # Oracle
    ipaddress.ip_address("100.100.100.200"),  # Alibaba
}


def may_connect(address: str, *, private: bool) -> bool:
    # With a zone, as in fd00::1%eth0, an address would not equal itself.
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        embedded = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or embedded or ip
    if ip.is_link_local or ip.is_multicast or ip in _METADATA:
        return False
    site_local = isinstance(ip, ipaddress.IPv6Address) and ip.is_site_local
    return private or (ip.is_global and not ip.is_reserved and not site_local)


def origin(url: URL) -> tuple[str, str | None, int | None]:
    """The scheme, host and port. Unlike `URL.origin`, it fills in a default port."""
    return url.scheme, url.raw_host, url.port


def same_origin(url: URL, connection: Connection | None) -> bool:
    """True if the URL is at one of the connection's own addresses."""
    addresses = connection.addresses() if connection else ()
    return any(origin(url) == origin(URL(address)) for address in addresses)


class _AddressRefused(OSError):
    pass


def _checked_socket(info: aiohttp.AddrInfoType, *, private: bool) -> socket.socket:
    # Checked here, after name resolution, so that no DNS answer can change in between.
    family, kind, protocol, _, address = info
    if not may_connect(str(address[0]), private=private):
        raise _AddressRefused
    return socket.socket(family, kind, protocol)


async def _never_resend(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Hide from aiohttp the errors on which it silently repeats a GET, PUT or DELETE."""
    try:
        return await handler(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError(str(error)) from error


def _denied(what: str, connection: Connection | None, *, private: bool, plain: bool) -> SabarError:
    remedy = "Only a connection's own address can be allowed, by a platform administrator"
    if connection:
        flags = " --private" * private + " --http" * plain
        command = f"sabar connections allow {connection.name}{flags}"
        remedy = f"A platform administrator can allow it, in Connections (`{command}`)"
    return SabarError("egress_denied", f"{what}, which the egress policy refuses. {remedy}")


def _is_plainly_private(host: str) -> bool:
    """True if the host is seen to be private without a look-up, so that advice can say so."""
    try:
        return not may_connect(host, private=False)
    except ValueError:
        return host == "localhost"


def _refused(url: URL, connection: Connection | None, *, private: bool) -> SabarError:
    if private:
        return SabarError("egress_denied", f"{url.host} is an address that is never allowed")
    return _denied(
        f"{url.host} is a private address", connection, private=True, plain=url.scheme == "http"
    )


def check_encryption(connection: Connection, address: str, *, encrypted: bool) -> None:
    """Refuse plain TCP without the allowance that plain HTTP needs."""
    if not (encrypted or connection.allowance.http):
        private = connection.allowance.private or _is_plainly_private(URL(address).host or "")
        raise _denied(f"{address} uses no encryption", connection, private=private, plain=True)


@contextmanager
def network_errors(url: URL) -> Iterator[None]:
    """Tell a request that never left from one that was cut off. Wrap body reads in this too."""
    host = url.host_port_subcomponent
    try:
        yield
    except aiohttp.ClientSSLError as error:
        raise SabarError("tls_failed", f"No secure connection to {host}: {error}") from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        reason = getattr(error, "strerror", None) or "no answer"
        raise SabarError("unreachable", f"Cannot reach {host}: {reason}", retryable=True) from None
    except aiohttp.InvalidURL:
        raise SabarError("invalid_url", f"'{host}' is not a valid host") from None
    except aiohttp.ClientError as error:
        # Only the kind is named: aiohttp's messages can quote the request's headers.
        message = f"The connection to {host} broke before a whole answer ({type(error).__name__})"
        raise Interrupted("connection_lost", message, retryable=True) from None


@contextmanager
def _tcp_errors(connection: Connection, host: str, port: int) -> Iterator[None]:
    try:
        yield
    except _AddressRefused:
        private = connection.allowance.private
        raise _refused(URL.build(host=host), connection, private=private) from None
    except UnicodeError:
        raise SabarError("invalid_url", f"'{host}' is not a valid host") from None
    except OSError as error:
        message = f"Cannot reach {host}:{port}: {error.strerror or 'no answer'}"
        raise SabarError("unreachable", message, retryable=True) from None


class Egress:
    def __init__(self, resolver: AbstractResolver | None = None) -> None:
        self._resolver = resolver
        self._sessions: dict[tuple[bool, bool], aiohttp.ClientSession] = {}

    async def send(
        self,
        method: str,
        url: URL,
        *,
        connection: Connection | None,
        headers: Mapping[str, str],
        body: bytes | None,
        once: bool = False,
        decompress: bool = True,
    ) -> aiohttp.ClientResponse:
        """Send one request. The caller follows a redirect by calling this again.

        `once` is for writes. It opens a socket for this request alone, as a pooled one that the
        server has just closed would leave the outcome unknown, and it never sends twice.
        """
        own = connection if same_origin(url, connection) else None
        allowance = own.allowance if own else _NO_ALLOWANCE
        if url.scheme not in ("http", "https") or not url.host or url.user or url.password:
            raise SabarError("invalid_url", "A URL starts with https:// and holds no credentials")
        if url.scheme == "http" and not allowance.http:
            private = allowance.private or _is_plainly_private(url.host)
            raise _denied(f"{url.origin()} uses plain HTTP", own, private=private, plain=True)
        session = self._session(allowance.private, once)
        with network_errors(url):
            try:
                return await session.request(
                    method,
                    url,
                    headers=headers,
                    data=body,
                    allow_redirects=False,
                    auto_decompress=decompress,
                )
            except aiohttp.ClientConnectorError as error:
                if not isinstance(error.os_error, _AddressRefused):
                    raise
        raise _refused(url, own, private=allowance.private)

    async def connect(self, connection: Connection, host: str, port: int) -> socket.socket:
        """Open a socket to a connection's own address, for a protocol other than HTTP."""
        checked = partial(_checked_socket, private=connection.allowance.private)
        with _tcp_errors(connection, host, port):
            return await start_connection(await self._look_up(host, port), socket_factory=checked)

    async def resolve(self, connection: Connection, host: str, port: int) -> tuple[str, ...]:
        """The host's IP addresses that the connection may dial, for a library's own sockets."""
        private = connection.allowance.private
        with _tcp_errors(connection, host, port):
            found = (str(address[0]) for *_, address in await self._look_up(host, port))
            if allowed := tuple(
                ip for ip in dict.fromkeys(found) if may_connect(ip, private=private)
            ):
                return allowed
            raise _AddressRefused

    async def _look_up(self, host: str, port: int) -> list[aiohttp.AddrInfoType]:
        found = await (self._resolver or ThreadedResolver()).resolve(host, port, socket.AF_UNSPEC)
        return [(e["family"], socket.SOCK_STREAM, e["proto"], "", (e["host"], port)) for e in found]

    def _session(self, private: bool, once: bool) -> aiohttp.ClientSession:
        # Pools are kept apart, or a socket opened under an allowance would serve a call without.
        if (private, once) not in self._sessions:
            connector = aiohttp.TCPConnector(
                limit=0,
                force_close=once,
                resolver=self._resolver,
                socket_factory=partial(_checked_socket, private=private),
            )
            self._sessions[private, once] = aiohttp.ClientSession(
                connector=connector,
                timeout=_CONNECT_TIMEOUT,
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": "Sabar"},
                middlewares=(_never_resend,) if once else (),
            )
        return self._sessions[private, once]

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()
