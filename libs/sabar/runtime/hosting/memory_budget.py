"""Bound the memory that large bodies, messages and responses take in one process."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import TracebackType

SMALL_BYTES = 256 * 1024
"""A hold of up to this size never waits, and is not counted."""

COPIES = 4
"""How many copies of some content there are at once, on its way in or out."""
_ITEM_BYTES = 80
_CONTAINER_BYTES = 160


def json_weight(content: bytes) -> int:
    """Estimate the memory that some JSON takes while it is parsed, checked and written again."""
    containers = content.count(b"{") + content.count(b"[")
    items = content.count(b",")
    return len(content) * COPIES + items * _ITEM_BYTES + containers * _CONTAINER_BYTES


class Hold:
    """Some memory of a lane. Use it with `async with`, or call `grow` and then `release`."""

    __slots__ = ("_first", "_lane", "counted", "org")

    def __init__(self, lane: "MemoryLane", org: str, size: int) -> None:
        self._lane = lane
        self._first = size
        self.org = org
        self.counted = 0

    async def grow(self, size: int) -> None:
        """Wait until this hold has `size` bytes in all. One task at a time may ask."""
        if size > SMALL_BYTES and size > self.counted:
            await self._lane.take(self, size)

    def release(self) -> None:
        """Give everything back. It may be repeated, and the hold may grow again."""
        if self.counted:
            self._lane.give_back(self)

    async def __aenter__(self) -> "Hold":
        try:
            await self.grow(self._first)
        except BaseException:  # It may have been granted just as it was cancelled.
            self.release()
            raise
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self.release()


class Reading:
    """A `with` block in which each stored value that is read first waits for its memory.

    Its caller need not know what will be read. The memory is given back when the block ends.
    """

    __slots__ = ("_hold", "_lock", "_open", "_size", "_token")

    def __init__(self, hold: Hold) -> None:
        self._hold = hold
        self._size = 0
        self._lock: asyncio.Lock | None = None

    def __enter__(self) -> None:
        self._open, self._token = True, _reading.set(self)

    def __exit__(self, *_: object) -> None:
        self._open = False
        _reading.reset(self._token)
        self._hold.release()

    async def add(self, size: int) -> None:
        self._size += size
        if self._size <= SMALL_BYTES:
            return
        self._lock = self._lock or asyncio.Lock()
        async with self._lock:
            try:
                if self._open:
                    await self._hold.grow(self._size)
            finally:
                if not self._open:  # This task was started in the block, and has outlived it.
                    self._hold.release()


Room = Callable[[], AbstractContextManager[None]]
"""Makes a `Reading`, or else says that its caller has the memory already."""

_reading: ContextVar[Reading | None] = ContextVar("reading", default=None)


async def make_room(size: int) -> None:
    """Wait for `size` more bytes, if this task is in a `Reading`."""
    if reading := _reading.get():
        await reading.add(size)


@dataclass(slots=True)
class _Account:
    used: int = 0
    exempt: Hold | None = None
    """Its one large hold that may pass the organisation's share."""
    waiting: dict[Hold, tuple[int, asyncio.Future[None]]] = field(default_factory=dict)


class MemoryLane:
    """Memory for one kind of work: `capacity` bytes, and one more hold of any size.

    That one hold never waits, so a hold that is larger than the lane passes, and holds that all
    want to grow cannot deadlock. Organisations take turns at it. Each may use half of the rest,
    so one whose work is slow leaves room for the others. It may use a quarter more for modest
    holds and a single large one, so that these pass its own flood.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._used = 0
        self._unbounded: Hold | None = None
        self._accounts: dict[str, _Account] = {}
        """In the order of their turns."""

    def hold(self, org: str, size: int = 0) -> Hold:
        """To wait for a limited time, enter it under `asyncio.timeout`."""
        return Hold(self, org, size)

    def reading(self, org: str) -> Reading:
        return Reading(Hold(self, org, 0))

    @property
    def in_hand(self) -> int:
        return self._used + (self._unbounded.counted if self._unbounded else 0)

    @property
    def waiting(self) -> int:
        asked = (each for account in self._accounts.values() for each in account.waiting.values())
        return sum(not granted.done() for _, granted in asked)

    async def take(self, hold: Hold, size: int) -> None:
        account = self._accounts.setdefault(hold.org, _Account())
        if self._grant(account, hold, size):
            if hold is self._unbounded:
                self._wake()  # What it had before is free for others.
            return
        granted = asyncio.get_running_loop().create_future()
        account.waiting[hold] = size, granted
        try:
            await granted
        finally:
            account.waiting.pop(hold, None)
            self._close_if_idle(hold.org)

    def give_back(self, hold: Hold) -> None:
        if hold is self._unbounded:
            self._unbounded = None
            if hold.org in self._accounts:  # Its organisation has had its turn.
                self._accounts[hold.org] = self._accounts.pop(hold.org)
        else:
            self._uncount(self._accounts[hold.org], hold)
        hold.counted = 0
        self._wake()
        self._close_if_idle(hold.org)

    def _grant(self, account: _Account, hold: Hold, size: int) -> bool:
        if hold is not self._unbounded:
            more = size - hold.counted
            in_share = account.used + more <= self.capacity // 2
            is_modest = size <= self.capacity // 32
            may_pass = is_modest or account.exempt in (None, hold)
            fits = in_share or (may_pass and account.used + more <= self.capacity * 3 // 4)
            if fits and self._used + more <= self.capacity:
                account.exempt = account.exempt if in_share or is_modest else hold
                account.used += more
                self._used += more
            elif self._unbounded is None:
                self._uncount(account, hold)
                self._unbounded = hold
            else:
                return False
        hold.counted = size
        return True

    def _uncount(self, account: _Account, hold: Hold) -> None:
        account.used -= hold.counted
        self._used -= hold.counted
        if account.exempt is hold:
            account.exempt = None

    def _wake(self) -> None:
        while self._serve_each():
            pass

    def _serve_each(self) -> bool:
        """Grant one hold to each organisation, if one fits. False if none did."""
        served = False
        for account in self._accounts.values():
            for hold, (size, granted) in account.waiting.items():
                if not granted.done() and self._grant(account, hold, size):
                    del account.waiting[hold]
                    granted.set_result(None)
                    served = True
                    break
        return served

    def _close_if_idle(self, org: str) -> None:
        account = self._accounts.get(org)
        if account and not account.used and not account.waiting:
            del self._accounts[org]


class MemoryBudget:
    """A process's lanes. They share nothing, so work in one may wait for work in another.

    Whoever has a hold grows it, and never waits for a second one in the same lane or in one that
    is listed before it.
    """

    def __init__(self, total: int) -> None:
        self.responses = MemoryLane(total // 3)
        """What calls read from other systems."""
        self.requests = MemoryLane(total // 3)
        """The bodies of HTTP requests until they are stored, and the runs that they read."""
        self.runs = MemoryLane(total // 3)
        """What the orchestrator reads from MongoDB to advance a run."""
