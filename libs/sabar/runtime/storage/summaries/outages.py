"""The fields of a summary that say for which outages its run waits.

| Field | Meaning |
|---|---|
| `outage_waits` | By route of a connection: how many calls wait, and when they were last tried |
| `outage_backlog` | It or its child waits, and it keeps its place under its workflow's cap |
| `outage_woken_at` | It was given a turn, and has not taken it yet |
"""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pymongo import IndexModel

from sabar.engine.machine.state import RunState
from sabar.runtime.storage.database import Document, Table
from sabar.runtime.storage.summaries.scheduling import backlog_of

OUTAGE_FIELDS = "outage_waits", "outage_backlog", "outage_woken_at"
OUTAGE_INDEXES = (
    IndexModel(
        ["outage_waits.on", "order"], partialFilterExpression={"outage_waits.on": {"$gt": ""}}
    ),
    IndexModel(["outage_backlog"], partialFilterExpression={"outage_backlog": {"$gt": ""}}),
)

_WAKE_SECONDS = 10
"""A run that has not taken its turn by then is given another."""


def outage_fields(state: RunState) -> Document:
    """A call that tries again by its own timer waits on no route. A paused run takes no turn."""
    steps = [step for step in state.running if step.awaits_outage]
    if not (steps and state.origin) or state.pause_cause:
        return {}
    waits: dict[str, Document] = {}
    for step in steps:
        if not ((hold := step.hold) and (outage := step.tries.outage)):
            continue
        for turn in hold.turns or [f"{name}/" for name in hold.connections]:
            first = {"on": f"{state.org}/{turn}", "tried_at": outage.tried_at, "calls": 0}
            wait = waits.setdefault(turn, first)
            wait["tried_at"] = min(wait["tried_at"], outage.tried_at)
            wait["calls"] += 1
    fields: Document = {"outage_backlog": backlog_of(state.org, state.origin.workflow)}
    return fields | ({"outage_waits": list(waits.values())} if waits else {})


@dataclass(frozen=True)
class Waiter:
    run: str
    seq: int
    calls: int


class OutageWaits:
    """Find the runs of all organisations that wait for a connection to recover."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.grew = asyncio.Event()
        """Set when this process has stored such a run."""

    async def routes(self) -> dict[tuple[str, str], list[str]]:
        """List the routes that runs wait for, by organisation and connection."""
        field, found = "outage_waits.on", dict[tuple[str, str], list[str]]()
        for each in await self._table.unjournaled.distinct(field, {field: {"$gt": ""}}):
            org, name, route = each.split("/")
            if route:
                found.setdefault((org, name), []).append(route)
        return found

    async def next_in_line(
        self, org: str, turn: str, limit: int, *, to_probe: bool = False
    ) -> list[Waiter]:
        """Give the oldest runs or, to probe, the one least lately tried: a call may always fail."""
        on = f"{org}/{turn}"
        query: Document = {"outage_waits.on": {"$eq": on, "$gt": ""}}
        query["outage_woken_at"] = {"$not": {"$gt": time.time() - _WAKE_SECONDS}}
        order = [("outage_waits.tried_at", 1), ("order", 1)] if to_probe else [("order", 1)]
        found = self._table.unjournaled.find(
            query, ["seq", "outage_waits"], sort=order, limit=limit
        )
        return [
            Waiter(run["_id"], run["seq"], wait["calls"])
            for run in await found.to_list(None)
            for wait in run["outage_waits"]
            if wait["on"] == on
        ]

    async def mark_woken(self, waiters: Sequence[Waiter]) -> None:
        unmoved = [{"_id": each.run, "seq": each.seq} for each in waiters]
        change = {"$set": {"outage_woken_at": time.time()}}
        await self._table.unjournaled.update_many({"$or": unmoved}, change)

    async def counts(self, org: str | None = None) -> Counter[tuple[str, str]]:
        """Count the waiting runs of an organisation, or of all, for each connection."""
        # "0" is the character after "/".
        within = {"$gt": f"{org}/", "$lt": f"{org}0"} if org else {"$gt": ""}
        names = {"$arrayElemAt": [{"$split": ["$$this", "/"]}, 1]}
        distinct = {"$setUnion": {"$map": {"input": "$outage_waits.on", "in": names}}}
        stages: list[Document] = [
            {"$match": {"outage_waits.on": within}},
            {"$project": {"org": 1, "name": distinct}},
            {"$unwind": "$name"},
            {"$group": {"_id": {"org": "$org", "name": "$name"}, "runs": {"$sum": 1}}},
        ]
        found = await self._table.unjournaled.aggregate(stages).to_list(None)
        return Counter({(each["_id"]["org"], each["_id"]["name"]): each["runs"] for each in found})
