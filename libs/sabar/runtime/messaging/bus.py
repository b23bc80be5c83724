"""The NATS connection: work queues in JetStream, requests, and hints that may be lost."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any, TypeVar

import nats.errors
import structlog
from faststream import StreamMessage
from faststream.nats import NatsBroker
from faststream.nats.broker.broker import UNRECOVERABLE_CONNECT_ERRORS
from faststream.nats.security import NatsSecurity, NatsUserPassword
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.api import RetentionPolicy, StreamConfig
from nats.js.errors import APIError, NoStreamResponseError, NotFoundError
from pydantic import ValidationError

from sabar.contracts.base import Contract
from sabar.contracts.failures import SabarError, TooNew, as_too_new
from sabar.contracts.messages import Answer, Message, RunMessage
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.memory_budget import COPIES, json_weight
from sabar.runtime.hosting.outages import NatsDenied, Outage, is_outage, reason_of, retry_on_outage
from sabar.runtime.messaging.denials import Denials
from sabar.runtime.messaging.link import Link
from sabar.runtime.messaging.troubles import Refusals
from sabar.runtime.observability.telemetry import current_traceparent
from sabar.runtime.security.decision_links import without_decision_tokens
from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.blobs import INLINE_BYTES
from sabar.runtime.storage.message_bodies import MessageBodies
from sabar.runtime.storage.parked_messages import RawMessage

Asked = TypeVar("Asked", bound=Contract)
M = TypeVar("M", bound=Message)
log = structlog.get_logger()

ORG_HEADER = "Sabar-Org"
RUN_HEADER = "correlation_id"
BLOB_HEADER = "Sabar-Blob"
BLOB_BYTES_HEADER = "Sabar-Blob-Bytes"
LANE_HEADER = "Sabar-Lane"
PARKED_HEADER = "Sabar-Parked"
CONSUMER = "workers"
"""The one consumer of each queue, which all its workers share."""
DEDUPLICATION_SECONDS = 120
_TOO_NEW_HEADER = "Sabar-Too-New"
_MOST_ASKS = 12
"""NATS gives each request to a replica at random, so a few tries find one that knows it."""
_HEADER_BYTES = 4096


def _security(options: Mapping[str, Any]) -> NatsSecurity:
    if options["user"]:
        return NatsUserPassword(options["user"], options["password"], ssl_context=options["tls"])
    return NatsSecurity(ssl_context=options["tls"])


def _json_of(message: Message) -> bytes:
    return message.__pydantic_serializer__.to_json(message)


def read_hint(kind: type[M], body: bytes) -> M | None:
    """None if the hint is too new. It then counts as lost, which every reader recovers from."""
    try:
        return kind.model_validate_json(body)
    except ValidationError:
        return None


def _read_reply(kind: type[M], body: bytes) -> M:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise as_too_new(error) or error from None


class Bus:
    def __init__(self, options: Mapping[str, Any], replicas: int, bodies: MessageBodies) -> None:
        self.keeps_streams = True
        """Whether this process makes the streams. If not, it needs no right to."""
        self._replicas = replicas
        self._bodies = bodies
        self._client: Client | None = None
        self._link: Link | None = None
        self._complaint = ""
        self.denials = Denials()
        self.refusals = Refusals()
        self._dropped = asyncio.Event()
        self._equal_hints = Batcher(self._hint_each)
        self.connected_at = 0.0
        self._broker = NatsBroker(
            options["servers"],
            security=_security(options),
            inbox_prefix=options["inbox_prefix"],
            name="sabar",
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            ping_interval=10,
            error_cb=self._on_error,
            reconnected_cb=self._on_connected,
            closed_cb=self._on_closed,
            graceful_timeout=5,
            apply_types=False,
            logger=None,
        )

    @property
    def connected(self) -> bool:
        return self._client is not None and self._client.is_connected

    @property
    def client(self) -> Client:
        if self._client is None or not self._client.is_connected:
            raise Outage("NATS is not connected")
        return self._client

    @property
    def link(self) -> Link:
        if self._link is None:
            raise Outage("NATS is not connected")
        return self._link

    async def connect(self) -> None:
        """Wait for NATS. Raises if it rejects the credentials, or the settings of the streams."""
        self._client = await retry_on_outage(self._broker.connect)
        self._link = Link(self._client)
        await self._link.open()
        await self._on_connected()
        await self._broker.start()
        # One that NATS cannot make now must not hold up the rest. Whatever needs it tries again.
        for error in await asyncio.gather(*map(self.declare, Queue), return_exceptions=True):
            if error and not is_outage(error):
                raise error

    async def closed_by_server(self) -> Exception:
        """Wait until NATS ends the connection for good, as it does a removed user's. Gives why."""
        await self._dropped.wait()
        return NatsDenied(reason_of(self._client.last_error if self._client else None))

    async def close(self) -> None:
        if self.connected:
            with suppress(nats.errors.Error):
                await self._broker.stop()

    async def declare(self, queue: Queue) -> None:
        if not self.keeps_streams:
            return
        jetstream = self.client.jetstream()
        config = StreamConfig(
            name=queue.stream,
            subjects=[queue.subject],
            retention=RetentionPolicy.WORK_QUEUE,
            duplicate_window=DEDUPLICATION_SECONDS,
            num_replicas=self._replicas,
        )
        with self.denials.checking("$JS.API.STREAM", queue):
            try:
                await jetstream.stream_info(queue.stream)
            except NotFoundError:
                await jetstream.add_stream(config)

    async def send(
        self,
        queue: Queue,
        message: RunMessage,
        message_id: str | None = None,
        traceparent: str | None = None,
        lane: str = "",
    ) -> None:
        """Put a message in a queue. A repeat of `message_id` is dropped for two minutes."""
        body, parent = _json_of(message), traceparent or current_traceparent()
        raw = RawMessage(queue, message.org, message.run, body, parent)
        headers = {LANE_HEADER: lane} if lane else {}
        if message_id:
            headers["Nats-Msg-Id"] = message_id
        await self.send_raw(raw, headers)

    async def send_raw(self, message: RawMessage, headers: Mapping[str, str]) -> None:
        """Like `send`, for a message that this replica need not be able to read."""
        inline = min(INLINE_BYTES, self.client.max_payload - _HEADER_BYTES)
        queue, body = message.queue, message.body
        headers = {**headers, "traceparent": message.traceparent, ORG_HEADER: message.org}
        headers[RUN_HEADER] = message.run
        if len(body) > inline:
            blob = await self._bodies.put(message.org, message.run, body)
            # JSON of many small items counts as more, as it takes more memory once parsed.
            headers[BLOB_BYTES_HEADER] = str(json_weight(body) // COPIES)
            headers[BLOB_HEADER], body = blob, b""
        # Whatever a trigger, a tool or a person gives a run comes this way, or by way of `Blobs`.
        body, began = without_decision_tokens(body), time.monotonic()
        try:
            await self.link.store(queue.subject, body, headers)
        except nats.errors.TimeoutError as error:
            if denial := self.denials.since(began, queue.subject):
                raise denial from None
            self.refusals.note(queue, error)
            raise
        except NoStreamResponseError:
            await self.declare(queue)  # NATS lost its store.
            raise
        except APIError as error:
            self.refusals.note(queue, error)
            raise

    async def body_of(self, message: Msg) -> bytes | None:
        """Read a body, from MongoDB if it is large. None if an earlier delivery removed it."""
        headers = message.headers or {}
        if BLOB_HEADER not in headers:
            return message.data
        try:
            return await self._bodies.get(headers.get(ORG_HEADER, ""), headers[BLOB_HEADER])
        except SabarError:
            return None

    async def acknowledge(self, message: Msg) -> None:
        # A lost acknowledgement only means a redelivery, which changes nothing.
        with suppress(Outage, nats.errors.Error):
            self.link.publish_soon(message.reply, b"")
        if blob := (message.headers or {}).get(BLOB_HEADER):
            await retry_on_outage(lambda: self._bodies.delete(blob))

    async def hint(self, subject: str, message: Message) -> None:
        with suppress(Outage, nats.errors.Error):
            self.link.publish(subject, _json_of(message))

    def hint_soon(self, subject: str, message: Message) -> None:
        """Send a hint that may be some milliseconds late."""
        with suppress(Outage, nats.errors.Error):
            self.link.publish_soon(subject, _json_of(message))

    async def hint_once(self, subject: str, message: Message) -> None:
        """Send a hint. Equal ones that are given at the same moment travel as one."""
        await self._equal_hints.submit((subject, message))

    async def _hint_each(self, hints: Sequence[tuple[str, Message]]) -> list[None]:
        for subject, message in set(hints):
            await self.hint(subject, message)
        return [None] * len(hints)

    def on_hint(
        self, subject: str, kind: type[M], handle: Callable[[M], None], group: str = ""
    ) -> None:
        """Subscribe to hints, before `connect`. Within a group, one member gets each."""

        async def decode(message: StreamMessage[Msg]) -> bytes:
            return message.raw_message.data

        async def receive(body: bytes) -> None:
            try:
                if hint := read_hint(kind, body):
                    handle(hint)
            except Exception:
                log.exception("a hint was not handled", subject=subject)

        self._broker.subscriber(subject, queue=group, decoder=decode, no_reply=True)(receive)

    @asynccontextmanager
    async def listening(self, subject: str) -> AsyncIterator[asyncio.Queue[Msg]]:
        """Collect hints while the block lasts. None come if NATS is down or the reader lags."""
        heard: asyncio.Queue[Msg] = asyncio.Queue(10_000)

        def receive(message: Msg) -> None:
            if not heard.full():
                heard.put_nowait(message)

        unsubscribe: Callable[[], Awaitable[None]] | None = None
        with suppress(Outage, nats.errors.Error):
            unsubscribe = (await self.link.subscribe(subject, receive)).unsubscribe
        try:
            yield heard
        finally:
            if unsubscribe:
                with suppress(nats.errors.Error):
                    await unsubscribe()

    async def ask(self, subject: str, message: Message, kind: type[M], timeout: float) -> M | None:
        """Send a request and give its reply, or None if nobody answers. Both must be small.

        Raises `TooNew` if no replica knows the request, or this one does not know the reply.
        """
        body = message.model_dump_json().encode()
        for _ in range(_MOST_ASKS):
            try:
                reply = await self.client.request(subject, body, timeout)
            except (Outage, nats.errors.Error) as error:
                if not is_outage(error):
                    log.exception("NATS refused a request", subject=subject)
                return None
            if _TOO_NEW_HEADER not in (reply.headers or {}):
                return _read_reply(kind, reply.data)
        failure = Answer.model_validate_json(reply.data).failure
        assert failure is not None
        raise TooNew(failure.code, failure.message)

    async def answer(
        self, subject: str, kind: type[Asked], handle: Callable[[Asked], Awaitable[Message]]
    ) -> None:
        """Serve requests until cancelled. One replica gets each, and handles many at once."""

        async def reply_to(request: Msg) -> tuple[Message, dict[str, str] | None]:
            try:
                return await handle(kind.model_validate_json(request.data)), None
            except (TooNew, ValidationError) as error:
                if (too_new := as_too_new(error)) is None:
                    raise
                return Answer(failure=too_new.failure), {_TOO_NEW_HEADER: "1"}

        async def respond(request: Msg) -> None:
            try:
                reply, headers = await reply_to(request)
                body = reply.model_dump_json().encode()
                await self.client.publish(request.reply, body, headers=headers)
            except Exception:
                log.exception("a request was not answered", subject=subject)

        async def receive(request: Msg) -> None:
            group.create_task(respond(request))

        async with asyncio.TaskGroup() as group:
            subscription = await retry_on_outage(
                lambda: self.client.subscribe(subject, "sabar", receive)
            )
            try:
                await asyncio.Future()
            finally:
                with suppress(nats.errors.Error):
                    await subscription.unsubscribe()

    async def oldest(self, queue: Queue) -> float:
        """When the queue's oldest unacknowledged message arrived, or now if it is empty."""
        return (await self.depth(queue))[1]

    async def depth(self, queue: Queue) -> tuple[int, float]:
        """Give the number of messages in a queue, and when the oldest arrived."""
        now = time.time()
        # nats-py leaves `first_ts` out of its StreamInfo.
        with self.denials.checking("$JS.API.STREAM.INFO", queue):
            reply = await self.client.request(f"$JS.API.STREAM.INFO.{queue.stream}", timeout=5)
        state = json.loads(reply.data).get("state")
        if state is None:
            await self.declare(queue)
            raise Outage(f"NATS gave no state for {queue.stream}")
        count = state["messages"]
        return count, datetime.fromisoformat(state["first_ts"]).timestamp() if count else now

    async def _on_connected(self) -> None:
        self.connected_at, self._complaint = time.time(), ""

    async def _on_closed(self) -> None:
        if self._client is not None and self._client.is_closed:
            self._dropped.set()

    async def _on_error(self, error: Exception) -> None:
        self.denials.note(error)
        # FastStream raises these out of nats-py's reconnection, which then never resumes.
        reconnecting = self._client is not None and not self.connected
        if reconnecting and reason_of(error) in UNRECOVERABLE_CONNECT_ERRORS:
            self._dropped.set()
        if self._complaint != repr(error):
            self._complaint = repr(error)
            log.warning("NATS connection problem", reason=self._complaint)
