"""Start work in fair order, and no faster than the event loop gets through it."""

import asyncio
import contextvars
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, Generic, TypeVar

from sabar.runtime.messaging.lanes import Lane
from sabar.runtime.messaging.shares import Shares, Ticket

T = TypeVar("T")
_Turn = asyncio.Future[Ticket[Any]]

ROUND_SECONDS = 0.005
"""How long a round of the event loop should take. Each `await` of each run waits for one."""
_MOST_PER_ROUND = 64


def next_quota(quota: float, round_seconds: float) -> float:
    """Give the number of starts for a round of the event loop, from how long the last one took."""
    if round_seconds <= ROUND_SECONDS:
        return min(quota + 1, _MOST_PER_ROUND)
    return max(quota * ROUND_SECONDS / round_seconds, 1)


class Dispatcher(Generic[T]):
    """The event loop serves started work in order of arrival, so the surplus must wait here."""

    def __init__(self, shares: Shares[T], start: Callable[[T, Ticket[T]], None]) -> None:
        self._shares = shares
        self._start = start
        self._quota = self._left = float(_MOST_PER_ROUND)
        self._round_began: float | None = None
        self._context = contextvars.Context()
        self.is_blocked = False
        """Some work waits for a slot or for memory, and not only for the event loop."""

    def add(self, lane: Lane, item: T, size: int = 0) -> None:
        if self._left >= 1 and (ticket := self._shares.start_at_once(lane, size)):
            self._left -= 1
            self._start(item, ticket)
        else:
            self._shares.add(lane, item, size)
        self._watch_round()

    def finish(self, ticket: Ticket[T]) -> None:
        self._shares.finish(ticket)
        if self._shares.waiting:
            self._watch_round()

    def withdraw(self, lane: Lane, count: int) -> list[T]:
        """Remove up to `count` of a lane's newest waiting items."""
        self._watch_round()
        return self._shares.withdraw(lane, count)

    def _watch_round(self) -> None:
        if self._round_began is None:
            self._round_began = time.monotonic()
            asyncio.get_running_loop().call_soon(self._begin_round, context=self._context)

    def _begin_round(self) -> None:
        assert self._round_began is not None
        self._quota = self._left = next_quota(self._quota, time.monotonic() - self._round_began)
        self._round_began = None
        while self._left >= 1 and (turn := self._shares.next()):
            self._left -= 1
            self._start(*turn)
        self.is_blocked = self._left >= 1 and self._shares.waiting > 0
        if self._left < self._quota:
            self._watch_round()


class Turns:
    """A semaphore whose slots are shared and paced as a queue's are."""

    def __init__(self, slots: int) -> None:
        self._dispatcher = Dispatcher[_Turn](Shares(slots, 0), self._grant)

    @asynccontextmanager
    async def turn(self, lane: Lane) -> AsyncIterator[None]:
        granted: _Turn = asyncio.get_running_loop().create_future()
        self._dispatcher.add(lane, granted)
        try:
            await granted
            yield
        finally:
            if granted.done() and not granted.cancelled():
                self._dispatcher.finish(granted.result())

    def _grant(self, granted: _Turn, ticket: Ticket[_Turn]) -> None:
        if granted.cancelled():
            self._dispatcher.finish(ticket)
        else:
            granted.set_result(ticket)
