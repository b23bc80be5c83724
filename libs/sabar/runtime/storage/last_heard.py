"""When each chat's person last wrote, for services that take answers only for a while."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

from sabar.contracts.base import Json
from sabar.runtime.storage.database import Database

_KEPT = timedelta(days=7)


class LastHeard:
    """Holds a digest of each address, and never the address."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("last_heard")

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("expires_at", expireAfterSeconds=0)

    async def note(self, org: str, connection: str, address: Json, at: float) -> None:
        """A message that is delivered late, or again, never moves the time back."""
        change = {"$max": {"at": at}, "$set": {"expires_at": datetime.now(UTC) + _KEPT}}
        await self._table.of(org).update(_key(org, connection, address), change, upsert=True)

    async def of(self, org: str, connection: str, address: Json) -> float | None:
        found = await self._table.of(org).get(_key(org, connection, address))
        return float(found["at"]) if found else None


def _key(org: str, connection: str, address: Json) -> dict[str, str]:
    chat = json.dumps([org, connection, address], sort_keys=True)
    return {"_id": hashlib.sha256(chat.encode()).hexdigest()[:32]}
