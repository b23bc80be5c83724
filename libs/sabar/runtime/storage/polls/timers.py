"""When each published poll trigger is next due, who is polling it, and how its last poll went.

The timers are part of `published` in the workflow's document. So each new version replaces them in
the same write, is polled at once, and ends the leases of the version before.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass
from secrets import token_hex

from pymongo import UpdateOne

from sabar.blocks.triggers.poll import PollTrigger
from sabar.contracts.polls import PollError, PollStatus
from sabar.engine.definition.plan import Plan
from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.database import Document, Table

_OVERDUE_SECONDS = 60
_TIMERS = "published.polls"
_LEASED_FIELDS = ("org", "name", "generation", "published.version", "published.definition", _TIMERS)


def new_poll_timers(plan: Plan, now: float) -> list[Document]:
    """The timers that a version is published with."""
    return [
        {"node": node, "type": plan.nodes[node].node.type, "due": now}
        for node, block in plan.triggers.items()
        if isinstance(block, PollTrigger) and block.polls()
    ]


def poll_statuses(workflow: Document, now: float) -> dict[str, PollStatus]:
    """By node, for the published version."""
    statuses = {}
    for timer in workflow.get("published", {}).get("polls", ()):
        fields = timer | {"next_at": timer["due"]}
        if timer["due"] < now - _OVERDUE_SECONDS:
            message = (
                "No poll has run when it was due. Check that a tool executor of the `network` "
                "pool is running, and has every plug-in that this workflow uses"
            )
            fields["error"] = PollError(code="not_polled", message=message)
        statuses[timer["node"]] = PollStatus.model_validate(fields)
    return statuses


async def retry_failing_polls(workflows: Table, org: str, connection: str) -> None:
    """End the pause of the failing polls in workflows that use a connection, which has changed."""
    failing = {"failures": {"$gt": 0}, "holder": None}
    await workflows.unjournaled.update_many(
        {"org": org, "published.uses.connections": connection, _TIMERS: {"$elemMatch": failing}},
        # The pauses start short again, in case the first try still reads the old connection.
        {"$set": {f"{_TIMERS}.$[each].due": time.time(), f"{_TIMERS}.$[each].failures": 1}},
        array_filters=[{f"each.{name}": value for name, value in failing.items()}],
    )


@dataclass(frozen=True)
class PollLease:
    """The right to poll one node, until it is released or no longer renewed."""

    workflow: Document
    node: str
    holder: str
    was_due: float
    failures: int
    type: str


class PollTimers:
    def __init__(self, workflows: Table, lease_seconds: float) -> None:
        self._workflows = workflows
        self.lease_seconds = lease_seconds
        self._releases = Batcher(workflows.update_each)

    async def prepare(self) -> None:
        await self._workflows.unscoped.create_index(f"{_TIMERS}.due", sparse=True)

    async def claim(
        self, types: Collection[str], avoid: Collection[str], most: int
    ) -> list[PollLease]:
        """Lease due triggers of these types, unless their definition is one to avoid."""
        now, table = time.time(), self._workflows.unjournaled
        due = {"$elemMatch": {"due": {"$lte": now}, "type": {"$in": list(types)}}}
        query = {_TIMERS: due, "published.definition": {"$nin": list(avoid)}}
        found = table.find(query, _LEASED_FIELDS, sort=[(f"{_TIMERS}.due", 1)], limit=most)
        leases = [
            _lease(workflow, each)
            for workflow in await found.to_list(None)
            for each in workflow["published"]["polls"]
            if each["due"] <= now and each["type"] in types
        ][:most]
        if not leases:
            return []
        claims = [_claim(lease, now + self.lease_seconds) for lease in leases]
        if (await table.bulk_write(claims, ordered=False)).matched_count == len(leases):
            return leases
        # Another replica took some, or a new version replaced them.
        ids = [lease.workflow["_id"] for lease in leases]
        holders = await table.distinct(f"{_TIMERS}.holder", {"_id": {"$in": ids}})
        return [lease for lease in leases if lease.holder in holders]

    async def renew(self, lease: PollLease) -> bool:
        """False if the lease is lost."""
        change = _change({"due": time.time() + self.lease_seconds})
        result = await self._workflows.unjournaled.update_one(_held(lease), change)
        return result.matched_count > 0

    async def release(self, lease: PollLease, due: float, status: Document) -> None:
        """`status` holds the fields of `PollStatus` that have changed."""
        change = _change(status | {"holder": None, "due": due})
        await self._releases.submit(UpdateOne(_held(lease), change, hint="_id_"))


def _lease(workflow: Document, timer: Document) -> PollLease:
    failures = timer.get("failures", 0)
    return PollLease(workflow, timer["node"], token_hex(8), timer["due"], failures, timer["type"])


def _claim(lease: PollLease, until: float) -> UpdateOne:
    unchanged = {
        "_id": lease.workflow["_id"],
        _TIMERS: {"$elemMatch": {"node": lease.node, "due": lease.was_due}},
    }
    # Without the hint, MongoDB would weigh the index of due times for each of these.
    return UpdateOne(unchanged, _change({"holder": lease.holder, "due": until}), hint="_id_")


def _held(lease: PollLease) -> Document:
    return {"_id": lease.workflow["_id"], f"{_TIMERS}.holder": lease.holder}


def _change(fields: Document) -> Document:
    return {"$set": {f"{_TIMERS}.$.{name}": value for name, value in fields.items()}}
