"""Serving a run's calls: what the model gateway and the tool executor have in common."""

import asyncio
import time
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import structlog
from opentelemetry.trace import SpanKind, Tracer
from pydantic import TypeAdapter

from sabar.contracts import subjects
from sabar.contracts.messages import AskPerson, CallFinished, Command, RunAction, RunStopped
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.worker import Delivery, Worker
from sabar.runtime.observability.metrics import CALL_FAILURES, CALL_SECONDS
from sabar.runtime.observability.telemetry import mark_failed, span_of_run
from sabar.runtime.runs.signals import cancel_for_deletion

C = TypeVar("C", bound=Command)
log = structlog.get_logger()

FRESH_SECONDS = 2
"""A message older than this may have outlived what it is about."""


class CallServer(ABC, Generic[C]):
    span_kind = SpanKind.INTERNAL

    def __init__(
        self,
        platform: Platform,
        tracer: Tracer,
        queue: Queue,
        kind: type[C],
        slots: int | None = None,
    ) -> None:
        self.platform = platform
        self.worker = Worker(platform, queue, TypeAdapter(kind), self._serve, slots)
        self.tracer = tracer
        self._queue = queue
        self._seconds = CALL_SECONDS.labels(queue)
        # Such a call may wait while its run is cancelled, and would then hold a slot for nothing.
        self._has_few_slots = slots is not None
        self._abortable: dict[str, dict[asyncio.Timeout, int]] = {}
        platform.bus.on_hint(subjects.STOPPED, RunStopped, self._abort)

    @abstractmethod
    async def perform(self, command: C) -> CallFinished:
        """Gives the call's result, be it a failure, within `command.timeout`."""

    @abstractmethod
    def describe(self, command: C) -> tuple[str, dict[str, str]]:
        """The name and attributes of the call's span."""

    def writes(self, command: C) -> bool:
        return False

    async def _serve(self, command: C, delivery: Delivery) -> None:
        if self._in_doubt(command, delivery) and await self.platform.log.is_closed(command):
            return
        if self.writes(command) and await self._is_of_deleted_workflow(command):
            await cancel_for_deletion(self.platform, command.org, command.run)
            return
        name, attributes = self.describe(command)
        about = {"sabar.run.id": command.run, "sabar.node": command.node}
        about["sabar.attempt"] = str(command.attempt)
        began = time.perf_counter()
        with span_of_run(self.tracer, name, attributes | about, kind=self.span_kind) as span:
            result = await self._until_stopped(command)
            if result is None:
                return
            self._seconds.observe(time.perf_counter() - began)
            if result.failure:
                CALL_FAILURES.labels(self._queue, result.failure.code).inc()
                mark_failed(span, result.failure)
                log.info("call failed", node=command.node, code=result.failure.code)
            # Retried here, apart from the call, so that an outage does not repeat the call.
            await retry_on_outage(lambda: self.platform.bus.send(Queue.RESULTS, result))

    def _in_doubt(self, command: C, delivery: Delivery) -> bool:
        """Whether the run may have its result already, or have ended. Most calls skip that read."""
        # NATS can forget both a delivery and its acknowledgement when it is killed.
        trusted_since = max(self.platform.bus.connected_at, time.time() - FRESH_SECONDS)
        repeated = command.resent or delivery.count > 1 or delivery.sent_at < trusted_since
        return repeated or self._has_few_slots or self.writes(command)

    async def _is_of_deleted_workflow(self, command: Command) -> bool:
        if not isinstance(command, RunAction | AskPerson):
            return False
        about, tombstones = command.about, self.platform.tombstones
        return await tombstones.is_deleted(command.org, about.workflow, about.generation)

    async def _until_stopped(self, command: C) -> CallFinished | None:
        if self.writes(command):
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
