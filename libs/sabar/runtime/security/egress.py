"""Enforce the egress policy: encryption and public addresses, unless an allowance says more."""

import asyncio
import socket
import ssl
import time
from collections.abc import AsyncIterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import aiohttp
from aiohappyeyeballs import start_connection
from aiohttp import ThreadedResolver
from aiohttp.abc import AbstractResolver
from yarl import URL

from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.failures import Interrupted, SabarError
from sabar.runtime.circuits.requests import Requests, current_requests
from sabar.runtime.security.addresses import AddressRefused
from sabar.runtime.security.addresses import may_connect as may_connect
from sabar.runtime.security.authorities import tls_context
from sabar.runtime.security.origins import same_origin
from sabar.runtime.security.proxy import Proxy
from sabar.runtime.security.proxy_routes import ProxyConnector, ProxyRoutes
from sabar.runtime.security.relay import RELAY_ADDRESS, Relay

CONNECT_SECONDS = 10
_CONNECT_TIMEOUT = aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS)
_NO_ALLOWANCE = Allowance()


def _checked_socket(info: aiohttp.AddrInfoType, *, private: bool) -> socket.socket:
    # Checked here, after name resolution, so that no DNS answer can change in between.
    family, kind, protocol, _, address = info
    if not may_connect(str(address[0]), private=private):
        raise AddressRefused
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
        # The command replaces the whole allowance, so it must repeat what is allowed already.
        had = connection.allowance
        flags = " --private" * (private or had.private) + " --http" * (plain or had.http)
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
        private = _is_plainly_private(URL(address).host or "")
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
    except AddressRefused:
        private = connection.allowance.private
        raise _refused(URL.build(host=host), connection, private=private) from None
    except UnicodeError:
        raise SabarError("invalid_url", f"'{host}' is not a valid host") from None
    except OSError as error:
        message = f"Cannot reach {host}:{port}: {error.strerror or 'no answer'}"
        raise SabarError("unreachable", message, retryable=True) from None


@contextmanager
def _noted(method: str, connection: Connection | None) -> Iterator[Requests | None]:
    """Note a request to a connection's own address, for the call that is being watched."""
    if not (connection and (requests := current_requests.get())):
        yield None
        return
    requests.use(connection.name, time.time())
    requests.sending(method)
    try:
        yield requests
    except SabarError as error:
        if error.failure.code == "unreachable":
            requests.never_left(method, error.failure.message)
        raise


class Egress:
    def __init__(
        self,
        resolver: AbstractResolver | None = None,
        proxy: Proxy | None = None,
        ca_file: Path | None = None,
    ) -> None:
        self.ca_file = ca_file
        self._resolver = resolver
        self._routes = proxy and ProxyRoutes(proxy, self._look_up)
        self._relays: set[asyncio.Task[None]] = set()
        # Without either, aiohttp's own context serves, which it has already loaded.
        self._tls: ssl.SSLContext | None = tls_context(ca_file) if proxy or ca_file else None
        self._sessions: dict[tuple[bool, bool], aiohttp.ClientSession] = {}

    async def send(
        self,
        method: str,
        url: URL,
        *,
        connection: Connection | None,
        headers: Mapping[str, str],
        body: bytes | AsyncIterable[bytes] | None,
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
        with _noted(method, own) as note, network_errors(url):
            try:
                response = await session.request(
                    method,
                    url,
                    headers=headers,
                    data=body,
                    allow_redirects=False,
                    auto_decompress=decompress,
                )
            except aiohttp.ClientConnectorError as error:
                if not isinstance(error.os_error, AddressRefused):
                    raise
            else:
                if note:
                    note.answered(response.status)
                return response
        raise _refused(url, own, private=allowance.private)

    async def connect(self, connection: Connection, host: str, port: int) -> socket.socket:
        """Open a socket to a connection's own address, for a protocol other than HTTP."""
        private = connection.allowance.private
        with _noted("GET", connection), _tcp_errors(connection, host, port):
            if self._routes:
                return await self._routes.connect(host, port, private=private)
            checked = partial(_checked_socket, private=private)
            return await start_connection(await self._look_up(host, port), socket_factory=checked)

    async def resolve(
        self, connection: Connection, host: str, port: int
    ) -> tuple[tuple[str, ...], int]:
        """The IP addresses and the port that a library with its own sockets may dial."""
        private = connection.allowance.private
        with _tcp_errors(connection, host, port):
            if self._routes:
                route = await self._routes.route(host, port, private=private)
                if route.direct:
                    return route.targets, port
                return (RELAY_ADDRESS,), await self._relay(connection, host, port)
            found = (str(address[0]) for *_, address in await self._look_up(host, port))
            if allowed := tuple(
                ip for ip in dict.fromkeys(found) if may_connect(ip, private=private)
            ):
                return allowed, port
            raise AddressRefused

    async def _relay(self, connection: Connection, host: str, port: int) -> int:
        # The first tunnel is opened here, where the proxy's refusal can still be explained.
        dial = partial(self.connect, connection, host, port)
        relay = Relay(await dial(), dial)
        task = asyncio.create_task(relay.run())
        self._relays.add(task)
        task.add_done_callback(self._relays.discard)
        return relay.port

    async def _look_up(self, host: str, port: int) -> list[aiohttp.AddrInfoType]:
        found = await (self._resolver or ThreadedResolver()).resolve(host, port, socket.AF_UNSPEC)
        return [(e["family"], socket.SOCK_STREAM, e["proto"], "", (e["host"], port)) for e in found]

    def _session(self, private: bool, once: bool) -> aiohttp.ClientSession:
        # Pools are kept apart, or a socket opened under an allowance would serve a call without.
        if (private, once) not in self._sessions:
            self._sessions[private, once] = aiohttp.ClientSession(
                connector=self._connector(private, once),
                timeout=_CONNECT_TIMEOUT,
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": "Sabar"},
                middlewares=(_never_resend,) if once else (),
            )
        return self._sessions[private, once]

    def _connector(self, private: bool, once: bool) -> aiohttp.BaseConnector:
        if self._routes and self._tls:
            return ProxyConnector(self._routes, self._tls, private=private, force_close=once)
        return aiohttp.TCPConnector(
            limit=0,
            force_close=once,
            resolver=self._resolver,
            socket_factory=partial(_checked_socket, private=private),
            ssl=self._tls or True,
        )

    async def close(self) -> None:
        for relay in self._relays:
            relay.cancel()
        for session in self._sessions.values():
            await session.close()
