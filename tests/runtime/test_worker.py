import asyncio

from pymongo.errors import AutoReconnect, OperationFailure

from sabar.contracts.messages import CancelRun
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.wiring import call_queues
from sabar.runtime.messaging import waiting_room
from sabar.runtime.messaging.bus import ORG_HEADER, RUN_HEADER
from sabar.runtime.messaging.worker import RETRY_DELAYS
from sabar_orchestrator.overflow_sweeper import OverflowSweeper
from tests.support.bare import ORG, queue_depth, queued, running
from tests.support.waiting import until

QUEUE = Queue.MODELS


def built(platform, handle, slots=None):
    return call_queues(platform).worker(QUEUE, CancelRun, handle, slots)


def worker(platform, handle, slots=None):
    return built(platform, handle, slots).run


async def send(platform, text="1"):
    await platform.bus.send(QUEUE, CancelRun(org=ORG, run="run_1", id=text))


async def emptied(platform):
    async def empty():
        return await queue_depth(platform, QUEUE) == 0

    await until(empty)


async def test_what_a_busy_worker_cannot_start_goes_to_another(platform, monkeypatch):
    monkeypatch.setattr(waiting_room, "STILL_SECONDS", 0.1)
    release, busy, other = asyncio.Event(), [], []

    async def hold(message, _):
        busy.append(message.id)
        await release.wait()

    async def note(message, delivery):
        other.append((message.id, delivery.count))

    for number in range(10):
        await send(platform, str(number))
    sweeper = OverflowSweeper(platform.overflow, platform.bus, 1)
    async with running(worker(platform, hold, slots=3), sweeper.run):
        await until(lambda: len(busy) == 3)
        async with running(worker(platform, note)):
            await until(lambda: len(other) == 7)
        release.set()
        await emptied(platform)
    assert busy == ["0", "1", "2"]
    assert sorted(other) == [(str(number), 1) for number in range(3, 10)]


async def test_a_message_that_always_fails_is_dropped_and_fails_its_run(platform):
    tries = []

    async def broken(message, _):
        tries.append(message)
        raise KeyError("a private detail")

    await send(platform)
    async with running(worker(platform, broken)):
        await emptied(platform)
    (notice,) = await queued(platform, Queue.RESULTS)
    assert (notice.run, notice.failure.code, len(tries)) == (
        "run_1",
        "dead_letter",
        len(RETRY_DELAYS) + 1,
    )
    assert "KeyError" in notice.failure.message
    assert "private" not in notice.failure.message


async def test_an_outage_never_counts_towards_a_dead_letter(platform):
    tries = []

    async def flaky(message, _):
        tries.append(message)
        if len(tries) <= len(RETRY_DELAYS) + 2:
            raise AutoReconnect

    await send(platform)
    async with running(worker(platform, flaky)):
        await emptied(platform)
    assert (len(tries), await queued(platform, Queue.RESULTS)) == (len(RETRY_DELAYS) + 3, [])


async def test_unreadable_messages_do_not_block_the_queue(platform):
    handled = []

    async def note(message, _):
        handled.append(message.id)

    publish = platform.bus.client.jetstream().publish
    await publish(QUEUE.subject, b"\xff")
    await publish(QUEUE.subject, b"{}", headers={ORG_HEADER: ORG, RUN_HEADER: "run_2"})
    await send(platform)
    async with running(worker(platform, note)):
        await emptied(platform)
    assert handled == ["1"]
    assert [notice.run for notice in await queued(platform, Queue.RESULTS)] == ["run_2"]


async def test_a_large_message_travels_by_reference_and_leaves_nothing_behind(platform):
    sizes = []

    async def measure(message, _):
        sizes.append(len(message.id))

    await send(platform, "x" * 3_000_000)
    files = platform.database.table("blobs.files").unscoped
    assert await files.count_documents({}) == 1
    async with running(worker(platform, measure)):
        await emptied(platform)
    assert (sizes, await files.count_documents({})) == ([3_000_000], 0)


async def test_a_large_message_that_can_never_be_read_fails_its_run(platform, monkeypatch):
    async def refuse(_):
        raise OperationFailure("refused", 2)

    monkeypatch.setattr("sabar.runtime.messaging.worker.MOST_DELIVERIES", 1)
    monkeypatch.setattr(platform.bus, "body_of", refuse)
    await send(platform, "x" * 300_000)
    async with running(worker(platform, None)):
        await emptied(platform)
    assert [each.failure.code for each in await queued(platform, Queue.RESULTS)] == ["dead_letter"]


async def test_a_worker_carries_on_after_its_stream_is_deleted(platform):
    handled = []

    async def note(message, _):
        handled.append(message.id)

    async with running(worker(platform, note)):
        await send(platform, "before")
        await emptied(platform)
        await platform.bus.client.jetstream().delete_stream(QUEUE.stream)
        await retry_on_outage(lambda: send(platform, "after"))
        await until(lambda: len(handled) == 2)
    assert handled == ["before", "after"]


async def test_a_second_delivery_of_a_message_in_hand_is_not_handled(platform):
    release, handled = asyncio.Event(), []

    async def hold(message, _):
        handled.append(message.id)
        await release.wait()

    async def delivered_twice():
        info = await platform.bus.client.jetstream().consumer_info(QUEUE.stream, "workers")
        return info.delivered.consumer_seq >= 2

    holder = built(platform, hold, slots=2)
    await send(platform)
    async with running(holder.run):
        await until(lambda: handled)
        [received] = holder._in_hand.values()
        await platform.bus.client.publish(received.message.reply, b"-NAK")
        await until(delivered_twice)
        await send(platform, "2")
        await until(lambda: len(handled) == 2)
        release.set()
        await emptied(platform)
    assert handled == ["1", "2"]
