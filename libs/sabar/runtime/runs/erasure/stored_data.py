"""Everything that a run or a conversation leaves, besides its summary. A new store goes here."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from sabar.contracts.conversations import Thread
from sabar.runtime.hosting.platform import Platform


@dataclass(frozen=True)
class Erasure:
    org: str
    runs: list[str]
    files: list[str]
    """Those of the runs, less any that another run has as an attachment."""
    emptied: list[Thread]
    """The conversations of which no turn is left."""
    shortened: list[Thread]
    released: Sequence[str] = ()
    """Their other files, which go when the runs that still hold them do."""

    @property
    def owners(self) -> list[str]:
        """For what belongs to a conversation if there is one, and else to the run."""
        return [*self.runs, *(thread.key for thread in self.emptied)]


async def _claims(platform: Platform, gone: Erasure) -> None:
    ranges = [{"_id": {"$gt": f"{run}/", "$lt": f"{run}/~"}} for run in gone.runs]
    await platform.database.table("claims").of(gone.org).delete({"$or": ranges})


async def _workspaces(platform: Platform, gone: Erasure) -> None:
    await platform.workspaces.erase(gone.org, gone.owners)
    await platform.workspaces.erase_changes(gone.org, gone.runs)
    for thread in gone.shortened if gone.files or gone.released else ():
        await platform.workspaces.drop_files(gone.org, thread.key, [*gone.files, *gone.released])


_Store = Callable[[Platform, Erasure], Awaitable[None]]

# Each is safe to repeat. Blobs are last, as a repeat after a crash learns the files from them.
FILE_STORES: tuple[_Store, ...] = (
    lambda platform, gone: platform.documents.forget(gone.org, gone.files),
    lambda platform, gone: platform.blobs.erase(gone.org, gone.runs, gone.files),
)
STORES: tuple[_Store, ...] = (
    lambda platform, gone: platform.log.blank(gone.org, gone.runs),
    _claims,
    lambda platform, gone: platform.approvals.erase(gone.org, gone.runs),
    lambda platform, gone: platform.signals.erase(gone.org, gone.runs),
    lambda platform, gone: platform.memories.erase_runs(gone.org, gone.runs),
    lambda platform, gone: platform.budgets.erase(gone.org, gone.runs),
    lambda platform, gone: platform.masks.erase(gone.org, gone.owners),
    _workspaces,
    lambda platform, gone: platform.tables.forget_runs(gone.org, gone.runs),
    lambda platform, gone: platform.conversations.erase(gone.org, gone.emptied),
    *FILE_STORES,
)
