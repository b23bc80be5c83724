"""Send a message that is already stored."""

import structlog

from sabar.contracts.messages import RunMessage
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import is_server_error
from sabar.runtime.messaging.bus import Bus

log = structlog.get_logger()


async def send_stored(bus: Bus, queue: Queue, message: RunMessage) -> None:
    """Send a message that MongoDB holds. If NATS fails, the sweeper sends it later."""
    try:
        await bus.send(queue, message)
    except Exception as error:
        if not is_server_error(error):
            raise
        log.warning("stored, but not yet sent", run_id=message.run)
