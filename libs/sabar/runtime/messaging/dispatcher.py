"""Start work in fair order, and no faster than the event loop gets through it."""

import asyncio
import contextvars
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, Generic, TypeVar

from sabar.runtime.messaging.lanes import Lane
from sabar.runtime.messaging.pace import MOST_PER_ROUND, PACE, next_quota
from sabar.runtime.messaging.shares import Shares, Ticket

T = TypeVar("T")
_Turn = asyncio.Future[Ticket[Any]]


class Dispatcher(Generic[T]):
    """The event loop serves started work in order of arrival, so the surplus must wait here."""

    def __init__(self, shares: Shares[T], start: Callable[[T, Ticket[T]], None]) -> None:
        self._shares = shares
        self._start = start
        self._quota = self._left = float(MOST_PER_ROUND)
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
            self._round_began = time.process_time()
            asyncio.get_running_loop().call_soon(self._begin_round, context=self._context)

    def _begin_round(self) -> None:
        assert self._round_began is not None
        # By CPU time: if other processes make a round long, fewer starts would not shorten it.
        took = time.process_time() - self._round_began
        self._quota = next_quota(self._quota, took, PACE.round_seconds)
        self._left = self._left % 1 + self._quota
        self._round_began = None
        while self._left >= 1 and (turn := self._shares.next()):
            self._left -= 1
            self._start(*turn)
        self.is_blocked = self._left >= 1 and self._shares.waiting > 0
        if self._left < 1 and self._shares.waiting:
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
