"""The one worker loop: slots, heartbeats, retries, dead letters, draining and trace context."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

import nats.errors
import structlog
from nats.aio.msg import Msg
from opentelemetry import context
from pydantic import TypeAdapter, ValidationError

from sabar.contracts.failures import Failure, SabarError
from sabar.contracts.messages import FailRun, RunMessage
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.bus import BLOB_HEADER, ORG_HEADER, RUN_HEADER
from sabar.runtime.messaging.pull import Pull
from sabar.runtime.observability.metrics import MESSAGES
from sabar.runtime.observability.telemetry import continuing

M = TypeVar("M", bound=RunMessage)
log = structlog.get_logger()

RETRY_DELAYS = (0.2, 1.0)
MOST_DELIVERIES = 20
"""A worker holds its message through an outage, so only dying with it in hand adds one."""


@dataclass(frozen=True, slots=True)
class Delivery:
    count: int
    sent_at: float


class _Unhandled(Exception):
    """A message that no further try would help."""


def _identity(message: Msg) -> tuple[int, datetime]:
    """With its time, as the numbers begin again when NATS loses its store."""
    return message.metadata.sequence.stream, message.metadata.timestamp


class Worker(Generic[M]):
    def __init__(
        self,
        platform: Platform,
        queue: Queue,
        schema: TypeAdapter[M],
        handle: Callable[[M, Delivery], Awaitable[None]],
        slots: int | None = None,
    ) -> None:
        self._platform = platform
        self._queue = queue
        self._schema = schema
        self._handle = handle
        self._lease = platform.settings.lease_seconds
        self._held: dict[asyncio.Task[None], tuple[Msg, float]] = {}
        self._in_hand: set[tuple[int, datetime]] = set()
        slots = slots or platform.settings.slots
        self._pull = Pull(platform.bus, queue, slots, self._lease, self._take)
        self._handled = MESSAGES.labels(queue, "handled")
        # From zero, or Prometheus would not see the first one as an increase.
        self._dead_letters = MESSAGES.labels(queue, "dead_letter")

    async def run(self) -> None:
        """Until cancelled, and then for as long as the drain allows."""
        heartbeat = asyncio.create_task(self._beat())
        try:
            await self._pull.run()
        finally:
            if self._held:
                log.info("draining", queue=self._queue, messages=len(self._held))
                await asyncio.wait(self._held, timeout=self._platform.settings.drain_seconds)
            for task in self._held:
                task.cancel()
            await asyncio.gather(*self._held, return_exceptions=True)
            heartbeat.cancel()

    def _take(self, message: Msg) -> None:
        # After a worker's death NATS 2.9 can hand its message over twice at once, and a model
        # call would be paid twice. The first copy's heartbeats and acknowledgement serve both.
        if _identity(message) in self._in_hand:
            self._pull.release()
            return
        self._in_hand.add(_identity(message))
        task = asyncio.create_task(self._process(message))
        self._held[task] = message, time.monotonic()
        task.add_done_callback(self._let_go)

    def _let_go(self, task: "asyncio.Task[None]") -> None:
        self._in_hand.remove(_identity(self._held.pop(task)[0]))
        self._pull.release()
        if not task.cancelled() and task.exception():
            log.error("a message was left for redelivery", exc_info=task.exception())

    async def _beat(self) -> None:
        interval = self._lease / 4
        while True:
            await asyncio.sleep(interval)
            for message, since in list(self._held.values()):
                if self._platform.bus.connected and time.monotonic() - since > interval:
                    with suppress(nats.errors.Error):
                        await message.in_progress()

    async def _process(self, message: Msg) -> None:
        headers = message.headers or {}
        traceparent = headers.get("traceparent", "")
        context.attach(continuing(traceparent))
        structlog.contextvars.bind_contextvars(
            queue=self._queue, run_id=headers.get(RUN_HEADER), trace_id=traceparent[3:35]
        )
        decoded: M | None = None
        try:
            decoded = await self._decode(message, headers)
            if decoded is not None:
                await self._attempt(decoded, message)
            self._handled.inc()
        except _Unhandled as error:
            await self._dead_letter(headers, str(error), tell_run=not isinstance(decoded, FailRun))
        # A lost acknowledgement only means a redelivery, which changes nothing.
        with suppress(nats.errors.Error):
            await message.ack()
        if BLOB_HEADER in headers:
            await retry_on_outage(lambda: self._platform.blobs.delete(headers[BLOB_HEADER]))

    async def _decode(self, message: Msg, headers: dict[str, str]) -> M | None:
        body = message.data
        if BLOB_HEADER in headers:
            org, blob = headers.get(ORG_HEADER, ""), headers[BLOB_HEADER]
            try:
                body = (
                    await retry_on_outage(lambda: self._platform.blobs.get(org, blob, "message"))
                ).content
            except SabarError:
                return None  # Its body went when an earlier delivery was handled.
        try:
            return self._schema.validate_json(body)
        except ValidationError as error:
            raise _Unhandled(f"it is unreadable ({error.errors()[0]['type']})") from None

    async def _attempt(self, decoded: M, message: Msg) -> None:
        metadata = message.metadata
        delivery = Delivery(metadata.num_delivered, metadata.timestamp.timestamp())
        if delivery.count > MOST_DELIVERIES:
            raise _Unhandled(f"{MOST_DELIVERIES} workers stopped while holding it")
        for delay in (*RETRY_DELAYS, None):
            try:
                await retry_on_outage(lambda: self._handle(decoded, delivery))
                return
            except Exception as error:
                log.exception("handling a message failed")
                if delay is None:
                    shown = error if isinstance(error, SabarError) else type(error).__name__
                    raise _Unhandled(f"each try failed ({shown})") from None
                await asyncio.sleep(delay)

    async def _dead_letter(self, headers: dict[str, str], reason: str, *, tell_run: bool) -> None:
        log.error("gave up on a message", reason=reason)
        self._dead_letters.inc()
        if tell_run and ORG_HEADER in headers and RUN_HEADER in headers:
            message = f"Sabar gave up on a message in the '{self._queue}' queue: {reason}"
            failure = Failure(code="dead_letter", message=message)
            notice = FailRun(org=headers[ORG_HEADER], run=headers[RUN_HEADER], failure=failure)
            await retry_on_outage(lambda: self._platform.bus.send(Queue.RESULTS, notice))
