"""Pool the clients that connection kinds open, and lend each to one call at a time."""

import asyncio
import contextvars
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import structlog

from sabar.contracts.failures import Interrupted, SabarError
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.security.secrets import Credentials

log = structlog.get_logger()

_CLOSING_SECONDS = 5
_REUSE_CHECK_SECONDS = 5
_NETWORK_ERRORS = (OSError, EOFError)


class _Discarded(Exception):
    """Thrown into `open_client`, so that it neither commits nor says goodbye after an error."""


@dataclass(frozen=True)
class PoolLimits:
    idle_seconds: float = 60
    max_idle: int = 256
    """Over all connections. The longest idle goes first."""
    check_seconds: float = 2
    """How often an idle client looks whether its connection has changed."""


class _PooledClient:
    """A client, held open by a task of its own: a task group must end in the task that began it."""

    def __init__(
        self,
        credentials: Credentials,
        network: ConnectionNetwork,
        limits: PoolLimits,
        is_current: Callable[[], Awaitable[bool]],
    ) -> None:
        self.credentials = credentials
        self.idle_since: float | None = None
        self.opened: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._network = network
        self._limits = limits
        self._is_current = is_current
        self._closing = asyncio.Event()
        self._failed = False
        # An empty context, or it would log and trace as the first run that borrowed it.
        self.task = asyncio.create_task(self._hold(), context=contextvars.Context())

    @property
    def is_closing(self) -> bool:
        return self._closing.is_set()

    def close(self, *, failed: bool = False) -> None:
        self._failed |= failed
        self.idle_since = None
        self._closing.set()
        if not self.opened.done() or self.opened.cancelled():
            self.task.cancel()

    async def can_serve(self, credentials: Credentials) -> bool:
        if credentials != self.credentials or self._network.has_lost_a_stream():
            return False
        with suppress(Exception):
            async with asyncio.timeout(_REUSE_CHECK_SECONDS):
                return await self.credentials.kind.can_reuse(self.opened.result())
        return False

    async def _hold(self) -> None:
        try:
            opening = self.credentials.kind.open_client(self._network)
            async with asyncio.timeout(None) as deadline, opening as client:
                self.opened.set_result(client)
                await self._wait_for_close()
                deadline.reschedule(asyncio.get_running_loop().time() + _CLOSING_SECONDS)
                if self._failed:
                    raise _Discarded
        except Exception as error:
            if not self.opened.done():
                self.opened.set_exception(error)
            elif not self._failed:
                # Only the type: the message may quote a secret.
                name = self.credentials.connection.name
                log.warning("a client ended badly", connection=name, error=type(error).__name__)
        finally:
            self.idle_since = None
            self._closing.set()

    async def _wait_for_close(self) -> None:
        while not self.is_closing:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._limits.check_seconds):
                    await self._closing.wait()
            since = self.idle_since
            # It may be lent while the connection is being read.
            if since is not None and await self._is_stale(since) and self.idle_since == since:
                self.close(failed=self._network.has_lost_a_stream())

    async def _is_stale(self, idle_since: float) -> bool:
        expired = time.monotonic() - idle_since >= self._limits.idle_seconds
        return expired or self._network.has_lost_a_stream() or not await self._is_current()


@dataclass
class _Group:
    """The clients of one connection of one organisation."""

    slots: asyncio.Semaphore
    clients: list[_PooledClient] = field(default_factory=list)
    callers: int = 0


class ClientPool:
    """A client is closed after an error, when idle, when its connection changes and at shutdown."""

    def __init__(
        self,
        network_of: Callable[[Credentials], ConnectionNetwork],
        current: Callable[[str, str], Awaitable[Credentials]],
        limits: PoolLimits | None = None,
    ) -> None:
        """`current` gives a connection as it is stored now, from its organisation and name."""
        self._network_of = network_of
        self._current = current
        self._limits = limits or PoolLimits()
        self._groups: dict[tuple[str, str, str], _Group] = {}
        self._closed = False

    @asynccontextmanager
    async def lend(self, org: str, credentials: Credentials) -> AsyncIterator[Any]:
        name = credentials.connection.name
        key = org, name, credentials.connection.provider
        slots = asyncio.Semaphore(credentials.kind.max_clients)
        group = self._groups.setdefault(key, _Group(slots))
        group.callers += 1
        try:
            async with group.slots:
                pooled = await self._reuse(group, credentials) or self._open(key, credentials)
                try:
                    client = await _opened(pooled)
                    yield client
                except BaseException:
                    pooled.close(failed=True)
                    raise
                self._take_back(pooled)
        except _NETWORK_ERRORS as error:
            message = (
                f"The connection '{name}' broke before a whole answer ({type(error).__name__})"
            )
            raise Interrupted("connection_lost", message, retryable=True) from None
        finally:
            group.callers -= 1
            self._forget_if_empty(key)

    async def run(self) -> None:
        """Wait to be cancelled at shutdown, and then close the pool."""
        try:
            await asyncio.Event().wait()
        finally:
            await self.close()

    async def close(self) -> None:
        """Close the idle clients now, and each of the others when its call gives it back."""
        self._closed = True
        for pooled in self._idle():
            pooled.close()
        groups = self._groups.values()
        if tasks := [each.task for group in groups for each in group.clients if each.is_closing]:
            await asyncio.wait(tasks, timeout=_CLOSING_SECONDS)

    async def _reuse(self, group: _Group, credentials: Credentials) -> _PooledClient | None:
        """An idle client that still works, or None once there is room to open another."""
        while True:
            idle = [each for each in group.clients if each.idle_since is not None]
            if not idle:
                if len(group.clients) < credentials.kind.max_clients:
                    return None
                closing = [each.task for each in group.clients if each.is_closing]
                await asyncio.wait(closing, return_when=asyncio.FIRST_COMPLETED)
                continue
            # The latest, so that those that a burst opened go idle and close.
            pooled, works = max(idle, key=_idle_since), False
            pooled.idle_since = None
            try:
                if works := await pooled.can_serve(credentials) and not pooled.is_closing:
                    return pooled
            finally:
                if not works:
                    pooled.close(failed=credentials == pooled.credentials)

    def _open(self, key: tuple[str, str, str], credentials: Credentials) -> _PooledClient:
        is_current = partial(self._is_current, key[0], credentials)
        pooled = _PooledClient(credentials, self._network_of(credentials), self._limits, is_current)
        clients = self._groups[key].clients
        clients.append(pooled)

        def remove(_: object) -> None:
            clients.remove(pooled)
            self._forget_if_empty(key)

        pooled.task.add_done_callback(remove)
        return pooled

    def _take_back(self, pooled: _PooledClient) -> None:
        if self._closed or pooled.is_closing:
            pooled.close()
            return
        pooled.idle_since = time.monotonic()
        if len(idle := self._idle()) > self._limits.max_idle:
            min(idle, key=_idle_since).close()

    def _idle(self) -> list[_PooledClient]:
        groups = self._groups.values()
        return [each for group in groups for each in group.clients if each.idle_since is not None]

    def _forget_if_empty(self, key: tuple[str, str, str]) -> None:
        if (group := self._groups.get(key)) and not (group.callers or group.clients):
            del self._groups[key]

    async def _is_current(self, org: str, credentials: Credentials) -> bool:
        # Deleted, or unreadable for now: opening another client later costs little.
        with suppress(Exception):
            async with asyncio.timeout(_REUSE_CHECK_SECONDS):
                return await self._current(org, credentials.connection.name) == credentials
        return False


async def _opened(pooled: _PooledClient) -> Any:
    try:
        return await pooled.opened
    except _NETWORK_ERRORS as error:
        # Not `Interrupted`: the call has sent nothing yet.
        name, cause = pooled.credentials.connection.name, type(error).__name__
        message = f"No session could be opened with the server of '{name}' ({cause})"
        raise SabarError("unreachable", message, retryable=True) from None


def _idle_since(pooled: _PooledClient) -> float:
    return pooled.idle_since or 0
