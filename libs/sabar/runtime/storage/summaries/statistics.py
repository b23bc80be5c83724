"""Give the figures of a period, by span and as a whole."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass

from sabar.runtime.storage.database import Document
from sabar.runtime.storage.summaries.rollups.figures import added, seconds_within
from sabar.runtime.storage.summaries.rollups.spans import DAY, SIZES, SLICE, start_of
from sabar.runtime.storage.summaries.rollups.store import Rollups, Subject

_PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class RunTotals:
    """The runs of a period, added up by span of time and as a whole."""

    spans: dict[int, Document]
    """By the start of each span of time in which a run began."""
    median_seconds: float | None
    p95_seconds: float | None


class RunStatistics:
    def __init__(self, rollups: Rollups) -> None:
        self._rollups = rollups

    async def totals(
        self, org: str, workflow: str | None, since: int, span_seconds: int
    ) -> RunTotals | None:
        """Add up one workflow's runs, or all but child runs, of at most the last 31 days.

        `since` is rounded down to two minutes. None if the figures are too far behind to wait for.
        """
        subject, since = Subject(org, workflow), start_of(since, SLICE)
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._rollups.refresh(subject)
        except TimeoutError:
            return None
        parts = defaultdict[int, list[Document]](list)
        sizes = [size for size in SIZES if size == SLICE or span_seconds % size == 0]
        for size, larger in zip(sizes, [*sizes[1:], None], strict=True):
            # Small spans only lead up to where the first larger one starts.
            end = -start_of(-since, larger) if larger else int(time.time()) + DAY
            for each in await self._rollups.read(subject, size, since, end):
                parts[start_of(each["start"], span_seconds)].append(each)
            since = end
        spans = {start: _with_durations(added(each)) for start, each in parts.items()}
        whole = _with_durations(added(spans.values()))
        return RunTotals(spans, whole["median_seconds"], whole["p95_seconds"])


def _with_durations(figures: Document) -> Document:
    shares = {"median_seconds": 0.5, "p95_seconds": 0.95}
    return figures | {name: seconds_within(figures, share) for name, share in shares.items()}
