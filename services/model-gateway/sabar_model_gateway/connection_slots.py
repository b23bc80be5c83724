"""Stop any one connection, whose provider may have hung, from taking all of a replica's slots."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sabar.contracts.failures import THROTTLED, SabarError

_HELD_PER_FREE = 6
"""One connection can then hold 6/7 of the slots, two 6/13 each, and any number leave some.

That is less than a workflow's share, so its calls to a fallback do not queue behind hung ones.
"""
_DELAY_SECONDS = (0.5, 30)


class ConnectionSlots:
    def __init__(self, slots: int) -> None:
        self._free = slots
        self._calls: dict[tuple[str, str], dict[object, float]] = {}

    @contextmanager
    def slot(self, org: str, connection: str) -> Iterator[None]:
        """Hold a slot for one call. Raises `throttled` if the connection has its share."""
        calls, call = self._calls.setdefault((org, connection), {}), object()
        if calls and len(calls) >= _HELD_PER_FREE * self._free:
            # The longer its calls have gone unanswered, the less often this one asks again.
            shortest, longest = _DELAY_SECONDS
            age = min(max(time.monotonic() - next(iter(calls.values())), shortest), longest)
            message = f"Connection '{connection}' has its share of the gateway, so the call waits"
            delay = round(age * random.uniform(0.5, 1.5), 3)
            raise SabarError(THROTTLED, message, retryable=True, retry_after=delay)
        calls[call] = time.monotonic()
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1
            del calls[call]
            if not calls:
                del self._calls[org, connection]
