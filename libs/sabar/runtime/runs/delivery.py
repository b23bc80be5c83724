"""Send a message that is already stored."""

import structlog

from sabar.contracts.messages import RunMessage, StartRun
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import is_server_error
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.lanes import lane_name

log = structlog.get_logger()


async def send_stored(bus: Bus, queue: Queue, message: RunMessage) -> None:
    """Send a message that MongoDB holds. If NATS fails, the sweeper sends it later."""
    lane = lane_name(message.origin) if isinstance(message, StartRun) else ""
    try:
        await bus.send(queue, message, lane=lane)
    except Exception as error:
        if not is_server_error(error):
            raise
        log.warning("stored, but not yet sent", run_id=message.run)
