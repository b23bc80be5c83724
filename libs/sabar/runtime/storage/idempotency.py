"""The replies to creating requests, kept for a day so that a repeat creates nothing more."""

import hashlib
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sabar.runtime.security.secrets import Keyring, digest_of
from sabar.runtime.storage.database import Database

_KEPT = timedelta(days=1)


@dataclass(frozen=True)
class FirstTry:
    """What became of the first try of a request."""

    reply: str | None
    in_progress: bool
    """Without a reply, False means that it failed halfway or that its replica died."""


class IdempotentRequests:
    """The store of replies, each encrypted under its request's `identity`.

    A reply may hold a new key or link. The identity includes the caller's own key or cookie, and
    only its digest is stored.
    """

    def __init__(self, database: Database) -> None:
        self._table = database.table("idempotent_requests")

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("drop_at", expireAfterSeconds=0)

    async def begin(self, org: str, identity: str, seconds: float) -> bool:
        """Record that a request has begun. False if it has been seen before."""
        times = {"until": time.time() + seconds, "drop_at": datetime.now(UTC) + _KEPT}
        return await self._table.of(org).insert({"_id": digest_of(identity), **times})

    async def find(self, org: str, identity: str) -> FirstTry | None:
        if not (found := await self._table.of(org).get({"_id": digest_of(identity)})):
            return None
        reply = _keyring(identity).open(found["reply"], owner=org) if "reply" in found else None
        return FirstTry(reply, found["until"] > time.time())

    async def end(self, org: str, identity: str, reply: str | None) -> None:
        """Store a request's reply. None means that nobody knows whether it took effect."""
        sealed = {} if reply is None else {"reply": _keyring(identity).seal(reply, owner=org)}
        change = {"$set": {"until": 0, **sealed}}
        await self._table.of(org).update({"_id": digest_of(identity)}, change)

    async def forget(self, org: str, identity: str) -> None:
        await self._table.of(org).delete({"_id": digest_of(identity)})


def _keyring(identity: str) -> Keyring:
    return Keyring([hashlib.sha256(f"reply/{identity}".encode()).digest()])
