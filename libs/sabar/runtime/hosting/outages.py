"""Telling an outage of NATS or MongoDB from a fault, and waiting one out."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import nats.errors
import structlog
from pymongo import errors

T = TypeVar("T")
log = structlog.get_logger()

# Server errors of a MongoDB that is shutting down, electing, or out of time.
_PASSING_CODES = frozenset({50, 64, 91, 189, 262, 10107, 11600, 11602, 13435, 13436})


class Outage(Exception):
    """NATS or MongoDB did not confirm. What was asked may or may not have happened."""


def is_outage(error: BaseException) -> bool:
    if isinstance(error, errors.OperationFailure):
        return isinstance(error, errors.WriteConcernError) or error.code in _PASSING_CODES
    return isinstance(error, Outage | errors.ConnectionFailure | nats.errors.Error)


async def retry_on_outage(attempt: Callable[[], Awaitable[T]]) -> T:
    """Try until the outage is over. `attempt` must be safe to repeat."""
    delay = 0.1
    while True:
        try:
            return await attempt()
        except Exception as error:
            if not is_outage(error):
                raise
            if delay == 0.1:
                log.warning("waiting for an outage to end", reason=type(error).__name__)
        await asyncio.sleep(delay)
        delay = min(delay * 2, 2)
