"""After a commit, update a run's summary, requests and memories, and tell whoever waits."""

import time
from collections.abc import Awaitable, Callable

from sabar.contracts import messages as m
from sabar.contracts.subjects import Queue
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.lanes import lane_name
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.channel_tasks import ChannelTasks
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.summaries import Summaries
from sabar_orchestrator.agent_memory import AgentMemory
from sabar_orchestrator.approval_withdrawal import withdraw_dropped
from sabar_orchestrator.decider import Decision
from sabar_orchestrator.failure_notices import announce_failure
from sabar_orchestrator.family import RunFamily
from sabar_orchestrator.notifications import announce


class CommitEffects:
    def __init__(
        self,
        summaries: Summaries,
        approvals: Approvals,
        conversations: Conversations,
        memory: AgentMemory,
        family: RunFamily,
        bus: Bus,
        record_success: Callable[[RunState], Awaitable[None]],
        channel_tasks: ChannelTasks,
        report_failure: Callable[[RunState, m.Origin | None], Awaitable[None]],
    ) -> None:
        self._report_failure = report_failure
        self._channel_tasks = channel_tasks
        self._summaries = summaries
        self._approvals = approvals
        self._conversations = conversations
        self._memory = memory
        self._family = family
        self._bus = bus
        self._record_success = record_success

    async def apply(self, before: RunState, head: Head, decision: Decision) -> None:
        """Each step can be repeated, as an ignored message may be a redelivery after a crash."""
        state, facts, again = head.state, decision.facts, bool(decision.ignored)
        if state.replaced_by:  # Its turn and its memories are now another run's.
            return
        origin = await self._origin_of(state)
        await withdraw_dropped(self._approvals, before, head, facts)
        # Before the summary, which lets the conversation's next turn start.
        await self._memory.follow_commit(before, head, facts, decision.joined, again=again)
        if before.status == "failed" and before.retries != state.retries:
            # A crash may have cut off the effects of the failure that is being retried.
            await self._report_failure(before, before.origin or origin)
        if state.status == "failed":
            await self._report_failure(state, origin)
        if state.ended:
            await self._conversations.mark_ended(state)
            await self._record_success(state)
            await announce_failure(self._channel_tasks, state, origin)
            await self._family.announce_end(state)
        else:
            await self._family.announce_waits(before, head, again=again)
        await self._summaries.index.follow(before, state, again=again)
        if again or not self._summaries.can_lag(before, state):
            await retry_on_outage(lambda: self._summaries.advance(head))
        await announce(self._bus, before, head, origin)
        if facts or state.ended:
            await self._wake_next(state, origin)

    async def _origin_of(self, state: RunState) -> m.Origin | None:
        """A run that was stopped before it began has its origin only in its summary."""
        if state.origin or not state.ended:
            return state.origin
        start = await self._summaries.stored_start(state.org, state.run)
        return start.origin if start else None

    async def _wake_next(self, state: RunState, origin: m.Origin | None) -> None:
        """Wake the run if it is due now, or else the next turn. The sweeper would, only later."""
        run = None
        if (state.wake_at or float("inf")) <= time.time():
            run = state.run
        elif origin and origin.turn and (state.ended or state.awaits_person):
            conversations, turn = self._conversations, origin.turn
            run = await conversations.next_in_line(state.org, origin.workflow, turn.conversation)
            if run is not None:
                await self._summaries.scheduling.expect_start(state.org, run)
        if run is not None:
            lane = lane_name(origin) if origin else ""
            await self._bus.send(Queue.RESULTS, m.WakeRun(org=state.org, run=run), lane=lane)
