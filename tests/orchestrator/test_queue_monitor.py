import asyncio

import pytest
from nats.errors import TimeoutError as NoAnswer

from sabar.contracts.messages import WakeRun
from sabar.contracts.subjects import Queue
from sabar.runtime.messaging.bus import CONSUMER
from sabar.runtime.messaging.pull import Pull
from sabar_orchestrator.queue_monitor import QueueMonitor
from tests.support.bare import ORG, queue_depth, running
from tests.support.waiting import until


@pytest.mark.parametrize(("silent", "left"), [({Queue.MODELS}, 0), (set(Queue), 1)])
async def test_a_queue_is_replaced_only_if_it_stays_silent_while_others_answer(
    platform, monkeypatch, silent, left
):
    for queue in (Queue.MODELS, Queue.NETWORK):
        await platform.bus.send(queue, WakeRun(org=ORG, run="run_1"))
    declare, monitor = (
        platform.bus.declare,
        QueueMonitor(platform.bus, platform.settings.lease_seconds),
    )

    async def wedged(queue):
        await declare(queue)
        if queue in silent:
            raise NoAnswer

    monkeypatch.setattr(platform.bus, "declare", wedged)
    await monitor.check()
    assert await queue_depth(platform, Queue.MODELS) == 1
    await asyncio.sleep(4 * platform.settings.lease_seconds)
    await monitor.check()
    assert [await queue_depth(platform, each) for each in (Queue.MODELS, Queue.NETWORK)] == [
        left,
        1,
    ]


async def test_a_queue_that_delivers_nothing_is_replaced_but_not_a_busy_one(platform):
    bus, held, monitor = (
        platform.bus,
        [],
        QueueMonitor(platform.bus, platform.settings.lease_seconds),
    )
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
        await asyncio.sleep(4 * platform.settings.lease_seconds)
        await monitor.check()
    assert [await queue_depth(platform, each) for each in queues] == [2, 2, 2, 0]


async def test_a_queue_that_keeps_an_acknowledged_message_is_replaced(platform):
    bus, held, monitor = (
        platform.bus,
        [],
        QueueMonitor(platform.bus, platform.settings.lease_seconds),
    )
    await bus.client.jetstream().delete_stream(Queue.MODELS.stream)
    # Without a work queue's retention, an acknowledgement removes nothing.
    await bus.client.jetstream().add_stream(
        name=Queue.MODELS.stream, subjects=[Queue.MODELS.subject]
    )
    await bus.send(Queue.MODELS, WakeRun(org=ORG, run="run_1"))
    async with running(Pull(bus, Queue.MODELS, 1, 60, held.append).run):
        await until(lambda: held)
        await held[0].ack_sync()
    await monitor.check()
    assert await queue_depth(platform, Queue.MODELS) == 1
    await asyncio.sleep(4 * platform.settings.lease_seconds)
    await monitor.check()
    assert await queue_depth(platform, Queue.MODELS) == 0
