"""The run log: append-only commits, unique on (run, sequence number)."""

import secrets
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import partial
from itertools import count
from types import MappingProxyType

from sabar.contracts.facts import Fact, RunEnded
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import Command
from sabar.engine.machine.commands import awaited
from sabar.engine.machine.fold import fold
from sabar.engine.machine.records import Struct
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.pacing import Stretches
from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.blobs import Blobs, inline_size
from sabar.runtime.storage.commits.closed_calls import which_are_closed
from sabar.runtime.storage.commits.codec import Codec, Commit, plain_content
from sabar.runtime.storage.commits.nodes import SHARED, KeptValues, NotKept
from sabar.runtime.storage.commits.pages import (
    commit_id,
    commits_after,
    documents_after,
    some_documents,
)
from sabar.runtime.storage.database import Database, Document, stamped
from sabar.runtime.storage.first_release import LATER_WRITER, FirstRelease
from sabar.runtime.storage.histories import Histories
from sabar.runtime.storage.shared_values import SharedValues

__all__ = ["Commit", "Head", "RunLog"]

_FEW = 20
_NOTHING_KEPT: KeptValues = MappingProxyType({})


class Head(Struct, frozen=True):
    """A run's state after `seq` commits, which take `size` bytes in the database."""

    state: RunState
    seq: int = 0
    size: int = 0
    kept: KeptValues | None = None
    """The values that later commits may refer to."""
    weight: int = 0
    """Its memory: `weighed`, and the most that the commits since may have added."""
    weighed: int = 0
    """Its memory when that was last measured."""

    def after(self, commit: Commit, state: RunState | None = None) -> "Head":
        state, weight = state or fold(self.state, commit.facts), self.weight + commit.weight
        return Head(state, commit.seq, self.size + commit.size, commit.kept, weight, self.weighed)


def _of(runs: Sequence[str]) -> Document:
    return {"$or": [commits_after(run, 0) for run in runs]}


class RunLog:
    def __init__(self, database: Database, blobs: Blobs, first_release: FirstRelease) -> None:
        self._table = database.table("commits")
        self._blobs = blobs
        self.values = SharedValues(database)
        self.histories = Histories(database)
        self._codec = Codec(blobs, self.values, self.histories, first_release)
        self._inserts = Batcher(self._table.insert_each)
        self._reads = Batcher(self._read_each)
        self._closings = Batcher(partial(which_are_closed, self._table))
        self._name, self._writes = LATER_WRITER + secrets.token_hex(8), count()

    async def append(self, head: Head, facts: Sequence[Fact], state: RunState) -> Head | None:
        """Store the next commit, and give the new head. None if another writer was first."""
        org, run, seq = state.org, state.run, head.seq + 1
        encoded = await self._codec.encode(state, facts, head.kept or _NOTHING_KEPT, head.size)
        closed = awaited(head.state) - awaited(state)
        document: Document = {
            "_id": commit_id(run, seq),
            "writer": f"{self._name}{next(self._writes):x}",
            "facts": await self._blobs.pack(org, run, encoded.content),
            "closes": sorted(closed),
        }
        if encoded.shared or encoded.has_histories:
            document[SHARED] = True
        if seq == 1:
            document["began"] = time.time()
        if not await retry_on_outage(lambda: self._insert(org, document)):
            await self._blobs.discard(document["facts"])
            if SHARED in document and await self._is_sealed(org, run):
                await self.blank(org, [run])  # Its eraser may have passed already.
            return None
        if encoded.shared:
            state = fold(head.state, encoded.shared)
        return head.after(Commit(seq, [], encoded.size, encoded.weight, encoded.kept), state)

    async def _insert(self, org: str, document: Document) -> bool:
        if await self._inserts.submit(stamped(org, document), inline_size(document["facts"])):
            return True
        # The place may be taken by our own earlier try, whose confirmation was lost.
        query = {"_id": document["_id"], "writer": document["writer"]}
        return await self._table.unjournaled.find_one(query, {"_id": 1}) is not None

    async def _is_sealed(self, org: str, run: str) -> bool:
        query = commits_after(run, 0) | {"seal": True}
        return await self._table.of(org).get(query, {"_id": 1}) is not None

    async def read(
        self, org: str, run: str, after: int = 0, kept: KeptValues | None = None
    ) -> AsyncIterator[Commit]:
        """Yield the commits after one. `kept` is that commit's, if the reader has it.

        Without it, the first commit that refers to an earlier value costs a read from the start.
        """
        given, pieces = after, 0
        try:
            async for commit in self._read(org, run, after, kept or _NOTHING_KEPT):
                given, pieces = commit.seq, pieces + 1 if commit.seq == given else 1
                yield commit
            return
        except NotKept:
            pass
        try:
            async for commit in self._read(org, run, 0, _NOTHING_KEPT):
                if commit.seq == given and pieces:
                    pieces -= 1
                elif commit.seq > after and commit.seq >= given:
                    yield commit
        except NotKept:  # Its first commits have just been emptied.
            raise SabarError("not_found", f"There is no run '{run}'") from None

    async def _read(
        self, org: str, run: str, after: int, kept: KeptValues
    ) -> AsyncIterator[Commit]:
        stretches = Stretches()
        async for document in documents_after(self._table.of(org), run, after):
            async for commit in self._commits_in(document, kept):
                yield commit
                await stretches.give_way()
            kept = commit.kept

    async def _commits_in(self, document: Document, kept: KeptValues) -> AsyncIterator[Commit]:
        """Every stored commit is read through here."""
        if commit := self._codec.decode_plain(document, kept):
            yield commit
        else:
            async for commit in self._codec.decode(document, kept):
                yield commit

    async def catch_up(self, head: Head) -> Head:
        async for commit in self.read(head.state.org, head.state.run, head.seq, head.kept):
            head = head.after(commit)
        return head

    async def reach(self, head: Head, seq: int) -> Head:
        """Read up to a commit that is known to exist, or beyond. Runs share one query for this."""
        if seq - head.seq > _FEW:
            return await self.catch_up(head)
        org, run = head.state.org, head.state.run
        ids = [commit_id(run, number) for number in range(head.seq + 1, seq + 1)]
        for document in await self._reads.submit(ids):
            if document is None or document["org"] != org or document.get(SHARED):
                return await self.catch_up(head)
            async for commit in self._commits_in(document, head.kept or _NOTHING_KEPT):
                head = head.after(commit)
        return head

    async def _read_each(self, asked: Sequence[list[str]]) -> list[list[Document | None]]:
        by_id = await some_documents(self._table, [id_ for ids in asked for id_ in ids])
        return [[by_id.get(id_) for id_ in ids] for ids in asked]

    async def load(self, org: str, run: str) -> RunState:
        return (await self.catch_up(Head(RunState(org, run)))).state

    async def is_closed(self, command: Command) -> bool:
        """Whether the run has stopped awaiting this call since it was sent, or has been erased."""
        return await self._closings.submit(command)

    async def seal(self, org: str, heads: Mapping[str, int]) -> list[str]:
        """Close each log for good after the given commit. Gives those that had no later one."""
        if not heads:
            return []
        end = RunEnded(at=time.time(), status="cancelled", erased=True)
        seal = {"facts": plain_content([end]).decode(), "closes": [], "seal": True}
        places = {commit_id(run, seq + 1): run for run, seq in heads.items()}
        await self._table.insert_each([stamped(org, {"_id": id_, **seal}) for id_ in places])
        found = await self._table.latest(org).distinct(
            "_id", {"_id": {"$in": [*places]}, "seal": True}
        )
        return [places[id_] for id_ in found]

    async def blank(self, org: str, runs: Sequence[str]) -> None:
        """Empty sealed logs. Each commit keeps its place, so a late writer still loses the race."""
        query = _of(runs) | {"seal": None}
        await self._table.of(org).update_all(query, {"$set": {"facts": "[]"}})
        await self.values.release(org, runs)
        await self.histories.erase(org, runs)

    async def delete(self, org: str, runs: Sequence[str]) -> None:
        await self._table.of(org).delete(_of(runs))
