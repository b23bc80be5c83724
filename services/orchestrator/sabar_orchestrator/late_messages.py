"""Drop the messages that arrive after their run has been erased."""

import time

from sabar.contracts import messages as m
from sabar.runtime.messaging.call_server import FRESH_SECONDS
from sabar.runtime.messaging.worker import Delivery
from sabar.runtime.storage.signals import Signals
from sabar.runtime.storage.summaries import Summaries


async def drop_if_erased(
    summaries: Summaries, signals: Signals, message: m.Inbound, delivery: Delivery
) -> bool:
    """Whether the message was dropped.

    A run with no log looks new. A late start would run it again where no list shows it, and a late
    cancel would leave a log that ends the next run with this id before it begins.
    """
    late = delivery.parked or delivery.sent_at < time.time() - FRESH_SECONDS
    ends_run = isinstance(message, m.CancelRun | m.FailRun)
    if not (ends_run or (late and isinstance(message, m.StartRun | m.Signal))):
        return False
    # The same idempotency key may have started another run under this id since.
    trace_id = message.origin.trace_id if isinstance(message, m.StartRun) else None
    if await summaries.is_written(message.org, message.run, trace_id):
        return False
    if isinstance(message, m.Signal):
        await signals.taken(message)
    return True
