"""A `Platform` in the test's own process with no service running, and helpers for its queues."""

import asyncio
import secrets
from contextlib import asynccontextmanager, suppress

from pydantic import TypeAdapter

from sabar.contracts.messages import CallModel, Inbound, Origin, RunAction, StartRun
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.storage.summaries import new_run_id
from tests.support.user import workflow

ORG = "acme"
ANY_MESSAGE = TypeAdapter(Inbound | CallModel | RunAction)


@asynccontextmanager
async def bare_platform(servers, **settings):
    """Yield a `Platform` on `servers`, with a database of its own and empty queues."""
    platform = Platform(
        Settings(
            nats_url=servers.nats.url,
            mongo_url=servers.mongo.url,
            mongo_database=f"test_{secrets.token_hex(4)}",
            lease_seconds=1,
            **settings,
        )
    )
    await platform.first_release.prepare()
    await platform.bus.connect()
    for queue in Queue:
        await platform.bus.client.jetstream().delete_stream(queue.stream)
        await platform.bus.declare(queue)
    try:
        yield platform
    finally:
        await platform.close()


@asynccontextmanager
async def running(*loops):
    """Run these background loops until the block ends."""
    tasks = [asyncio.create_task(loop()) for loop in loops]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


async def store_run(platform, nodes, value=None, *, bulk=False, name="flow"):
    """Store a new run as a trigger does, and return its `StartRun` without sending it."""
    origin = Origin(
        workflow=name,
        version=1,
        definition=await platform.workflows.define(ORG, workflow(nodes, name)),
        trigger="start",
        event={"body": value},
        traceparent=f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-00",
    )
    start = StartRun(org=ORG, run=new_run_id(), origin=origin)
    await platform.summaries.create(start, bulk=bulk)
    return start


async def queue_depth(platform, queue):
    """Count the messages in a queue."""
    return (await platform.bus.client.jetstream().stream_info(queue.stream)).state.messages


async def queued(platform, queue):
    """Read the messages in a queue that nothing consumes."""
    jetstream = platform.bus.client.jetstream()
    state = (await jetstream.stream_info(queue.stream)).state
    numbers = range(state.first_seq, state.last_seq + 1) if state.messages else ()
    return [
        ANY_MESSAGE.validate_json((await jetstream.get_msg(queue.stream, n)).data) for n in numbers
    ]


async def purge_queue(platform, queue):
    """Empty a queue, as when NATS loses its store."""
    await platform.bus.client.jetstream().purge_stream(queue.stream)


class Crash(Exception):
    """Raised to simulate the process dying at that point."""


def crash_once(monkeypatch, owner, method, *, after=False, error=Crash):
    """Make the next call of an async method raise, before or `after` it does its work."""
    real = getattr(owner, method)

    async def crashing(*arguments, **options):
        monkeypatch.setattr(owner, method, real)
        if after:
            await real(*arguments, **options)
        raise error

    monkeypatch.setattr(owner, method, crashing)
