"""Create, update and read the summaries of runs."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pydantic_core import to_json
from pymongo import IndexModel, UpdateOne

from sabar.contracts.conversations import ConversationRef
from sabar.contracts.failures import SabarError
from sabar.contracts.forks import Fork
from sabar.contracts.messages import StartRun, WakeRun
from sabar.contracts.pages import Page
from sabar.contracts.runs import ENDED, RunError, RunStatus, RunSummary
from sabar.engine.machine.sizes import rough_size
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import result_of
from sabar.runtime.finding.listings import Listings
from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.blobs import INLINE_BYTES, WEIGHED_CHARS, Blobs, inline_size
from sabar.runtime.storage.database import Database, Document, stamped
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.summaries.erasure import ErasureMarks
from sabar.runtime.storage.summaries.families import RunFamilies
from sabar.runtime.storage.summaries.filters import UNFINISHED, any_of
from sabar.runtime.storage.summaries.generations import RunGenerations
from sabar.runtime.storage.summaries.held import HELD_INDEX, HeldRuns, held_field, held_on
from sabar.runtime.storage.summaries.ids import in_time_order
from sabar.runtime.storage.summaries.outages import (
    OUTAGE_FIELDS,
    OUTAGE_INDEXES,
    OutageWaits,
    outage_fields,
)
from sabar.runtime.storage.summaries.received import (
    RECEIVED_INDEX,
    ReceivedMessages,
    received_field,
)
from sabar.runtime.storage.summaries.replacements import REPLACEMENT_INDEXES, RunReplacements
from sabar.runtime.storage.summaries.rollups.store import Rollups
from sabar.runtime.storage.summaries.scheduled import ScheduledRuns
from sabar.runtime.storage.summaries.scheduling import INDEXES, RunScheduling
from sabar.runtime.storage.summaries.search import RunSearch
from sabar.runtime.storage.summaries.search_index import SearchIndex
from sabar.runtime.storage.summaries.statistics import RunStatistics
from sabar.runtime.storage.summaries.turns import Turns

_LIGHT = {"start": 0, "said": 0, "reply": 0, "files": 0, "terms": 0}
_SMALL = INLINE_BYTES // 8
"""An event under this size is not in a blob, however much its JSON escapes."""
_OF_FORKS = ("forked_from.run", "fork_thread")


class Summaries:
    """The store of run summaries. Its public attributes hold the queries for each special job."""

    def __init__(
        self,
        database: Database,
        blobs: Blobs,
        check_seconds: float,
        first_release: FirstRelease,
        listings: Listings,
    ) -> None:
        self._table = table = database.table("runs")
        self.scheduling = RunScheduling(table, check_seconds)
        self.scheduled = ScheduledRuns(table)
        self.held = HeldRuns(table)
        self.outages = OutageWaits(table)
        self.received = ReceivedMessages(table)
        self.turns = Turns(table)
        self.replacements = RunReplacements(table, self.scheduling, self.turns)
        self.families = RunFamilies(table)
        self.generations = RunGenerations(table)
        self.erasure = ErasureMarks(table)
        self.search = RunSearch(table, _summary)
        self.index = SearchIndex(table, listings)
        self.rollups = Rollups(database, first_release)
        self.statistics = RunStatistics(self.rollups)
        self._blobs = blobs
        self._check_seconds = check_seconds
        self._inserts = Batcher(self._table.insert_each)
        self._updates = Batcher(self._table.update_each)
        self._written = Batcher(self._as_written)
        self._answers = Batcher(self._have_answered)

    async def prepare(self) -> None:
        filters = ((), ("workflow",), ("status",), ("workflow", "status"))
        await self._table.unscoped.create_indexes(
            [
                *(IndexModel(["org", *fields, "order"]) for fields in filters),
                IndexModel(["parent", "status"], partialFilterExpression={"parent": {"$gt": ""}}),
                *(
                    IndexModel([by, "order"], partialFilterExpression={by: {"$gt": ""}})
                    for by in _OF_FORKS
                ),
                *INDEXES,
                HELD_INDEX,
                *OUTAGE_INDEXES,
                RECEIVED_INDEX,
                *REPLACEMENT_INDEXES,
                IndexModel(["erase_at"], sparse=True),
                IndexModel(["files"], partialFilterExpression={"files": {"$gt": ""}}),
            ]
        )

    async def create(self, start: StartRun, *, bulk: bool, more: Document | None = None) -> bool:
        """Store a new run. False if it exists, or another has the turn that `more` gives it."""
        origin = start.origin
        packed = await self._blobs.pack(start.org, start.run, to_json(start, by_alias=False))
        files = [each["file"] for each in origin.event.get("attachments", ())]
        listing = await self.index.first_fields(start.org, origin)
        document = {
            "_id": start.run,
            "created_at": time.time(),
            "order": in_time_order(),
            "workflow": origin.workflow,
            "version": origin.version,
            "status": "queued",
            "seq": 0,
            "trace_id": origin.trace_id,
            "start": packed,
            **({"generation": origin.generation} if origin.generation else {}),
            **({"files": files} if files else {}),
            **received_field(start),
            **listing,
            **(more or {}),
            **({"parent": origin.ancestors[-1].run} if origin.ancestors else {}),
            **({"evaluation": origin.trial.evaluation} if origin.trial else {}),
            **self.scheduling.initial_fields(start.org, origin.workflow, bulk=bulk),
        }
        created = await self._inserts.submit(stamped(start.org, document), inline_size(packed))
        if not created:
            await self._blobs.discard(packed)
        return created

    async def create_fork(self, start: StartRun, fork: Fork, files: Sequence[str]) -> bool:
        """Store a fork that holds these files and has yet to copy what else it inherits."""
        more: Document = {"forked_from": fork.point.model_dump(), "inheriting": True}
        if files:
            more["files"] = list(files)
        if fork.turn:
            thread = ConversationRef(
                workflow=start.origin.workflow, conversation=fork.turn.conversation
            )
            more["fork_thread"] = thread.key
        return await self.create(start, bulk=False, more=more)

    async def is_inheriting(self, org: str, run: str) -> bool:
        """Whether a fork has yet to copy its masks and its workspace from its source."""
        return bool(await self._table.of(org).count({"_id": run, "inheriting": True}))

    async def end_inheriting(self, org: str, run: str) -> None:
        await self._table.of(org).update_all({"_id": run}, {"$unset": {"inheriting": ""}})

    def can_lag(self, before: RunState, state: RunState) -> bool:
        """Whether the update can be skipped, as a young run only went from one call to the next.

        The sweeper is still to look at it, and wakes it if the calls in its summary are long gone.
        """
        young = time.time() - (state.started_at or 0) < self._check_seconds / 4
        return young and _only_calls(before) and _only_calls(state)

    async def advance(self, head: Head) -> None:
        """Bring a summary up to its run's state. A slower replica's older view changes nothing."""
        state = head.state
        error = RunError.of(state.failure)
        changes, dropped = self.scheduling.changed_fields(state)
        changes |= {
            "seq": head.seq,
            "changed_at": time.time(),
            "status": state.shown_status,
            "usage": state.usage.model_dump(),
            "error": error.model_dump() if error else None,
            "ended_at": state.ended_at,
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
        if held := held_field(state):
            changes["held"] = held
        else:
            dropped.append("held")
        changes |= (outages := outage_fields(state))
        dropped += (name for name in OUTAGE_FIELDS if name not in outages)
        dropped += ["start"] if state.origin else []
        dropped += (name for name, holds in flags.items() if not holds)
        query = {"_id": state.run, "org": state.org, "seq": {"$lte": head.seq}}
        update = UpdateOne(query, {"$set": changes, "$unset": dict.fromkeys(dropped, "")})
        large = await self._large_start(state)
        await self._updates.submit(update, inline_size(changes.get("reply", "")))
        if outages:
            self.outages.grew.set()
        if large:
            await self._blobs.discard(large["start"])

    async def _large_start(self, state: RunState) -> Document | None:
        """The summary, if it names a blob with the start message that the log now has too."""
        origin = state.origin
        if not origin:
            return None
        if not (origin.fork or origin.history or rough_size(origin.event, _SMALL) >= _SMALL):
            return None
        query = {"_id": state.run, "start.blob": {"$exists": True}}
        return await self._table.of(state.org).get(query, {"start": 1})

    async def start_of(self, document: Document) -> StartRun:
        """Read the start message out of the summary of a run that has not begun."""
        content = await self._blobs.unpack(document["org"], document["start"])
        return StartRun.model_validate_json(content)

    async def opening_of(self, document: Document) -> StartRun | WakeRun:
        """Give the message that starts an admitted run.

        For a large start it is a wake, so that the start is read only once there is memory for it.
        """
        if isinstance(start := document.get("start"), str) and len(start) <= WEIGHED_CHARS:
            return await self.start_of(document)
        return WakeRun(org=document["org"], run=document["_id"])

    async def stored_start(self, org: str, run: str) -> StartRun | None:
        document = await self._table.of(org).get({"_id": run, "start": {"$exists": True}})
        with suppress(SabarError):  # The run has just begun, and its blob has gone.
            return await self.start_of(document) if document else None
        return None

    async def has_answered(self, org: str, run: str) -> bool:
        """Whether it has ended, has a response for its webhook, or waits for someone outside."""
        return await self._answers.submit((org, run))

    async def _have_answered(self, runs: Sequence[tuple[str, str]]) -> list[bool]:
        query = {
            "_id": {"$in": [run for _, run in runs]},
            "$or": [{"status": {"$in": list(ENDED)}}, {"responded": True}],
        }
        found = await self._table.unscoped.find(query, {"org": 1}).to_list(None)
        answered = {(each["org"], each["_id"]) for each in found}
        return [run in answered for run in runs]

    async def exists(self, org: str, run: str) -> bool:
        """Whether the run has been durably stored. An erased one counts while its marker stays."""
        return bool(await self._table.of(org).count({"_id": run}))

    async def is_written(self, org: str, run: str, trace_id: str | None = None) -> bool:
        """Like `exists`, but it also sees a write that is not durable yet.

        With `trace_id`, another run under the same id does not count.
        """
        found = await self._written.submit(run)
        return found.get("org") == org and trace_id in (None, found.get("trace_id"))

    async def _as_written(self, runs: Sequence[str]) -> list[Document]:
        query = {"_id": {"$in": list(runs)}}
        found = await self._table.unjournaled.find(query, ["org", "trace_id"]).to_list(None)
        by_id = {each["_id"]: each for each in found}
        return [by_id.get(run, {}) for run in runs]

    async def statuses(self, org: str, runs: Iterable[str]) -> dict[str, RunStatus]:
        """Give the status of each of these runs that exists."""
        found = await self._table.of(org).find({"_id": {"$in": list(runs)}}, {"status": 1})
        return {run["_id"]: run["status"] for run in found}

    async def any_unfinished(self, org: str, runs: Sequence[str]) -> str | None:
        """Give one of these runs that has not ended."""
        query = {"_id": {"$in": list(runs)}} | UNFINISHED
        found = await self._table.latest(org).get(query, {"_id": 1})
        return found["_id"] if found else None

    async def get(self, org: str, run: str) -> RunSummary:
        document = await self._table.of(org).get({"_id": run, "erased": None}, _LIGHT)
        if document is None:
            raise SabarError("not_found", f"There is no run '{run}'")
        return _summary(document)

    async def forks_of(self, org: str, run: str, after: str | None, limit: int) -> Page[RunSummary]:
        return await self._page(org, {"forked_from.run": any_of([run])}, after, limit)

    async def _page(
        self, org: str, query: Document, after: str | None, limit: int
    ) -> Page[RunSummary]:
        documents, cursor = await self._table.of(org).page(
            query | {"erased": None}, _LIGHT, by="order", after=after, limit=limit, descending=True
        )
        return Page(items=[_summary(document) for document in documents], next=cursor)


def _only_calls(state: RunState) -> bool:
    if state.status != "running" or state.response or state.posts:
        return False
    return all(step.queue and step.timer is None for step in state.running)


def _summary(document: Document) -> RunSummary:
    derived = {"id": document["_id"], "awaited_connections": held_on(document)}
    return RunSummary.model_validate(document | derived)
