"""Store each signal, such as a cancel or a retry, until its run has taken it."""

import time
from collections.abc import Sequence

from sabar.contracts.messages import Signal
from sabar.contracts.subjects import Queue
from sabar.runtime.storage.database import Database
from sabar.runtime.storage.parked_messages import RawMessage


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

    async def take_for_resend(self, sent_before: float) -> RawMessage | None:
        """Take a signal that was lost on its way, unparsed: a later release may have made it."""
        document = await self._table.unjournaled.find_one_and_update(
            {"sent_at": {"$lt": sent_before}}, {"$set": {"sent_at": time.time()}}
        )
        if document is None:
            return None
        body = document["message"].encode()
        return RawMessage(Queue.RESULTS, document["org"], document["run"], body)

    async def abandon(self, message: RawMessage) -> None:
        """Stop resending a message, if it is a signal."""
        query = {"run": message.run, "message": message.body.decode()}
        await self._table.of(message.org).delete(query)
