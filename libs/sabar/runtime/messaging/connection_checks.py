"""Answer the API's test of a connection, in the service that makes that connection's real calls."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from sabar.contracts.connections import Provider
from sabar.contracts.failures import Failure, SabarError
from sabar.contracts.messages import CheckServer, ServerChecked
from sabar.contracts.servers import CHECK_SECONDS
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials

Check = Callable[[Egress, Credentials], Awaitable[ServerChecked]]

_AT_ONCE = 32
_WRONG = "sabar-connection-test"


def with_wrong_secret(credentials: Credentials) -> Credentials:
    """A server that takes these too has not checked the real ones.

    The user is made up as well, so that the refusal counts against no real account.
    """
    connection = credentials.connection
    stranger = connection.model_copy(update={"username": connection.username and _WRONG})
    return replace(credentials, connection=stranger, secret=_WRONG)


class ConnectionChecks:
    def __init__(self, platform: Platform, subject: str, checks: Mapping[Provider, Check]) -> None:
        self._platform = platform
        self._subject = subject
        self._checks = checks
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def run(self) -> None:
        await self._platform.bus.answer(self._subject, CheckServer, self._answer)

    async def _answer(self, asked: CheckServer) -> ServerChecked:
        if self._slots.locked():
            message = f"{_AT_ONCE} servers are being tested. Try again"
            return ServerChecked(failure=Failure(code="unavailable", message=message))
        try:
            # A check with a time limit of its own has the better message.
            async with self._slots, asyncio.timeout(CHECK_SECONDS + 5):
                return await self._check(asked)
        except SabarError as error:
            return ServerChecked(failure=error.failure)
        except TimeoutError:
            message = f"The server of '{asked.connection}' did not answer in time"
            return ServerChecked(failure=Failure(code="unreachable", message=message))

    async def _check(self, asked: CheckServer) -> ServerChecked:
        connections = self._platform.connections
        # Someone who has just changed the connection must not be answered from the cache.
        connections.cache.clear()
        credentials = await connections.credentials(asked.org, asked.connection, *self._checks)
        check = self._checks[credentials.connection.provider]
        return await check(self._platform.egress, credentials)
