"""What agents remember: one document for each turn."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from pydantic import TypeAdapter
from pymongo.errors import DuplicateKeyError

from sabar.contracts.conversations import HistorySource, RememberedTurn
from sabar.contracts.pages import Page
from sabar.contracts.transcript import ChatMessage
from sabar.engine.agent.unfinished_turns import with_note
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.memory_queues import MemoryQueues
from sabar.runtime.storage.recent_turns import (
    PastTurn,
    RecentTurns,
    TurnQuery,
    in_order,
    with_stable_start,
)
from sabar.runtime.storage.summaries import in_time_order

_MESSAGES = TypeAdapter(tuple[ChatMessage, ...])


def _where(workflow: str, memory: str | None, key: str | None) -> Document:
    return {"workflow": workflow, "memory": memory} | ({} if key is None else {"key": key})


class TurnAddress(NamedTuple):
    """Identifies a remembered turn: the run and step that made it, and the memory that holds it."""

    run: str
    step: str
    """Or, for a turn that reached no agent, a slash and the memory's node."""
    workflow: str
    recall: HistorySource


def _recall_query(workflow: str, recall: HistorySource) -> Document:
    return _where(workflow, recall.stored_as or recall.memory, recall.key)


def _unfinished(run: str, step: str, seq: int | None) -> Document:
    """Match a turn that may be replaced. A slower replica's older view changes nothing."""
    older = {} if seq is None else {"seq": {"$not": {"$gte": seq}}}
    return {"_id": f"{run}/{step}", "whole": False, **older}


class Memories:
    """The store of the turns that agents remember."""

    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._table = database.table("memories")
        self._blobs = blobs
        self._recent = RecentTurns()
        self.queues = MemoryQueues(database)

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(["org", "workflow", "memory", "key", "order"])
        await self._table.unscoped.create_index(["org", "workflow", "memory", "order"])
        await self._table.unscoped.create_index("run")
        await self.queues.prepare()

    async def remember(
        self,
        org: str,
        entry: TurnAddress,
        messages: tuple[ChatMessage, ...],
        note: str | None = None,
        *,
        until_after: int | None = None,
    ) -> None:
        """Store a pass's turn for good or, given its commit, until a later one replaces it."""
        content = _MESSAGES.dump_json(messages)
        packed = await self._blobs.pack(org, entry.run, content)
        turn = _recall_query(entry.workflow, entry.recall) | {
            "run": entry.run,
            "order": in_time_order(),
            "created_at": time.time(),
            "messages": packed,
            "note": note,
            "size": len(content) + len(note or ""),
            "whole": until_after is None,
            "seq": until_after,
        }
        with suppress(DuplicateKeyError):
            query = _unfinished(entry.run, entry.step, until_after)
            await self._table.of(org).update(query, {"$set": turn}, upsert=True)
            return
        await self._blobs.discard(packed)

    async def forget_unfinished(self, org: str, run: str, step: str, seq: int) -> None:
        await self._table.of(org).delete(_unfinished(run, step, seq))

    async def annotate(self, org: str, run: str, steps: Sequence[str], note: str | None) -> None:
        """Add to finished turns how their run ended."""
        query = {"_id": {"$in": [f"{run}/{step}" for step in steps]}, "whole": True}
        await self._table.of(org).update_all(query, {"$set": {"note": note}})

    async def withdraw_notes(self, org: str, run: str, steps: Sequence[str]) -> None:
        """Undo `annotate` for a run that is retried, and drop its turns that reached no agent."""
        await self.annotate(org, run, steps, None)
        await self._table.of(org).delete({"_id": {"$regex": f"^{re.escape(run)}//"}})

    async def recall(
        self, org: str, workflow: str, recall: HistorySource, room: int, before: float | None = None
    ) -> tuple[ChatMessage, ...]:
        """Give the latest whole turns that fit the window and `room` bytes."""
        where = _recall_query(workflow, recall)
        key = (org, *where.values(), before, room)
        where |= {} if before is None else {"created_at": {"$lt": before}}
        query = TurnQuery(self._table.of(org), where, "order", ("order", "note"))
        parse = partial(self._past_turn, room)
        turns, is_full = await self._recent.read(key, query, parse, recall.window, room)
        return in_order(with_stable_start(turns) if is_full else turns)

    async def _past_turn(self, room: int, turn: Document) -> PastTurn:
        fits = turn["size"] <= room
        messages = with_note(await self._messages(turn), turn.get("note")) if fits else ()
        return PastTurn(turn["_id"], messages, min(turn["size"], room + 1))

    async def page(
        self, org: str, workflow: str, memory: str, key: str | None, after: str | None, limit: int
    ) -> Page[RememberedTurn]:
        found, cursor = await self._table.of(org).page(
            _where(workflow, memory, key),
            None,
            by="order",
            after=after,
            limit=limit,
            descending=True,
        )
        turns = [
            RememberedTurn(
                run_id=turn["run"],
                key=turn["key"],
                messages=await self._messages(turn),
                note=turn.get("note"),
                created_at=turn["created_at"],
            )
            for turn in found
        ]
        return Page(items=turns, next=cursor)

    async def erase(self, org: str, workflow: str, memory: str, key: str | None) -> None:
        memories, query = self._table.of(org), _where(workflow, memory, key)
        large = await memories.find(query | {"messages.blob": {"$exists": True}}, {"messages": 1})
        await memories.delete(query)
        for turn in large:
            await self._blobs.discard(turn["messages"])

    async def erase_workflows(self, org: str, keys: Sequence[str]) -> None:
        """Erase all memories of these workflows. A large turn's blob goes with its run."""
        await self._table.of(org).delete({"workflow": {"$in": list(keys)}})

    async def erase_runs(self, org: str, runs: Sequence[str]) -> None:
        """Erase the turns that these runs stored. A large turn's blob goes with its run."""
        await self._table.of(org).delete({"run": {"$in": list(runs)}})
        await self.queues.erase(org, runs)

    async def _messages(self, turn: Document) -> tuple[ChatMessage, ...]:
        return _MESSAGES.validate_json(await self._blobs.unpack(turn["org"], turn["messages"]))
