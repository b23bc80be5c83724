"""Volume, failures, duration and spend over time."""

import time
from datetime import datetime
from typing import Literal

from sabar.contracts.base import Contract
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar_api.routing import Caller, api_router
from sabar_api.wiring import TheSummaries

router = api_router("runs")

Period = Literal["hour", "day", "week", "month"]
_SPANS: dict[Period, tuple[int, int]] = {
    "hour": (30, 120),
    "day": (24, 3600),
    "week": (28, 6 * 3600),
    "month": (30, 86400),
}
"""How many, and of how many seconds."""


class Span(Contract):
    """The figures of the runs that began in one span of time."""

    start: datetime
    runs: int = 0
    failed: int = 0
    median_seconds: float | None = None
    """Of those that have ended, waits included. It is within 1%."""
    p95_seconds: float | None = None
    tokens: int = 0
    cost: float = 0
    unpriced: int = 0
    """Runs whose cost is unknown, and left out of `cost`."""


class Statistics(Page[Span]):
    median_seconds: float | None = None
    """Over the whole period."""
    p95_seconds: float | None = None


@router.get("/statistics")
async def get_statistics(
    summaries: TheSummaries, caller: Caller, period: Period = "day", workflow: str | None = None
) -> Statistics:
    """Add up the runs by span, oldest first. Over all workflows, child runs are left out."""
    count, seconds = _SPANS[period]
    first = (int(time.time()) // seconds - count + 1) * seconds
    totals = await summaries.statistics.totals(caller.org, workflow, first, seconds)
    if totals is None:
        raise SabarError(
            "limit_exceeded",
            "The runs are still being added up, as after an upgrade. Try again in a minute",
        )
    starts = range(first, first + count * seconds, seconds)
    spans = [Span.model_validate(totals.spans.get(at, {}) | {"start": at}) for at in starts]
    return Statistics(
        items=spans, median_seconds=totals.median_seconds, p95_seconds=totals.p95_seconds
    )
