"""The base of every service that takes a run's calls from a queue and sends back results."""

import asyncio
import time
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Generic, TypeVar

import structlog
from opentelemetry.trace import SpanKind, Tracer

from sabar.contracts.messages import CallFinished, Command, RunStopped
from sabar.contracts.pauses import PAUSING_QUEUES, WORKFLOW_PAUSED
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.call_memory import current_memory
from sabar.runtime.messaging.call_queues import CallQueues
from sabar.runtime.messaging.pause_checks import checking_with
from sabar.runtime.messaging.worker import Delivery
from sabar.runtime.observability.metrics import CALL_FAILURES, CALL_SECONDS, workflow_of
from sabar.runtime.observability.telemetry import mark_failed, span_of_run

C = TypeVar("C", bound=Command)
log = structlog.get_logger()

FRESH_SECONDS = 2
"""A message older than this may have outlived what it is about."""


def _length_of(result: CallFinished) -> int:
    if result.reply:
        return len(result.reply.message.text)
    return len(result.output.raw) if result.output else 0


class CallServer(ABC, Generic[C]):
    span_kind = SpanKind.INTERNAL

    def __init__(
        self,
        calls: CallQueues,
        tracer: Tracer,
        queue: Queue,
        kind: type[C],
        slots: int | None = None,
    ) -> None:
        self.calls = calls
        self.worker = calls.worker(queue, kind, self._serve, slots)
        self.tracer = tracer
        self._queue = queue
        self._seconds = CALL_SECONDS.labels(queue)
        # Such a call may wait while its run is cancelled, and would then hold a slot for nothing.
        self._has_few_slots = slots is not None
        self._abortable: dict[str, dict[asyncio.Timeout, int]] = {}
        calls.on_stopped(self._abort)

    @abstractmethod
    async def perform(self, command: C) -> CallFinished | None:
        """Gives the call's result, be it a failure, within `command.timeout`, or None to drop it.

        Raises `TooNew`, before any effect or claim, to leave the call to another replica.
        """

    @abstractmethod
    def describe(self, command: C) -> tuple[str, dict[str, str]]:
        """The name and attributes of the call's span."""

    def writes(self, command: C) -> bool:
        return False

    def holding(self, command: C) -> AbstractContextManager[None]:
        """What the call holds from its start until its result has been sent."""
        return nullcontext()

    async def _serve(self, command: C, delivery: Delivery) -> None:
        if self._in_doubt(command, delivery) and await self.calls.is_closed(command):
            return
        if self.writes(command) and await self.calls.cancel_if_deleted(command):
            return
        may_hold = self._queue in PAUSING_QUEUES and not self.writes(command)
        if may_hold and (held := await self.calls.hold_if_paused(command)):
            await self.calls.send_result(held)
            return
        name, attributes = self.describe(command)
        about = {"sabar.run.id": command.run, "sabar.node": command.node}
        about["sabar.attempt"] = str(command.attempt)
        began = time.perf_counter()
        with (
            self.holding(command),
            span_of_run(self.tracer, name, attributes | about, kind=self.span_kind) as span,
        ):
            result = await self._until_stopped(command)
            if result is None:
                return
            if result.failure and result.failure.code == "invalid_setting":
                # The value may be one that a later release added, and no placeholder's fault.
                await self.calls.check_definition(command)
            self._seconds.observe(time.perf_counter() - began)
            if result.failure and result.failure.code != WORKFLOW_PAUSED:
                labels = command.org, workflow_of(command.payers), self._queue, result.failure.code
                CALL_FAILURES.labels(*labels).inc()
                mark_failed(span, result.failure)
                log.info("call failed", node=command.node, code=result.failure.code)
            await current_memory().give_way(_length_of(result))
            await self.calls.send_result(result)

    def _in_doubt(self, command: C, delivery: Delivery) -> bool:
        """Whether the run may have its result already, or have ended. Most calls skip that read."""
        # NATS can forget both a delivery and its acknowledgement when it is killed.
        trusted_since = max(self.calls.connected_at, time.time() - FRESH_SECONDS)
        repeated = command.resent or delivery.repeated or delivery.sent_at < trusted_since
        return repeated or self._has_few_slots or self.writes(command)

    async def _until_stopped(self, command: C) -> CallFinished | None:
        if self.writes(command):
            with checking_with(partial(self.calls.hold_if_paused, command)):
                return await self.perform(command)  # Cutting a write off would lose its outcome.
        scope = asyncio.timeout(None)
        calls = self._abortable.setdefault(command.run, {})
        try:
            async with scope:
                calls[scope] = command.seq
                return await self.perform(command)
        except TimeoutError:
            if not scope.expired():
                raise
            return None
        finally:
            del calls[scope]
            if not calls:
                del self._abortable[command.run]

    def _abort(self, stopped: RunStopped) -> None:
        for scope, seq in self._abortable.get(stopped.run, {}).items():
            if seq < stopped.seq and not scope.expired():
                scope.reschedule(0)
