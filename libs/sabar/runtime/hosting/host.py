"""Run services in this process, from start to drain."""

import asyncio
import gc
import resource
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points

import structlog
import uvicorn
import uvloop

from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.allocator import tune_allocator
from sabar.runtime.hosting.heavy_work import share_the_gil, use_resting_threads
from sabar.runtime.hosting.loop_lag import LoopLag
from sabar.runtime.hosting.outages import refusal_of, retry_on_outage
from sabar.runtime.hosting.platform import Job, Platform, Service
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.hosting.supervisor import supervise
from sabar.runtime.hosting.web.app import build_app
from sabar.runtime.hosting.web.fast_routes import with_fast_routes
from sabar.runtime.hosting.web.health import Gauges
from sabar.runtime.observability.logs import configure_logs

log = structlog.get_logger()

_ACCEPTS_PER_ROUND = 16


def build_services(names: Sequence[str], platform: Platform) -> list[Service]:
    points = entry_points(group="sabar.services")
    # The trigger's routes come first: they are the ones under load.
    names = sorted(names or points.names, key=lambda name: (name != "trigger", name))
    for name in names:
        if name not in points.names:
            known = ", ".join(sorted(points.names))
            raise SabarError("not_found", f"There is no service '{name}'. There is: {known}")
    platform.services.update(names)
    return [points[name].load()(platform) for name in names]


@dataclass(frozen=True)
class Siblings:
    """How the workers of `sabar up` reach each other, since they share their public port."""

    own: socket.socket
    urls: Sequence[str]
    """Of every worker, this one included."""


def host(
    names: Sequence[str],
    settings: Settings,
    listener: socket.socket,
    siblings: Siblings | None = None,
) -> None:
    """Run the named services, or all of them, until SIGTERM or SIGINT."""
    tune_allocator()
    share_the_gil()
    configure_logs(settings)
    with suppress(ValueError, OSError):
        # Each call in flight holds a socket, and the usual soft limit is 1,024.
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 1 << 20), hard))
    uvloop.run(_run(names, settings, listener, siblings))


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The workers must outlive the HTTP server, so signals are handled below.


async def _run(
    names: Sequence[str],
    settings: Settings,
    listener: socket.socket,
    siblings: Siblings | None = None,
) -> None:
    use_resting_threads()
    platform = Platform(settings)
    services = build_services(names, platform)
    app = build_app(router for service in services for router in service.routers)
    app.state.platform = platform
    app.state.workers = siblings.urls if siblings else ()
    app.state.gauges = Gauges([job for service in services for job in service.gauges])
    platform.bus.keeps_streams = any(service.keeps_streams for service in services)
    server = _Server(
        uvicorn.Config(
            with_fast_routes(app, [each for service in services for each in service.shortcuts]),
            log_config=None,
            access_log=False,
            lifespan="off",
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=int(settings.drain_seconds),
        )
    )

    def stop() -> None:
        platform.shutdown.begin()
        server.should_exit = True

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    # With its default thresholds the collector takes about half of a run's CPU.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    # HTTP is served at once, so that probes can tell a live process from a ready one.
    work = asyncio.create_task(_work(platform, services))
    work.add_done_callback(lambda _: stop())
    try:
        # For each socket, uvloop accepts only one connection in a round of the event loop. After
        # a burst, a new caller would wait for seconds behind the others.
        sockets = [listener, *(listener.dup() for _ in range(_ACCEPTS_PER_ROUND - 1))]
        await server.serve([*sockets, siblings.own] if siblings else sockets)
    finally:
        work.cancel()
        try:
            with suppress(asyncio.CancelledError):
                await work
        finally:
            await platform.close()


async def _work(platform: Platform, services: Sequence[Service]) -> None:
    """Prepare the stores, then run each loop. Ends only if NATS or MongoDB refuses the service."""
    try:
        await platform.prepare()
        for job in (job for service in services for job in service.prepare):
            await retry_on_outage(job)
        await platform.bus.connect()
        loops = [loop for service in services for loop in service.loops]
        await _run_loops(platform, [*loops, LoopLag().run])
    except Exception as error:
        if refusal := refusal_of(error):
            raise SabarError("server_refused", refusal) from error
        raise


async def _run_loops(platform: Platform, loops: Sequence[Job]) -> None:
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(supervise(_name_of(loop), loop)) for loop in loops]
        platform.ready = True
        log.info("ready")
        # nats-py does not reconnect then, so the process must end and be started again.
        cause = await platform.bus.closed_by_server()
        for task in tasks:
            task.cancel()
    raise cause


def _name_of(loop: Job) -> str:
    function = loop.func if isinstance(loop, partial) else loop
    return getattr(function, "__qualname__", type(function).__name__)
