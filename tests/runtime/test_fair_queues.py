import asyncio
import time

import pytest
from prometheus_client import REGISTRY

from sabar.contracts.messages import CancelRun, RunStopped
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import NatsDenied
from sabar.runtime.hosting.wiring import call_queues
from sabar.runtime.messaging import waiting_room
from sabar.runtime.messaging.lanes import current_lane
from sabar.runtime.messaging.received import Received
from sabar.runtime.messaging.worker import MOST_DELIVERIES
from sabar_orchestrator.gauges import measure_backlogs
from sabar_orchestrator.overflow_sweeper import OverflowSweeper
from tests.support.bare import ORG, purge_queue, queue_depth, queued, running
from tests.support.waiting import until

QUEUE = Queue.NETWORK


@pytest.fixture(autouse=True)
def small_room(monkeypatch):
    monkeypatch.setattr(waiting_room, "MOST_WAITING", 40)
    monkeypatch.setattr(waiting_room, "STILL_SECONDS", 0.2)


class Slow:
    """A worker whose messages from the lane `flood` end only once it is opened."""

    def __init__(self, platform, slots=16):
        self.begun, self.lanes, self.open = [], set(), asyncio.Event()
        self.run = call_queues(platform).worker(QUEUE, CancelRun, self._handle, slots).run

    async def _handle(self, message, _):
        self.begun.append(message.id[:8])
        self.lanes.add(current_lane.get())
        if current_lane.get().name == "flood":
            await self.open.wait()


async def send(platform, ids, lane="flood", org=ORG, run="run_1"):
    for id_ in ids:
        await platform.bus.send(QUEUE, CancelRun(org=org, run=run, id=str(id_)), lane=lane)


async def set_aside(platform, at_least):
    async def enough():
        return (await platform.overflow.depth(QUEUE))[0] >= at_least

    await until(enough)


async def emptied(platform):
    async def empty():
        return not (await queue_depth(platform, QUEUE) or await platform.overflow.lines())

    await until(empty)


def sweeper(platform):
    return OverflowSweeper(platform.overflow, platform.bus, 1)


async def test_other_lanes_pass_a_deep_backlog_which_is_then_handled_once(platform):
    slow = Slow(platform)
    await send(platform, range(1000))
    await send(platform, ["workflow"], lane="other")
    await send(platform, ["org"], lane="other!", org="other")
    async with running(slow.run):
        await until(lambda: {"workflow", "org"} <= set(slow.begun))
        assert slow.begun[:14] == [str(number) for number in range(14)]
        assert len(slow.begun) == 16
        await set_aside(platform, 950)
        assert await platform.parked.runs_among(["run_1", "run_2"]) == {"run_1"}
        await measure_backlogs(platform.bus, platform.backlogs, platform.parked)
        assert REGISTRY.get_sample_value("sabar_queue_messages", {"queue": QUEUE}) >= 950
        slow.open.set()
        await emptied(platform)
    assert sorted(slow.begun) == sorted([*map(str, range(1000)), "workflow", "org"])
    assert slow.lanes == {(ORG, "flood"), (ORG, "other"), ("other", "other!")}


async def test_a_lanes_new_messages_go_behind_those_in_the_overflow(platform):
    slow = Slow(platform, slots=1)
    async with running(slow.run):
        await send(platform, range(30))
        await set_aside(platform, 25)
        await send(platform, range(30, 60))
        await set_aside(platform, 55)
        slow.open.set()
        await emptied(platform)
    assert slow.begun == [str(number) for number in range(60)]


async def test_large_messages_wait_by_reference_and_leave_nothing_behind(platform, monkeypatch):
    monkeypatch.setattr(waiting_room, "MOST_BLOB_BYTES", 1_000_000)
    slow = Slow(platform)
    await send(platform, (f"{number:08}" + "x" * 300_000 for number in range(12)))
    await send(platform, ["small"], lane="other")
    async with running(slow.run):
        await set_aside(platform, 6)
        assert sorted(slow.begun) == ["00000000", "00000001", "small"]
        slow.open.set()
        await emptied(platform)
    assert len(set(slow.begun)) == len(slow.begun) == 13
    assert await platform.database.table("blobs.files").unscoped.count_documents({}) == 0


async def test_the_overflow_outlasts_its_worker_and_the_loss_of_the_queue(platform):
    first, second = Slow(platform, slots=1), Slow(platform)
    await send(platform, range(100))
    async with running(first.run):
        await set_aside(platform, 95)
        asyncio.get_running_loop().call_later(0.1, first.open.set)
    await sweeper(platform).sweep()
    assert await queue_depth(platform, QUEUE)
    await purge_queue(platform, QUEUE)
    second.open.set()
    async with running(second.run, sweeper(platform).run):
        await emptied(platform)
    assert first.begun + sorted(second.begun, key=int) == [str(number) for number in range(100)]


async def test_the_backlog_of_a_run_that_has_ended_is_dropped_unread(platform):
    slow, sweeping = Slow(platform, slots=1), sweeper(platform)
    await send(platform, range(200))
    await send(platform, ["kept"], run="run_2")
    async with running(slow.run):
        await set_aside(platform, 196)
        sweeping.notice(RunStopped(org=ORG, run="run_1", seq=9))
        await sweeping.sweep()
        slow.open.set()
        await emptied(platform)
    assert "kept" in slow.begun
    assert len(slow.begun) <= 6


async def test_erasing_a_run_erases_its_overflow(platform):
    slow = Slow(platform, slots=1)
    await send(platform, range(60))
    async with running(slow.run):
        await set_aside(platform, 55)
        await platform.parked.erase(ORG, ["run_1"])
        assert not await platform.overflow.lines()
        slow.open.set()


async def test_waiting_in_the_overflow_neither_uses_nor_forgives_deliveries(platform):
    await send(platform, ["worn", "sound"])
    pull = await platform.bus.client.jetstream().pull_subscribe(QUEUE.subject, "workers")
    worn, sound = [Received(message) for message in await pull.fetch(2)]
    worn.deliveries, sound.deliveries = MOST_DELIVERIES + 1, MOST_DELIVERIES
    await platform.overflow.add([worn.set_aside(QUEUE), sound.set_aside(QUEUE)])
    await platform.bus.client.jetstream().delete_stream(QUEUE.stream)
    await platform.bus.declare(QUEUE)
    slow = Slow(platform)
    slow.open.set()
    async with running(slow.run, sweeper(platform).run):
        await emptied(platform)
    [notice] = await queued(platform, Queue.RESULTS)
    assert (slow.begun, notice.failure.code) == (["sound"], "dead_letter")


async def test_a_stopping_worker_hands_over_what_it_has_not_begun(platform, monkeypatch):
    monkeypatch.setattr(waiting_room, "STILL_SECONDS", 60)
    first, second = Slow(platform, slots=1), Slow(platform)
    second.open.set()
    await send(platform, range(10))
    await send(platform, ["last"], lane="other")

    async def all_taken():
        info = await platform.bus.client.jetstream().consumer_info(QUEUE.stream, "workers")
        return info.num_ack_pending == 11

    stopping = asyncio.create_task(first.run())
    await until(lambda: first.begun)
    await until(all_taken)
    stopping.cancel()
    async with running(second.run):
        await until(lambda: len(second.begun) == 10)
        first.open.set()
        await asyncio.gather(stopping, return_exceptions=True)
    assert first.begun == ["0"]


async def test_nothing_overtakes_or_leaves_nats_while_the_first_release_may_run(platform):
    platform.first_release._gone_at = time.time() + 3600
    slow = Slow(platform, slots=2)
    await send(platform, range(100))
    await send(platform, ["other"], lane="other")
    async with running(slow.run):
        await until(lambda: len(slow.begun) == 2)
        info = await platform.bus.client.jetstream().consumer_info(QUEUE.stream, "workers")
        slow.open.set()
        await emptied(platform)
    assert (info.num_ack_pending, slow.begun) == (2, [*map(str, range(100)), "other"])


async def test_a_worker_that_may_not_publish_to_its_queue_still_gets_everything(
    platform, monkeypatch
):
    async def denied(*_):
        raise NatsDenied("permissions violation")

    monkeypatch.setattr(waiting_room, "return_to_queue", denied)
    monkeypatch.setattr("sabar_orchestrator.overflow_sweeper._TICK_SECONDS", 0.02)
    slow = Slow(platform, slots=1)
    await send(platform, range(100))
    async with running(slow.run):
        await set_aside(platform, 20)
        slow.open.set()
        async with running(sweeper(platform).run):
            await emptied(platform)
    assert sorted(slow.begun, key=int) == [str(number) for number in range(100)]
