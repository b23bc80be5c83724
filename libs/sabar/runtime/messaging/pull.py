"""Pull messages from a queue: as many as there are free slots, and then only what nobody took.

FastStream's pull subscriber prefetches without heartbeats, and costs about twice the CPU.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import nats.errors
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js.api import AckPolicy, ConsumerConfig

from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import Outage, retry_on_outage
from sabar.runtime.messaging.bus import CONSUMER, Bus

_EXPIRES_SECONDS = 2
_NOTHING_MORE = "404", "408"
_GLANCE_SECONDS = 0.02
"""How often a busy worker looks at the queue. A replica with free slots has had first pick."""


class ReadAhead(Protocol):
    @property
    def is_blocked(self) -> bool:
        """Whether messages wait in the worker, though it has free slots."""

    def room_ahead(self) -> int:
        """How many messages it may take beyond its slots."""


class Pull:
    def __init__(
        self,
        bus: Bus,
        queue: Queue,
        slots: int,
        ack_wait: float,
        deliver: Callable[[Msg], None],
        ahead: ReadAhead | None = None,
    ) -> None:
        self._bus = bus
        self._queue = queue
        self._free = slots
        self._ack_wait = ack_wait
        self._deliver = deliver
        self._ahead = ahead
        self._credit = 0
        self._ran_dry = False
        self._declared = False
        self._wake = asyncio.Event()

    def release(self) -> None:
        """Free the slot of a message that has been handled."""
        self._free += 1
        if self._credit <= 0 and self._has_room():
            self._wake.set()

    def _has_room(self) -> bool:
        return self._free > 0 and not (self._ahead and self._ahead.is_blocked)

    async def run(self) -> None:
        """Deliver messages until cancelled."""
        subscription = await retry_on_outage(self._subscribe)
        try:
            # Python 3.11's `wait_for`, in nats-py, swallows a cancel that comes with a reply.
            while not ((task := asyncio.current_task()) and task.cancelling()):
                await retry_on_outage(lambda: self._ask(subscription.subject))
            raise asyncio.CancelledError
        finally:
            # Draining hands over what is already on its way, which would wait for a redelivery.
            if self._bus.connected:
                with suppress(nats.errors.Error, TimeoutError):
                    await asyncio.wait_for(subscription.drain(), _EXPIRES_SECONDS)  # type: ignore[no-untyped-call]

    async def _subscribe(self) -> Subscription:
        return await self._bus.link.subscribe(self._bus.client.new_inbox(), self._receive)

    async def _ask(self, inbox: str) -> None:
        if not self._declared:
            await self._declare()
        self._credit = 0
        if self._has_room():
            await self._request(inbox, self._free, {"expires": _EXPIRES_SECONDS * 10**9})
            return
        if count := self._ahead.room_ahead() if self._ahead else 0:
            await self._request(inbox, count, {"no_wait": True})
        if (self._ran_dry or not count) and not self._has_room():
            self._wake.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_GLANCE_SECONDS):
                    await self._wake.wait()

    async def _request(self, inbox: str, count: int, options: dict[str, int]) -> None:
        self._wake.clear()
        self._credit, self._ran_dry = count, False
        request = json.dumps({"batch": count, **options})
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._queue.stream}.{CONSUMER}"
        self._bus.link.publish(subject, request.encode(), inbox)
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

    def _receive(self, message: Msg) -> None:
        if message.reply:
            self._free -= 1
            self._credit -= 1
            self._deliver(message)
        else:
            self._credit, self._ran_dry = 0, True
            self._declared &= (message.headers or {}).get("Status") in _NOTHING_MORE
        if self._credit <= 0:
            self._wake.set()
