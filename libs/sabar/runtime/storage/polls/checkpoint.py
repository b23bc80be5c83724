"""How far a poll trigger has read its source. It does no I/O."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from sabar.blocks.triggers.poll import MAX_BATCH_ITEMS
from sabar.contracts.base import Json
from sabar.contracts.polls import SkippedItem

REMEMBERED_IDS = 2 * MAX_BATCH_ITEMS
_SKIPS_KEPT = 10
_ENTRY_BYTES = 16
"""An entry is its id's digest. With a revision, it ends in that one's digest and an edit count."""
_ID, _REVISION, _EDITS = slice(0, 8), slice(8, 13), slice(13, 16)
_COUNTS = 256**3


@dataclass(frozen=True)
class Checkpoint:
    id: str
    """Part of its runs' ids. It stays when the node is renamed."""
    fence: int = 0
    """Each save raises it, so that a poller that was overtaken can no longer save."""
    cursor: Json = None
    since: float | None = None
    """When the source's backlog had been skipped. Until then, no item starts a run."""
    seen: bytes = b""
    """The entries of the latest ids, oldest first."""
    skipped: tuple[SkippedItem, ...] = ()
    restarted: bool = False
    """It took the place of another source's checkpoint."""
    moved_at: float | None = None
    """When a poll last found one of its connections at a new address."""

    def has_seen(self, item: str, revision: str | None = None) -> bool:
        entry = self._entries.get(_digest(item)[_ID])
        if entry is None or revision is None:
            return entry is not None
        return entry[_REVISION] == _digest(revision)[_REVISION]

    def next_edit(self, item: str) -> int:
        """The number of the item's next revision, which tells its run from an earlier one's."""
        entry = self._entries.get(_digest(item)[_ID])
        return (int.from_bytes(entry[_EDITS]) + 1) % _COUNTS if entry else 0

    def remembering(
        self, batch: Iterable[str], done: Iterable[str], revisions: Mapping[str, str] | None = None
    ) -> Self:
        """With the `done` ids as seen.

        The batch's other known ids count as recent too: a source that lists everything each time
        must not have its oldest item forgotten, and then started again.
        """
        revised = ((item, (revisions or {}).get(item)) for item in done)
        if not (new := [self._entry(*each) for each in revised if not self.has_seen(*each)]):
            return self
        entries, listed = dict(self._entries), (_digest(item)[_ID] for item in batch)
        for entry in (*filter(None, map(self._entries.get, listed)), *new):
            entries.pop(entry[_ID], None)
            entries[entry[_ID]] = entry
        return replace(self, seen=b"".join([*entries.values()][-REMEMBERED_IDS:]))

    def keeping_revisions_of(self, items: Iterable[str]) -> Self:
        """Any other item keeps its count of edits, and has no revision."""
        kept, blank = {_digest(item)[_ID] for item in items}, bytes(5)
        seen = b"".join(
            entry if key in kept else key + blank + entry[_EDITS]
            for key, entry in self._entries.items()
        )
        return replace(self, seen=seen)

    def skipping(self, items: Sequence[SkippedItem]) -> Self:
        return replace(self, skipped=(*reversed(items), *self.skipped)[:_SKIPS_KEPT])

    def _entry(self, item: str, revision: str | None) -> bytes:
        if revision is None:
            return _digest(item)
        return _digest(item)[_ID] + _digest(revision)[_REVISION] + self.next_edit(item).to_bytes(3)

    @cached_property
    def _entries(self) -> dict[bytes, bytes]:
        starts = range(0, len(self.seen), _ENTRY_BYTES)
        entries = (self.seen[start : start + _ENTRY_BYTES] for start in starts)
        return {entry[_ID]: entry for entry in entries}


def _digest(item: str) -> bytes:
    return hashlib.sha256(item.encode(errors="surrogatepass")).digest()[:_ENTRY_BYTES]
