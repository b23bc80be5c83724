"""Handle a queue's messages, with heartbeats, retries, parking, dead letters and draining."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

import nats.errors
import structlog
from msgspec import Struct
from nats.aio.msg import Msg
from opentelemetry import context
from pydantic import TypeAdapter, ValidationError

from sabar.contracts.failures import Failure, SabarError, TooNew, as_too_new
from sabar.contracts.messages import FailRun, RunMessage
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import refusal_of, retry_on_outage
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.hosting.supervisor import supervise
from sabar.runtime.messaging.bus import ORG_HEADER, PARKED_HEADER, RUN_HEADER, Bus
from sabar.runtime.messaging.lanes import current_lane
from sabar.runtime.messaging.pull import Pull
from sabar.runtime.messaging.received import Received
from sabar.runtime.messaging.shares import Ticket
from sabar.runtime.messaging.waiting_room import WaitingRoom
from sabar.runtime.observability.metrics import MESSAGES
from sabar.runtime.observability.telemetry import continuing
from sabar.runtime.storage.parked_messages import ParkedMessages, RawMessage

M = TypeVar("M", bound=RunMessage)
log = structlog.get_logger()

RETRY_DELAYS = (0.2, 1.0)
MOST_DELIVERIES = 20
"""A worker holds its message through an outage, so each is a worker's death, or an offer."""
MOST_OFFERS = 4
"""NATS hands a refused message to the next replica. After this many, it is parked in MongoDB."""
_OFFER_SECONDS = 0.05
"""Lets this worker forget the message first, or it would take the redelivery for a twin."""


class Delivery(Struct, frozen=True):
    count: int
    sent_at: float
    parked: bool = False
    """It has waited in MongoDB, so it may be older than `sent_at` says, or a second copy."""

    @property
    def repeated(self) -> bool:
        return self.count > 1 or self.parked


Handler = Callable[[M, Delivery], Awaitable[None]]


class _Unhandled(Exception):
    """A message that no further try would help."""


def _check_deliveries(received: Received) -> None:
    if received.deliveries > MOST_DELIVERIES:
        raise _Unhandled(f"{MOST_DELIVERIES} workers stopped while holding it")


class Worker(Generic[M]):
    def __init__(
        self,
        bus: Bus,
        parked: ParkedMessages,
        settings: Settings,
        queue: Queue,
        schema: TypeAdapter[M],
        handle: Handler[M],
        slots: int | None = None,
    ) -> None:
        self._bus = bus
        self._parked = parked
        self._drain_seconds = settings.drain_seconds
        self._queue = queue
        self._schema = schema
        self._handle = handle
        self._lease = settings.lease_seconds
        self._running: dict[asyncio.Task[None], tuple[Received, Ticket[Received]]] = {}
        self._in_hand: dict[tuple[int, float], Received] = {}
        slots = slots or settings.slots
        self._room = WaitingRoom(bus, parked.overflow, queue, slots, self._start, self._forget)
        self._pull = Pull(bus, queue, slots, self._lease, self._take, self._room)
        self._handled = MESSAGES.labels(queue, "handled")
        # From zero, or Prometheus would not see the first one as an increase.
        self._dead_letters = MESSAGES.labels(queue, "dead_letter")
        self._too_new = MESSAGES.labels(queue, "too_new")

    async def run(self) -> None:
        """Handle messages until cancelled, then finish those begun within the drain time."""
        heartbeat = asyncio.create_task(supervise(f"{self._queue}.heartbeat", self._beat))
        room = asyncio.create_task(self._room.run())
        try:
            # Here, and not only by the host, so that a fault cuts off no message in hand.
            await supervise(f"{self._queue}.pull", self._pull.run)
        finally:
            room.cancel()
            await asyncio.gather(room, return_exceptions=True)
            await self._room.close()
            if self._running:
                log.info("draining", queue=self._queue, messages=len(self._running))
                await asyncio.wait(self._running, timeout=self._drain_seconds)
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)
            heartbeat.cancel()

    def _take(self, message: Msg) -> None:
        received = Received(message)
        # After a worker's death NATS 2.9 can hand its message over twice at once, and a model
        # call would be paid twice. The first copy's heartbeats and acknowledgement serve both.
        if self._in_hand.setdefault(received.identity, received) is received:
            self._room.add(received)
        else:
            self._pull.release()

    def _start(self, received: Received, ticket: Ticket[Received]) -> None:
        task = asyncio.create_task(self._process(received))
        self._running[task] = received, ticket
        task.add_done_callback(self._let_go)

    def _let_go(self, task: "asyncio.Task[None]") -> None:
        received, ticket = self._running.pop(task)
        self._room.finish(ticket)
        self._forget(received)
        if not task.cancelled() and task.exception():
            log.error("a message was left for redelivery", exc_info=task.exception())

    def _forget(self, received: Received) -> None:
        del self._in_hand[received.identity]
        self._pull.release()

    async def _beat(self) -> None:
        interval = self._lease / 4
        while True:
            await asyncio.sleep(interval)
            for received in list(self._in_hand.values()):
                if self._bus.connected and time.monotonic() - received.since > interval:
                    with suppress(nats.errors.Error):
                        await received.message.in_progress()

    async def _process(self, received: Received) -> None:
        message, headers = received.message, received.headers
        current_lane.set(received.lane)
        traceparent = headers.get("traceparent", "")
        context.attach(continuing(traceparent))
        structlog.contextvars.bind_contextvars(
            queue=self._queue, run_id=headers.get(RUN_HEADER), trace_id=traceparent[3:35]
        )
        body: bytes | None = message.data
        decoded: M | None = None
        try:
            if not body:
                _check_deliveries(received)  # Reading a large body may be what stops them.
                body = await retry_on_outage(lambda: self._bus.body_of(message))
            if body is not None:
                decoded = self._decode(body)
                await self._attempt(decoded, received)
            self._handled.inc()
        except TooNew as error:
            assert body is not None
            await self._leave(received, body, error.failure)
            return
        except _Unhandled as error:
            await self._dead_letter(headers, str(error), tell_run=not isinstance(decoded, FailRun))
        if parked := headers.get(PARKED_HEADER):
            await retry_on_outage(lambda: self._parked.remove(headers[ORG_HEADER], parked))
        await self._acknowledge(received)

    async def _acknowledge(self, received: Received) -> None:
        if id_ := received.overflow_id:
            await retry_on_outage(lambda: self._parked.overflow.remove(id_))
        await self._bus.acknowledge(received.message)

    def _decode(self, body: bytes) -> M:
        try:
            return self._schema.validate_json(body)
        except ValidationError as error:
            unreadable = _Unhandled(f"it is unreadable ({error.errors()[0]['type']})")
            raise as_too_new(error) or unreadable from None

    async def _attempt(self, decoded: M, received: Received) -> None:
        parked = received.overflow_id is not None or PARKED_HEADER in received.headers
        delivery = Delivery(received.deliveries, received.sent_at, parked)
        _check_deliveries(received)
        for delay in (*RETRY_DELAYS, None):
            try:
                await retry_on_outage(lambda: self._handle(decoded, delivery))
                return
            except Exception as error:
                if too_new := as_too_new(error):
                    raise too_new from None
                log.exception("handling a message failed")
                # MongoDB's refusals get every try: a lost cursor or a race looks like one.
                is_final = delay is None or isinstance(error, nats.errors.Error)
                if is_final and (refusal := refusal_of(error)):
                    raise _Unhandled(refusal) from None
                if delay is None:
                    shown = error if isinstance(error, SabarError) else type(error).__name__
                    raise _Unhandled(f"each try failed ({shown})") from None
                await asyncio.sleep(delay)

    async def _leave(self, received: Received, body: bytes, reason: Failure) -> None:
        """Offer a message to the next replica, or park it if several have refused it."""
        self._too_new.inc()
        message, headers = received.message, received.headers
        if received.deliveries < MOST_OFFERS:
            with suppress(nats.errors.Error):
                await message.nak(_OFFER_SECONDS)
            return
        if ORG_HEADER in headers and RUN_HEADER in headers:
            org, run, parent = headers[ORG_HEADER], headers[RUN_HEADER], headers.get("traceparent")
            raw = RawMessage(self._queue, org, run, body, parent or "")
            await retry_on_outage(lambda: self._parked.park(raw, reason))
            if PARKED_HEADER not in headers:
                log.warning("parked a message that is too new", reason=reason.message)
        else:
            await self._dead_letter(headers, "it names no run", tell_run=False)
        await self._acknowledge(received)

    async def _dead_letter(self, headers: dict[str, str], reason: str, *, tell_run: bool) -> None:
        log.error("gave up on a message", reason=reason)
        self._dead_letters.inc()
        if tell_run and ORG_HEADER in headers and RUN_HEADER in headers:
            message = f"Sabar gave up on a message in the '{self._queue}' queue: {reason}"
            failure = Failure(code="dead_letter", message=message)
            notice = FailRun(org=headers[ORG_HEADER], run=headers[RUN_HEADER], failure=failure)
            await self._fail_run(notice)

    async def _fail_run(self, notice: FailRun) -> None:
        try:
            await retry_on_outage(lambda: self._bus.send(Queue.RESULTS, notice))
        except nats.errors.Error:
            # NATS refuses this too. Parked, it is sent by an orchestrator.
            body = notice.model_dump_json().encode()
            raw = RawMessage(Queue.RESULTS, notice.org, notice.run, body)
            await retry_on_outage(lambda: self._parked.park(raw, notice.failure))
