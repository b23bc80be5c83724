"""The run log: append-only commits, unique on (run, sequence number)."""

import secrets
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from pydantic import TypeAdapter, ValidationError

from sabar.contracts.facts import Fact, RunEnded
from sabar.contracts.failures import as_too_new
from sabar.contracts.messages import Command
from sabar.engine.machine.commands import attempt_key, awaited
from sabar.engine.machine.fold import fold
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.database import Database, Document, stamped

_FACTS = TypeAdapter(list[Fact])
_PAGE = 200
_FEW = 20
_SKEW_SECONDS = 60
"""More than replicas' clocks differ by, and less than the hour for which an erased id is held."""


@dataclass(frozen=True, slots=True)
class Head:
    """A run's state after `seq` commits of `size` bytes."""

    state: RunState
    seq: int = 0
    size: int = 0

    def after(self, commit: "Commit") -> "Head":
        return Head(fold(self.state, commit.facts), commit.seq, self.size + commit.size)


@dataclass(frozen=True, slots=True)
class Commit:
    seq: int
    facts: list[Fact]
    size: int


def _id(run: str, seq: int) -> str:
    return f"{run}/{seq:09d}"


def _after(run: str, seq: int) -> Document:
    return {"_id": {"$gt": _id(run, seq), "$lt": f"{run}/~"}}


def _of(runs: Sequence[str]) -> Document:
    return {"$or": [_after(run, 0) for run in runs]}


class RunLog:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._table = database.table("commits")
        self._blobs = blobs
        self._inserts = Batcher(self._table.insert_each)
        self._reads = Batcher(self._read_each)
        self._name, self._writes = secrets.token_hex(8), count()

    async def append(self, head: Head, facts: Sequence[Fact], state: RunState) -> Head | None:
        """Store the next commit, and give the new head. None if another writer was first."""
        org, run, seq = state.org, state.run, head.seq + 1
        content = _FACTS.dump_json(list(facts))
        closed = awaited(head.state) - awaited(state)
        document: Document = {
            "_id": _id(run, seq),
            "writer": f"{self._name}{next(self._writes):x}",
            "facts": await self._blobs.pack(org, run, content),
            "closes": sorted(closed),
        }
        if seq == 1:
            document["began"] = time.time()
        if await retry_on_outage(lambda: self._insert(org, document)):
            return Head(state, seq, head.size + len(content))
        await self._blobs.discard(document["facts"])
        return None

    async def _insert(self, org: str, document: Document) -> bool:
        if await self._inserts.submit(stamped(org, document)):
            return True
        # The place may be taken by our own earlier try, whose confirmation was lost.
        query = {"_id": document["_id"], "writer": document["writer"]}
        return await self._table.unjournaled.find_one(query, {"_id": 1}) is not None

    async def read(self, org: str, run: str, after: int = 0) -> AsyncIterator[Commit]:
        while True:
            page = await self._table.of(org).find(
                _after(run, after), sort=[("_id", 1)], limit=_PAGE
            )
            for document in page:
                commit = await self._commit_in(org, document)
                after = commit.seq
                yield commit
            if len(page) < _PAGE:
                return

    async def catch_up(self, head: Head) -> Head:
        async for commit in self.read(head.state.org, head.state.run, head.seq):
            head = head.after(commit)
        return head

    async def reach(self, head: Head, seq: int) -> Head:
        """Read up to a commit that is known to exist. Runs share one query for this."""
        if seq - head.seq > _FEW:
            return await self.catch_up(head)
        org, run = head.state.org, head.state.run
        ids = [_id(run, number) for number in range(head.seq + 1, seq + 1)]
        for document in await self._reads.submit(ids):
            if document is None or document["org"] != org:
                break
            head = head.after(await self._commit_in(org, document))
        return head

    async def _read_each(self, asked: Sequence[list[str]]) -> list[list[Document | None]]:
        query = {"_id": {"$in": [id_ for ids in asked for id_ in ids]}}
        found = await self._table.unscoped.find(query, batch_size=10_000).to_list(None)
        by_id = {document["_id"]: document for document in found}
        return [[by_id.get(id_) for id_ in ids] for ids in asked]

    async def _commit_in(self, org: str, document: Document) -> Commit:
        content = await self._blobs.unpack(org, document["facts"])
        seq = int(document["_id"].rpartition("/")[2])
        try:
            return Commit(seq, _FACTS.validate_json(content), len(content))
        except ValidationError as error:
            raise as_too_new(error) or error from None

    async def load(self, org: str, run: str) -> RunState:
        return (await self.catch_up(Head(RunState(org, run)))).state

    async def is_closed(self, command: Command) -> bool:
        """Whether the run has stopped awaiting this call since it was sent, or has been erased.

        A call is sent only once its commit is stored, so a missing log was erased. A log that began
        after the call is that of a later run, which the same idempotency key gave the same id.
        """
        first, key = _id(command.run, 1), attempt_key(command.call, command.attempt)
        own = {"_id": first, "began": {"$not": {"$gt": command.sent_at + _SKEW_SECONDS}}}
        closing = {**_after(command.run, command.seq), "closes": key}
        # As written: a commit whose confirmation was lost may not have reached a majority yet.
        commits = self._table.latest(command.org)
        found = await commits.find({"$or": [own, closing]}, {"_id": 1}, limit=2)
        return [commit["_id"] for commit in found] != [first]

    async def seal(self, org: str, heads: Mapping[str, int]) -> list[str]:
        """Close each log for good after the given commit. Gives those that had no later one."""
        if not heads:
            return []
        end = RunEnded(at=time.time(), status="cancelled", erased=True)
        seal = {"facts": _FACTS.dump_json([end]).decode(), "closes": [], "seal": True}
        places = {_id(run, seq + 1): run for run, seq in heads.items()}
        await self._table.insert_each([stamped(org, {"_id": id_, **seal}) for id_ in places])
        found = await self._table.latest(org).distinct(
            "_id", {"_id": {"$in": [*places]}, "seal": True}
        )
        return [places[id_] for id_ in found]

    async def blank(self, org: str, runs: Sequence[str]) -> None:
        """Empty sealed logs. Each commit keeps its place, so a late writer still loses the race."""
        query = _of(runs) | {"seal": None}
        await self._table.of(org).update_all(query, {"$set": {"facts": "[]"}})

    async def delete(self, org: str, runs: Sequence[str]) -> None:
        await self._table.of(org).delete(_of(runs))
