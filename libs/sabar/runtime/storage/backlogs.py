"""Count each workflow's queued runs, closely enough to refuse more past the limit.

A run is queued while it waits to start, and while it waits for its turn in a conversation or under
a memory key. Those take no place under the workflow's cap, or one flood would hold up all others.
"""

import time
from dataclasses import dataclass

from cachetools import TTLCache

from sabar.contracts.failures import SabarError
from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.summaries.scheduling import RunScheduling, backlog_of

_COUNTED_A_SECOND = 50_000
"""Counting walks an index, so a longer backlog is counted less often."""


@dataclass
class _Count:
    runs: int = 0
    stale_at: float = 0


class Backlogs:
    """Cached counts of queued and running runs, so that a flood costs MongoDB little."""

    def __init__(self, scheduling: RunScheduling, most: int) -> None:
        self._scheduling = scheduling
        self._most = most
        self._counts: TTLCache[str, _Count] = TTLCache(10_000, 3600)
        self._running = Cache(self._count_running)

    async def running(self, org: str, workflow: str, up_to: int) -> int:
        """Count the runs at work or waiting for a memory key, as of up to a second ago."""
        return await self._running.get((org, workflow, up_to))

    async def _count_running(self, key: tuple[str, str, int]) -> int:
        return await self._scheduling.count_active(*key)

    async def make_room(self, org: str, workflow: str, runs: int = 1) -> None:
        """Count more runs, or raise `backlog_full` and count none.

        Other replicas' runs show only at the next count, so a backlog can overshoot.
        """
        count = await self._count(org, workflow)
        if count.runs + runs > self._most:
            raise self._full(count)
        count.runs += runs

    async def refusal(self, org: str, workflow: str) -> SabarError | None:
        """The error that one more run would get now, if any."""
        count = await self._count(org, workflow)
        return self._full(count) if count.runs >= self._most else None

    async def _count(self, org: str, workflow: str) -> _Count:
        backlog, now = backlog_of(org, workflow), time.monotonic()
        count = self._counts.setdefault(backlog, _Count())
        if count.stale_at <= now:
            # Requests that come during the count go by the last figure.
            count.stale_at, before = now + 1 + count.runs / _COUNTED_A_SECOND, count.runs
            stored = await self._scheduling.count_queued(backlog, self._most)
            count.runs += stored - before
        return count

    def _full(self, count: _Count) -> SabarError:
        return SabarError(
            "backlog_full",
            f"The workflow already has {self._most:,} runs queued (SABAR_MAX_BACKLOG_RUNS). "
            "Try again later",
            retry_after=max(count.stale_at - time.monotonic(), 1),
        )

    async def sizes(self) -> dict[tuple[str, ...], int]:
        """Count the queued runs by organisation and workflow."""
        return await self._scheduling.backlog_sizes()
