"""How far each long message has been sent, so that a crash or a 429 repeats no earlier part."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from pydantic_core import from_json, to_json

from sabar.contracts.base import Json
from sabar.runtime.storage.database import Database

_KEPT = timedelta(days=30)


class SentParts:
    """Holds the service's ids of the parts, and none of their text."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("sent_parts")

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("expires_at", expireAfterSeconds=0)

    async def of(self, org: str, key: str) -> list[Json]:
        found = await self._table.of(org).get({"_id": f"{org}/{key}"})
        return list(from_json(found["sent"])) if found else []

    async def save(self, org: str, key: str, sent: list[Json]) -> None:
        fields = {"sent": to_json(sent), "expires_at": datetime.now(UTC) + _KEPT}
        await self._table.of(org).update({"_id": f"{org}/{key}"}, {"$set": fields}, upsert=True)

    async def erase(self, org: str, runs: Sequence[str]) -> None:
        """Delete those whose keys begin with these runs, as a part's id may name its reader."""
        ids = [{"_id": {"$gt": f"{org}/{run}-", "$lt": f"{org}/{run}-~"}} for run in runs]
        await self._table.of(org).delete({"$or": ids})
