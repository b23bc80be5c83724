"""Answer the API's test of a connection, in the service that makes that connection's real calls.

Subscribing a channel is such a call too, with the same limits and the same kind of report.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import structlog

from sabar.contracts.failures import Failure, SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.messages import CheckServer, ServerChecked
from sabar.contracts.servers import CHECK_SECONDS
from sabar.contracts.subjects import SUBSCRIBE
from sabar.contracts.subscriptions import Subscribe
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.shared_subjects import OtherRequest, answer_either
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.connections import Connections
from sabar.sdk import ChannelKind, CheckReport, ConnectionKind, HttpApi, Network

log = structlog.get_logger()

_AT_ONCE = 32

_Call = Callable[[ConnectionKind, Network], Awaitable[CheckReport]]


class ConnectionChecks:
    def __init__(
        self, bus: Bus, connections: Connections, egress: Egress, limits: Limits, subject: str
    ) -> None:
        self._bus = bus
        self._connections = connections
        self._egress = egress
        self._limits = limits
        self._subject = subject
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def run(self, other: OtherRequest | None = None) -> None:
        await answer_either(self._bus, self._subject, CheckServer, self._check, other)

    async def serve_subscriptions(self) -> None:
        await self._bus.answer(SUBSCRIBE, Subscribe, self._subscribe)

    async def _check(self, asked: CheckServer) -> ServerChecked:
        return await self._answer(asked, partial(_test, asked.path))

    async def _subscribe(self, asked: Subscribe) -> ServerChecked:
        return await self._answer(asked, partial(_subscribe, asked.url))

    async def _answer(self, asked: CheckServer | Subscribe, call: _Call) -> ServerChecked:
        if self._slots.locked():
            message = f"{_AT_ONCE} servers are being tested. Try again"
            return ServerChecked(failure=Failure(code="unavailable", message=message))
        try:
            # A test with a time limit of its own has the better message.
            async with self._slots, asyncio.timeout(CHECK_SECONDS + 5):
                # Someone who has just changed the connection must not be answered from the cache.
                self._connections.cache.forget((asked.org, asked.connection))
                credentials = await self._connections.open(asked.org, asked.connection)
                return await self._report(credentials, call)
        except SabarError as error:
            return ServerChecked(failure=error.failure)
        except TimeoutError:
            message = f"The server of '{asked.connection}' did not answer in time"
            return ServerChecked(failure=Failure(code="unreachable", message=message))

    async def _report(self, credentials: Credentials, call: _Call) -> ServerChecked:
        network, name = (
            ConnectionNetwork(self._egress, self._limits, credentials),
            credentials.connection.name,
        )
        try:
            report = await call(credentials.kind, network)
        except SabarError as error:
            raise credentials.scrubber.scrub_error(error) from None
        except (OSError, EOFError) as error:
            message = (
                f"The connection '{name}' broke before a whole answer ({type(error).__name__})"
            )
            raise SabarError("connection_lost", message) from None
        except Exception as error:
            provider = credentials.connection.provider
            traceback = credentials.scrubber.scrub_traceback(error)
            log.error("a connection's test failed", provider=provider, exception=traceback)
            message = f"The connection kind '{provider}' failed ({type(error).__name__})"
            raise SabarError("invalid_connection_kind", message) from None
        return ServerChecked(
            checked=tuple(map(credentials.scrub, report.checked)),
            unchecked=tuple(map(credentials.scrub, report.unchecked)),
            host_key=report.host_key,
        )


async def _test(path: str, kind: ConnectionKind, network: Network) -> CheckReport:
    if path and isinstance(kind, HttpApi):
        kind = kind.model_copy(update={"base_url": f"{kind.base_url}/{path}"})
    return await kind.test(network)


async def _subscribe(url: str | None, kind: ConnectionKind, network: Network) -> CheckReport:
    if not isinstance(kind, ChannelKind):
        name = network.connection
        raise SabarError("wrong_connection", f"The connection '{name}' cannot send messages")
    return await kind.subscribe(url, network)
