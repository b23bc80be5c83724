"""Work out a run's next commit: give the engine the messages, and what it needs to read."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sabar.contracts import facts as f
from sabar.contracts import messages as m
from sabar.contracts.failures import TooNew
from sabar.contracts.limits import Limits
from sabar.engine.definition.plan import Plan
from sabar.engine.machine.fold import fold
from sabar.engine.machine.handlers import Queued, Recalled, handle_message, stop
from sabar.engine.machine.pauses import PauseNews
from sabar.engine.machine.sizes import COMMIT_BYTES, made_by
from sabar.engine.machine.state import RunState, Step
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.runs.forks import Forks
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.pauses import OrgPauses, pausing_workflows
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Workflows
from sabar_orchestrator.agent_memory import AgentMemory, Histories
from sabar_orchestrator.partial_replies import PartialReplies
from sabar_orchestrator.pause_gate import (
    HeldStart,
    PauseGate,
    news_for,
    news_for_retry,
    wait_before_start,
)


@dataclass
class Decision:
    """The facts of one commit, the state after them, and the messages that had no effect."""

    facts: list[f.Fact]
    state: RunState
    ignored: list[m.Inbound]
    joined: set[str]
    """The steps that took a ticket under a memory key, in this try at the commit or an earlier."""
    left: Sequence[m.Inbound] = ()
    """The messages that must wait for the next commit, as this one is full."""
    held: HeldStart | None = None


def _wants_history(due: set[str], step: Step) -> bool:
    return step.recall is not None and (not step.queued or step.id in due)


class Decider:
    def __init__(
        self,
        workflows: Workflows,
        summaries: Summaries,
        conversations: Conversations,
        forks: Forks,
        memory: AgentMemory,
        replies: PartialReplies,
        limits: Limits,
    ) -> None:
        self._workflows = workflows
        self._summaries = summaries
        self._conversations = conversations
        self._forks = forks
        self._memory = memory
        self._replies = replies
        self._limits = limits

    async def decide(
        self, state: RunState, messages: Sequence[m.Inbound], joined: set[str], gate: PauseGate
    ) -> Decision:
        """Ask the engine which facts follow from some messages. Nothing is stored yet."""
        pauses = await self._workflows.pauses.of(state.org)
        now = time.time()
        origin, messages = await self._origin_of(state, messages)
        decision = Decision([], state, [], joined)
        if state.origin is None and origin:
            origin = await self._unless_behind(decision, origin, pauses)
        elif pauses.records or state.pause:
            await self._take_pauses(decision, messages, pauses, now)
        made = 0
        for done, message in enumerate(messages, 1):
            facts: list[f.Fact] = []
            if isinstance(message, m.CancelRun | m.FailRun):
                cancels = isinstance(message, m.CancelRun)
                said = await self._replies.stop_streaming(decision.state) if cancels else None
                facts = stop(decision.state, message, now, said)
                decision.state = fold(decision.state, facts)
            elif origin and pauses.records and isinstance(message, m.StartRun):
                facts, decision.state = await self._start(decision, message, gate, pauses, now)
            elif origin and (plan := await self._plan(decision.state, origin, message)):
                news = news_for_retry(decision.state, pauses)
                facts, decision.state = await self._handle(decision.state, message, plan, now, news)
            decision.facts += facts
            if not facts:
                decision.ignored.append(message)
            elif done < len(messages) and (made := made + sum(map(made_by, facts))) > COMMIT_BYTES:
                decision.left = messages[done:]
                break
        if state.pause and all(isinstance(fact, f.TimeoutsExtended) for fact in decision.facts):
            # Time has passed and no more, which the next commit will count.
            decision.facts, decision.state = [], state
        return decision

    async def _origin_of(
        self, state: RunState, messages: Sequence[m.Inbound]
    ) -> tuple[m.Origin | None, Sequence[m.Inbound]]:
        """Find a run's origin. If only its summary has it, its start is added to the messages."""
        origin = state.origin or next(
            (each.origin for each in messages if isinstance(each, m.StartRun)), None
        )
        if origin is None and any(isinstance(each, m.WakeRun | m.RetryRun) for each in messages):
            start = await self._summaries.stored_start(state.org, state.run)
            if start is not None and await self._forks.finish_inheriting(start):
                return start.origin, [*messages, start]
        return origin, messages

    async def _unless_behind(
        self, decision: Decision, origin: m.Origin, pauses: OrgPauses
    ) -> m.Origin | None:
        """Note whether a pause holds a start back. None for a turn that is behind another."""
        org, turn = decision.state.org, origin.turn
        behind = turn is not None and await self._conversations.is_behind(
            org, origin.workflow, turn
        )
        if pauses.records and (paused_by := pauses.first_paused(pausing_workflows(origin))):
            decision.held = HeldStart(origin, paused_by, behind)
        # The turn before it wakes it. Until then it can only be stopped.
        return None if behind else origin

    async def _take_pauses(
        self, decision: Decision, messages: Sequence[m.Inbound], pauses: OrgPauses, now: float
    ) -> None:
        """Pause or resume a run that is under way, before it takes its messages."""
        state = decision.state
        # Stopping a run needs no plan, and must not resume it first.
        if any(isinstance(each, m.CancelRun | m.FailRun) for each in messages):
            return
        if state.origin and (news := news_for(state, pauses, now)):
            plan = await self._workflows.plan(state.org, state.origin.definition)
            decision.facts, decision.state = await self._handle(state, news, plan, now)

    async def _start(
        self, decision: Decision, start: m.StartRun, gate: PauseGate, pauses: OrgPauses, now: float
    ) -> tuple[list[f.Fact], RunState]:
        """Start a run that may have waited through a pause."""
        state = decision.state
        if decision.held or state.status != "queued":
            return [], state
        # A retry keeps to its version.
        opening = start if state.retries else await gate.start_on_resumed_version(start, pauses)
        if isinstance(opening, m.FailRun):
            facts = stop(state, opening, now)
            return facts, fold(state, facts)
        origin, news = opening.origin, None
        if span := wait_before_start(origin, pauses, now):
            deadline = origin.deadline and origin.deadline + span[1] - span[0]
            origin, news = origin.model_copy(update={"deadline": deadline}), PauseNews(None, [span])
            opening = opening.model_copy(update={"origin": origin})
        plan = await self._workflows.plan(state.org, origin.definition)
        return await self._handle(state, opening, plan, now, news)

    async def _handle(
        self,
        state: RunState,
        message: m.Inbound | Recalled | Queued | PauseNews,
        plan: Plan,
        now: float,
        news: PauseNews | None = None,
    ) -> tuple[list[f.Fact], RunState]:
        work = partial(handle_message, state, message, plan, self._limits, now, news)
        return await computed(state.org, work)

    async def _plan(self, state: RunState, origin: m.Origin, message: m.Inbound) -> Plan | None:
        """None if the plan is too new but not needed: only a retry changes a run that has ended."""
        try:
            # The run may just have begun, on a later version than its start named.
            return await self._workflows.plan(state.org, (state.origin or origin).definition)
        except TooNew:
            if state.ended and not isinstance(message, m.RetryRun):
                return None
            raise

    async def start_passes(
        self, decision: Decision, seq: int, messages: Sequence[m.Inbound]
    ) -> None:
        """Add the start of each pass that asks for its history, which is read within the commit."""
        state = decision.state
        woken = any(isinstance(each, m.WakeRun) for each in messages)
        if not (woken or any(isinstance(fact, f.HistoryAsked) for fact in decision.facts)):
            return
        due: set[str] = set()
        if woken and any(step.queued for step in state.running):
            due = await self._memory.turns.steps_with_turn(state)
        if any(step.queued and step.id in due for step in state.running):
            # The wake has an effect after all, so it is no sign of an earlier crash.
            decision.ignored = [
                each for each in decision.ignored if not isinstance(each, m.WakeRun)
            ]
        known: Histories = {}
        while step := next(filter(partial(_wants_history, due), decision.state.running), None):
            state = decision.state
            assert state.origin is not None
            plan = await self._workflows.plan(state.org, state.origin.definition)
            read = await self._memory.history(state, step, seq, decision.joined, known)
            facts, decision.state = await self._handle(state, read, plan, time.time())
            decision.facts += facts
