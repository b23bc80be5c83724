"""The rate at which held calls go on: it grows with each success, and drops at a 429."""

import math

from pydantic import BaseModel

_FIRST_RATE = 2
_LOWEST_RATE = 1 / 60
_FREE_RATE = 200
"""A service that has recovered and takes this many calls a second needs no more care."""
_QUICK_GROWTH = 0.5
"""Added to the rate for each success, so it doubles in 1.4 s."""
_SLOW_GROWTH = 0.03
_WRITE_GROWTH = 0.005
"""Each 429 costs a write, so the limit is tried less often."""
_BURST_SECONDS = 0.25
_CUT_SECONDS = 1
_QUEUED_SECONDS = 1.5
_CALM_SECONDS = {False: 5, True: 30}
"""It ends when no call has had to wait for this long, after an outage and after a 429."""


class Pace(BaseModel):
    rate: float = _FIRST_RATE
    growth: float = _QUICK_GROWTH
    refusals: int = 0
    """How many calls were answered 429."""
    is_proven: bool = False
    """A call has succeeded, so that a 429 now says where the limit lies."""
    cut_at: float
    next_at: float = 0
    queued_until: float = 0
    """Until then older calls are known to wait, and no new one passes them."""
    until: float = 0

    @classmethod
    def beginning(cls, now: float, relapses: int = 0) -> "Pace":
        pace = cls(cut_at=now, growth=_QUICK_GROWTH / (1 + relapses))
        pace.extend(now)
        return pace

    def extend(self, now: float) -> None:
        if self.until < (until := now + _CALM_SECONDS[bool(self.refusals)]) - 1:
            self.until = until

    def room(self, now: float) -> int:
        """How many calls may begin now."""
        start = max(self.next_at, now - _BURST_SECONDS)
        return max(math.floor((now - start) * self.rate) + 1, 0)

    def take(self, calls: int, now: float) -> None:
        if calls:
            self.next_at = max(self.next_at, now - _BURST_SECONDS) + calls / self.rate

    def note_queue(self, now: float, *, is_empty: bool) -> None:
        if is_empty:
            self.queued_until = 0
            return
        self.extend(now)
        if self.queued_until < now + _QUEUED_SECONDS / 2:
            self.queued_until = now + _QUEUED_SECONDS

    def succeeded(self, now: float) -> None:
        # The longer no 429 has come, the likelier it is that the limit is far off.
        boldness = 1 + (now - self.cut_at) / 60 if self.refusals else 1
        self.rate += min(self.growth * boldness, self.rate / 4)
        self.is_proven = True
        if self.rate >= _FREE_RATE and not self.refusals:
            self.until = 0

    def slow_down(self, began_at: float, now: float, *, costs_writes: bool) -> None:
        """Cut the rate, once for all the calls that were sent at the old one."""
        if began_at <= self.cut_at + _CUT_SECONDS:
            return
        overshoot = 0.5 if self.growth > _SLOW_GROWTH else 0.7
        self.rate, self.cut_at = max(self.rate * overshoot, _LOWEST_RATE), now
        if self.is_proven:
            self.growth = _WRITE_GROWTH if costs_writes else _SLOW_GROWTH

    def grow_quickly(self) -> None:
        self.rate, self.growth, self.next_at = max(self.rate, _FIRST_RATE), _QUICK_GROWTH, 0
