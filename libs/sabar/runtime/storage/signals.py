"""Cancels and retries, kept until their run has taken them."""

import time
from collections.abc import Sequence

from pydantic import TypeAdapter

from sabar.contracts.messages import Inbound, Signal
from sabar.runtime.storage.database import Database

_INBOUND: TypeAdapter[Inbound] = TypeAdapter(Inbound)


class Signals:
    def __init__(self, database: Database) -> None:
        self._table = database.table("signals")

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("sent_at")

    async def keep(self, signal: Signal) -> None:
        document = {"_id": signal.id, "message": signal.model_dump_json(), "sent_at": time.time()}
        await self._table.of(signal.org).insert(document | {"run": signal.run})

    async def taken(self, signal: Signal) -> None:
        await self._table.of(signal.org).delete({"_id": signal.id})

    async def any_for(self, org: str, run: str) -> bool:
        return await self._table.of(org).get({"run": run}, {"_id": 1}) is not None

    async def erase(self, org: str, runs: Sequence[str]) -> None:
        await self._table.of(org).delete({"run": {"$in": list(runs)}})

    async def take_for_resend(self, sent_before: float) -> Inbound | None:
        document = await self._table.unjournaled.find_one_and_update(
            {"sent_at": {"$lt": sent_before}}, {"$set": {"sent_at": time.time()}}
        )
        return _INBOUND.validate_json(document["message"]) if document else None
