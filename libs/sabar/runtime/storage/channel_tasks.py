"""Store the work that channels leave for later. A task's id makes a repeat count once."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from pymongo import IndexModel

from sabar.contracts.channels import ChannelTask
from sabar.runtime.storage.database import Database, Document

_KEPT = timedelta(days=8)
"""Longer than any service goes on retrying a delivery."""


class ChannelTasks:
    """A task has a `due_at` and its content until it is done. Then only its id is left."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("channel_tasks")

    async def prepare(self) -> None:
        await self._table.unscoped.create_indexes(
            [
                IndexModel(["due_at"], sparse=True),
                IndexModel(["run"], sparse=True),
                IndexModel(["expires_at"], expireAfterSeconds=0),
            ]
        )

    async def add(
        self,
        org: str,
        id_: str,
        task: ChannelTask,
        *,
        run: str | None = None,
        traceparent: str | None = None,
    ) -> bool:
        """False if it was added before. With `run`, it is erased with that run."""
        document = {
            "_id": f"{org}/{id_}",
            "kind": task.kind,
            "task": task.model_dump_json(),
            "due_at": time.time(),
            "created_at": time.time(),
            "tries": 0,
            "traceparent": traceparent,
            "expires_at": datetime.now(UTC) + _KEPT,
        }
        return await self._table.of(org).insert(document | ({"run": run} if run else {}))

    async def lease_due(self, kinds: Sequence[str], seconds: float) -> Document | None:
        """Take a due task by moving its time on, so that it is due again after a crash."""
        now = time.time()
        taken: Document | None = await self._table.unjournaled.find_one_and_update(
            {"due_at": {"$lte": now}, "kind": {"$in": list(kinds)}},
            {"$set": {"due_at": now + seconds}},
            sort=[("due_at", 1)],
        )
        return taken

    async def postpone(self, task: Document, seconds: float, *, failed: bool) -> None:
        change = {"$set": {"due_at": time.time() + seconds}, "$inc": {"tries": int(failed)}}
        query = {"_id": task["_id"], "due_at": {"$exists": True}}
        await self._table.of(task["org"]).update(query, change)

    async def finish(self, task: Document) -> None:
        change = {"$unset": {"due_at": "", "task": ""}}
        await self._table.of(task["org"]).update({"_id": task["_id"]}, change)

    async def unfinished(self) -> list[Document]:
        """Give the `count` and the `first` time of creation, by organisation and kind."""
        totals = {"count": {"$sum": 1}, "first": {"$min": "$created_at"}}
        steps: list[Document] = [
            {"$match": {"due_at": {"$gt": 0}}},
            {"$group": {"_id": ["$org", "$kind"], **totals}},
        ]
        return await self._table.unjournaled.aggregate(steps).to_list(None)

    async def erase(self, org: str, runs: Sequence[str]) -> None:
        await self._table.of(org).delete({"run": {"$in": list(runs)}})
