"""Tell an outage of NATS or MongoDB, which is waited out, from a refusal, which would last."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import nats.errors
import nats.js.errors
import structlog
from bson.errors import InvalidDocument
from pymongo import errors

T = TypeVar("T")
log = structlog.get_logger()

_TEMPORARY_MONGO_CODES = frozenset(
    {91, 189, 211, 10107, 11600, 11602, 13435, 13436}  # Shutting down, starting or electing.
    | {6, 7, 89, 133, 134, 384, 9001}  # Cut off from another member.
    | {50, 64, 202, 262, 462}  # Out of time, or overloaded.
    | {14031}  # Out of disk space.
)
_UNKNOWN_MONGO_ERROR = 8
_ENOSPC = "28: No space left on device"
# FailedToParse, UnknownReplWriteConcern and UnsatisfiableWriteConcern.
_IMPOSSIBLE_WRITE_CONCERNS = frozenset({9, 79, 100})

_PERMANENT_NATS_ERRORS = (
    nats.errors.AuthorizationError,
    nats.errors.BadSubjectError,
    nats.errors.InvalidUserCredentialsError,
    nats.errors.MaxPayloadError,
    nats.errors.SecureConnFailedError,
    nats.errors.SecureConnRequiredError,
    nats.errors.SecureConnWantedError,
)
# While it connects, nats-py raises only its base class, with the server's words.
_PERMANENT_NATS_REASONS = "authorization violation", "invalid client protocol"
# JetStream answers 400 to a request that it will never take, but also while its account is full
# (10002), when too few of its servers are up (10005), and to the slower of two replicas that make
# one stream (10058).
_TEMPORARY_JETSTREAM_CODES = frozenset({10002, 10005, 10058})
# It answers 500 to an invalid stream (10052), and to replicas without a cluster (10074).
_PERMANENT_JETSTREAM_CODES = frozenset({10052, 10074})


class Outage(Exception):
    """NATS or MongoDB did not confirm. What was asked may or may not have happened."""


class NatsDenied(nats.errors.Error):
    """NATS rejects this service's credentials, or its user lacks a permission."""

    def __str__(self) -> str:
        return str(self.args[0])


def is_outage(error: BaseException) -> bool:
    """Whether the same request may succeed later, with nobody changing anything."""
    if isinstance(error, errors.BulkWriteError):
        return _is_temporary_in_bulk(error.details)
    if isinstance(error, errors.WriteConcernError):
        return error.code not in _IMPOSSIBLE_WRITE_CONCERNS
    if isinstance(error, errors.OperationFailure):
        return _is_temporary(error.code, (error.details or {}).get("errmsg", ""))
    if isinstance(error, nats.js.errors.APIError):
        if error.code == 400:
            return error.err_code in _TEMPORARY_JETSTREAM_CODES
        return error.err_code not in _PERMANENT_JETSTREAM_CODES
    if isinstance(error, nats.errors.Error):
        permanent = isinstance(error, (NatsDenied, *_PERMANENT_NATS_ERRORS))
        return not (permanent or reason_of(error) in _PERMANENT_NATS_REASONS)
    return isinstance(error, Outage | errors.ConnectionFailure)


def _is_temporary_in_bulk(details: Mapping[str, Any]) -> bool:
    concerns = (each["code"] for each in details["writeConcernErrors"])
    return any(code not in _IMPOSSIBLE_WRITE_CONCERNS for code in concerns) or any(
        _is_temporary(each["code"], each.get("errmsg", "")) for each in details["writeErrors"]
    )


def _is_temporary(code: int | None, said: str) -> bool:
    # A collection that a full disk has no room for gives UnknownError, with the system's ENOSPC.
    return code in _TEMPORARY_MONGO_CODES or (code == _UNKNOWN_MONGO_ERROR and _ENOSPC in said)


def reason_of(error: Exception | None) -> str:
    """Give the NATS server's own words in an error of nats-py's."""
    return str(error).removeprefix("nats: ").strip("'").lower()


def is_server_error(error: BaseException) -> bool:
    """Whether NATS or MongoDB failed a request, be it through an outage or a refusal."""
    return isinstance(error, Outage | errors.PyMongoError | InvalidDocument | nats.errors.Error)


def refusal_of(error: BaseException) -> str | None:
    """Say what NATS or MongoDB refuses for good. MongoDB's own text can quote users' data."""
    if is_outage(error) or not is_server_error(error):
        return None
    if isinstance(error, nats.errors.Error):
        said = getattr(error, "description", None) or reason_of(error)
        return f"NATS refused a request ({said})"
    cause = _name_of(error)
    return f"MongoDB refused a request ({cause})"


def _name_of(error: BaseException) -> str:
    """Name an error for an operator, with none of a user's data."""
    name = type(error).__name__
    if isinstance(error, errors.OperationFailure):
        return (error.details or {}).get("codeName") or f"{name} {error.code}"
    if isinstance(error, nats.js.errors.APIError):
        return error.description or name
    return name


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
                log.warning("waiting for an outage to end", reason=_name_of(error))
        await asyncio.sleep(delay)
        delay = min(delay * 2, 2)
