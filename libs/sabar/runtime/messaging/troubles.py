"""The ways in which a queue can be out of order while NATS is connected."""

import time
from enum import StrEnum

import nats.errors
from nats.js.errors import APIError, ServiceUnavailableError

from sabar.contracts.subjects import Queue

# The account's limit, the server's, and the server's for a new stream.
_LIMIT_CODES = frozenset({10002, 10023, 10047})
_DISABLED_CODES = frozenset({10039, 10076})
_STORE_FAILED_CODES = frozenset({10049, 10077})
_REFUSAL_SECONDS = 7
"""A refusal stands this long. A sender waits 3 s for an answer, and tries again 2 s later."""


class Trouble(StrEnum):
    DISABLED = "disabled"
    NO_ROOM = "no_room"
    STORE_FAILED = "store_failed"
    SILENT = "silent"
    UNCONFIRMED = "unconfirmed"
    NOT_DELIVERING = "not_delivering"
    KEEPS_ACKNOWLEDGED = "keeps_acknowledged"


def trouble_of(error: Exception) -> Trouble:
    """Name the trouble behind an outage of JetStream."""
    if not isinstance(error, APIError):
        return Trouble.SILENT
    said = error.description or ""
    if error.err_code in _LIMIT_CODES or "no space left" in said or "quota exceeded" in said:
        return Trouble.NO_ROOM
    # nats-py raises this one bare when nothing in NATS listens to JetStream's subjects.
    is_bare = isinstance(error, ServiceUnavailableError) and error.err_code is None
    if is_bare or error.err_code in _DISABLED_CODES:
        return Trouble.DISABLED
    return Trouble.STORE_FAILED if error.err_code in _STORE_FAILED_CODES else Trouble.SILENT


def explain(queue: str, trouble: str) -> str:
    match trouble:
        case Trouble.DISABLED:
            return (
                "JetStream is off in NATS, which turns it off when its disk is full. "
                "Make room, then restart NATS"
            )
        case Trouble.NO_ROOM:
            return f"NATS has no room for the '{queue}' queue: its disk or its quota is full"
        case Trouble.STORE_FAILED:
            return f"NATS cannot store messages in the '{queue}' queue. Its log says why"
        case Trouble.SILENT:
            return (
                f"NATS is connected, but does not answer for the '{queue}' queue. "
                "If this lasts, check its disk and its cluster, then restart it"
            )
    return f"The '{queue}' queue is stuck in NATS, and will be replaced"


class Refusals:
    """The queues that have just failed to store a message of this process.

    Such a queue can still answer questions as a sound one would, so only a send shows its trouble.
    """

    def __init__(self) -> None:
        self._latest: dict[Queue, tuple[float, Trouble]] = {}

    def note(self, queue: Queue, error: APIError | nats.errors.TimeoutError) -> None:
        trouble = trouble_of(error)
        if trouble not in (Trouble.NO_ROOM, Trouble.STORE_FAILED):
            trouble = Trouble.UNCONFIRMED
        self._latest[queue] = time.monotonic(), trouble

    def standing(self) -> dict[Queue, Trouble]:
        since = time.monotonic() - _REFUSAL_SECONDS
        return {queue: trouble for queue, (at, trouble) in self._latest.items() if at > since}

    def stated(self) -> dict[Queue, Trouble]:
        """Those whose cause NATS gave. One send without an answer proves nothing."""
        return {q: each for q, each in self.standing().items() if each != Trouble.UNCONFIRMED}
