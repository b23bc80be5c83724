"""Bound the memory that calls take for what they read: responses, results and files."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import (
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
    contextmanager,
    nullcontext,
)
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial

from sabar.runtime.hosting.memory_budget import COPIES, SMALL_BYTES, Hold, MemoryLane
from sabar.runtime.hosting.pacing import Pacer

STREAM_BYTES = 4 * 1024 * 1024
"""What a file takes while it is streamed, whatever its size."""

_MODEST_SHARE = 8


@dataclass(frozen=True)
class CallLanes:
    """A service's memory for calls. Modest ones have their own, which large ones cannot fill."""

    modest: MemoryLane
    large: MemoryLane
    disk: MemoryLane
    """For responses that are arriving, or waiting for memory."""
    pacer: Pacer = field(default_factory=Pacer)

    def of(self, org: str, *, writes: bool = False) -> "CallMemory":
        return CallMemory(self, org, writes=writes)


class CallMemory:
    """One call's memory, which grows until `close`. A call that reads little never waits.

    It waits for disk, then for modest memory, then for large, and never in another order.
    """

    def __init__(
        self, lanes: CallLanes | None = None, org: str = "", *, writes: bool = False
    ) -> None:
        self._lanes = lanes
        self._org = org
        self._writes = writes
        self._size = self._weight = self._on_disk = 0
        self._disk: Hold | None = None
        self._holds: dict[MemoryLane, Hold] = {}
        self._lock: asyncio.Lock | None = None
        self.waiting: Callable[[], AbstractContextManager[None]] = nullcontext
        """Entered for each wait, to stop the call's clock."""

    @property
    def is_large(self) -> bool:
        return self._lanes is not None and self._lanes.large in self._holds

    async def take(self, size: int, weight: int | None = None) -> None:
        """Wait for room for `size` more bytes, which take `weight` bytes of memory."""
        self._size += size
        self._weight += size * COPIES if weight is None else weight
        if self._size > SMALL_BYTES:
            await self.reserve(self._weight)

    async def reserve(self, weight: int) -> None:
        """Wait until the call has this much in all. A later `take` uses it up first."""
        if self._lanes is not None:
            async with self._turn():
                await self._grow(weight)

    async def _grow(self, weight: int) -> None:
        if (lanes := self._lanes) is None:
            return
        is_large = weight > lanes.modest.capacity // _MODEST_SHARE or lanes.large in self._holds
        lane = lanes.large if is_large else lanes.modest
        hold = self._holds.setdefault(lane, lane.hold(self._org))
        try:
            await self._wait(hold.grow(weight))
        finally:
            if self._lanes is None:  # It was closed meanwhile.
                hold.release()
        if is_large and (modest := self._holds.pop(lanes.modest, None)):
            modest.release()

    async def give_way(self, size: int) -> None:
        """Call it just before working on `size` bytes, so that small runs get their turns."""
        if self._lanes is not None:
            await self._lanes.pacer.give_way(size)

    async def take_disk(self, size: int, until: ExitStack) -> bool:
        """Take room for a response on disk. True if that took a wait.

        A write never waits: its server might hang up, and leave its outcome unknown.
        """
        if self._lanes is None or self._writes:
            return False
        disk = self._disk = self._disk or self._lanes.disk.hold(self._org)
        self._on_disk += size
        until.callback(self._leave_disk, disk, size)
        async with self._turn():
            return not self._holds and await self._wait(disk.grow(self._on_disk))

    def _leave_disk(self, disk: Hold, size: int) -> None:
        self._on_disk -= size
        if not self._on_disk:
            disk.release()

    def _turn(self) -> asyncio.Lock:
        """A block may have several requests under way, and a call waits for one thing at a time."""
        self._lock = self._lock or asyncio.Lock()
        return self._lock

    async def _wait(self, growth: Awaitable[None]) -> bool:
        with ExitStack() as stack:
            began: list[None] = []
            # This runs only if the growth is not granted at once.
            soon = asyncio.get_running_loop().call_soon(
                lambda: began.append(stack.enter_context(self.waiting()))
            )
            stack.callback(soon.cancel)
            await growth
        return bool(began)

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        """Like `asyncio.timeout`, but waits for memory do not count."""
        async with asyncio.timeout(seconds) as clock:
            before, self.waiting = self.waiting, partial(_stopped, clock)
            try:
                yield
            finally:
                self.waiting = before

    def close(self) -> None:
        self._lanes, self.waiting = None, nullcontext
        if self._disk:
            self._disk.release()
        self.release()

    def release(self) -> None:
        """Give back the memory. The call waits for it again if it reads more."""
        while self._holds:
            self._holds.popitem()[1].release()


@contextmanager
def _stopped(clock: asyncio.Timeout) -> Iterator[None]:
    now, when = asyncio.get_running_loop().time, clock.when()
    if when is None or clock.expired():
        yield
        return
    left = when - now()
    clock.reschedule(None)
    try:
        yield
    finally:
        clock.reschedule(now() + left)


_CURRENT: ContextVar[CallMemory | None] = ContextVar("call_memory", default=None)


def current_memory() -> CallMemory:
    """The memory of the call that is being served. Outside one, it bounds nothing."""
    return _CURRENT.get() or CallMemory()


@contextmanager
def serving_with(memory: CallMemory) -> Iterator[None]:
    token = _CURRENT.set(memory)
    try:
        yield
    finally:
        _CURRENT.reset(token)
        memory.close()
