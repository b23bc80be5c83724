"""How far a poll trigger has read its source. It does no I/O."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from sabar.contracts.base import Json
from sabar.contracts.polls import SkippedItem

MAX_BATCH_ITEMS = 10_000
REMEMBERED_IDS = 2 * MAX_BATCH_ITEMS
_SKIPS_KEPT = 10
_DIGEST_BYTES = 16


@dataclass(frozen=True)
class Checkpoint:
    id: str
    """Part of its runs' ids. It stays when the node is renamed."""
    fence: int = 0
    """Each poller raises it before polling, so that an earlier poller can no longer save."""
    cursor: Json = None
    since: float | None = None
    """When the source's backlog had been skipped. Until then, no item starts a run."""
    seen: bytes = b""
    """The digests of the latest ids, oldest first."""
    skipped: tuple[SkippedItem, ...] = ()
    restarted: bool = False
    """It took the place of another source's checkpoint."""
    moved_at: float | None = None
    """When a poll last found one of its connections at a new address."""

    def has_seen(self, item: str) -> bool:
        return _digest(item) in self._digests

    def remembering(self, batch: Iterable[str], done: Iterable[str]) -> Self:
        """With the `done` ids as seen.

        The batch's other known ids count as recent too: a source that lists everything each time
        must not have its oldest item forgotten, and then started again.
        """
        if not (new := [digest for digest in map(_digest, done) if digest not in self._digests]):
            return self
        listed = [digest for digest in map(_digest, batch) if digest in self._digests]
        recent = dict.fromkeys((*listed, *new))
        older = [digest for digest in self._digests if digest not in recent]
        return replace(self, seen=b"".join([*older, *recent][-REMEMBERED_IDS:]))

    def skipping(self, items: Sequence[SkippedItem]) -> Self:
        return replace(self, skipped=(*reversed(items), *self.skipped)[:_SKIPS_KEPT])

    @cached_property
    def _digests(self) -> dict[bytes, None]:
        starts = range(0, len(self.seen), _DIGEST_BYTES)
        return dict.fromkeys(self.seen[start : start + _DIGEST_BYTES] for start in starts)


def _digest(item: str) -> bytes:
    return hashlib.sha256(item.encode(errors="surrogatepass")).digest()[:_DIGEST_BYTES]
