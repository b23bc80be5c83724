"""Erase what runs leave in every store but the summaries. A new store of run data goes here."""

from collections.abc import Sequence
from dataclasses import dataclass

from sabar.contracts.conversations import ConversationRef
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.budgets import Budgets
from sabar.runtime.storage.channel_tasks import ChannelTasks
from sabar.runtime.storage.consent_links import ConsentLinks
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.database import Table
from sabar.runtime.storage.documents import Documents
from sabar.runtime.storage.failure_reports import FailureReports
from sabar.runtime.storage.masks import Masks
from sabar.runtime.storage.memories import Memories
from sabar.runtime.storage.parked_messages import ParkedMessages
from sabar.runtime.storage.receipts import Receipts
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.sent_parts import SentParts
from sabar.runtime.storage.signals import Signals
from sabar.runtime.storage.tables import Tables
from sabar.runtime.storage.workspaces import Workspaces


@dataclass(frozen=True)
class Erasure:
    """What is to be erased."""

    org: str
    runs: list[str]
    files: list[str]
    """Those of the runs, less any that another run has as an attachment."""
    emptied: list[ConversationRef]
    """The conversations of which no turn is left."""
    shortened: list[ConversationRef]
    released: Sequence[str] = ()
    """Their other files, which go when the runs that still hold them do."""

    @property
    def owners(self) -> list[str]:
        """The keys of data that belongs to a conversation if there is one, or else to a run."""
        return [*self.runs, *(thread.key for thread in self.emptied)]


@dataclass(frozen=True, kw_only=True)
class StoredData:
    """The stores that hold data of runs. Each erasure is safe to repeat."""

    claims: Table
    receipts: Receipts
    log: RunLog
    approvals: Approvals
    channel_tasks: ChannelTasks
    sent_parts: SentParts
    consent_links: ConsentLinks
    signals: Signals
    parked: ParkedMessages
    memories: Memories
    budgets: Budgets
    failure_reports: FailureReports
    masks: Masks
    workspaces: Workspaces
    tables: Tables
    conversations: Conversations
    documents: Documents
    blobs: Blobs

    async def erase(self, gone: Erasure) -> None:
        org, runs = gone.org, gone.runs
        await self.log.blank(org, runs)
        claim_ids = [{"_id": {"$gt": f"{run}/", "$lt": f"{run}/~"}} for run in runs]
        await self.claims.of(org).delete({"$or": claim_ids})
        await self.receipts.erase(org, runs)
        await self.approvals.erase(org, runs)
        await self.channel_tasks.erase(org, runs)
        await self.sent_parts.erase(org, runs)
        await self.consent_links.erase(org, runs)
        await self.signals.erase(org, runs)
        await self.parked.erase(org, runs)
        await self.memories.erase_runs(org, runs)
        await self.budgets.erase(org, runs)
        await self.failure_reports.erase(org, runs)
        await self.masks.erase(org, gone.owners)
        await self._erase_workspaces(gone)
        await self.tables.forget_runs(org, runs)
        await self.conversations.erase(org, gone.emptied)
        await self.erase_files(gone)

    async def erase_files(self, gone: Erasure) -> None:
        await self.documents.forget(gone.org, gone.files)
        # Last of all, as a repeat after a crash learns the files from the blobs.
        await self.blobs.erase(gone.org, gone.runs, gone.files)

    async def _erase_workspaces(self, gone: Erasure) -> None:
        await self.workspaces.erase(gone.org, gone.owners)
        await self.workspaces.erase_changes(gone.org, gone.runs)
        for thread in gone.shortened if gone.files or gone.released else ():
            await self.workspaces.drop_files(gone.org, thread.key, [*gone.files, *gone.released])
