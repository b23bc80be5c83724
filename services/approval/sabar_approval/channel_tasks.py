"""Do the tasks that channels leave in MongoDB. Each is tried until it works, so may be repeated."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import structlog
from opentelemetry.trace import Tracer
from pydantic import TypeAdapter

from sabar.contracts.channels import ChannelTask
from sabar.contracts.failures import RECONNECT_NEEDED, THROTTLED, Failure, SabarError
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.observability import metrics
from sabar.runtime.observability.telemetry import continuing, mark_failed
from sabar.runtime.storage.channel_tasks import ChannelTasks
from sabar.runtime.storage.database import Document

log = structlog.get_logger()

Handler = Callable[[str, str, Any], Awaitable[None]]
"""Takes an organisation, the task's id and the task."""

_TASK: TypeAdapter[ChannelTask] = TypeAdapter(ChannelTask)
_TASK_SECONDS = 20
_TICK_SECONDS = 0.25
_AT_ONCE = 64
_PAUSES = (1, 5, 30, 120, 600, 1800)


class ChannelTaskRunner:
    def __init__(
        self,
        tasks: ChannelTasks,
        handlers: Mapping[str, Handler],
        tracer: Tracer,
        lease_seconds: float,
    ) -> None:
        self._tasks = tasks
        self._handlers = handlers
        self._tracer = tracer
        self._lease_seconds = _TASK_SECONDS + lease_seconds

    async def run(self) -> None:
        slots = asyncio.Semaphore(_AT_ONCE)
        async with asyncio.TaskGroup() as group:
            while True:
                await slots.acquire()
                if task := await retry_on_outage(self._lease_due):
                    group.create_task(self._serve(task)).add_done_callback(
                        lambda _: slots.release()
                    )
                    continue
                slots.release()
                await asyncio.sleep(_TICK_SECONDS)

    async def _lease_due(self) -> Document | None:
        # A kind that a later release added is left to its replicas.
        return await self._tasks.lease_due(list(self._handlers), self._lease_seconds)

    async def _serve(self, task: Document) -> None:
        try:
            failure = await self._try(task)
            if failure and failure.code == THROTTLED:
                await self._tasks.postpone(task, failure.retry_after or 1, failed=False)
            elif failure and _may_pass(failure) and task["tries"] < len(_PAUSES):
                pause = max(_PAUSES[task["tries"]], failure.retry_after or 0)
                await self._tasks.postpone(task, pause, failed=True)
            else:
                await self._tasks.finish(task)
                if failure:
                    metrics.TASKS_DROPPED.labels(task["kind"], failure.code).inc()
        except Exception:
            log.exception("a channel's task is left for later", task=task["_id"])

    async def _try(self, task: Document) -> Failure | None:
        org, kind = task["org"], task["kind"]
        id_, content = task["_id"].removeprefix(f"{org}/"), _TASK.validate_json(task["task"])
        with self._tracer.start_as_current_span(kind, continuing(task["traceparent"])) as span:
            try:
                async with asyncio.timeout(_TASK_SECONDS):
                    await self._handlers[kind](org, id_, content)
            except TimeoutError:
                message = f"No answer came within {_TASK_SECONDS} s"
                failure = Failure(code="timeout", message=message, retryable=True)
            except SabarError as error:
                failure = error.failure
            else:
                return None
            if failure.code != THROTTLED:
                mark_failed(span, failure)
                log.warning("a channel's task failed", task=task["_id"], code=failure.code)
            return failure


def _may_pass(failure: Failure) -> bool:
    return failure.retryable or failure.code == RECONNECT_NEEDED
