"""One document per run: proof that it was accepted, and an index over its log."""

import hashlib
import secrets
import time
from collections.abc import Sequence

from pydantic_core import to_json
from pymongo import IndexModel, UpdateOne

from sabar.contracts.failures import SabarError
from sabar.contracts.messages import StartRun
from sabar.contracts.pages import Page
from sabar.contracts.runs import ENDED, RunError, RunStatus, RunSummary
from sabar.contracts.subjects import Queue
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import result_of
from sabar.runtime.storage.backlogs import QUEUED_IN, backlog_of
from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.database import Database, Document, stamped
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.tombstones import since_generation

_LIGHT = {"start": 0, "said": 0, "reply": 0, "files": 0}
_OF_FORKS = ("forked_from.run", "fork_thread")


def new_run_id(*identity: str) -> str:
    """With an identity, the same id each time: the unique key then absorbs repeated deliveries."""
    if identity:
        return f"run_{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"
    return f"run_{in_time_order()}"


def in_time_order() -> str:
    return f"{order_at(time.time())}{secrets.token_hex(9)}"


def order_at(moment: float) -> str:
    """Sorts after every `in_time_order` from before that moment."""
    return f"{int(moment * 1e6):014x}"


class Summaries:
    """Beside what the API shows, an unfinished run has either a `backlog` or a `check_at`."""

    def __init__(self, database: Database, blobs: Blobs, check_seconds: float) -> None:
        self.table = database.table("runs")
        self._blobs = blobs
        self._check_seconds = check_seconds
        self._inserts = Batcher(self.table.insert_each)
        self._updates = Batcher(self.table.update_each)
        self._answers = Batcher(self._have_answered)

    async def prepare(self) -> None:
        filters = ((), ("workflow",), ("status",), ("workflow", "status"))
        await self.table.unscoped.create_indexes(
            [
                *(IndexModel(["org", *fields, "order"]) for fields in filters),
                IndexModel(["parent", "status"], partialFilterExpression={"parent": {"$gt": ""}}),
                *(
                    IndexModel([by, "order"], partialFilterExpression={by: {"$gt": ""}})
                    for by in (*_OF_FORKS, *QUEUED_IN)
                ),
                IndexModel(["check_at"], sparse=True),
                IndexModel(["erase_at"], sparse=True),
                IndexModel(["files"], partialFilterExpression={"files": {"$gt": ""}}),
            ]
        )

    async def create(self, start: StartRun, *, bulk: bool, more: Document | None = None) -> bool:
        """False if the run already exists, or another has the turn that `more` gives it."""
        now, origin = time.time(), start.origin
        packed = await self._blobs.pack(start.org, start.run, start.model_dump_json().encode())
        files = [each["file"] for each in origin.event.get("attachments", ())]
        document = {
            "_id": start.run,
            "order": in_time_order(),
            "workflow": origin.workflow,
            "version": origin.version,
            "status": "queued",
            "seq": 0,
            "trace_id": origin.trace_id,
            "created_at": now,
            "start": packed,
            **({"generation": origin.generation} if origin.generation else {}),
            **({"files": files} if files else {}),
            **(more or {}),
            **({"parent": origin.ancestors[-1].run} if origin.ancestors else {}),
            **({"evaluation": origin.trial.evaluation} if origin.trial else {}),
            **({"backlog": backlog_of(start.org, origin.workflow)} if bulk else self.starting(now)),
        }
        created = await self._inserts.submit(stamped(start.org, document))
        if not created:
            await self._blobs.discard(packed)
        return created

    def starting(self, now: float) -> Document:
        """Marks a run as sent on its way, so that the sweeper starts it if that fails."""
        return {"check_at": now + self._check_seconds, "waits": {Queue.STARTS: now}}

    def can_lag(self, before: RunState, state: RunState) -> bool:
        """Whether a young run has only gone from one call to the next.

        The sweeper is still to look at it, and wakes it if the calls in its summary are long gone.
        """
        young = time.time() - (state.started_at or 0) < self._check_seconds / 4
        return young and _only_calls(before) and _only_calls(state)

    async def advance(self, head: Head) -> None:
        """Never backwards: a slower replica's older view matches nothing."""
        state = head.state
        error = RunError.of(state.failure)
        changes: Document = {
            "seq": head.seq,
            "status": state.shown_status,
            "usage": state.usage.model_dump(),
            "error": error.model_dump() if error else None,
            "ended_at": state.ended_at,
            "waits": state.waits,
            "wake_at": state.wake_at,
        }
        outside = state.awaits_outside
        flags = {
            "responded": outside or state.response,
            "awaits_person": outside and state.awaits_person,
            "posted": state.posts,
        }
        changes |= {name: True for name, holds in flags.items() if holds}
        if state.status == "succeeded" and state.origin and state.origin.turn:
            reply = to_json(result_of(state).last_output)
            changes["reply"] = await self._blobs.pack(state.org, state.run, reply)
        dropped = ["backlog", "woken_at", *(["start"] if state.origin else [])]
        dropped += (name for name, holds in flags.items() if not holds)
        if state.origin and state.awaits_memory:
            changes["memory_backlog"] = backlog_of(state.org, state.origin.workflow)
        else:
            dropped.append("memory_backlog")
        checks = [state.wake_at, time.time() + self._check_seconds if state.waits else None]
        if due := [check for check in checks if check is not None]:
            changes["check_at"] = min(due)
        else:
            dropped.append("check_at")
        query = {"_id": state.run, "org": state.org, "seq": {"$lte": head.seq}}
        update = UpdateOne(query, {"$set": changes, "$unset": dict.fromkeys(dropped, "")})
        await self._updates.submit(update)

    async def start_of(self, document: Document) -> StartRun:
        content = await self._blobs.unpack(document["org"], document["start"])
        return StartRun.model_validate_json(content)

    async def stored_start(self, org: str, run: str) -> StartRun | None:
        document = await self.table.of(org).get({"_id": run, "start": {"$exists": True}})
        return await self.start_of(document) if document else None

    async def has_answered(self, org: str, run: str) -> bool:
        """Whether it has ended, has a response for its webhook, or waits for someone outside."""
        return await self._answers.submit((org, run))

    async def _have_answered(self, runs: Sequence[tuple[str, str]]) -> list[bool]:
        query = {
            "_id": {"$in": [run for _, run in runs]},
            "$or": [{"status": {"$in": list(ENDED)}}, {"responded": True}],
        }
        found = await self.table.unscoped.find(query, {"org": 1}).to_list(None)
        answered = {(each["org"], each["_id"]) for each in found}
        return [run in answered for run in runs]

    async def unfinished_children(self, org: str, run: str) -> list[str]:
        query = {"parent": run, "status": {"$nin": list(ENDED)}}
        return [child["_id"] for child in await self.table.latest(org).find(query, {"_id": 1})]

    async def get(self, org: str, run: str) -> RunSummary:
        document = await self.table.of(org).get({"_id": run, "erased": None}, _LIGHT)
        if document is None:
            raise SabarError("not_found", f"There is no run '{run}'")
        return _summary(document)

    async def page(
        self,
        org: str,
        workflow: str | None,
        status: RunStatus | None,
        after: str | None,
        limit: int,
        first_generation: int = 0,
    ) -> Page[RunSummary]:
        query = {k: value for k, value in (("workflow", workflow), ("status", status)) if value}
        return await self.listed(org, query | since_generation(first_generation), after, limit)

    async def listed(
        self, org: str, query: Document, after: str | None, limit: int
    ) -> Page[RunSummary]:
        documents, cursor = await self.table.of(org).page(
            query | {"erased": None}, _LIGHT, by="order", after=after, limit=limit, descending=True
        )
        return Page(items=[_summary(document) for document in documents], next=cursor)


def _only_calls(state: RunState) -> bool:
    if state.status != "running" or state.response or state.posts:
        return False
    return all(step.queue and step.timer is None for step in state.running)


def _summary(document: Document) -> RunSummary:
    return RunSummary.model_validate({**document, "id": document["_id"]})
