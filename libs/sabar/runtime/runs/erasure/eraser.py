"""Erase ended runs, in steps that any replica can repeat.

1. A last commit seals the log. A retry would take the same place, so only one of the two wins.
2. The summary and those of its children get an `erase_at`, by which a sweeper takes over.
3. Every store drops what it has, and the summary becomes a marker with no content.
4. An hour later the stores are asked again, and the marker and the log's empty commits go.

Without that hour, a late message or a stale cache would find no log and begin the run anew.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from sabar.contracts.conversations import ConversationRef
from sabar.runtime.runs.erasure.stored_data import Erasure, StoredData
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.summaries.erasure import BATCH, ErasableRun


class RunEraser:
    """Erase runs that have ended, with their descendants and the files that only they hold."""

    def __init__(
        self,
        summaries: Summaries,
        log: RunLog,
        blobs: Blobs,
        conversations: Conversations,
        data: StoredData,
    ) -> None:
        self._marks = summaries.erasure
        self._changes = summaries.rollups.changes
        self._families = summaries.families
        self._log = log
        self._blobs = blobs
        self._conversations = conversations
        self._data = data

    async def erase(self, org: str, runs: Sequence[ErasableRun]) -> list[str]:
        """Erase runs with their descendants. Gives those that had not been retried meanwhile."""
        sealed = await self._log.seal(org, {run.id: run.seq for run in runs})
        if not sealed:
            return []
        await self._marks.mark(org, sealed)
        await self._marks.mark_children(org, sealed)
        gone = [run for run in runs if run.id in sealed]
        # A run and its replacement share their masks, files and memories, so they go together.
        if line := [id_ for run in gone for id_ in (run.replaces, run.replaced_by) if id_]:
            await self._marks.mark(org, line)
        await self._erase_data(org, gone)
        await self._changes.note_erasing(org, sealed)
        await self._marks.leave_markers(org, sealed)
        await self._erase_batches(org, partial(self._marks.marked_children, org, sealed))
        if line:
            await self._erase_batches(org, partial(self._marks.marked_among, org, line))
        return sealed

    async def erase_marked_turns(self, org: str, thread: ConversationRef) -> None:
        """Erase those of a conversation's runs that are marked and have ended."""
        await self._erase_batches(org, partial(self._marks.marked_in_conversation, org, thread))

    async def erase_due(self) -> bool:
        """Take over one batch of the marked runs and old markers. False if none was due."""
        by_org = defaultdict(list)
        for run in await self._marks.due():
            by_org[run.org].append(run)
        for org, runs in by_org.items():
            await self._marks.lease(org, [run.id for run in runs])
            await self.erase(org, [run for run in runs if not run.is_marker])
            if markers := [run for run in runs if run.is_marker]:
                await self._remove_markers(org, markers)
        return bool(by_org)

    async def erase_expired(self, org: str, before: float, after: str | None) -> str | None:
        """Erase one batch of the runs that ended before a time, and give the cursor of the next.

        A child goes with its first ancestor, once that and all its descendants have ended.
        """
        runs = await self._marks.expired(org, before, after)
        unfinished = await self._families.unfinished_descendants(org, [run.id for run in runs])
        held = set(unfinished.values())
        await self.erase(org, [run for run in runs if run.id not in held])
        return runs[-1].order if len(runs) == BATCH else None

    async def erase_uploads(self, org: str, files: Sequence[str]) -> None:
        """Erase those of the uploaded files that no run has as an attachment."""
        if unused := list(set(files) - await self._marks.kept_files(org, files)):
            await self._data.erase_files(Erasure(org, [], unused, [], []))

    async def _erase_batches(
        self, org: str, next_batch: Callable[[Sequence[str]], Awaitable[list[ErasableRun]]]
    ) -> None:
        retried = list[str]()
        while runs := await next_batch(retried):
            retried += {run.id for run in runs}.difference(await self.erase(org, runs))

    async def _remove_markers(self, org: str, markers: Sequence[ErasableRun]) -> None:
        ids = [marker.id for marker in markers]
        # A call that was still at work during the erasing may have stored something since.
        await self._erase_data(org, markers)
        await self._log.delete(org, ids)
        await self._marks.delete_markers(org, ids)

    async def _erase_data(self, org: str, runs: Sequence[ErasableRun]) -> None:
        ids = [run.id for run in runs]
        files = await self._blobs.held_by(org, ids, [file for run in runs for file in run.files])
        shared = await self._marks.kept_files(org, files)
        await self._blobs.disown(org, list(shared))
        emptied, shortened = list[ConversationRef](), list[ConversationRef]()
        for thread in {run.thread for run in runs if run.thread}:
            (shortened if await self._marks.has_kept_turn(org, thread) else emptied).append(thread)
        for run in runs:
            if run.turn == 1 and run.thread and run.thread in shortened:
                await self._conversations.drop_title(org, run.thread)
        own = [file for file in files if file not in shared]
        await self._data.erase(Erasure(org, ids, own, emptied, shortened, list(shared)))
