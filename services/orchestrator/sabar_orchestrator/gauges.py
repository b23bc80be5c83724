"""How much work waits, in NATS and in MongoDB."""

import time

from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.observability import metrics


async def measure_backlogs(platform: Platform) -> None:
    for queue in Queue:
        messages, oldest = await platform.bus.depth(queue)
        metrics.QUEUE_MESSAGES.labels(queue).set(messages)
        metrics.QUEUE_AGE.labels(queue).set(max(time.time() - oldest, 0) if messages else 0)
    backlogs = await platform.backlogs.sizes()
    metrics.BACKLOG.clear()
    for (org, workflow), runs in backlogs.items():
        metrics.BACKLOG.labels(org, workflow).set(runs)
