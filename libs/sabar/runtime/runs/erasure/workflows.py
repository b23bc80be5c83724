"""Deleting a workflow, in steps that any replica can repeat.

1. A tombstone is stored. From then on no run of the workflow begins a write (see `calls.py`).
2. The workflow, its documents and its memories go, and its runs and evaluations are cancelled.
3. For a minute an orchestrator repeats step 2, for runs that were at work or were being accepted.
4. Before the name is used again, the conversations are taken apart into single runs.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence

from sabar.contracts.conversations import Thread
from sabar.contracts.runs import ENDED
from sabar.contracts.workflow import workflow_key
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.signals import cancel_for_deletion
from sabar.runtime.storage.backlogs import backlog_of
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.tombstones import before_generation

GRACE_SECONDS = 60
"""How long a run that is at work may go on, so long as it makes no write."""
LEASE_SECONDS = 15
UNFINISHED: Document = {"status": {"$in": ["queued", "running", "waiting"]}}

_WORK_SECONDS = 5
_RECHECK_SECONDS = 2
_CANCELLED_AT_ONCE = 200
_UPDATED_AT_ONCE = 2000


async def delete_workflow(platform: Platform, workflow: Document) -> None:
    """Returns within a few seconds. An orchestrator cancels the runs that are left by then."""
    tombstone = await platform.tombstones.add(workflow, LEASE_SECONDS)
    deletion = Deletion(platform, tombstone)
    await deletion.remove_workflow()
    # Not in `advance`: an orchestrator may not announce changes, and caches lapse without it.
    await platform.announce_change()
    await deletion.advance()


async def free_name(platform: Platform, org: str, name: str) -> Document:
    """Make a name ready for a new workflow, and give that workflow's generation and revision.

    Revisions count on, so that an editor left open on the deleted draft cannot replace the new one.
    """
    tombstone = await platform.tombstones.get(org, name)
    if tombstone is None and await _was_deleted_without_tombstone(platform, org, name):
        tombstone = await platform.tombstones.add({"org": org, "name": name}, LEASE_SECONDS)
    if tombstone is None:
        return {"generation": 0, "revision": 1}
    deletion = Deletion(platform, tombstone)
    await deletion.advance(grace=False)
    await deletion.detach_conversations()
    return {"generation": tombstone["generation"] + 1, "revision": tombstone["revision"] + 1}


async def _was_deleted_without_tombstone(platform: Platform, org: str, name: str) -> bool:
    """The first release stored none. An evaluation can run a file that was never a workflow."""
    runs, first = platform.summaries.table.of(org), {"_id": 1}
    left = await platform.workflows.versions.of(org).get({"name": name}, first)
    left = left or await runs.get({"workflow": name, "evaluation": None}, first)
    # Read last, or these could belong to a workflow that someone else has just made.
    return bool(left) and not await platform.workflows.table.of(org).count({"name": name})


class Deletion:
    """The work that one tombstone stands for. It touches nothing of a later generation."""

    def __init__(self, platform: Platform, tombstone: Document) -> None:
        self._platform = platform
        self._tombstone = tombstone
        self._org, self._name = tombstone["org"], tombstone["name"]
        self._next_generation = tombstone["generation"] + 1
        self._deleted = before_generation(self._next_generation)
        self._own = {"workflow": self._name} | self._deleted
        self._runs = platform.summaries.table.latest(self._org)

    async def advance(self, *, grace: bool = True) -> None:
        """Work for a few seconds at most, and note on the tombstone when to go on."""
        recent = time.time() < self._tombstone["deleted_at"] + GRACE_SECONDS
        deadline = time.monotonic() + _WORK_SECONDS
        await self.remove_workflow()
        await self._platform.evaluations.table.of(self._org).update_all(
            self._own | {"status": "running"}, {"$set": {"status": "cancelling"}}
        )
        await self._empty_backlog(deadline)
        spare_running = grace and recent and not await self._is_name_taken()
        stopped = await self._cancel_runs(deadline, spare_running=spare_running)
        await self._erase_data()
        pause = None if stopped and not recent else _RECHECK_SECONDS if stopped else 0
        await self._platform.tombstones.release(self._tombstone, pause)

    async def detach_conversations(self) -> None:
        """Leave each turn as a run in no conversation, so that the same id starts afresh.

        Like a fork, it keeps a `fork_thread`, by which erasing that conversation still finds it.
        """
        platform, org = self._platform, self._org
        query = self._own | {"conversation": {"$gt": ""}}
        fields = {"workflow": 1, "conversation": 1}
        thread = {"$concat": ["$workflow", "/", "$conversation"]}
        detach: list[Document] = [
            {"$set": {"fork_thread": thread}},
            {"$unset": ["conversation", "turn"]},
        ]
        while turns := await self._runs.find(query, fields, limit=_UPDATED_AT_ONCE):
            if await self._is_name_taken():
                return  # Whoever took it has done this, and the conversations are now its own.
            ids, threads = [turn["_id"] for turn in turns], {*map(Thread.model_validate, turns)}
            keys = [each.key for each in threads]
            await platform.approvals.table.of(org).update_all(
                {"kind": "question", "thread": {"$in": keys}}, {"$set": {"thread": None}}
            )
            await platform.masks.erase(org, keys)
            await platform.workspaces.erase(org, keys)
            await platform.workspaces.erase_changes(org, ids)
            await platform.conversations.erase(org, list(threads))
            # Last, as a repeat after a crash learns the conversations from these.
            await platform.summaries.table.of(org).update_all(query | {"_id": {"$in": ids}}, detach)

    async def remove_workflow(self) -> None:
        workflows, own = self._platform.workflows, {"name": self._name} | self._deleted
        await workflows.table.of(self._org).delete(own)
        deleted = {"$set": {"deleted_at": self._tombstone["deleted_at"]}}
        await workflows.versions.of(self._org).update_all(own | {"deleted_at": None}, deleted)

    async def _is_name_taken(self) -> bool:
        query = {"name": self._name, "generation": {"$gte": self._next_generation}}
        return bool(await self._platform.workflows.table.of(self._org).count(query))

    async def _empty_backlog(self, deadline: float) -> None:
        """Much faster than cancelling, so queued runs do not start while they wait for that."""
        query = {"backlog": {"$eq": backlog_of(self._org, self._name), "$gt": ""}} | self._deleted
        while time.monotonic() < deadline:
            if not (ids := await self._ids(query, 1, _UPDATED_AT_ONCE)):
                return
            await self._runs.update_all({"_id": {"$in": ids}}, {"$unset": {"backlog": ""}})

    async def _cancel_runs(self, deadline: float, *, spare_running: bool) -> bool:
        """A batch at a time, so that other runs' messages get through. False if some are left."""
        statuses = ["queued", "waiting"] if spare_running else ["queued", "waiting", "running"]
        query = self._own | {"status": {"$in": statuses}}
        families = await self._families()
        while True:
            ids, families = families[:_CANCELLED_AT_ONCE], families[_CANCELLED_AT_ONCE:]
            # The latest first, as the end of a turn lets the next one start.
            if not (ids := ids or await self._ids(query, -1, _CANCELLED_AT_ONCE)):
                return True
            await self._cancel(ids, deadline)
            if time.monotonic() > deadline:
                return False

    async def _cancel(self, ids: Sequence[str], deadline: float) -> None:
        await asyncio.gather(*(cancel_for_deletion(self._platform, self._org, id_) for id_ in ids))
        left = {"_id": {"$in": ids}} | UNFINISHED
        while await self._runs.count(left) and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    async def _families(self) -> list[str]:
        """Its runs that have descendants at work, and then those descendants.

        These would go on writing for it, even under a parent that has failed.
        """
        below: dict[str, list[str]] = defaultdict(list)
        for child in await self._runs.find({"parent": {"$gt": ""}} | UNFINISHED, {"parent": 1}):
            below[child["parent"]].append(child["_id"])
        own, descendants = list[str](), list[str]()
        fields = dict.fromkeys(("workflow", "generation", "parent", "status"), 1)
        while below:
            above: dict[str, list[str]] = defaultdict(list)
            for run in await self._runs.find({"_id": {"$in": list(below)}}, fields):
                is_deleted = run.get("generation", 0) < self._next_generation
                if run.get("workflow") == self._name and is_deleted:
                    own += [] if run["status"] in ENDED else [run["_id"]]
                    descendants += below[run["_id"]]
                elif "parent" in run:
                    above[run["parent"]] += below[run["_id"]]
            below = above
        return own + descendants

    async def _erase_data(self) -> None:
        platform, org = self._platform, self._org
        keys = [workflow_key(self._name, each) for each in range(self._next_generation)]
        # A large turn's blob is its run's, and goes with that.
        await platform.database.table("memories").of(org).delete({"workflow": {"$in": keys}})
        if not await self._is_name_taken():
            await platform.documents.forget_workflow(org, self._name)

    async def _ids(self, query: Document, direction: int, limit: int) -> list[str]:
        found = await self._runs.find(query, {"_id": 1}, sort=[("order", direction)], limit=limit)
        return [run["_id"] for run in found]
