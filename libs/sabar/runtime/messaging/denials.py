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

    def since(self, began: float, subject: str, queue: Queue | None = None) -> NatsDenied | None:
        """The denial of a subject that begins so. With `queue`, it must name that stream too."""
        stream = queue.stream.lower() if queue else None
        for denied, at in self._denied_at.items():
            fits = denied.startswith(subject.lower())
            if at >= began and fits and (stream is None or stream in denied.split(".")):
                return NatsDenied(f"permissions violation: {denied}")
        return None

    @contextmanager
    def checking(self, subject: str, queue: Queue | None = None) -> Iterator[None]:
        """Raise `NatsDenied` for a timeout, if NATS meanwhile denied such a subject."""
        began = time.monotonic()
        try:
            yield
        except nats.errors.TimeoutError as error:
            raise self.since(began, subject, queue) or error from None
