"""The fields that make a summary a turn of a conversation: `conversation`, `turn`, and the like."""

import time
from collections.abc import Sequence

from pymongo import IndexModel

from sabar.contracts.conversations import ConversationRef, Turn
from sabar.runtime.storage.database import Document, Table
from sabar.runtime.storage.recent_turns import TurnQuery
from sabar.runtime.storage.summaries.filters import UNFINISHED
from sabar.runtime.storage.tombstones import before_generation

_KEYS = ["org", "workflow", "conversation"]
_IS_TURN = {"conversation": {"$gt": ""}}
_KEPT: Document = {"erase_at": None}
"""A turn that is being erased may have lost its large values, and so cannot be read."""


class Turns:
    """Find the runs of a conversation, in their order."""

    def __init__(self, table: Table) -> None:
        self._table = table

    async def prepare(self) -> None:
        await self._table.unscoped.create_indexes(
            [
                IndexModel([*_KEYS, "turn"], unique=True, partialFilterExpression=_IS_TURN),
                IndexModel([*_KEYS, "status", "turn"], partialFilterExpression=_IS_TURN),
            ]
        )

    async def next_number(self, org: str, workflow: str, conversation: str) -> int:
        query = {"workflow": workflow, "conversation": conversation}
        last = await self._table.latest(org).find(query, {"turn": 1}, sort=[("turn", -1)], limit=1)
        return int(last[0]["turn"]) + 1 if last else 1

    async def is_behind(self, org: str, workflow: str, turn: Turn) -> bool:
        """Whether an earlier turn is still at work. One that waits for a person is not."""
        if turn.number == 1:
            return False
        query = _earlier(workflow, turn) | UNFINISHED | {"awaits_person": None}
        return await self._table.latest(org).get(query, {"_id": 1}) is not None

    async def first_queued(self, org: str, workflow: str, conversation: str) -> str | None:
        query = {"workflow": workflow, "conversation": conversation, "status": "queued"}
        runs = await self._table.latest(org).find(query, {"_id": 1}, sort=[("turn", 1)], limit=1)
        return runs[0]["_id"] if runs else None

    async def unfinished(self, org: str, workflow: str, conversation: str) -> list[str]:
        """List the runs at work or, with none, those that wait for a person. Latest first."""
        query = {"workflow": workflow, "conversation": conversation} | UNFINISHED
        runs = await self._table.latest(org).find(query, {"awaits_person": 1}, sort=[("turn", -1)])
        return [run["_id"] for run in [run for run in runs if "awaits_person" not in run] or runs]

    def before(self, org: str, workflow: str, turn: Turn) -> TurnQuery:
        """Find the earlier turns, less those that are being erased, or failed and need no note."""
        query = _earlier(workflow, turn) | {"$nor": [{"status": "failed", "needs_note": False}]}
        query["answered"] = None  # The turn that asked has that message among its posts.
        return TurnQuery(
            self._table.latest(org), query | _KEPT, "turn", ("created_at", "seq", "amended_at")
        )

    async def page(
        self, org: str, workflow: str, conversation: str, after: int | None, limit: int
    ) -> tuple[list[Document], str | None]:
        query = {"workflow": workflow, "conversation": conversation} | _KEPT
        return await self._table.latest(org).page(
            query, {"start": 0}, by="turn", after=after, limit=limit, descending=True
        )

    async def amend(self, org: str, run: str, fields: Document) -> None:
        fields = fields | {"amended_at": time.time()}
        await self._table.of(org).update_all({"_id": run, "erased": None}, {"$set": fields})

    async def set_needs_note(self, org: str, run: str, *, needed: bool) -> None:
        """Store whether later turns need a note on this one. Once true, it stays so."""
        query = {"_id": run, "needs_note": {"$ne": True}}
        await self._table.latest(org).update_all(query, {"$set": {"needs_note": needed}})

    async def of_generations(
        self, org: str, workflow: str, before: int, limit: int
    ) -> dict[str, ConversationRef]:
        """Give a batch of the turns of generations `before` this one, with their conversations."""
        query = {"workflow": workflow} | before_generation(before) | _IS_TURN
        fields = {"workflow": 1, "conversation": 1}
        found = await self._table.latest(org).find(query, fields, limit=limit)
        return {turn["_id"]: ConversationRef.model_validate(turn) for turn in found}

    async def detach(self, org: str, runs: Sequence[str], before: int) -> None:
        """Take these turns, of generations `before` this one, out of their conversations.

        Like a fork, each keeps a `fork_thread`, by which erasing that conversation still finds it.
        """
        query = {"_id": {"$in": list(runs)}} | before_generation(before) | _IS_TURN
        steps: list[Document] = [
            {"$set": {"fork_thread": {"$concat": ["$workflow", "/", "$conversation"]}}},
            {"$unset": ["conversation", "turn"]},
        ]
        await self._table.of(org).update_all(query, steps)


def _earlier(workflow: str, turn: Turn) -> Document:
    return {"workflow": workflow, "conversation": turn.conversation, "turn": {"$lt": turn.number}}
