"""Detect stuck JetStream streams and recreate them. Their messages then count as lost."""

import asyncio
import time
from contextlib import suppress

import nats.errors
import structlog
from nats.js.errors import NotFoundError

from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import Outage, is_outage
from sabar.runtime.messaging.bus import CONSUMER, Bus

log = structlog.get_logger()

_PATIENCE_LEASES = 4
_SILENT = "it does not answer"


class QueueMonitor:
    """After a crash, NATS can leave a queue without a leader, or at odds with its consumer."""

    def __init__(self, bus: Bus, lease_seconds: float) -> None:
        self._bus = bus
        self._lease = lease_seconds
        self._since: dict[tuple[Queue, str], float] = {}

    async def run(self) -> None:
        while True:
            await asyncio.sleep(self._lease)
            await self.check()

    async def check(self) -> None:
        symptoms = await asyncio.gather(*map(self._symptom, Queue))
        if set(symptoms) == {_SILENT}:  # It is NATS that is down.
            self._since = {}
            return
        now = time.monotonic()
        stuck = [(queue, seen) for queue, seen in zip(Queue, symptoms, strict=True) if seen]
        self._since = {each: self._since.get(each, now) for each in stuck}
        for queue, symptom in stuck:
            if now - self._since[queue, symptom] >= _PATIENCE_LEASES * self._lease:
                log.error("replacing a queue that NATS has not revived", queue=queue, why=symptom)
                del self._since[queue, symptom]
                with suppress(Outage, nats.errors.Error):
                    await self._bus.client.jetstream().delete_stream(queue.stream)
                await self._symptom(queue)

    async def _symptom(self, queue: Queue) -> str | None:
        """Say how a queue seems stuck. A sound one can seem so, but its numbers then change."""
        try:
            await self._bus.declare(queue)
            jetstream = self._bus.client.jetstream()
            stream = (await jetstream.stream_info(queue.stream)).state
            consumer = await jetstream.consumer_info(queue.stream, CONSUMER)
        except NotFoundError:
            return None
        except (Outage, nats.errors.Error) as error:
            if not is_outage(error):
                raise  # A refusal: deleting the stream would not help.
            return _SILENT
        floor, delivered = consumer.ack_floor, consumer.delivered
        # Such a message would also hide from the sweeper that later ones were lost.
        if stream.messages and floor and stream.first_seq <= floor.stream_seq:
            return f"message {stream.first_seq} stays though it counts as acknowledged"
        if consumer.num_waiting and delivered and stream.messages > (consumer.num_ack_pending or 0):
            return f"workers are asking, but get nothing after delivery {delivered.consumer_seq}"
        return None
