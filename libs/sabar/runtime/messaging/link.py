"""A short way through nats-py's connection, for the messages that every step of a run sends.

nats-py still connects, authenticates, reconnects and subscribes. Its own way takes several tasks,
queues and timers for each message, which was a fifth of a run's CPU. This module and no other
uses its private parts, so check it when nats-py is upgraded.
"""

import asyncio
import json
import time
from collections.abc import Callable, Mapping
from itertools import count
from weakref import WeakKeyDictionary

import nats.errors
import structlog
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js.errors import APIError, NoStreamResponseError
from nats.protocol.parser import Parser

from sabar.runtime.hosting.outages import Outage
from sabar.runtime.messaging.frames import Frame, FrameReader, headers_in, publication

log = structlog.get_logger()

CONFIRM_SECONDS = 3
_SOON_SECONDS = 0.02
_MOST_UNSENT_BYTES = 32 * 1024 * 1024
_Receiver = Callable[[Frame], None]


class _Dispatcher(Parser):
    """Hands some subscriptions their frames at once. nats-py gets everything else, in order."""

    def __init__(self, client: Client, receivers: Mapping[Subscription, _Receiver]) -> None:
        super().__init__(client)
        self._client = client
        self._receivers = receivers

    def reset(self) -> None:
        super().reset()
        self._reader = FrameReader()

    async def parse(self, data: bytes = b"") -> None:
        for frame in self._reader.feed(data):
            if isinstance(frame, bytes):
                await super().parse(frame)
                continue
            subscription = self._client._subs.get(frame.subscription)
            if receive := subscription and self._receivers.get(subscription):
                try:
                    receive(frame)
                except Exception:  # It would end nats-py's reading for good.
                    log.exception("a message was not received")
            else:
                number, subject, reply, headers, body = frame
                await self._client._process_msg(number, subject, reply, body, headers)


class Link:
    def __init__(self, client: Client) -> None:
        """Call this as soon as `client` has connected, before it subscribes to anything."""
        self._client = client
        self._receivers = WeakKeyDictionary[Subscription, _Receiver]()
        client._ps = _Dispatcher(client, self._receivers)
        self._loop = asyncio.get_running_loop()
        self._unheeded: asyncio.Future[None] = self._loop.create_future()
        self._unheeded.set_result(None)
        self._inbox = client.new_inbox() + "."
        self._numbers = count()
        self._unconfirmed: dict[int, tuple[asyncio.Future[Frame], float]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._late_flush: asyncio.TimerHandle | None = None

    async def open(self) -> None:
        self._receivers[await self._client.subscribe(f"{self._inbox}*")] = self._confirm

    async def subscribe(self, subject: str, receive: Callable[[Msg], None]) -> Subscription:
        """`receive` is called as each message is read, so it must be quick."""
        client = self._client
        if not client.is_connected:
            raise Outage("NATS is not connected")

        def as_message(frame: Frame) -> None:
            subject, reply = frame.subject.decode(), frame.reply.decode()
            receive(Msg(client, subject, reply, frame.body, headers_in(frame.headers)))

        subscription = await client.subscribe(subject)
        self._receivers[subscription] = as_message
        return subscription

    def publish(
        self, subject: str, body: bytes, reply: str = "", headers: Mapping[str, str] | None = None
    ) -> None:
        self._add(subject, body, reply, headers)
        self._flush()

    def publish_soon(self, subject: str, body: bytes) -> None:
        """Send a message with the next one, or shortly. Each write wakes NATS, which costs CPU."""
        self._add(subject, body, "", None)
        self._late_flush = self._late_flush or self._loop.call_later(
            _SOON_SECONDS, self._flush_late
        )

    def _flush_late(self) -> None:
        self._late_flush = None
        if self._client._pending:
            self._flush()

    def _flush(self) -> None:
        if (flushes := self._client._flush_queue) and flushes.empty():
            flushes.put_nowait(self._unheeded)

    def _add(
        self, subject: str, body: bytes, reply: str, headers: Mapping[str, str] | None
    ) -> None:
        client = self._client
        if not client.is_connected:
            raise Outage("NATS is not connected")
        if client._pending_data_size > _MOST_UNSENT_BYTES:
            raise Outage("NATS takes no more messages")
        if len(body) > client.max_payload:
            raise nats.errors.MaxPayloadError
        frame = publication(subject, body, reply, headers)
        client._pending.append(frame)
        client._pending_data_size += len(frame)

    async def store(self, subject: str, body: bytes, headers: Mapping[str, str]) -> None:
        """Publish to a stream, and wait until it confirms. Raises as nats-py's JetStream does."""
        number, answer = next(self._numbers), self._loop.create_future()
        self.publish(subject, body, f"{self._inbox}{number}", headers)
        self._unconfirmed[number] = answer, time.monotonic() + CONFIRM_SECONDS
        self._timer = self._timer or self._loop.call_later(CONFIRM_SECONDS, self._expire)
        frame: Frame = await answer
        if not frame.body:
            raise NoStreamResponseError
        if b'"error"' in frame.body:
            APIError.from_error(json.loads(frame.body)["error"])

    def _confirm(self, frame: Frame) -> None:
        waiting = self._unconfirmed.pop(int(frame.subject[len(self._inbox) :]), None)
        if waiting and not waiting[0].done():
            waiting[0].set_result(frame)

    def _expire(self) -> None:
        """One timer serves all the messages, which are in the order of their deadlines."""
        self._timer, now = None, time.monotonic()
        for number, (answer, deadline) in list(self._unconfirmed.items()):
            if deadline > now:
                self._timer = self._loop.call_later(max(deadline - now, 0.05), self._expire)
                return
            del self._unconfirmed[number]
            if not answer.done():
                answer.set_exception(nats.errors.TimeoutError())
