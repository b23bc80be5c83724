"""The queue of passes under each memory key: one ticket for each pass that works or waits."""

import hashlib
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pymongo import IndexModel
from pymongo.errors import DuplicateKeyError

from sabar.contracts.conversations import HistorySource
from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.database import Database, Document, stamped
from sabar.runtime.storage.summaries import in_time_order

_UNWATCHED_SECONDS = 300
"""For a pass that got the turn at once, and so needs no wake. Most are over long before."""


def queue_of(org: str, workflow: str, recall: HistorySource) -> str:
    """Name the queue of a memory key. It is a digest, since a key may be personal data."""
    place = org, workflow, recall.stored_as or recall.memory, recall.key
    return hashlib.sha256(repr(place).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Holder:
    """The pass whose turn it is."""

    org: str
    run: str
    step: str
    since: float
    is_asleep: bool
    """It has just been given the turn and does not know, so the caller must wake its run."""


class MemoryQueues:
    """The store of tickets. A unique index lets one ticket of a queue hold the turn.

    Only joining is journaled. The rest follows from the tickets and the runs' logs.
    """

    def __init__(self, database: Database) -> None:
        self._table = database.table("memory_queues")
        self._inserts = Batcher(self._table.insert_each)

    async def prepare(self) -> None:
        await self._table.unscoped.create_indexes(
            [
                IndexModel(["queue"], unique=True, partialFilterExpression={"holds": True}),
                IndexModel([("queue", 1), ("holds", -1), ("order", 1)]),
                IndexModel(["check_at", "queue"]),
                IndexModel(["run"]),
            ]
        )

    async def join(
        self, org: str, queue: str, run: str, step: str, seq: int, *, ahead: bool = False
    ) -> None:
        """Add a ticket, unless the pass has one. `seq` is the commit that tells of the pass."""
        id_, order = f"{run}/{step}/{queue}", "" if ahead else in_time_order()
        ticket = {"_id": id_, "queue": queue, "run": run, "step": step, "seq": seq}
        ticket |= {"order": order, "holds": False, "check_at": 0}
        while not await self._inserts.submit(stamped(org, ticket)):
            if await self._table.of(org).update({"_id": id_}, {"$max": {"seq": seq}}):
                return

    async def holder(self, queue: str, asker: tuple[str, str] | None = None) -> Holder | None:
        """Find the pass whose turn it is. If none has the turn, give it to the first in line.

        `asker` is the run and step that will learn of its turn from the answer.
        """
        tickets, order = self._table.unjournaled, [("holds", -1), ("order", 1)]
        while first := await tickets.find_one({"queue": queue}, sort=order):
            if first["holds"]:
                return _holder(first, is_asleep=False)
            now, is_asleep = time.time(), (first["run"], first["step"]) != asker
            check_at = 0 if is_asleep else now + _UNWATCHED_SECONDS
            given = {"holds": True, "since": now, "check_at": check_at}
            with suppress(DuplicateKeyError):  # Another replica has just given it.
                query = {"_id": first["_id"], "holds": False}
                if (await tickets.update_one(query, {"$set": given})).modified_count:
                    return _holder(first | given, is_asleep=is_asleep)
        return None

    async def holding(self, org: str, run: str) -> set[str]:
        """List the steps of a run whose turn it is."""
        return set(await self._table.latest(org).distinct("step", {"run": run, "holds": True}))

    async def leave(self, org: str, queue: str, run: str, step: str) -> None:
        await self._table.latest(org).delete({"_id": f"{run}/{step}/{queue}"})

    async def leave_all_but(
        self, org: str, run: str, steps: Collection[str], seq: int
    ) -> list[str]:
        """Drop the tickets that a run has no use for after commit `seq`. Gives their queues.

        A ticket of a later commit stays: another replica may be about to write that commit.
        """
        tickets = self._table.latest(org)
        query = {"run": run, "step": {"$nin": list(steps)}, "seq": {"$lte": seq}}
        if queues := await tickets.distinct("queue", query):
            await tickets.delete(query)
        return queues

    async def to_check(self) -> list[str]:
        """List the queues in which a pass waits, had to be woken, or has long had the turn."""
        return await self._table.unjournaled.distinct("queue", {"check_at": {"$lte": time.time()}})

    async def erase(self, org: str, runs: Sequence[str]) -> None:
        await self._table.of(org).delete({"run": {"$in": list(runs)}})


def _holder(ticket: Document, *, is_asleep: bool) -> Holder:
    return Holder(ticket["org"], ticket["run"], ticket["step"], ticket["since"], is_asleep)
