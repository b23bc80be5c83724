"""The health and metrics routes, which every service has."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

import structlog
from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pymongo.errors import PyMongoError

from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.outages import is_outage
from sabar.runtime.hosting.platform import Job, Platform
from sabar.runtime.hosting.supervisor import failing_loops
from sabar.runtime.messaging.troubles import explain
from sabar.runtime.observability.worker_metrics import of_all_workers

log = structlog.get_logger()
router = APIRouter(tags=["health"])


class Gauges:
    """Refresh the gauges, at most once a second, since anyone who reaches the port can ask."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self._stale_at = 0.0

    async def refresh(self) -> None:
        """In an outage they keep their last values, so that the other metrics still get out."""
        if time.monotonic() < self._stale_at:
            return
        self._stale_at = float("inf")
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(4):
                    for job in self._jobs:
                        await _measure(job)
        finally:
            self._stale_at = time.monotonic() + 1


async def _measure(job: Job) -> None:
    try:
        await job()
    except Exception as error:
        if not is_outage(error):
            log.exception("a gauge was not measured")


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers. It needs neither NATS nor MongoDB for that."""
    return {"status": "ok"}


@router.get("/readyz")
async def ready(request: Request, serving: bool = False) -> dict[str, str]:
    """The service can do its work: 503 names what it lacks.

    With `serving`, it is enough that it can accept runs, which it can while NATS is down or a
    queue is out of order.
    """
    platform: Platform = request.app.state.platform
    try:
        async with asyncio.timeout(2):
            await platform.database.ping()
            reported = {} if serving else await platform.queue_reports.standing()
    except (PyMongoError, TimeoutError):
        raise SabarError("unavailable", "MongoDB does not answer") from None
    if not (platform.bus.connected or serving):
        raise SabarError("unavailable", "NATS is not connected")
    if not platform.ready or platform.shutdown.begun.is_set():
        raise SabarError("unavailable", "The service is starting or stopping")
    if serving:
        return {"status": "ok"}
    if troubles := [*platform.bus.refusals.stated().items(), *reported.items()]:
        raise SabarError("unavailable", explain(*troubles[0]))
    if name := min(failing_loops(), default=None):
        raise SabarError("unavailable", f"The background loop '{name}' keeps failing")
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
async def metrics(request: Request, own: bool = False) -> Response:
    """Metrics for Prometheus. They name workflows, so no proxy gets them.

    With `sabar up` they are those of all its workers, unless `own` asks for this process's.
    """
    if "x-forwarded-for" in request.headers or "forwarded" in request.headers:
        raise SabarError("not_found", "Metrics are not served through a proxy")
    if (workers := request.app.state.workers) and not own:
        return Response(await of_all_workers(workers), media_type=CONTENT_TYPE_LATEST)
    await request.app.state.gauges.refresh()
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
