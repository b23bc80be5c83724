"""Messages that were too new for the replicas that got them, kept until they are sent again."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from sabar.contracts.failures import Failure
from sabar.contracts.subjects import Queue
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.overflow import Overflow

_SHORTEST_WAIT, _LONGEST_WAIT = 0.5, 120


class RawMessage(Struct, frozen=True):
    """A run's message as it travels, so that a replica can pass on one that it cannot read."""

    queue: Queue
    org: str
    run: str
    body: bytes
    traceparent: str = ""


@dataclass(frozen=True, slots=True)
class ParkedMessage:
    id: str
    message: RawMessage
    reason: Failure


class ParkedMessages:
    """Store them in MongoDB. In NATS they would use up their deliveries, and hide lost ones."""

    def __init__(self, database: Database, blobs: Blobs, overflow: Overflow) -> None:
        self._table = database.table("parked_messages")
        self._blobs = blobs
        self.overflow = overflow
        """The other messages that wait outside NATS, which are found and erased with these."""

    async def prepare(self) -> None:
        for field in ("due", "run", "refused_for"):
            await self._table.unscoped.create_index(field)
        await self.overflow.prepare()

    async def park(self, message: RawMessage, reason: Failure) -> None:
        """Store a message, or note one more refusal. The older it is, the longer it then waits."""
        org, run, now = message.org, message.run, time.time()
        table = self._table.of(org)
        id_ = f"{run}/{message.queue}/{hashlib.sha256(message.body).hexdigest()[:32]}"
        found = await table.get({"_id": id_}, {"since": 1})
        waited = now - found["since"] if found else 0
        refusal = {
            "reason": reason.model_dump(),
            "refused_for": waited,
            "due": now + min(max(waited / 4, _SHORTEST_WAIT), _LONGEST_WAIT),
            "sent_at": 0,
        }
        if found and await table.update({"_id": id_}, {"$set": refusal}):
            return
        body = await self._blobs.pack(org, run, message.body)
        about = {"run": run, "queue": message.queue, "traceparent": message.traceparent}
        if not await table.insert({"_id": id_, "body": body, "since": now} | about | refusal):
            await self._blobs.discard(body)

    async def due_queues(self) -> list[Queue]:
        """The queues that have a message to send again, among those that this release knows."""
        due = await self._table.unjournaled.distinct("queue", {"due": {"$lte": time.time()}})
        return [queue for queue in Queue if queue in due]

    async def take_due(self, queue: Queue, drained: float) -> ParkedMessage | None:
        """Take a message to send again, unless its last copy may still be in the queue."""
        now = time.time()
        query = {"queue": queue, "due": {"$lte": now}, "sent_at": {"$lt": drained}}
        found = await self._table.unjournaled.find_one_and_update(query, {"$set": {"sent_at": now}})
        return await self._message_in(found) if found else None

    async def refused_for(self, seconds: float) -> ParkedMessage | None:
        """Find a message that replicas were still refusing this long after the first did."""
        query = {"refused_for": {"$gt": seconds}, "queue": {"$in": list(Queue)}}
        found = await self._table.unjournaled.find_one(query)
        return await self._message_in(found) if found else None

    async def _message_in(self, found: Document) -> ParkedMessage:
        org, queue = found["org"], Queue(found["queue"])
        body = await self._blobs.unpack(org, found["body"])
        content = body.encode() if isinstance(body, str) else body
        message = RawMessage(queue, org, found["run"], content, found["traceparent"])
        return ParkedMessage(found["_id"], message, Failure.model_validate(found["reason"]))

    async def count(self) -> int:
        return await self._table.unjournaled.estimated_document_count()

    async def remove(self, org: str, id_: str) -> None:
        if found := await self._table.unscoped.find_one_and_delete({"_id": id_, "org": org}):
            await self._blobs.discard(found["body"])

    async def reason(self, org: str, run: str) -> Failure | None:
        """Why a run is held up, if one of its messages is parked."""
        found = await self._table.of(org).get({"run": run}, {"reason": 1})
        return Failure.model_validate(found["reason"]) if found else None

    async def runs_among(self, runs: Sequence[str]) -> set[str]:
        """Those of the runs that have a message which is parked, or in the overflow."""
        # Read first, as a message can go from there to here.
        set_aside = await self.overflow.runs_among(runs)
        parked = await self._table.unjournaled.distinct("run", {"run": {"$in": list(runs)}})
        return set_aside.union(parked)

    async def drained(self, queue: Queue, oldest_in_queue: float) -> float:
        """Give a time such that the signals, wakes and parked messages sent earlier are handled."""
        return min(oldest_in_queue, await self.overflow.oldest_unnamed(queue))

    async def erase(self, org: str, runs: Sequence[str]) -> None:
        await self.overflow.erase(org, runs)
        await self._table.of(org).delete({"run": {"$in": list(runs)}})
