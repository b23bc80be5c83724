"""The sandbox's files between calls: a list in one document, and the contents in GridFS.

Each change is also noted with its step, so that a fork can have the files as they were there.
"""

import hashlib
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress

from pydantic import Field
from pymongo.errors import DuplicateKeyError

from sabar.contracts.base import Contract
from sabar.contracts.messages import RunAction
from sabar.contracts.values import FileRef
from sabar.runtime.storage.database import Database, Document, stamped
from sabar.runtime.storage.summaries import in_time_order


class WorkspaceEntry(Contract):
    """A file or a folder in a workspace."""

    path: str
    file: FileRef | None
    """None for a folder."""
    executable: bool = False


class Workspace(Contract):
    entries: dict[str, WorkspaceEntry] = Field(default_factory=dict)
    taken: tuple[str, ...] = ()
    """The attachments that were put in it once, and that the code may since have removed."""
    inherited: tuple[FileRef, ...] = ()
    """In a fork: the files that its source had received or made by then."""

    @property
    def files(self) -> list[FileRef]:
        return [kept.file for kept in self.entries.values() if kept.file]


class Change(Contract):
    """What one step added to a workspace and removed from it."""

    step: str | None
    """None for all that a fork has from the earlier turns of a conversation."""
    kept: tuple[WorkspaceEntry, ...]
    removed: tuple[str, ...] = ()
    taken: tuple[str, ...]


def workspace_after(changes: Iterable[Change]) -> Workspace:
    """Give the workspace that these changes leave."""
    entries: dict[str, WorkspaceEntry] = {}
    taken: dict[str, None] = {}
    for change in changes:
        for path in change.removed:
            entries.pop(_digest(path), None)
        entries |= {_digest(kept.path): kept for kept in change.kept}
        taken |= dict.fromkeys(change.taken)
    return Workspace(entries=entries, taken=tuple(taken))


class Workspaces:
    """The store of workspaces and their changes."""

    def __init__(self, database: Database) -> None:
        self._table = database.table("workspaces")
        self._changes = database.table("workspace_changes")

    async def prepare(self) -> None:
        await self._changes.unscoped.create_index(["owner", "order"])
        await self._changes.unscoped.create_index("run")

    async def of(self, command: RunAction) -> Workspace:
        """Give the workspace of the call's conversation or, outside one, of its run."""
        found = await self._table.of(command.org).get({"_id": _id(command)})
        return Workspace.model_validate(found or {})

    async def change(
        self,
        command: RunAction,
        kept: Sequence[WorkspaceEntry],
        removed: Sequence[str],
        taken: list[str],
    ) -> None:
        """Apply a change in one write, path by path, so parallel branches keep their files."""
        noted = Change(step=command.step, kept=kept, removed=removed, taken=taken).model_dump()
        turn = command.about.turn.number if command.about.turn else 0
        run = command.first_run
        place = {"owner": _id(command), "run": run, "turn": turn, "order": in_time_order()}
        await self._changes.of(command.org).insert(noted | place)
        updates: Document = {_key(each.path): each.model_dump() for each in kept}
        change = {
            "$set": updates | {"run": run},
            "$unset": {_key(path): "" for path in removed if _key(path) not in updates},
            "$addToSet": {"taken": {"$each": taken}},
        }
        workspaces, query = self._table.of(command.org), {"_id": _id(command)}
        with suppress(DuplicateKeyError):  # Another branch made it this very moment.
            await workspaces.update(query, change, upsert=True)
            return
        await workspaces.update(query, change)

    async def changes(
        self, org: str, owner: str, run: str, turn: int, steps: Container[str]
    ) -> list[Change]:
        """List what the turns before a run left, then what these of its steps changed."""
        query = {"owner": f"{org}/{owner}", "turn": {"$lte": turn}}
        found = await self._changes.of(org).find(query, sort=[("order", 1)])
        left = workspace_after(Change.model_validate(each) for each in found if each["run"] != run)
        own = (Change.model_validate(each) for each in found if each["run"] == run)
        first = [Change(step=None, kept=tuple(left.entries.values()), taken=left.taken)]
        return first * bool(left.entries or left.taken) + [
            each for each in own if each.step is None or each.step in steps
        ]

    async def inherited(self, org: str, run: str) -> tuple[FileRef, ...]:
        """List the files that a fork has from its source, outside the workspace."""
        found = await self._table.of(org).get({"_id": f"{org}/{run}"}, {"inherited": 1})
        return Workspace.model_validate(found or {}).inherited

    async def create_for_fork(
        self, org: str, run: str, changes: Sequence[Change], files: Sequence[FileRef]
    ) -> None:
        """Give a fork its workspace. Safe to repeat."""
        place = {"owner": f"{org}/{run}", "run": run, "turn": 0}
        if noted := [
            stamped(org, each.model_dump() | place | {"_id": f"{run}/{n}", "order": f"{n:014x}"})
            for n, each in enumerate(changes)
        ]:
            await self._changes.insert_each(noted)
        if changes or files:
            workspace = workspace_after(changes).model_copy(update={"inherited": tuple(files)})
            await self._table.of(org).insert(workspace.model_dump() | {"_id": place["owner"]})

    async def erase_changes(self, org: str, runs: Sequence[str]) -> None:
        await self._changes.of(org).delete({"run": {"$in": list(runs)}})

    async def erase(self, org: str, owners: Sequence[str]) -> None:
        await self._table.of(org).delete({"_id": {"$in": [f"{org}/{each}" for each in owners]}})

    async def drop_files(self, org: str, owner: str, files: Sequence[str]) -> None:
        workspaces, query = self._table.of(org), {"_id": f"{org}/{owner}"}
        unlisted = {"$pull": {"kept": {"file.file": {"$in": list(files)}}}}
        await self._changes.of(org).update_all({"owner": query["_id"]}, unlisted)
        entries = Workspace.model_validate(await workspaces.get(query) or {}).entries.values()
        if gone := {
            _key(kept.path): "" for kept in entries if kept.file and kept.file.file in files
        }:
            await workspaces.update(query, {"$unset": gone})


def _id(command: RunAction) -> str:
    turn = command.about.turn
    owner = f"{command.about.workflow}/{turn.conversation}" if turn else command.first_run
    return f"{command.org}/{owner}"


def _key(path: str) -> str:
    return f"entries.{_digest(path)}"


def _digest(path: str) -> str:
    return hashlib.sha256(path.encode()).hexdigest()[:24]
