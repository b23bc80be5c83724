"""The fields of a summary that say when its run is to be started or woken.

| Field | Meaning |
|---|---|
| `backlog` | The run waits under its workflow's cap, to start or to go on after a pause |
| `memory_backlog` | It waits for its turn under a memory key |
| `turn_backlog` | It is a turn that nobody follows, behind another of its conversation |
| `admitter` | Which claim took it out of the backlog |
| `waits` | By queue, when its oldest open message was sent |
| `wake_at` | Its next timer |
| `check_at` | When the sweeper is to look at it |
| `woken_at` | When the sweeper last woke it |
"""

import secrets
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pymongo import IndexModel, UpdateOne

from sabar.contracts.subjects import Queue
from sabar.engine.machine.state import RunState
from sabar.runtime.storage.database import Document, Table
from sabar.runtime.storage.summaries.filters import UNFINISHED
from sabar.runtime.storage.tombstones import before_generation, since_generation

_BACKLOGS = "backlog", "memory_backlog", "turn_backlog"
_DUE_FIELDS = dict.fromkeys(("org", "check_at", "waits", "wake_at", "woken_at", "turn_backlog"), 1)

INDEXES = (
    *(IndexModel([by, "order"], partialFilterExpression={by: {"$gt": ""}}) for by in _BACKLOGS),
    IndexModel(["check_at"], sparse=True),
)


def backlog_of(org: str, workflow: str, paused_by: str | None = None) -> str:
    """Name the backlog in which a workflow's runs queue.

    Those that the pause of an ancestor's workflow stops have their own, so that the rest go on.
    """
    own = f"{org}/{workflow}"
    return own if paused_by in (None, workflow) else f"{own}/{paused_by}"


def parts_of(backlog: str) -> tuple[str, str, str | None]:
    """Give the arguments of `backlog_of` back."""
    org, workflow, *above = backlog.split("/")
    return org, workflow, above[0] if above else None


@dataclass(frozen=True)
class DueRun:
    """A run that the sweeper is to look at."""

    org: str
    run: str
    check_at: float
    waits: dict[Queue, float]
    """By queue, when its oldest open message was sent."""
    wake_at: float | None = None
    woken_at: float = 0
    is_behind: bool = False
    """It is a turn that the end of another will wake."""


@dataclass(frozen=True)
class NextCheck:
    """When the sweeper is to look at a run again, and when it woke the run, if it just has."""

    due: DueRun
    check_at: float
    woken_at: float | None = None


class RunScheduling:
    """Queue runs in backlogs, admit them, and keep the times at which the sweeper checks them."""

    def __init__(self, table: Table, check_seconds: float) -> None:
        self._table = table
        self._check_seconds = check_seconds

    def initial_fields(self, org: str, workflow: str, *, bulk: bool) -> Document:
        """Give the fields of a new summary: queued in a backlog, or about to be sent."""
        return {"backlog": backlog_of(org, workflow)} if bulk else self._starting()

    async def expect_start(self, org: str, run: str) -> None:
        """Have the sweeper look at a turn soon, in case the wake that starts it is lost."""
        query = {"_id": run, "status": "queued", "turn_backlog": {"$gt": ""}}
        change = {"$set": self._starting(), "$unset": {"turn_backlog": ""}}
        await self._table.latest(org).update_all(query, change)

    async def hold_start(self, org: str, run: str, seq: int, backlog: str) -> None:
        """Put a run that has not begun in a backlog, unless its log has grown past `seq`."""
        change = {
            "$set": {"backlog": backlog, "status": "queued"},
            "$unset": dict.fromkeys(("check_at", "waits", "woken_at", "turn_backlog"), ""),
        }
        await self._table.latest(org).update_all({"_id": run, "seq": seq} | UNFINISHED, change)

    async def hold_turn(self, org: str, run: str, workflow: str) -> None:
        """Note that a turn is behind another, so that the sweeper leaves it alone."""
        query = {"_id": run, "status": "queued", "backlog": None}
        change = {"$set": {"turn_backlog": backlog_of(org, workflow)}}
        await self._table.latest(org).update_all(query, change)

    async def is_held(self, org: str, run: str) -> bool:
        """Whether a child run that has not begun waits out a pause."""
        found = await self._table.latest(org).get({"_id": run}, dict.fromkeys(_BACKLOGS, 1)) or {}
        return any(field in found for field in _BACKLOGS)

    def changed_fields(self, state: RunState) -> tuple[Document, list[str]]:
        """Give the fields to set, and those to remove, once a run has reached this state."""
        changes: Document = {"waits": state.waits, "wake_at": state.wake_at}
        if origin := state.origin:
            changes["version"] = origin.version  # A resume may have started it on a later one.
        if origin and state.pause:
            changes["backlog"] = backlog_of(state.org, origin.workflow, state.pause.workflow)
        elif origin and state.awaits_memory:
            changes["memory_backlog"] = backlog_of(state.org, origin.workflow)
        dropped = ["woken_at", *(field for field in _BACKLOGS if field not in changes)]
        checks = [state.wake_at, time.time() + self._check_seconds if state.waits else None]
        if due := [check for check in checks if check is not None]:
            changes["check_at"] = min(due)
        else:
            dropped.append("check_at")
        return changes, dropped

    async def due(self, now: float, limit: int) -> list[DueRun]:
        """List the runs of all organisations whose check is due, the most overdue first."""
        found = self._table.unjournaled.find(
            {"check_at": {"$lte": now}}, _DUE_FIELDS, sort=[("check_at", 1)], limit=limit
        )
        return [
            DueRun(run=each.pop("_id"), is_behind=bool(each.pop("turn_backlog", None)), **each)
            for each in await found.to_list(None)
        ]

    async def reschedule(self, checks: Sequence[NextCheck]) -> None:
        """Store the next checks. A run that has moved on meanwhile keeps the time that it set."""
        updates = []
        for check in checks:
            woken = {} if check.woken_at is None else {"woken_at": check.woken_at}
            unchanged = {"_id": check.due.run, "check_at": check.due.check_at}
            updates.append(UpdateOne(unchanged, {"$set": {"check_at": check.check_at, **woken}}))
        await self._table.update_each(updates)

    async def backlogs(self) -> list[str]:
        """Name the backlogs that hold a run, in all organisations."""
        return await self._table.unjournaled.distinct("backlog", {"backlog": {"$gt": ""}})

    async def oldest_in(self, backlog: str, limit: int) -> list[str]:
        """List the runs at the front of a backlog."""
        oldest = self._table.unjournaled.find(
            {"backlog": backlog}, {"_id": 1}, sort=[("order", 1)], limit=limit
        )
        return [run["_id"] for run in await oldest.to_list(None)]

    async def claim(self, backlog: str, runs: Sequence[str]) -> list[Document]:
        """Take runs out of a backlog, and give the summaries of those that no other replica took.

        They come in order of arrival, in which their passes then queue under a memory key.
        """
        table, ids, token = self._table.unjournaled, {"$in": list(runs)}, secrets.token_hex(8)
        claim = {"status": "running", "admitter": token} | self._starting()
        await table.update_many(
            {"_id": ids, "backlog": backlog}, {"$set": claim, "$unset": {"backlog": ""}}
        )
        claimed = await table.find({"_id": ids, "admitter": token}).to_list(None)
        return sorted(claimed, key=lambda run: run["order"])

    async def drop_from_backlog(self, org: str, workflow: str, before: int, limit: int) -> bool:
        """Unqueue a batch of the runs of generations `before` this one. False if none was left."""
        runs = self._table.latest(org)
        query = {"backlog": {"$eq": backlog_of(org, workflow), "$gt": ""}}
        query |= before_generation(before)
        if found := await runs.find(query, {"_id": 1}, sort=[("order", 1)], limit=limit):
            ids = [run["_id"] for run in found]
            await runs.update_all({"_id": {"$in": ids}}, {"$unset": {"backlog": ""}})
        return bool(found)

    async def count_running(self, org: str, workflow: str) -> int:
        """Count the runs that take a place under the workflow's cap.

        One that waits out an outage keeps its place, or the whole backlog would start and wait too.
        """
        running = {"org": org, "workflow": workflow, "status": "running"}
        query = {"$or": [running, {"outage_backlog": backlog_of(org, workflow)}]}
        return await self._table.unjournaled.count_documents(query)

    async def count_active(self, org: str, workflow: str, up_to: int) -> int:
        """Count the runs that are running, or waiting for their turn under a memory key."""
        running = {"org": org, "workflow": workflow, "status": "running"}
        query = {"$or": [running, {"memory_backlog": backlog_of(org, workflow)}]}
        return await self._table.unjournaled.count_documents(query, limit=up_to)

    async def count_queued(self, backlog: str, up_to: int) -> int:
        """Count the runs that wait to start, or for their turn in a conversation or memory."""
        query = {"$or": [{field: backlog} for field in _BACKLOGS]}
        return await self._table.unjournaled.count_documents(query, limit=up_to)

    async def count_unfinished(self, org: str, workflow: str, generation: int) -> tuple[int, int]:
        """Count the runs of published versions that have yet to begin, and those under way."""
        runs, own = self._table.latest(org), {"workflow": workflow}
        # An index counts the queued ones, which may be many. A draft's run is so only briefly.
        queued = await runs.count(own | {"status": "queued"})
        begun = {"status": {"$in": ["running", "waiting"]}, "version": {"$ne": None}}
        return queued, await runs.count(own | begun | since_generation(generation))

    async def backlog_sizes(self) -> dict[tuple[str, ...], int]:
        """Count the queued runs by organisation and workflow."""
        sizes = Counter[tuple[str, ...]]()
        for field in _BACKLOGS:
            steps: list[Document] = [
                {"$match": {field: {"$gt": ""}}},
                {"$sortByCount": f"${field}"},
            ]
            async for each in self._table.unjournaled.aggregate(steps):
                sizes[parts_of(each["_id"])[:2]] += each["count"]
        return sizes

    def _starting(self) -> Document:
        """Mark a run as sent on its way, so that the sweeper starts it if that fails."""
        now = time.time()
        return {"check_at": now + self._check_seconds, "waits": {Queue.STARTS: now}}
