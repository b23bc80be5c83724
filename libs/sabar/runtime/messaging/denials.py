"""Match the denials that NATS reports on a connection to the requests that they concern."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

import nats.errors
from cachetools import LRUCache

from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.outages import NatsDenied

_DENIED_SUBJECT = re.compile(r'permissions violation for publish to "([^"]+)"', re.IGNORECASE)


class Denials:
    """NATS never answers a request that it denies, so by itself that would look like an outage."""

    def __init__(self) -> None:
        self._denied_at: LRUCache[str, float] = LRUCache(256)

    def note(self, error: Exception) -> None:
        if found := _DENIED_SUBJECT.search(str(error)):
            self._denied_at[found[1].lower()] = time.monotonic()

    @contextmanager
    def checking(self, subject: str, queue: Queue | None = None) -> Iterator[None]:
        """Raise `NatsDenied` for a timeout, if NATS meanwhile denied a subject that begins so.

        With `queue`, the subject must also name that queue's stream.
        """
        began, stream = time.monotonic(), queue.stream.lower() if queue else None
        try:
            yield
        except nats.errors.TimeoutError:
            for denied, at in list(self._denied_at.items()):
                fits = denied.startswith(subject.lower())
                if at >= began and fits and (stream is None or stream in denied.split(".")):
                    raise NatsDenied(f"permissions violation: {denied}") from None
            raise
