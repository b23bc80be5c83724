"""One call's requests: hold each to its connection's limits, and note which may take effect."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from sabar.blocks.context import Mcp
from sabar.contracts.base import Json
from sabar.contracts.connections import Connection
from sabar.contracts.failures import RECONNECT_NEEDED, THROTTLED, Interrupted, SabarError
from sabar.contracts.mcp import RemoteTool
from sabar.contracts.values import Output
from sabar.runtime.circuits.requests import SAFE_METHODS as SAFE_METHODS
from sabar.runtime.circuits.requests import Requests
from sabar.runtime.connections.throttle import Release, Throttle, is_limited
from sabar.runtime.hosting.call_memory import current_memory

T = TypeVar("T")

_HELD_BACK = frozenset({RECONNECT_NEEDED, THROTTLED})
_NO_EFFECT = _HELD_BACK | {"oauth_discovery", "oauth_unavailable", "unavailable", "unreachable"}
"""A request that fails so had no effect, and its run may make the whole call again."""

_RESERVED_SECONDS = 1
"""An older place is given up: requests that used theirs late could begin together."""


class CallTraffic:
    """Only a call's first request is sent back to its run. Later ones wait, or it would not end."""

    def __init__(self, throttle: Throttle, org: str, *, may_postpone: bool = False) -> None:
        self.memory = current_memory()
        self.memory.waiting = self.held_back
        self.requests = Requests()
        self._throttle = throttle
        self._org = org
        self._may_postpone = may_postpone
        self._first = asyncio.Lock()
        self._reserved: dict[str, Release] = {}
        self._borrowed = Counter[str]()
        self._changes = 0
        self._stopped_halfway = False
        self._timeout: asyncio.Timeout | None = None
        self._waiting = self._in_flight = self._held_back = 0
        self._places: list[Release] = []
        self._paused_at: float | None = None
        self._seconds_left = 0.0
        self.paused_seconds = 0.0
        """How much later the call times out, since it had to wait."""

    def is_half_done(self, error: SabarError) -> bool:
        """True if making the call again would repeat a request that can change something."""
        codes = _NO_EFFECT if self._stopped_halfway else _HELD_BACK
        return self._changes > 0 and error.failure.code in codes

    @property
    def may_have_acted(self) -> bool:
        """True if any request has left, or a client was handed out, whatever the block says."""
        return self._changes > 0 or self.requests.left > 0

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        """Like `asyncio.timeout`, but time in which the call only waits does not count."""
        async with asyncio.timeout(seconds) as self._timeout:
            try:
                yield
            finally:
                self._timeout = None

    async def reserve(self, connections: Iterable[Connection]) -> None:
        """Take the place of a first request ahead of time. Raises `throttled`."""
        if connection := next(filter(is_limited, connections), None):
            self._reserved[connection.name] = await self._wait(self._admit(connection))
            asyncio.get_running_loop().call_later(_RESERVED_SECONDS, self.close)
        self._may_postpone = False

    def close(self) -> None:
        """Give back a reserved place that was not used."""
        while self._reserved:
            self._reserved.popitem()[1]()

    async def send(
        self, connection: Connection | None, request: Callable[[], Awaitable[T]], *, changes: bool
    ) -> T:
        async with self._admitted(connection):
            self._changes += changes
            try:
                return await request()
            except SabarError as error:
                if error.failure.code in _NO_EFFECT and not isinstance(error, Interrupted):
                    self._changes -= changes
                    self._stopped_halfway = self._changes > 0
                raise

    @asynccontextmanager
    async def borrowing(self, connection: Connection) -> AsyncIterator[Callable[[], None]]:
        """Count a client's whole use as one request. Call what it gives once the client is open."""

        def opened() -> None:
            self._changes += 1

        async with self._admitted(connection):
            self._borrowed[connection.name] += 1
            try:
                yield opened
            finally:
                self._borrowed[connection.name] -= 1

    async def pause(self, seconds: float) -> None:
        await self._wait(asyncio.sleep(seconds))

    @contextmanager
    def awaiting_token(self) -> Iterator[None]:
        """Within `send`. The request is not out, so a timeout must not put a write in doubt."""
        self._count(waiting=1, in_flight=-1)
        try:
            yield
        finally:
            self._count(waiting=-1, in_flight=1)

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """While the call waits for Sabar's memory or storage, whatever is in flight.

        It gives up its places, for which a call that has that memory may be waiting.
        """
        while self._places:
            self._places.pop()()
        self._held_back += 1
        self._count()
        try:
            yield
        finally:
            self._held_back -= 1
            self._count()

    @asynccontextmanager
    async def _admitted(self, connection: Connection | None) -> AsyncIterator[None]:
        release = None
        # Within a borrowed client's use, it would wait for its own place.
        if connection and is_limited(connection) and not self._borrowed[connection.name]:
            release = self._reserved.pop(connection.name, None)
            release = release or await self._wait(self._admit(connection))
            self._places.append(release)
        if connection:
            self.requests.use(connection.name, time.time())
        self._count(in_flight=1)
        try:
            yield
        finally:
            self._count(in_flight=-1)
            if release and release in self._places:
                self._places.remove(release)
                release()

    async def _admit(self, connection: Connection) -> Release:
        async with self._first:
            if self._may_postpone:
                release = await self._throttle.admit(self._org, connection)
                self._may_postpone = False
                return release
        return await self._throttle.admit(self._org, connection, patient=True)

    async def _wait(self, awaited: Awaitable[T]) -> T:
        self._count(waiting=1)
        try:
            return await awaited
        finally:
            self._count(waiting=-1)

    def _count(self, *, waiting: int = 0, in_flight: int = 0) -> None:
        """Stop the clock while nothing is in flight, so a request that hangs still times out."""
        self._waiting += waiting
        self._in_flight += in_flight
        timeout, now = self._timeout, asyncio.get_running_loop().time()
        if timeout is None or timeout.expired():
            return
        is_idle = self._held_back > 0 or (self._waiting > 0 and not self._in_flight)
        if is_idle and self._paused_at is None:
            self._paused_at, self._seconds_left = now, (timeout.when() or now) - now
            timeout.reschedule(None)
        elif not is_idle and self._paused_at is not None:
            self.paused_seconds += now - self._paused_at
            self._paused_at = None
            timeout.reschedule(now + self._seconds_left)


@dataclass(frozen=True)
class LimitedMcp:
    """An MCP server whose listings and calls each count as one request."""

    server: Mcp
    connection: Connection
    traffic: CallTraffic

    async def tools(self) -> list[RemoteTool]:
        return await self.traffic.send(self.connection, self.server.tools, changes=False)

    async def call(self, tool: str, arguments: dict[str, Json]) -> Output:
        return await self.traffic.send(
            self.connection, lambda: self.server.call(tool, arguments), changes=True
        )
