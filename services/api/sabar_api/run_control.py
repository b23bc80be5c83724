"""Cancel and retry runs for a caller of the API."""

import asyncio
import secrets

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.messages import RetryRun
from sabar.contracts.runs import Run
from sabar.engine.machine.state import RunState
from sabar.engine.machine.views import view_of
from sabar.runtime.runs.replacements.checks import already_replaced
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.runs.weights import excess_of, weighed
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.run_log import Head, RunLog
from sabar.runtime.storage.summaries import Summaries
from sabar_api.generations import Generations
from sabar_api.schedules import ScheduleTurns


class RunControl:
    """Check that a run can be cancelled or retried, signal it, and give it a moment to react."""

    def __init__(
        self,
        summaries: Summaries,
        log: RunLog,
        conversations: Conversations,
        generations: Generations,
        schedules: ScheduleTurns,
        signaller: Signaller,
        limits: Limits,
    ) -> None:
        self._summaries = summaries
        self._log = log
        self._conversations = conversations
        self._generations = generations
        self._schedules = schedules
        self._signaller = signaller
        self._limits = limits

    async def cancel(self, org: str, run_id: str) -> tuple[Run, bool]:
        """Cancel a run. Gives the run, and whether it has ended yet."""
        summary = await self._summaries.get(org, run_id)
        head = await self._log.catch_up(Head(RunState(org, run_id)))
        state = head.state
        if not state.ended:
            state = await self._signaller.cancel_and_wait(org, run_id, head)
        if state.ended and state.status != "cancelled":
            raise SabarError("conflict", f"The run has already {state.status}")
        return view_of(state, summary), state.ended

    async def retry(self, org: str, run_id: str) -> tuple[Run, bool]:
        """Retry a failed run. Gives the run, and whether it has taken the retry yet."""
        summary = await self._summaries.get(org, run_id)
        head = await self._log.catch_up(Head(RunState(org, run_id)))
        failed = head.state
        await self.check_retry(head, summary.workflow)
        await self._schedules.claim_for_retry(head)
        retry = RetryRun(org=org, run=run_id, id=secrets.token_hex(12), retries=failed.retries)
        state = await self._signaller.send_and_wait(
            retry, lambda state: state.retries > failed.retries or bool(state.replaced_by), head
        )
        if state.replaced_by and state.retries == failed.retries:
            raise already_replaced(state.replaced_by)
        return view_of(state, summary), state.retries > failed.retries

    async def check_retry(self, head: Head, workflow: str) -> None:
        """Raise unless the run can go on, on any version."""
        state = head.state
        if state.replaced_by:
            raise already_replaced(state.replaced_by)
        if state.status != "failed":
            raise SabarError(
                "conflict", f"Only a failed run can be retried; this one is {state.status}"
            )
        if excess := excess_of(await weighed(head, self._limits), self._limits):
            raise excess
        await self._generations.refuse_if_deleted(state.org, workflow, state.run)

    async def stop_conversation(self, org: str, name: str, conversation: str) -> list[Run]:
        """Cancel a conversation's unfinished turns, and give their runs, the latest first."""

        async def stop(run: str) -> Run:
            summary = await self._summaries.get(org, run)
            return view_of(await self._signaller.cancel_and_wait(org, run), summary)

        await self._conversations.get(org, name, conversation)
        unfinished = await self._conversations.unfinished(org, name, conversation)
        # The turn being answered goes last, as its end would let a queued one start.
        runs = list(await asyncio.gather(*map(stop, unfinished[:-1])))
        return runs + [await stop(run) for run in unfinished[-1:]]
