"""Messages that wait outside their queue, since their lane has more than the workers can take.

A message goes back through its queue to be handled. Its document stays until then, so the sweeper
knows that it is not lost, and a copy that NATS does lose is sent again.
"""

import math
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pymongo import DeleteMany, IndexModel, UpdateOne

from sabar.contracts.subjects import Queue
from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.database import Database, Document, stamped
from sabar.runtime.storage.first_release import FirstRelease

_WAITING = 0
"""The `returned_at` of a message that is not in its queue."""
_OLDEST_FIRST = [("sent_at", 1)]


@dataclass(frozen=True, slots=True)
class SetAside:
    id: str
    queue: Queue
    org: str
    lane: str
    run: str
    body: bytes
    """Empty for a large message, whose headers name its blob."""
    headers: dict[str, str]
    sent_at: float
    deliveries: int
    """How many workers have stopped while holding it, or refused it."""


def line_of(queue: Queue, org: str, lane: str) -> str:
    """Name one lane of one queue."""
    return f"{queue}/{org}/{lane}"


def _document(message: SetAside) -> Document:
    fields = {name: getattr(message, name) for name in SetAside.__slots__ if name != "id"}
    line = line_of(message.queue, message.org, message.lane)
    return stamped(message.org, fields | {"_id": message.id, "line": line, "returned_at": _WAITING})


def _message(found: Document) -> SetAside:
    fields = {name: found[name] for name in SetAside.__slots__ if name not in ("id", "queue")}
    return SetAside(id=found["_id"], queue=Queue(found["queue"]), **fields)


class Overflow:
    def __init__(self, database: Database, first_release: FirstRelease) -> None:
        self._table = database.table("overflow")
        self._rows = self._table.unjournaled
        self._first_release = first_release
        self._removals = Batcher(self._remove_each)

    async def prepare(self) -> None:
        keys = (
            ["line", "returned_at", "sent_at"],
            ["queue", "returned_at", "sent_at"],
            ["queue", "lane", "sent_at"],
            ["run"],
        )
        await self._table.unscoped.create_indexes([IndexModel(each) for each in keys])

    @property
    def is_open(self) -> bool:
        """The first release's sweeper would take a message that is here for a lost one."""
        return not self._first_release.may_be_running

    async def add(self, messages: Sequence[SetAside]) -> None:
        await self._table.insert_each([_document(each) for each in messages])

    async def put_back(self, messages: Sequence[SetAside]) -> None:
        """Let messages that were returned to their queue wait here again, in their old places."""
        updates = [
            UpdateOne(
                {"_id": each.id},
                {"$set": {"returned_at": _WAITING}, "$max": {"deliveries": each.deliveries}},
            )
            for each in messages
        ]
        await self._table.update_each(updates)

    async def take(self, line: str, limit: int) -> list[SetAside]:
        """Take a line's oldest messages, for the caller to return to their queue."""
        waiting = {"line": line, "returned_at": _WAITING}
        while oldest := await self._rows.find(
            waiting, {"_id": 1}, sort=_OLDEST_FIRST, limit=limit
        ).to_list(None):
            ids, token = {"$in": [each["_id"] for each in oldest]}, secrets.token_hex(8)
            claim = {"$set": {"returned_at": time.time(), "taker": token}}
            await self._rows.update_many({"_id": ids, "returned_at": _WAITING}, claim)
            if taken := await self._rows.find({"_id": ids, "taker": token}).to_list(None):
                return sorted(map(_message, taken), key=lambda each: each.sent_at)
        return []

    async def remove(self, id_: str) -> None:
        await self._removals.submit(id_)

    async def _remove_each(self, ids: Sequence[str]) -> list[None]:
        await self._rows.delete_many({"_id": {"$in": list(ids)}})
        return [None] * len(ids)

    async def lines(self) -> dict[Queue, list[str]]:
        """Name the lines that have a message, in the queues that this release knows."""
        lines: list[str] = await self._rows.distinct("line")
        found = {queue: [each for each in lines if each.startswith(f"{queue}/")] for queue in Queue}
        return {queue: own for queue, own in found.items() if own}

    async def has_moved(self, line: str, since: float) -> bool:
        """Whether a message that was returned to its queue after this time is still there."""
        query = {"line": line, "returned_at": {"$gt": since}}
        return await self._rows.find_one(query, {"_id": 1}) is not None

    async def recover(self, queue: Queue, drained: float) -> None:
        """Let the messages wait again that were returned before `drained`, and never handled."""
        lost = {"queue": queue, "returned_at": {"$gt": _WAITING, "$lt": drained}}
        await self._rows.update_many(lost, {"$set": {"returned_at": _WAITING}})

    async def drop_calls(self, ended: Mapping[str, float]) -> None:
        """Drop the calls that runs sent before they ended. A worker drops those with a blob."""
        calls = {"queue": {"$nin": [Queue.STARTS, Queue.RESULTS]}, "body": {"$ne": b""}}
        drops = [
            DeleteMany({"run": run, "sent_at": {"$lt": at}} | calls) for run, at in ended.items()
        ]
        if drops:
            await self._rows.bulk_write(drops, ordered=False)

    async def depth(self, queue: Queue) -> tuple[int, float]:
        """Give the number of a queue's messages that wait here, and when the oldest was sent."""
        waiting = {"queue": queue, "returned_at": _WAITING}
        oldest = await self._oldest(waiting)
        return (await self._rows.count_documents(waiting) if oldest < math.inf else 0), oldest

    async def oldest_unnamed(self, queue: Queue) -> float:
        """When the oldest message with no workflow was sent: a signal, a wake or a parked one."""
        return await self._oldest({"queue": queue, "lane": ""})

    async def _oldest(self, query: Document) -> float:
        found = await self._rows.find_one(query, {"sent_at": 1}, sort=_OLDEST_FIRST)
        return float(found["sent_at"]) if found else math.inf

    async def runs_among(self, runs: Sequence[str]) -> set[str]:
        """Those of the runs that have a message here."""
        return set(await self._rows.distinct("run", {"run": {"$in": list(runs)}}))

    async def erase(self, org: str, runs: Sequence[str]) -> None:
        await self._table.of(org).delete({"run": {"$in": list(runs)}})
