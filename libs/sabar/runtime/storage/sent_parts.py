"""How far each long message has been sent, so that a crash or a 429 repeats no earlier part."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pydantic_core import from_json, to_json

from sabar.contracts.base import Json
from sabar.runtime.storage.database import Database

_KEPT = timedelta(days=30)


class Place(NamedTuple):
    """The next part's place in line at one of the service's rate limits."""

    limit: int
    at: float


class SentParts:
    """Holds the service's ids of the parts, and none of their text."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("sent_parts")

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("expires_at", expireAfterSeconds=0)

    async def of(self, org: str, key: str) -> tuple[list[Json], Place | None]:
        found = await self._table.of(org).get({"_id": f"{org}/{key}"})
        if found is None:
            return [], None
        return list(from_json(found["sent"])), Place(*found["place"]) if found["place"] else None

    async def save(self, org: str, key: str, sent: list[Json], place: Place | None = None) -> None:
        fields = {"sent": to_json(sent), "place": place, "expires_at": datetime.now(UTC) + _KEPT}
        await self._table.of(org).update({"_id": f"{org}/{key}"}, {"$set": fields}, upsert=True)

    async def erase(self, org: str, runs: Sequence[str]) -> None:
        """Delete those whose keys begin with these runs, as a part's id may name its reader."""
        ids = [{"_id": {"$gt": f"{org}/{run}-", "$lt": f"{org}/{run}-~"}} for run in runs]
        await self._table.of(org).delete({"$or": ids})
