"""Delete a run, or erase a conversation, because someone asks."""

import asyncio
import time

from sabar.contracts.conversations import ConversationRef
from sabar.contracts.failures import SabarError
from sabar.runtime.runs.erasure.eraser import RunEraser
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.summaries import Summaries

_WAIT_SECONDS = 10


class ErasureRequests:
    """Check that a run or a conversation may be erased now, and erase it."""

    def __init__(
        self,
        summaries: Summaries,
        conversations: Conversations,
        eraser: RunEraser,
        signaller: Signaller,
    ) -> None:
        self._summaries = summaries
        self._conversations = conversations
        self._eraser = eraser
        self._signaller = signaller

    async def delete_run(self, org: str, run_id: str) -> None:
        if (run := await self._summaries.erasure.get(org, run_id)) is None:
            raise SabarError("not_found", f"There is no run '{run_id}'")
        if parent := run.parent:
            # A retry of the parent would find no child, and have its writes made again.
            raise SabarError("conflict", f"A child run goes with its parent: delete {parent}")
        if run.replaced_by:
            message = f"A replaced run goes with its replacement: delete {run.replaced_by}"
            raise SabarError("conflict", message)
        families = self._summaries.families
        at_work = await families.unfinished_descendants(org, [run_id]) if run.ended else [run_id]
        if at_work:
            raise SabarError("conflict", f"The run {min(at_work)} has not ended. Cancel it first")
        if not await self._eraser.erase(org, [run]):
            raise SabarError("conflict", "The run has just been retried. Cancel it first")

    async def erase_conversation(self, org: str, thread: ConversationRef) -> bool:
        """Cancel a conversation's runs and erase it. False if some have yet to end and go."""
        summaries = self._summaries
        turns = await summaries.erasure.of_conversation(org, thread)
        if not turns:
            await self._conversations.get(org, thread.workflow, thread.conversation)
            await self._conversations.erase(org, [thread])
            return True
        parents = [turn.parent for turn in turns if turn.parent]
        if parent := await summaries.any_unfinished(org, parents):
            message = f"The run {parent} sent it a message and has not ended. Cancel it first"
            raise SabarError("conflict", message)
        ids = [turn.id for turn in turns]
        await summaries.erasure.mark(org, ids)
        # The latest first, as the end of a turn lets the next one start.
        at_work = [turn.id for turn in turns if not turn.ended]
        at_work += await summaries.families.unfinished_descendants(org, ids)
        for run in at_work:
            await self._signaller.cancel(org, run)
        deadline = time.monotonic() + _WAIT_SECONDS
        while left := await summaries.any_unfinished(org, at_work):
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(0.1)
        await self._eraser.erase_marked_turns(org, thread)
        return not left
