"""How long a round of this process's event loop may take, when there is more work than CPU.

Each `await` of each run waits for a round. Short rounds keep a caller's run quick beside a flood,
and long ones cost less CPU, so they are short only while there is such a caller.
"""

import time

SHORT_ROUND_SECONDS = 0.003
LONG_ROUND_SECONDS = 0.05
MOST_PER_ROUND = 64
FEWEST_PER_ROUND = 0.25
"""Each of a process's queues starts this many, and what they start lasts several rounds."""
_SHARED_SECONDS = 60


def next_quota(quota: float, round_seconds: float, target_seconds: float) -> float:
    """Give the number of starts for a round, from how long the last one took."""
    if round_seconds <= target_seconds:
        return min(quota + min(quota / 4, 1), MOST_PER_ROUND)
    return max(quota * target_seconds / round_seconds, FEWEST_PER_ROUND)


class Pace:
    def __init__(self) -> None:
        self._last: tuple[str, bool] | None = None
        self._shared_until = 0.0

    def note_work(self, org: str, *, awaited: bool) -> None:
        """Note a message. The loop is shared if awaited work comes between others' work."""
        last, self._last = self._last, (org, awaited)
        if last and last != self._last and (awaited or last[1]):
            self._shared_until = time.monotonic() + _SHARED_SECONDS

    @property
    def round_seconds(self) -> float:
        return SHORT_ROUND_SECONDS if time.monotonic() < self._shared_until else LONG_ROUND_SECONDS


PACE = Pace()
"""One for the process, as all its services share one event loop."""
