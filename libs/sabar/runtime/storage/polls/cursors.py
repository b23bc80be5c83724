"""Store poll triggers' checkpoints. They outlast versions and runs, and go with the workflow."""

import time
from collections.abc import Mapping, Sequence
from secrets import token_hex

from pydantic_core import from_json, to_json

from sabar.contracts.polls import SkippedItem
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.polls.checkpoint import Checkpoint

UNUSED_KEPT = 20
"""Of one workflow: the checkpoints that an earlier version used, in case it comes back."""


class PollCursors:
    """There is a checkpoint for each node, source and set of addresses of its connections."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("poll_cursors")

    async def prepare(self) -> None:
        key = ["org", "workflow", "node", "source", "addresses"]
        await self._table.unscoped.create_index(key, unique=True)

    async def take(
        self, org: str, workflow: str, node: str, sources: Mapping[str, str], addresses: str
    ) -> Checkpoint | None:
        """Load a node's checkpoint and fence off earlier pollers. None if another got in between.

        `workflow` is a release's key, and `sources` has the source of each of its poll triggers.
        """
        table = self._table.of(org)
        place = {"workflow": workflow, "source": sources[node], "addresses": addresses}
        found = await table.find(place, {"node": 1}, sort=[("used_at", -1)])
        own = [each for each in found if each["node"] == node]
        # A renamed node finds the checkpoint that its source left under the old name.
        left = [each for each in found if sources.get(each["node"]) != sources[node]]
        taken = {"node": node, "used_at": time.time()}
        if best := next(iter(own + left), None):
            stored = await table.update(best, {"$set": taken, "$inc": {"fence": 1}})
            return _checkpoint(stored) if stored else None
        first = Checkpoint(token_hex(12))
        if not await table.insert({"_id": first.id, "fence": 0} | place | taken | _fields(first)):
            return None
        await self._prune(org, workflow, sources)
        return first

    async def save(self, org: str, checkpoint: Checkpoint) -> bool:
        """False if another poller has taken it since."""
        mine = {"_id": checkpoint.id, "fence": checkpoint.fence}
        return await self._table.of(org).update(mine, {"$set": _fields(checkpoint)}) is not None

    async def erase(self, org: str, workflows: Sequence[str]) -> None:
        """Delete the checkpoints of the workflows that have these keys."""
        await self._table.of(org).delete({"workflow": {"$in": list(workflows)}})

    async def _prune(self, org: str, workflow: str, sources: Mapping[str, str]) -> None:
        table, fields = self._table.of(org), {"node": 1, "source": 1}
        in_use, unused = set(sources.items()), []
        for each in await table.find({"workflow": workflow}, fields, sort=[("used_at", -1)]):
            if (key := (each["node"], each["source"])) in in_use:
                in_use.remove(key)
            else:
                unused.append(each["_id"])
        if old := unused[UNUSED_KEPT:]:
            await table.delete({"_id": {"$in": old}})


def _fields(checkpoint: Checkpoint) -> Document:
    return {
        # As text, since a cursor's keys and integers need not fit BSON.
        "cursor": to_json(checkpoint.cursor).decode(),
        "since": checkpoint.since,
        "seen": checkpoint.seen,
        "skipped": [item.model_dump(mode="json") for item in checkpoint.skipped],
    }


def _checkpoint(stored: Document) -> Checkpoint:
    skipped = tuple(map(SkippedItem.model_validate, stored["skipped"]))
    cursor = from_json(stored["cursor"])
    return Checkpoint(
        stored["_id"], stored["fence"], cursor, stored["since"], stored["seen"], skipped
    )
