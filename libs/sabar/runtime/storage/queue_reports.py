"""What the orchestrators find wrong with the queues, for the services that may not ask NATS."""

import time
from collections.abc import Mapping

from pymongo.errors import DuplicateKeyError

from sabar.contracts.subjects import Queue
from sabar.runtime.storage.database import Database


class QueueReports:
    """A document for each queue that has had trouble. Nothing is written while all is well."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("queue_reports")

    async def report(self, troubles: Mapping[Queue, str], seconds: float) -> None:
        """Replace the standing troubles. They lapse after `seconds`, should the reporter die."""
        table, until = self._table.unjournaled, time.time() + seconds
        for queue, trouble in troubles.items():
            change = {"$set": {"trouble": str(trouble), "until": until}}
            await table.update_one({"_id": str(queue)}, change, upsert=True)
        if mended := [queue for queue in await self.standing() if queue not in troubles]:
            await table.update_many({"_id": {"$in": mended}}, {"$set": {"until": 0}})

    async def standing(self) -> dict[str, str]:
        """Give the trouble of each queue that has one."""
        found = self._table.unjournaled.find({"until": {"$gt": time.time()}})
        return {each["_id"]: each["trouble"] async for each in found}

    async def claim_replacement(self, queue: Queue, seconds: float) -> bool:
        """False if a replica set about replacing this queue within the last `seconds`."""
        now = time.time()
        free = {"_id": str(queue), "replaced_at": {"$not": {"$gt": now - seconds}}}
        try:
            await self._table.unscoped.update_one(free, {"$set": {"replaced_at": now}}, upsert=True)
        except DuplicateKeyError:
            return False
        return True
