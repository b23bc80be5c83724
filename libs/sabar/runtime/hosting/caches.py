"""Clear the stores' caches on every replica after a change."""

from collections.abc import Callable, Sequence

from sabar.contracts import subjects
from sabar.contracts.messages import Message
from sabar.runtime.messaging.bus import Bus


class Caches:
    """Holds the function that clears each cache, and calls them all when a change is announced."""

    def __init__(self, bus: Bus, clearers: Sequence[Callable[[], None]]) -> None:
        self._bus = bus
        self._clearers = clearers
        bus.on_hint(subjects.CHANGED, Message, lambda _: self._clear())

    async def announce_change(self) -> None:
        """Clear this process's caches, and tell the other replicas to clear theirs."""
        self._clear()
        await self._bus.hint(subjects.CHANGED, Message())

    def _clear(self) -> None:
        for clear in self._clearers:
            clear()
