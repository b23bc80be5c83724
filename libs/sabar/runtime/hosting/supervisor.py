"""Restart a background loop that raises, so that its fault ends neither it nor any other."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import structlog

from sabar.runtime.observability.metrics import LOOP_FAILURES

log = structlog.get_logger()

FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 30
_HEALTHY_SECONDS = 60
"""A loop that has run this long since its restart has recovered."""
_FAILING_AFTER = 5

_failing_until: dict[str, float] = {}


async def supervise(name: str, loop: Callable[[], Awaitable[None]]) -> None:
    """Run a loop until it returns or is cancelled. The pause doubles with each failure."""
    failures, counter = 0, LOOP_FAILURES.labels(name)
    try:
        while True:
            began = time.monotonic()
            try:
                # In a task of its own: before Python 3.13, a TaskGroup whose task fails can leave
                # its parent marked as cancelling, which would be taken for a shutdown.
                return await asyncio.ensure_future(loop())
            except (Exception, asyncio.CancelledError):
                # A CancelledError can also come from a task that the loop awaited.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
                log.exception("a background loop failed, and will restart", loop=name)
            counter.inc()
            failures = 1 if time.monotonic() - began > _HEALTHY_SECONDS else failures + 1
            pause = min(FIRST_PAUSE_SECONDS * 2 ** min(failures - 1, 20), _LONGEST_PAUSE_SECONDS)
            if failures >= _FAILING_AFTER:
                _failing_until[name] = time.monotonic() + pause + _HEALTHY_SECONDS
            await asyncio.sleep(pause)
    finally:
        _failing_until.pop(name, None)


def failing_loops() -> list[str]:
    """Name this process's loops that keep failing."""
    return sorted(name for name, until in _failing_until.items() if until > time.monotonic())
