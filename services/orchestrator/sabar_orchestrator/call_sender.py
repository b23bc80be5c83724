"""Send a call to its queue, without letting one unavailable queue hold up the orchestrator."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable

import nats.errors
import structlog

from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import is_outage, retry_on_outage

log = structlog.get_logger()

Send = Callable[[], Awaitable[None]]

_PROBE_SECONDS = 0.2
"""A queue that works again confirms a message within this time."""


class CallSender:
    """Wait out a short fault of a queue. If it lasts, leave the queue's calls unsent.

    They are in their runs' logs, so the sweeper finds them lost once the queue answers again.
    """

    def __init__(self, patience_seconds: float) -> None:
        self._patience = patience_seconds
        self._failing_since: dict[Queue, float] = {}
        self._probes: dict[Queue, tuple[asyncio.Task[None], float]] = {}

    async def send(self, queue: Queue, send: Send) -> None:
        await retry_on_outage(lambda: self._try(queue, send))

    async def _try(self, queue: Queue, send: Send) -> None:
        began = time.monotonic()
        if began - self._failing_since.get(queue, math.inf) > self._patience:
            is_probe = queue not in self._probes
            if is_probe:
                self._probes[queue] = asyncio.create_task(self._probe(queue, send)), began
            probe, since = self._probes[queue]
            await asyncio.wait([probe], timeout=max(since + _PROBE_SECONDS - began, 0))
            if is_probe or queue in self._failing_since:
                return
        try:
            await send()
        except nats.errors.Error as error:  # With no connection at all, the bus raises `Outage`.
            if is_outage(error) and queue not in self._failing_since:
                self._failing_since[queue] = began
                log.warning("a queue takes no calls", queue=queue)
            raise
        self._failing_since.pop(queue, None)

    async def _probe(self, queue: Queue, send: Send) -> None:
        """Send one call at a time, which no handler waits long for, to see if the fault ended."""
        try:
            await send()
        except Exception as error:
            if is_outage(error):
                return
            log.exception("a call was refused", queue=queue)  # It will be again, once resent.
        finally:
            del self._probes[queue]
        self._failing_since.pop(queue, None)
