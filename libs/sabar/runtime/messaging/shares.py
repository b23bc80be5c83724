"""Choose which waiting work starts next, so that lanes share slots and memory fairly.

The organisation with the least in hand goes first, and then its lane with the least. Work cannot be
interrupted, so some slots and bytes are kept for those that have little. No I/O or clock is used.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from sabar.runtime.messaging.lanes import Lane

T = TypeVar("T")
N = TypeVar("N")

_RESERVED_PART = 8
"""One slot in this many is in the reserve."""
_RESERVE_SHARES = 4
"""A lane draws on the reserve while this many times its slots are left for its organisation."""
_MODEST_PART = 16
AWAITED_PER_BULK = 4


class _Ranking(Generic[N]):
    """Members by how much they have in hand. Among equals, the longest unserved is first."""

    __slots__ = ("_by_rank",)

    def __init__(self) -> None:
        self._by_rank: dict[int, dict[N, None]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_rank)

    def __iter__(self) -> Iterator[N]:
        for rank in sorted(self._by_rank):
            yield from self._by_rank[rank]

    def add(self, member: N, rank: int) -> None:
        self._by_rank.setdefault(rank, {})[member] = None

    def remove(self, member: N, rank: int) -> None:
        equals = self._by_rank[rank]
        del equals[member]
        if not equals:
            del self._by_rank[rank]


@dataclass(eq=False, slots=True)
class _Org(Generic[T]):
    running: int = 0
    running_bulk: int = 0
    reserved: int = 0
    size: int = 0
    passed_over: int = 0
    """How many awaited items have started since a bulk one did, while bulk work waited."""
    awaited: "_Ranking[_Line[T]]" = field(default_factory=_Ranking)
    bulk: "_Ranking[_Line[T]]" = field(default_factory=_Ranking)

    def in_turn(self) -> "tuple[_Ranking[_Line[T]], ...]":
        has_its_part = self.running_bulk * (AWAITED_PER_BULK + 1) > self.running
        if has_its_part or self.passed_over < AWAITED_PER_BULK:
            return self.awaited, self.bulk
        return self.bulk, self.awaited


@dataclass(eq=False, slots=True)
class _Line(Generic[T]):
    lane: Lane
    org: _Org[T]
    peers: "_Ranking[_Line[T]]"
    running: int = 0
    size: int = 0
    waiting: deque[tuple[T, int]] = field(default_factory=deque)


Ticket = tuple[_Line[T], int, bool]
"""What some started work holds: its line, its bytes, and whether its slot is from the reserve."""


class Shares(Generic[T]):
    """A lane's items start in the order in which they were added."""

    def __init__(self, slots: int, most_bytes: int) -> None:
        self.free = slots
        self.waiting = 0
        self._reserve = slots // _RESERVED_PART
        self._most_bytes = most_bytes
        self._size = 0
        self._orgs: dict[str, _Org[T]] = {}
        self._lines: dict[Lane, _Line[T]] = {}
        self._ranking = _Ranking[_Org[T]]()
        """Only those that have something waiting, as with an organisation's lines."""

    def start_at_once(self, lane: Lane, size: int = 0) -> Ticket[T] | None:
        """Take a slot if nothing is contended, which is cheaper than `add` and `next`."""
        if self.waiting or size or self.free <= self._reserve:
            return None
        ticket = self._lines.get(lane) or self._open(lane), 0, False
        self._count(ticket, 1)
        return ticket

    def add(self, lane: Lane, item: T, size: int = 0) -> None:
        line = self._lines.get(lane) or self._open(lane)
        org = line.org
        if not line.waiting:
            if not (org.awaited or org.bulk):
                self._ranking.add(org, org.running)
            line.peers.add(line, line.running)
        line.waiting.append((item, size))
        self.waiting += 1

    def next(self) -> tuple[T, Ticket[T]] | None:
        """Take a slot for the item whose turn it is. None if no waiting item may start."""
        line = self._in_turn() if self.waiting and self.free else None
        if line is None:
            return None
        org = line.org
        org.passed_over = org.passed_over + 1 if line.peers is org.awaited and org.bulk else 0
        item, size = line.waiting[0]
        ticket = line, size, self.free <= self._reserve
        self._count(ticket, 1)
        line.waiting.popleft()
        self._shortened(line)
        return item, ticket

    def finish(self, ticket: Ticket[T]) -> None:
        self._count(ticket, -1)
        self._close_if_idle(ticket[0])

    def withdraw(self, lane: Lane, count: int) -> list[T]:
        """Remove up to `count` of a lane's newest waiting items, and give them oldest first."""
        line, items = self._lines.get(lane), list[T]()
        while line and line.waiting and len(items) < count:
            items.append(line.waiting.pop()[0])
            self._shortened(line)
        return items[::-1]

    def lines(self) -> list[tuple[Lane, int, T]]:
        """List the lanes that wait, each with its number of waiting items and the first of them."""
        lines = (line for line in self._lines.values() if line.waiting)
        return [(line.lane, len(line.waiting), line.waiting[0][0]) for line in lines]

    def waiting_in(self, lane: Lane) -> int:
        line = self._lines.get(lane)
        return len(line.waiting) if line else 0

    def _in_turn(self) -> _Line[T] | None:
        for org in self._ranking:
            # An organisation thus takes at most half of what is left of the reserve.
            room = self.free - org.reserved
            for lines in org.in_turn():
                for line in lines:
                    if self.free <= self._reserve and line.running * _RESERVE_SHARES >= room:
                        break
                    if not (size := line.waiting[0][1]) or self._has_room(line, size):
                        return line
        return None

    def _has_room(self, line: _Line[T], size: int) -> bool:
        """An item of any size starts while little enough is in hand, so none is too large."""
        if self._size < self._most_bytes * (0.5 if line.size else 0.75 if line.org.size else 1):
            return True
        if line.org.size or size * _MODEST_PART > self._most_bytes:
            return False
        # One organisation's huge item may be slow, and must not stop everyone's modest ones.
        largest = max(org.size for org in self._orgs.values())
        return self._size - largest < self._most_bytes / 4

    def _count(self, ticket: Ticket[T], step: int) -> None:
        line, size, reserved = ticket
        org = line.org
        if line.waiting:
            line.peers.remove(line, line.running)
            line.peers.add(line, line.running + step)
        if self.waiting and (org.awaited or org.bulk):
            self._ranking.remove(org, org.running)
            self._ranking.add(org, org.running + step)
        self.free -= step
        line.running += step
        org.running += step
        if line.peers is org.bulk:
            org.running_bulk += step
        if size or reserved:
            org.reserved += step * reserved
            line.size += step * size
            org.size += step * size
            self._size += step * size

    def _shortened(self, line: _Line[T]) -> None:
        self.waiting -= 1
        if not line.waiting:
            org = line.org
            line.peers.remove(line, line.running)
            if not (org.awaited or org.bulk):
                self._ranking.remove(org, org.running)
            self._close_if_idle(line)

    def _open(self, lane: Lane) -> _Line[T]:
        if (org := self._orgs.get(lane.org)) is None:
            org = self._orgs[lane.org] = _Org()
        line = self._lines[lane] = _Line(lane, org, org.awaited if lane.awaited else org.bulk)
        return line

    def _close_if_idle(self, line: _Line[T]) -> None:
        if not (line.running or line.waiting):
            del self._lines[line.lane]
            org = line.org
            if not (org.running or org.awaited or org.bulk):
                del self._orgs[line.lane.org]
