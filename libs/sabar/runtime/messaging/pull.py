"""Pull messages from a queue, never more than there are free slots.

FastStream's pull subscriber prefetches without heartbeats, and costs about twice the CPU.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress

import nats.errors
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js.api import AckPolicy, ConsumerConfig

from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import Outage, retry_on_outage
from sabar.runtime.messaging.bus import CONSUMER, Bus

_EXPIRES_SECONDS = 2
_EXPIRED = "408"


class Pull:
    def __init__(
        self, bus: Bus, queue: Queue, slots: int, ack_wait: float, deliver: Callable[[Msg], None]
    ) -> None:
        self._bus = bus
        self._queue = queue
        self._free = slots
        self._ack_wait = ack_wait
        self._deliver = deliver
        self._credit = 0
        self._declared = False
        self._wake = asyncio.Event()

    def release(self) -> None:
        """Free the slot of a message that has been handled."""
        self._free += 1
        if self._credit <= 0:
            self._wake.set()

    async def run(self) -> None:
        """Deliver messages until cancelled."""
        subscription = await retry_on_outage(self._subscribe)
        try:
            while True:
                await retry_on_outage(lambda: self._ask(subscription.subject))
        finally:
            # Draining hands over what is already on its way, which would wait for a redelivery.
            if self._bus.connected:
                with suppress(nats.errors.Error, TimeoutError):
                    await asyncio.wait_for(subscription.drain(), _EXPIRES_SECONDS)  # type: ignore[no-untyped-call]

    async def _subscribe(self) -> Subscription:
        client = self._bus.client
        return await client.subscribe(client.new_inbox(), cb=self._receive)

    async def _ask(self, inbox: str) -> None:
        if not self._declared:
            await self._declare()
        self._wake.clear()
        self._credit = 0
        if self._free <= 0:
            await self._wake.wait()
            return
        self._credit = self._free
        request = json.dumps({"batch": self._credit, "expires": _EXPIRES_SECONDS * 10**9})
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._queue.stream}.{CONSUMER}"
        await self._bus.client.publish(subject, request.encode(), reply=inbox)
        with suppress(TimeoutError):
            async with asyncio.timeout(_EXPIRES_SECONDS + 1):
                await self._wake.wait()
        if not self._wake.is_set():
            # Not even an expiry came: NATS restarted, perhaps without its store.
            self._declared = False
        elif not self._declared:
            raise Outage("NATS refused a pull")

    async def _declare(self) -> None:
        """Creates the consumer, or brings an existing one's settings up to date."""
        await self._bus.declare(self._queue)
        config = ConsumerConfig(
            durable_name=CONSUMER,
            ack_policy=AckPolicy.EXPLICIT,
            ack_wait=self._ack_wait,
            # Shared by all replicas, so each one's slots set the bound instead.
            max_ack_pending=-1,
        )
        with self._bus.denials.checking("$JS.API.CONSUMER", self._queue):
            await self._bus.client.jetstream().add_consumer(self._queue.stream, config)
        self._declared = True

    async def _receive(self, message: Msg) -> None:
        if message.reply:
            self._free -= 1
            self._credit -= 1
            self._deliver(message)
        else:
            self._credit = 0
            self._declared &= (message.headers or {}).get("Status") == _EXPIRED
        if self._credit <= 0:
            self._wake.set()
