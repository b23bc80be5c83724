"""Dropping the messages that arrive after their run has been erased."""

import time

from sabar.contracts import messages as m
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.call_server import FRESH_SECONDS
from sabar.runtime.messaging.worker import Delivery


async def drop_if_erased(platform: Platform, message: m.Inbound, delivery: Delivery) -> bool:
    """Whether the message was dropped.

    A run with no log looks new. A late start would run it again where no list shows it, and a late
    cancel would leave a log that ends the next run with this id before it begins.
    """
    late = delivery.sent_at < time.time() - FRESH_SECONDS
    ends_run = isinstance(message, m.CancelRun | m.FailRun)
    if not (ends_run or (late and isinstance(message, m.StartRun | m.Signal))):
        return False
    query = {"_id": message.run}
    if isinstance(message, m.StartRun):
        # The same idempotency key may have started another run under this id since.
        query["trace_id"] = message.origin.trace_id
    if await platform.summaries.table.latest(message.org).get(query, {"_id": 1}):
        return False
    if isinstance(message, m.Signal):
        await platform.signals.taken(message)
    return True
