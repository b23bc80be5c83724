"""How many runs of each workflow are queued, near enough to refuse more past the limit.

A run is queued while it waits to start, and while it waits for its turn under a memory key. Those
take no place under the workflow's cap, or a flood under one key would hold up every other key.
"""

import time
from collections import Counter
from dataclasses import dataclass

from cachetools import TTLCache

from sabar.contracts.failures import SabarError
from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.database import Document, Table

QUEUED_IN = "backlog", "memory_backlog"
"""The summary's fields that name a run's backlog, for each of those two waits."""

_COUNTED_A_SECOND = 50_000
"""Counting walks an index, so a longer backlog is counted less often."""


@dataclass
class _Count:
    runs: int = 0
    stale_at: float = 0


def backlog_of(org: str, workflow: str) -> str:
    return f"{org}/{workflow}"


class Backlogs:
    def __init__(self, runs: Table, most: int) -> None:
        self._runs = runs.unjournaled
        self._most = most
        self._counts: TTLCache[str, _Count] = TTLCache(10_000, 3600)
        self._running = Cache(self._count_running)

    async def running(self, org: str, workflow: str, up_to: int) -> int:
        """Count the runs at work or waiting for a memory key, as of up to a second ago."""
        return await self._running.get((org, workflow, up_to))

    async def _count_running(self, key: tuple[str, str, int]) -> int:
        org, workflow, up_to = key
        at_work = {"org": org, "workflow": workflow, "status": "running"}
        query = {"$or": [at_work, {"memory_backlog": backlog_of(org, workflow)}]}
        return await self._runs.count_documents(query, limit=up_to)

    async def make_room(self, org: str, workflow: str) -> None:
        """For one more run. Other replicas' runs show at the next count, so it can overshoot."""
        backlog, now = backlog_of(org, workflow), time.monotonic()
        count = self._counts.setdefault(backlog, _Count())
        if count.stale_at <= now:
            # Requests that come during the count go by the last figure.
            count.stale_at, before = now + 1 + count.runs / _COUNTED_A_SECOND, count.runs
            query = {"$or": [{field: backlog} for field in QUEUED_IN]}
            stored = await self._runs.count_documents(query, limit=self._most)
            count.runs += stored - before
        if count.runs >= self._most:
            raise SabarError(
                "backlog_full",
                f"The workflow already has {self._most:,} runs queued (SABAR_MAX_BACKLOG_RUNS). "
                "Try again later",
                retry_after=max(count.stale_at - now, 1),
            )
        count.runs += 1

    async def sizes(self) -> dict[tuple[str, ...], int]:
        """By organisation and workflow."""
        sizes = Counter[tuple[str, ...]]()
        for field in QUEUED_IN:
            steps: list[Document] = [
                {"$match": {field: {"$gt": ""}}},
                {"$sortByCount": f"${field}"},
            ]
            async for each in self._runs.aggregate(steps):
                sizes[tuple(each["_id"].split("/"))] += each["count"]
        return sizes
