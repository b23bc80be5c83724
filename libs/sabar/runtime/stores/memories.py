"""What agents remember: one document for each turn."""

import time
from collections.abc import Sequence
from contextlib import suppress

from pydantic import TypeAdapter
from pymongo.errors import DuplicateKeyError

from sabar.contracts.conversations import Recall, RememberedTurn
from sabar.contracts.pages import Page
from sabar.contracts.transcript import ChatMessage
from sabar.runtime.database import Database, Document
from sabar.runtime.stores.blobs import Blobs
from sabar.runtime.stores.summaries import in_time_order

_MESSAGES = TypeAdapter(tuple[ChatMessage, ...])


def _where(workflow: str, memory: str | None, key: str | None) -> Document:
    return {"workflow": workflow, "memory": memory} | ({} if key is None else {"key": key})


class Memories:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._table = database.table("memories")
        self._blobs = blobs

    async def prepare(self) -> None:
        await self._table.everyone.create_index(["org", "workflow", "memory", "key", "order"])
        await self._table.everyone.create_index(["org", "workflow", "memory", "order"])
        await self._table.everyone.create_index("run")

    async def remember(
        self,
        org: str,
        run: str,
        step: str,
        workflow: str,
        recall: Recall,
        messages: tuple[ChatMessage, ...],
        *,
        whole: bool,
    ) -> None:
        """Once for each pass. One that was cut short gives way to itself when it is retried."""
        content = _MESSAGES.dump_json(messages)
        packed = await self._blobs.pack(org, run, content)
        turn = _where(workflow, recall.memory, recall.key) | {
            "run": run,
            "order": in_time_order(),
            "created_at": time.time(),
            "messages": packed,
            "size": len(content),
            "whole": whole,
        }
        with suppress(DuplicateKeyError):
            query = {"_id": f"{run}/{step}", "whole": False}
            await self._table.of(org).update(query, {"$set": turn}, upsert=True)
            return
        await self._blobs.discard(packed)

    async def forget_unfinished(self, org: str, run: str, step: str) -> None:
        await self._table.of(org).delete({"_id": f"{run}/{step}", "whole": False})

    async def recall(
        self, org: str, workflow: str, recall: Recall, room: int, before: float | None = None
    ) -> tuple[ChatMessage, ...]:
        """The latest whole turns that fit the window and `room`."""
        turns: list[tuple[ChatMessage, ...]] = []
        query = _where(workflow, recall.memory, recall.key)
        query |= {} if before is None else {"created_at": {"$lt": before}}
        async for turn in self._table.of(org).each(query, "order", recall.window):
            room -= turn["size"]
            if room < 0:
                break
            turns.append(await self._messages(turn))
        return tuple(message for turn in reversed(turns) for message in turn)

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

    async def erase_runs(self, org: str, runs: Sequence[str]) -> None:
        """A large turn's blob is its run's, and goes with the others."""
        await self._table.of(org).delete({"run": {"$in": list(runs)}})

    async def _messages(self, turn: Document) -> tuple[ChatMessage, ...]:
        return _MESSAGES.validate_json(await self._blobs.unpack(turn["org"], turn["messages"]))
