import asyncio
import time
from types import SimpleNamespace

import pytest
from nats.errors import TimeoutError as NoAnswer
from nats.js import JetStreamContext
from nats.js.errors import BadRequestError, ServiceUnavailableError
from prometheus_client import REGISTRY

from sabar.contracts.messages import WakeRun
from sabar.contracts.subjects import Queue
from sabar.runtime.messaging import link
from sabar.runtime.messaging.bus import CONSUMER
from sabar.runtime.messaging.pull import Pull
from sabar_orchestrator import queue_monitor
from tests.support.bare import ORG, queue_depth, running
from tests.support.waiting import until

BOTH = (Queue.MODELS, Queue.NETWORK)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.monotonic(), monotonic=lambda: clock.now)
    monkeypatch.setattr(queue_monitor, "time", clock)
    return clock


@pytest.fixture
async def silent(platform, monkeypatch):
    """The queues that do not answer. Two of them hold a message."""
    for queue in BOTH:
        await platform.bus.send(queue, WakeRun(org=ORG, run="run_1"))
    declare, silent = platform.bus.declare, set()

    async def wedged(queue):
        await declare(queue)
        if queue in silent:
            raise NoAnswer

    monkeypatch.setattr(platform.bus, "declare", wedged)
    return silent


def monitor_of(platform):
    return queue_monitor.QueueMonitor(platform.bus, platform.queue_reports, 1, 1)


async def depths(platform):
    return [await queue_depth(platform, each) for each in BOTH]


async def check_after(clock, monitor, *pauses):
    for seconds in pauses:
        clock.now += seconds
        await monitor.check()


def failing(error):
    async def fail(*_, **__):
        raise error

    return fail


def replaced(reason):
    return REGISTRY.get_sample_value("sabar_queues_replaced_total", {"reason": reason})


@pytest.mark.parametrize(("queues", "left"), [({Queue.MODELS}, [0, 1]), (set(Queue), [0, 0])])
async def test_silent_queues_are_reported_and_replaced_once_an_election_has_had_its_time(
    platform, clock, silent, queues, left
):
    silent |= queues
    monitor = monitor_of(platform)
    before = replaced("silent")
    await monitor.check()
    assert await platform.queue_reports.standing() == {}
    await check_after(clock, monitor, 29)
    assert await platform.queue_reports.standing() == dict.fromkeys(queues, "silent")
    assert await depths(platform) == [1, 1]

    await check_after(clock, monitor, 2)
    assert await depths(platform) == left
    assert replaced("silent") == before + len(queues)
    silent.clear()
    await monitor.check()
    assert await platform.queue_reports.standing() == {}


async def test_of_two_replicas_only_one_replaces_a_queue(platform, clock, silent):
    silent.add(Queue.MODELS)
    first, second = monitor_of(platform), monitor_of(platform)
    await asyncio.gather(first.check(), second.check())
    await check_after(clock, first, 31)
    await platform.bus.send(Queue.MODELS, WakeRun(org=ORG, run="run_2"))
    await second.check()
    assert await depths(platform) == [1, 1]


@pytest.mark.parametrize(
    ("error", "reason"), [(NoAnswer, "silent"), (ServiceUnavailableError, "disabled")]
)
async def test_an_outage_of_all_jetstream_is_reported_and_uses_up_no_queue_s_time(
    platform, clock, silent, monkeypatch, error, reason
):
    silent.add(Queue.MODELS)
    monitor = monitor_of(platform)
    with monkeypatch.context() as outage:
        outage.setattr(JetStreamContext, "stream_info", failing(error))
        await check_after(clock, monitor, 0, 100)
    assert await platform.queue_reports.standing() == dict.fromkeys(Queue, reason)
    await check_after(clock, monitor, 1)
    assert await depths(platform) == [1, 1]


async def test_a_queue_that_refuses_messages_is_replaced_only_once_there_is_room(
    platform, clock, silent, monkeypatch
):
    full = ServiceUnavailableError(503, "write 1.blk: no space left on device", 10077)
    platform.bus.refusals.note(Queue.MODELS, full)
    standing = platform.bus.refusals.standing()
    monkeypatch.setattr(platform.bus.refusals, "standing", lambda: standing)
    monitor = monitor_of(platform)
    with monkeypatch.context() as disk:
        disk.setattr(JetStreamContext, "add_stream", failing(BadRequestError(400, err_code=10002)))
        await check_after(clock, monitor, 0, 100)
    assert await platform.queue_reports.standing() == {"models": "no_room"}
    assert await depths(platform) == [1, 1]
    await monitor.check()
    assert await depths(platform) == [0, 1]


async def test_results_that_nats_never_confirms_are_noticed_though_only_workers_send_them(
    platform, clock, silent, monkeypatch
):
    monkeypatch.setattr(link, "CONFIRM_SECONDS", 0.5)
    bus, monitor = platform.bus, monitor_of(platform)
    jetstream, before = bus.client.jetstream(), replaced("unconfirmed")
    # The queue looks empty and sound, but what is sent to it goes to a listener that never answers.
    config = (await jetstream.stream_info(Queue.RESULTS.stream)).config
    await jetstream.update_stream(config.evolve(subjects=["unseen"]))
    deaf = await bus.client.subscribe(Queue.RESULTS.subject)
    await check_after(clock, monitor, 0, 1)
    assert bus.refusals.stated() == {}
    await check_after(clock, monitor, 31)
    assert await platform.queue_reports.standing() == {"results": "unconfirmed"}
    assert replaced("unconfirmed") == before + 1
    await deaf.unsubscribe()
    await bus.send(Queue.RESULTS, WakeRun(org=ORG, run="run_1"))


async def test_a_queue_that_delivers_nothing_is_replaced_but_not_a_busy_one(platform, clock):
    bus, held, monitor = platform.bus, [], monitor_of(platform)
    jetstream = bus.client.jetstream()
    # As when the consumer's leader has a dead copy of the stream: it sees none of the messages.
    config = (await jetstream.stream_info(Queue.NETWORK.stream)).config
    await jetstream.update_stream(config.evolve(subjects=[Queue.NETWORK.subject, "unseen"]))
    await jetstream.add_consumer(
        Queue.NETWORK.stream, name=CONSUMER, durable_name=CONSUMER, filter_subject="unseen"
    )

    async def ask_in_vain():
        pull = await jetstream.pull_subscribe_bind(CONSUMER, Queue.NETWORK.stream)
        await pull.fetch(timeout=60)

    slots = {Queue.MODELS: 5, Queue.SANDBOX: 1}
    queues = (*slots, Queue.GUARDRAILS, Queue.NETWORK)
    for queue in queues * 2:
        await bus.send(queue, WakeRun(org=ORG, run="run_1"))
    pulls = [Pull(bus, queue, count, 60, held.append).run for queue, count in slots.items()]
    async with running(ask_in_vain, *pulls):
        await until(lambda: len(held) == 3)
        await monitor.check()
        clock.now += 31
        await monitor.check()
    assert [await queue_depth(platform, each) for each in queues] == [2, 2, 2, 0]


@pytest.mark.parametrize(
    ("floors_and_held", "left"),
    [
        ([(0, 0), (0, 0), (1, 0), (0, 1), (0, 0)], 0),
        ([(1, 1), (0, 1), (0, 1), (1, 1), (0, 1), (0, 1)], 0),
        ([(0, 0), (0, 1), (0, 1), (0, 1), (0, 1), (0, 1)], 2),
    ],
    ids=["nobody holds it", "its acknowledgement comes and goes", "a long call holds it"],
)
async def test_a_queue_that_skips_its_oldest_message_is_replaced_though_later_ones_pass(
    platform, clock, monkeypatch, floors_and_held, left
):
    monitor, state = monitor_of(platform), None

    async def consumer_info(*_):
        return state

    monkeypatch.setattr(JetStreamContext, "consumer_info", consumer_info)
    for _ in range(2):
        await platform.bus.send(Queue.APPROVALS, WakeRun(org=ORG, run="run_1"))
    for delivered, (floor, held) in enumerate(floors_and_held, 2):
        state = SimpleNamespace(
            ack_floor=SimpleNamespace(stream_seq=floor),
            delivered=SimpleNamespace(stream_seq=2, consumer_seq=delivered),
            num_ack_pending=held,
            num_waiting=1,
        )
        await check_after(clock, monitor, 9)
    assert await queue_depth(platform, Queue.APPROVALS) == left


@pytest.mark.parametrize(("may_delete", "left"), [(True, 1), (False, 0)])
async def test_an_acknowledged_message_that_stays_is_removed_or_else_its_queue_is_replaced(
    platform, clock, monkeypatch, may_delete, left
):
    bus, held, monitor = platform.bus, [], monitor_of(platform)
    await bus.client.jetstream().delete_stream(Queue.MODELS.stream)
    # Without a work queue's retention, an acknowledgement removes nothing.
    await bus.client.jetstream().add_stream(
        name=Queue.MODELS.stream, subjects=[Queue.MODELS.subject]
    )
    await bus.send(Queue.MODELS, WakeRun(org=ORG, run="run_1"))
    async with running(Pull(bus, Queue.MODELS, 1, 60, held.append).run):
        await until(lambda: held)
        await held[0].ack_sync()
    await bus.send(Queue.MODELS, WakeRun(org=ORG, run="run_2"))
    if not may_delete:
        monkeypatch.setattr(JetStreamContext, "delete_msg", failing(NoAnswer))
    await monitor.check()
    assert await queue_depth(platform, Queue.MODELS) == 2
    await check_after(clock, monitor, 31)
    assert await queue_depth(platform, Queue.MODELS) == left
