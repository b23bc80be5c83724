"""Measure how much work waits, in NATS and in MongoDB."""

import time

from sabar.contracts.subjects import Queue
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.observability import metrics
from sabar.runtime.storage.backlogs import Backlogs
from sabar.runtime.storage.parked_messages import ParkedMessages


async def measure_backlogs(bus: Bus, backlogs: Backlogs, parked: ParkedMessages) -> None:
    sizes = await backlogs.sizes()
    metrics.BACKLOG.clear()
    for (org, workflow), runs in sizes.items():
        metrics.BACKLOG.labels(org, workflow).set(runs)
    metrics.PARKED.set(await parked.count())
    # Last, so that the backlogs are still measured while NATS does not answer.
    for queue in Queue:
        messages, oldest = await bus.depth(queue)
        set_aside, first = await parked.overflow.depth(queue)
        messages, oldest = messages + set_aside, min(oldest, first)
        metrics.QUEUE_MESSAGES.labels(queue).set(messages)
        metrics.QUEUE_AGE.labels(queue).set(max(time.time() - oldest, 0) if messages else 0)
