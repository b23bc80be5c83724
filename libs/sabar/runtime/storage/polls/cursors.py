"""Store poll triggers' checkpoints. They outlast versions and runs, and go with the workflow."""

import time
from collections.abc import Mapping, Sequence
from secrets import token_hex

from pydantic_core import from_json, to_json

from sabar.contracts.polls import SkippedItem
from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.polls.checkpoint import Checkpoint

UNUSED_KEPT = 20
"""Of one workflow: the checkpoints that an earlier version used, in case it comes back."""
_USED_AT_SECONDS = 3600
_PLACE = ("org", "workflow", "node", "source")


class PollCursors:
    """There is a checkpoint for each node and source."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("poll_cursors")
        self._reads = Batcher(self._read_each)

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(list(_PLACE), unique=True)

    async def take(
        self, org: str, workflow: str, node: str, sources: Mapping[str, str], addresses: str
    ) -> Checkpoint | None:
        """Load a node's checkpoint. None if another poller got in between.

        `workflow` is a release's key, and `sources` has the source of each of its poll triggers.
        """
        own = await self._reads.submit((org, workflow, node, sources[node]))
        is_recent = own is not None and own["used_at"] > time.time() - _USED_AT_SECONDS
        if own and is_recent and own["addresses"] == addresses:
            return _checkpoint(own)  # So a poll that finds nothing writes nothing here.
        table = self._table.of(org)
        stored = await self._places(org, workflow)
        taken = {"node": node, "addresses": addresses, "used_at": time.time()}
        if best := _place_of(node, sources, stored):
            if best["addresses"] != addresses and best["since"] is not None:
                taken["moved_at"] = taken["used_at"]
            same = {"_id": best["_id"], "node": best["node"]}
            whole = await table.update(same, {"$set": taken, "$inc": {"fence": 1}})
            return _checkpoint(whole) if whole else None
        first = Checkpoint(token_hex(12), restarted=_polled_before(node, sources, stored))
        place = {"_id": first.id, "workflow": workflow, "source": sources[node], "fence": 0}
        if not await table.insert(place | taken | _fields(first)):
            return None
        await self._prune(org, workflow, sources)
        return first

    async def restarting(self, org: str, workflow: str, sources: Mapping[str, str]) -> list[str]:
        """List the nodes that have polled before, and would skip a new source's backlog."""
        stored = await self._places(org, workflow)
        return [
            node
            for node in sources
            if not _place_of(node, sources, stored) and _polled_before(node, sources, stored)
        ]

    async def save(self, org: str, checkpoint: Checkpoint) -> bool:
        """False if another poller has changed it since it was loaded."""
        mine = {"_id": checkpoint.id, "fence": checkpoint.fence}
        change = {"$set": _fields(checkpoint) | {"used_at": time.time()}, "$inc": {"fence": 1}}
        return await self._table.of(org).update(mine, change) is not None

    async def erase(self, org: str, workflows: Sequence[str]) -> None:
        """Delete the checkpoints of the workflows that have these keys."""
        await self._table.of(org).delete({"workflow": {"$in": list(workflows)}})

    async def _read_each(self, places: Sequence[tuple[str, ...]]) -> list[Document | None]:
        query = {"$or": [dict(zip(_PLACE, each, strict=True)) for each in places]}
        found = await self._table.unscoped.find(query, batch_size=len(places) + 1).to_list(None)
        by_place = {tuple(each[name] for name in _PLACE): each for each in found}
        return [by_place.get(each) for each in places]

    async def _places(self, org: str, workflow: str) -> list[Document]:
        """A workflow's checkpoints without their cursors and ids, the last used first."""
        fields = dict.fromkeys(("node", "source", "addresses", "since"), 1)
        return await self._table.of(org).find(
            {"workflow": workflow}, fields, sort=[("used_at", -1)]
        )

    async def _prune(self, org: str, workflow: str, sources: Mapping[str, str]) -> None:
        in_use, unused = set(sources.items()), []
        for each in await self._places(org, workflow):
            if (key := (each["node"], each["source"])) in in_use:
                in_use.remove(key)
            else:
                unused.append(each["_id"])
        if old := unused[UNUSED_KEPT:]:
            await self._table.of(org).delete({"_id": {"$in": old}})


def _place_of(node: str, sources: Mapping[str, str], stored: list[Document]) -> Document | None:
    found = [each for each in stored if each["source"] == sources[node]]
    own = [each for each in found if each["node"] == node]
    # A renamed node finds the checkpoint that its source left under the old name.
    left = [each for each in found if sources.get(each["node"]) != sources[node]]
    return next(iter(own + left), None)


def _polled_before(node: str, sources: Mapping[str, str], stored: list[Document]) -> bool:
    """Also true if a node and its source are both gone, as this may be that node renamed."""
    return any(
        each["node"] == node
        or (each["node"] not in sources and each["source"] not in sources.values())
        for each in stored
        if each["since"] is not None
    )


def _fields(checkpoint: Checkpoint) -> Document:
    return {
        # As text, since a cursor's keys and integers need not fit BSON.
        "cursor": to_json(checkpoint.cursor).decode(),
        "since": checkpoint.since,
        "seen": checkpoint.seen,
        "restarted": checkpoint.restarted,
        "skipped": [item.model_dump(mode="json") for item in checkpoint.skipped],
    }


def _checkpoint(stored: Document) -> Checkpoint:
    return Checkpoint(
        id=stored["_id"],
        fence=stored["fence"],
        cursor=from_json(stored["cursor"]),
        since=stored["since"],
        seen=stored["seen"],
        skipped=tuple(map(SkippedItem.model_validate, stored["skipped"])),
        restarted=stored.get("restarted", False),
        moved_at=stored.get("moved_at"),
    )
