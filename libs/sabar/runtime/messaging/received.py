"""A message that a worker has received, and how one travels to the overflow and back."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from functools import partial

from nats.aio.msg import Msg

from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.messaging.bus import (
    BLOB_BYTES_HEADER,
    BLOB_HEADER,
    LANE_HEADER,
    ORG_HEADER,
    PARKED_HEADER,
    RUN_HEADER,
    Bus,
)
from sabar.runtime.messaging.lanes import Lane
from sabar.runtime.storage.overflow import SetAside
from sabar.runtime.storage.parked_messages import RawMessage

OVERFLOW_HEADER = "Sabar-Overflow"
_KEPT_HEADERS = BLOB_HEADER, BLOB_BYTES_HEADER, LANE_HEADER, PARKED_HEADER, "traceparent"
_WORDS_WITHOUT_DOMAIN = 9
_PRESUMED_BLOB_BYTES = 4 * 1024 * 1024
"""Earlier releases do not say how large a blob is."""


def _numbers_in(reply: str) -> tuple[int, int, int]:
    """Read a message's deliveries, number and time, with less work than `Msg.metadata`."""
    words = reply.split(".")
    at = 4 if len(words) == _WORDS_WITHOUT_DOMAIN else 6
    return int(words[at]), int(words[at + 1]), int(words[at + 3])


class Received:
    __slots__ = (
        "blob_bytes",
        "deliveries",
        "headers",
        "identity",
        "lane",
        "message",
        "overflow_id",
        "sent_at",
        "since",
    )

    def __init__(self, message: Msg) -> None:
        headers = message.headers or {}
        deliveries, number, nanoseconds = _numbers_in(message.reply)
        self.message = message
        self.headers = headers
        self.since = time.monotonic()
        self.sent_at = nanoseconds / 1e9
        self.deliveries = deliveries
        self.identity = number, self.sent_at
        """Its number and time, as numbers restart when NATS loses its store."""
        self.lane = Lane(headers.get(ORG_HEADER, ""), headers.get(LANE_HEADER, ""))
        self.blob_bytes = 0
        if BLOB_HEADER in headers:
            self.blob_bytes = int(headers.get(BLOB_BYTES_HEADER, _PRESUMED_BLOB_BYTES))
        self.overflow_id: str | None = None
        if OVERFLOW_HEADER in headers:
            self.overflow_id, sent_at, earlier = headers[OVERFLOW_HEADER].split()[:3]
            self.sent_at = float(sent_at)
            self.deliveries += int(earlier)

    def set_aside(self, queue: Queue) -> SetAside:
        headers, (number, arrived) = self.headers, self.identity
        return SetAside(
            id=self.overflow_id or f"{queue}/{number}/{arrived}",
            queue=queue,
            org=self.lane.org,
            lane=self.lane.name,
            run=headers.get(RUN_HEADER, ""),
            body=self.message.data,
            headers={name: headers[name] for name in _KEPT_HEADERS if name in headers},
            sent_at=self.sent_at,
            deliveries=self.deliveries - 1,
        )


async def return_to_queue(bus: Bus, messages: Sequence[SetAside]) -> None:
    """Send messages that were taken from the overflow."""
    token = secrets.token_hex(4)

    async def send(each: SetAside) -> None:
        parent = each.headers.get("traceparent", "")
        raw = RawMessage(each.queue, each.org, each.run, each.body, parent)
        mark = f"{each.id} {each.sent_at} {each.deliveries}"
        headers = each.headers | {OVERFLOW_HEADER: mark, "Nats-Msg-Id": f"{each.id}/{token}"}
        await retry_on_outage(partial(bus.send_raw, raw, headers))

    await asyncio.gather(*map(send, messages))
