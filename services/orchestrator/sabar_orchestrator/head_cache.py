"""The states of the runs that this replica has advanced lately, within a budget of memory."""

from cachetools import TTLCache

from sabar.contracts.limits import MB
from sabar.runtime.storage.run_log import Head

_LIGHT_BYTES = 64 * MB
_HEAVY = 8 * MB
_SECONDS = 300
_LONG_LOG = 100


def _weight(head: Head) -> int:
    # Kept values are often those of the state, so this errs on the high side.
    kept = sum(each.size for each in head.kept.values()) if head.kept else 0
    return head.weight + kept + 2048


class HeadCache:
    """Heavy states have a budget of their own, so that one cannot push out thousands of others."""

    def __init__(self, heavy_bytes: int) -> None:
        self._light: TTLCache[str, Head] = TTLCache(_LIGHT_BYTES, _SECONDS, getsizeof=_weight)
        # Any one fits, as folding it again at each step would be quadratic.
        self._heavy: TTLCache[str, Head] = TTLCache(
            heavy_bytes, _SECONDS, getsizeof=lambda head: min(_weight(head), heavy_bytes)
        )

    def get(self, run: str) -> Head | None:
        return self._light.get(run) or (self._heavy.get(run) if self._heavy.currsize else None)

    def keep(self, head: Head) -> None:
        state = head.state
        # A person may take days. Only a long log is kept, as each decision would refold it.
        wanted = not (state.ended or (head.seq < _LONG_LOG and state.awaits_person))
        if self._heavy.currsize:
            self._heavy.pop(state.run, None)
        if wanted and _weight(head) < _HEAVY:
            self._light[state.run] = head
            return
        self._light.pop(state.run, None)
        if wanted:
            self._heavy[state.run] = head
