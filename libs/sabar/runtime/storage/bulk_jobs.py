"""Bulk jobs, and one item for each run of a job. An item holds none of its run's text."""

import secrets
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import Field
from pymongo import IndexModel, ReturnDocument, UpdateOne

from sabar.contracts.access import Actor
from sabar.contracts.base import Contract
from sabar.contracts.bulk import BulkAction, BulkJob, BulkStatus, SkippedRun, SkipReason
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.replacements import Skipped
from sabar.contracts.run_filters import RunFilter
from sabar.contracts.runs import RunSummary
from sabar.runtime.storage.database import Database, Document, stamped
from sabar.runtime.storage.summaries import in_time_order, order_at
from sabar.runtime.storage.tombstones import since_generation

_KEPT = timedelta(days=30)
_MOST_REASONS = 20
_LIGHT = {"versions": 0}


class FixedVersion(Contract):
    """A workflow's published version when a job was asked for."""

    workflow: str
    version: int
    definition: str
    generation: int


class StoredJob(Contract):
    id: str
    org: str
    action: BulkAction
    filter: RunFilter
    latest: bool
    generation: int
    """That of the filter's workflow. A limited key sees no job of an earlier one."""
    first_generation: int
    """The first whose runs its maker may see."""
    versions: tuple[FixedVersion, ...] = ()
    version: int | None = None
    created_by: Actor
    created_at: float
    matched: int
    status: BulkStatus = "running"
    searches_done: int = 0
    cursor: str | None = None
    """With `searches_done`, how far the listing of its runs has come."""
    waiting: Literal["paused", "busy"] | None = None
    done: int = 0
    skipped: int = 0
    ended_at: float | None = None
    holder: str = Field("", exclude=True)

    @property
    def view(self) -> BulkJob:
        return BulkJob.model_validate(self, from_attributes=True)


def _expiry_of(job: StoredJob) -> datetime:
    return datetime.fromtimestamp(job.created_at, UTC) + _KEPT


class BulkJobs:
    """A job has a `due_at` until it ends. Whoever moves that on has the job until then."""

    def __init__(self, database: Database) -> None:
        self._jobs = database.table("bulk_jobs")
        self._items = database.table("bulk_items")

    async def prepare(self) -> None:
        expiry = IndexModel(["expires_at"], expireAfterSeconds=0)
        await self._jobs.unscoped.create_indexes(
            [IndexModel(["org", "order"]), IndexModel(["due_at"], sparse=True), expiry]
        )
        await self._items.unscoped.create_indexes(
            [
                IndexModel(["job", "outcome", "org", "workflow", "order"]),
                IndexModel(["job", "order"], partialFilterExpression={"outcome": "skipped"}),
                expiry,
            ]
        )

    async def create(self, job: StoredJob) -> bool:
        """False if it exists already."""
        document = job.model_dump(mode="json")
        document |= {"_id": job.id, "order": in_time_order(), "due_at": 0}
        document["expires_at"] = _expiry_of(job)
        return await self._jobs.of(job.org).insert(document | {"workflow": job.filter.workflow})

    async def find(self, org: str, id_: str) -> StoredJob | None:
        found = await self._jobs.of(org).get({"_id": id_}, _LIGHT)
        return StoredJob.model_validate(found) if found else None

    async def get(self, org: str, id_: str) -> StoredJob:
        if job := await self.find(org, id_):
            return job
        raise SabarError("not_found", f"There is no bulk job '{id_}'")

    async def page(
        self, org: str, workflow: str | None, first_generation: int, after: str | None, limit: int
    ) -> Page[BulkJob]:
        query = ({"workflow": workflow} if workflow else {}) | since_generation(first_generation)
        found, cursor = await self._jobs.of(org).page(
            query, _LIGHT, by="order", after=after, limit=limit, descending=True
        )
        return Page(items=[StoredJob.model_validate(each).view for each in found], next=cursor)

    async def ask_to_stop(self, org: str, id_: str) -> bool:
        """False if it has ended or is stopping already."""
        query = {"_id": id_, "status": "running"}
        return await self._jobs.of(org).update(query, {"$set": {"status": "stopping"}}) is not None

    async def next_due(self) -> float | None:
        """When the first unfinished job of any organisation can be taken."""
        found = await self._jobs.unjournaled.find_one(
            {"due_at": {"$gte": 0}}, {"due_at": 1}, sort=[("due_at", 1)]
        )
        return found["due_at"] if found else None

    async def take(self, seconds: float) -> StoredJob | None:
        """Take the job that has waited longest."""
        now = time.time()
        found = await self._jobs.unjournaled.find_one_and_update(
            {"due_at": {"$lte": now}},
            {"$set": {"due_at": now + seconds, "holder": secrets.token_hex(8)}},
            sort=[("due_at", 1)],
            return_document=ReturnDocument.AFTER,
        )
        return StoredJob.model_validate(found) if found else None

    async def release(self, job: StoredJob, seconds: float, **progress: object) -> None:
        """Note a job's progress and when to go on, unless another replica has taken it over."""
        change = {"$set": {**progress, "due_at": time.time() + seconds}}
        await self._jobs.of(job.org).update_all({"_id": job.id, "holder": job.holder}, change)

    async def end(self, job: StoredJob, status: BulkStatus, *, listed: bool) -> None:
        """Count again, as a crash may have come between an item's outcome and its job's count."""
        items, own = self._items.of(job.org), {"job": job.id}
        fields: Document = {"status": status, "waiting": None, "ended_at": time.time()}
        fields |= {each: await items.count(own | {"outcome": each}) for each in ("done", "skipped")}
        fields |= {"matched": await items.count(own)} if listed else {}
        change = {"$set": fields, "$unset": {"due_at": ""}}
        await self._jobs.of(job.org).update_all({"_id": job.id, "ended_at": None}, change)

    async def add_items(self, job: StoredJob, runs: Sequence[RunSummary]) -> None:
        """Safe to repeat."""
        items = (
            {
                "_id": f"{job.id}/{run.id}",
                "job": job.id,
                "run": run.id,
                "workflow": run.workflow,
                "order": order_at(run.created_at.timestamp()) + run.id,
                "outcome": "pending",
                # A day after its job, which must never find its list cut short.
                "expires_at": _expiry_of(job) + timedelta(days=1),
            }
            for run in runs
        )
        await self._items.insert_each([stamped(job.org, item) for item in items])

    async def count_items(self, job: StoredJob) -> int:
        return await self._items.of(job.org).count({"job": job.id})

    async def pending_workflows(self, job: StoredJob) -> list[str]:
        query = {"job": job.id, "outcome": "pending"}
        return await self._items.latest(job.org).distinct("workflow", query)

    async def pending(
        self, job: StoredJob, workflow: str, limit: int, *, newest_first: bool
    ) -> list[str]:
        query = {"job": job.id, "outcome": "pending", "workflow": workflow}
        order = [("order", -1 if newest_first else 1)]
        found = await self._items.latest(job.org).find(query, {"run": 1}, sort=order, limit=limit)
        return [item["run"] for item in found]

    async def record(self, job: StoredJob, outcomes: Mapping[str, Skipped | None]) -> None:
        """Store, by run, why each was skipped, or None for one that is done."""
        updates: dict[str, list[UpdateOne]] = {"done": [], "skipped": []}
        for run, why in outcomes.items():
            outcome = "skipped" if why else "done"
            reason = (
                {"code": why.reason, "message": why.cause, "related_run": why.run} if why else {}
            )
            query = {"_id": f"{job.id}/{run}", "outcome": "pending"}
            updates[outcome].append(UpdateOne(query, {"$set": {"outcome": outcome, **reason}}))
        counts = {
            outcome: (await self._items.unscoped.bulk_write(each, ordered=False)).modified_count
            for outcome, each in updates.items()
            if each
        }
        if counts:
            query = {"_id": job.id}
            await self._jobs.latest(job.org).update_all(
                query | {"ended_at": None}, {"$inc": counts}
            )

    async def skipped(self, job: StoredJob, after: str | None, limit: int) -> Page[SkippedRun]:
        found, cursor = await self._items.of(job.org).page(
            {"job": job.id, "outcome": "skipped"}, None, by="order", after=after, limit=limit
        )
        return Page(items=[SkippedRun.model_validate(each) for each in found], next=cursor)

    async def reasons(self, job: StoredJob) -> tuple[SkipReason, ...]:
        figures = {"_id": {"code": "$code", "message": "$message"}, "count": {"$sum": 1}}
        query = {"job": job.id, "outcome": "skipped"}
        groups = await self._items.of(job.org).group(query, figures | {"example": {"$min": "$run"}})
        reasons = (SkipReason.model_validate(each | each["_id"]) for each in groups or ())
        return tuple(sorted(reasons, key=lambda each: (-each.count, each.message))[:_MOST_REASONS])
