"""When each published poll trigger is next due, who is polling it, and how its last poll went.

The timers are part of `published` in the workflow's document. So each new version replaces them in
the same write, is polled at once, and ends the leases of the version before.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass
from secrets import token_hex

from pymongo import ReturnDocument

from sabar.blocks.triggers.poll import PollTrigger
from sabar.contracts.polls import PollError, PollStatus
from sabar.engine.definition.plan import Plan
from sabar.runtime.storage.database import Document, Table

_OVERDUE_SECONDS = 60
_TIMERS = "published.polls"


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


@dataclass(frozen=True)
class PollLease:
    """The right to poll one node, until it is released or no longer renewed."""

    workflow: Document
    node: str
    holder: str
    was_due: float
    failures: int
    type: str = ""


class PollTimers:
    def __init__(self, workflows: Table, lease_seconds: float) -> None:
        self._workflows = workflows
        self.lease_seconds = lease_seconds

    async def prepare(self) -> None:
        await self._workflows.unscoped.create_index(f"{_TIMERS}.due", sparse=True)

    async def claim(self, types: Collection[str], avoid: Collection[str]) -> PollLease | None:
        """Lease a due trigger of one of these types, unless its definition is one to avoid."""
        now, holder = time.time(), token_hex(8)
        due = {"$elemMatch": {"due": {"$lte": now}, "type": {"$in": list(types)}}}
        workflow = await self._workflows.unjournaled.find_one_and_update(
            {_TIMERS: due, "published.definition": {"$nin": list(avoid)}},
            _change({"holder": holder, "due": now + self.lease_seconds}),
            {"draft": 0},
            sort=[(f"{_TIMERS}.due", 1)],
            return_document=ReturnDocument.BEFORE,
        )
        if workflow is None:
            return None
        # MongoDB changed the first that matched.
        timers = workflow["published"]["polls"]
        timer = next(each for each in timers if each["due"] <= now and each["type"] in types)
        failures = timer.get("failures", 0)
        return PollLease(workflow, timer["node"], holder, timer["due"], failures, timer["type"])

    async def renew(self, lease: PollLease) -> bool:
        """False if the lease is lost."""
        return await self._set(lease, {"due": time.time() + self.lease_seconds})

    async def release(self, lease: PollLease, due: float, status: Document) -> None:
        """`status` holds the fields of `PollStatus` that have changed."""
        await self._set(lease, status | {"holder": None, "due": due})

    async def _set(self, lease: PollLease, fields: Document) -> bool:
        mine = {"_id": lease.workflow["_id"], f"{_TIMERS}.holder": lease.holder}
        result = await self._workflows.unjournaled.update_one(mine, _change(fields))
        return result.matched_count > 0


def _change(fields: Document) -> Document:
    return {"$set": {f"{_TIMERS}.$.{name}": value for name, value in fields.items()}}
