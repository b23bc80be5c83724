"""Hold a worker's messages until their turn, and move a lane's surplus to the overflow and back.

A worker reads on past the messages that it cannot start, since another lane's may be behind them.
Few wait in memory, and briefly, so that any replica with a free slot can have the rest.
"""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import nats.errors
import structlog

from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import refusal_of, retry_on_outage
from sabar.runtime.hosting.supervisor import supervise
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.dispatcher import Dispatcher
from sabar.runtime.messaging.lanes import Lane
from sabar.runtime.messaging.pace import PACE
from sabar.runtime.messaging.received import Received, return_to_queue
from sabar.runtime.messaging.shares import Shares, Ticket
from sabar.runtime.storage.overflow import Overflow, line_of

log = structlog.get_logger()

MOST_WAITING = 2048
MOST_WAITING_BYTES = 16 * 1024 * 1024
MOST_BLOB_BYTES = 64 * 1024 * 1024
"""Of the large messages that are being handled. One that waits is only a reference."""
STILL_SECONDS = 2.0
"""A lane's messages are set aside if none has started for this long."""
_STILL_SECONDS_PER_LANE = 0.05
_LONGEST_WAIT_SECONDS = 10
_READ_AHEAD = 128
_BATCH = 64
_FEWEST_READY, _MOST_READY = 4, 128
_READY_SECONDS = 0.15
"""As many messages are fetched ahead as have started within about this time."""
_ARRIVAL_SECONDS = 0.25
"""A fetched message that has not come by then went to another replica."""
_WATCH_SECONDS, _FETCH_SECONDS, _CLOSE_SECONDS = 0.1, 0.02, 2
_PAUSE_SECONDS = 60
_EVERYONE = Lane("", "")


@dataclass(slots=True)
class _Surplus:
    """What this worker knows of a lane that has messages in the overflow."""

    diverts: bool = False
    """The lane's new messages go behind those."""
    started: float = 0
    counted_at: float = field(default_factory=time.monotonic)
    expected: int = 0
    fetched_at: float = 0

    def wanted(self, waiting: int, now: float) -> int:
        self.started *= math.exp((self.counted_at - now) / _READY_SECONDS)
        self.counted_at = now
        if now - self.fetched_at > _ARRIVAL_SECONDS:
            self.expected = 0
        ready = min(_FEWEST_READY + int(2 * self.started), _MOST_READY)
        lacking = ready - waiting - self.expected
        return min(lacking, _BATCH) if 2 * lacking >= ready else 0


class WaitingRoom:
    def __init__(
        self,
        bus: Bus,
        overflow: Overflow,
        queue: Queue,
        slots: int,
        start: Callable[[Received, Ticket[Received]], None],
        forget: Callable[[Received], None],
    ) -> None:
        self._bus = bus
        self._overflow = overflow
        self._queue = queue
        self._start = start
        self._forget = forget
        self._shares = Shares[Received](slots, MOST_BLOB_BYTES)
        self._dispatcher = Dispatcher(self._shares, self._begin)
        self.finish = self._dispatcher.finish
        self._bytes = 0
        self._leaving: list[Received] = []
        self._surpluses: dict[Lane, _Surplus] = {}
        self._fronts: dict[Received, float] = {}
        """Since when each lane's first message has been its first."""
        self._has_waiting, self._has_leaving, self._has_surplus = (asyncio.Event() for _ in "123")
        self._refused_until = 0.0
        self._fetching: asyncio.Future[None] | None = None

    @property
    def is_blocked(self) -> bool:
        """Whether another replica may have more room for the next message."""
        return self._dispatcher.is_blocked and self._may_set_aside

    @property
    def _may_set_aside(self) -> bool:
        return self._overflow.is_open and time.monotonic() > self._refused_until

    def room_ahead(self) -> int:
        """How many more messages the worker may read, though it cannot start them."""
        count = self._shares.waiting + len(self._leaving)
        is_full = count >= 1.5 * MOST_WAITING or self._bytes >= 1.5 * MOST_WAITING_BYTES
        return _READ_AHEAD if self._may_set_aside and not is_full else 0

    def add(self, received: Received) -> None:
        lane = received.lane
        if lane.name:
            PACE.note_work(lane.org, awaited=lane.awaited)
        self._bytes += len(received.message.data)
        if received.overflow_id and self._may_set_aside:
            surplus = self._surplus_of(lane)
            surplus.expected = max(surplus.expected - 1, 0)
        elif self._surpluses and lane in self._surpluses and self._surpluses[lane].diverts:
            self._leave([received])
            return
        # The first release's sweeper counts on a wake coming after the results before it.
        self._dispatcher.add(
            lane if self._overflow.is_open else _EVERYONE, received, received.blob_bytes
        )
        if self._shares.waiting:
            self._has_waiting.set()

    def _begin(self, received: Received, ticket: Ticket[Received]) -> None:
        self._bytes -= len(received.message.data)
        if self._surpluses and (surplus := self._surpluses.get(received.lane)):
            surplus.started += 1
        self._start(received, ticket)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for name, loop in (
                ("watch", self._watch),
                ("store", self._store),
                ("fetch", self._fetch),
            ):
                group.create_task(supervise(f"{self._queue}.{name}", loop))

    async def close(self) -> None:
        """Give every message that has not started to the other replicas. Call it after `run`."""
        unstarted = [
            received
            for lane, count, _ in self._shares.lines()
            for received in self._dispatcher.withdraw(lane, count)
        ]
        for received in unstarted:
            with suppress(nats.errors.Error):
                await received.message.nak()
            self._let_go(received)
        # Cut off halfway, either would leave messages to be sent twice, or only much later.
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                if self._fetching:
                    await asyncio.gather(self._fetching, return_exceptions=True)
                while self._leaving:
                    await self._store_some()

    async def _watch(self) -> None:
        while True:
            await self._has_waiting.wait()
            await asyncio.sleep(_WATCH_SECONDS)
            if self._may_set_aside:
                self._set_aside_stale()
                self._set_aside_excess()
            if not self._shares.waiting:
                self._fronts = {}
                self._has_waiting.clear()

    def _set_aside_stale(self) -> None:
        now, lines = time.monotonic(), self._shares.lines()
        self._fronts = {first: self._fronts.get(first, now) for _, _, first in lines}
        # The more lanes there are, the rarer the turns of each.
        patience = max(STILL_SECONDS, len(lines) * _STILL_SECONDS_PER_LANE)
        for lane, count, first in lines:
            is_still = now - self._fronts[first] > patience
            if is_still or now - first.since > patience + _LONGEST_WAIT_SECONDS:
                self._divert(lane, count)

    def _set_aside_excess(self) -> None:
        """Take the newest messages of the longest lanes, until the rest are within the limits."""
        lines = self._shares.lines() if self._is_crowded(1) else []
        for lane, count, _ in sorted(lines, key=lambda line: -line[1]):
            self._divert(lane, (count + 1) // 2)
            if not self._is_crowded(1):
                return

    def _is_crowded(self, part: float) -> bool:
        size = self._bytes - sum(len(each.message.data) for each in self._leaving)
        return self._shares.waiting > part * MOST_WAITING or size > part * MOST_WAITING_BYTES

    def _divert(self, lane: Lane, count: int) -> None:
        self._surplus_of(lane).diverts = True
        self._leave(self._dispatcher.withdraw(lane, count))

    def _leave(self, messages: list[Received]) -> None:
        self._leaving += messages
        self._has_leaving.set()

    def _surplus_of(self, lane: Lane) -> _Surplus:
        self._has_surplus.set()
        return self._surpluses.setdefault(lane, _Surplus())

    async def _store(self) -> None:
        while True:
            await self._has_leaving.wait()
            while self._leaving:
                await self._store_some()
            self._has_leaving.clear()

    async def _store_some(self) -> None:
        batch = self._leaving[: 4 * _BATCH]
        new = [each.set_aside(self._queue) for each in batch if not each.overflow_id]
        returned = [each.set_aside(self._queue) for each in batch if each.overflow_id]
        try:
            for write, messages in (self._overflow.add, new), (self._overflow.put_back, returned):
                if messages:
                    await retry_on_outage(partial(write, messages))
        except Exception as error:
            self._pause(error)
            leaving, self._leaving = self._leaving, []
            for received in leaving:
                self._dispatcher.add(received.lane, received, received.blob_bytes)
            return
        for received in batch:
            # Not through the bus, which would also delete a large message's blob.
            with suppress(nats.errors.Error):
                await received.message.ack()
        del self._leaving[: len(batch)]
        for received in batch:
            self._surplus_of(received.lane)
            self._let_go(received)

    def _let_go(self, received: Received) -> None:
        self._bytes -= len(received.message.data)
        self._forget(received)

    async def _fetch(self) -> None:
        while True:
            await self._has_surplus.wait()
            for lane, surplus in list(self._surpluses.items()):
                waiting = self._shares.waiting_in(lane)
                count = surplus.wanted(waiting, time.monotonic())
                if count and self._may_set_aside and not (waiting and self._is_crowded(0.75)):
                    self._fetching = asyncio.ensure_future(self._fetch_for(lane, surplus, count))
                    await asyncio.shield(self._fetching)
            if not self._surpluses:
                self._has_surplus.clear()
            await asyncio.sleep(_FETCH_SECONDS)

    async def _fetch_for(self, lane: Lane, surplus: _Surplus, count: int) -> None:
        take = partial(self._overflow.take, line_of(self._queue, *lane), count)
        messages = await retry_on_outage(take)
        surplus.diverts = len(messages) == count and self._may_set_aside
        if not messages:
            self._surpluses.pop(lane, None)
        surplus.expected += len(messages)
        surplus.fetched_at = time.monotonic()
        try:
            await return_to_queue(self._bus, messages)
        except nats.errors.Error as error:
            self._pause(error)
            await retry_on_outage(partial(self._overflow.put_back, messages))

    def _pause(self, refusal: Exception) -> None:
        """Stop reading ahead for a while. An orchestrator returns what is in the overflow."""
        reason = refusal_of(refusal) or type(refusal).__name__
        log.error("a queue cannot be shared fairly", queue=self._queue, reason=reason)
        self._refused_until = time.monotonic() + _PAUSE_SECONDS
        self._surpluses.clear()
