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
from sabar.engine.machine.sizes import COMMIT_BYTES, made_by
from sabar.engine.machine.state import RunState, Step
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.runs.forks import Forks
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.summaries import Summaries
from sabar.runtime.storage.workflows import Workflows
from sabar_orchestrator.agent_memory import AgentMemory, Histories
from sabar_orchestrator.partial_replies import PartialReplies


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
        self, state: RunState, messages: Sequence[m.Inbound], joined: set[str]
    ) -> Decision:
        """Ask the engine which facts follow from some messages. Nothing is stored yet."""
        now = time.time()
        origin = state.origin or next(
            (each.origin for each in messages if isinstance(each, m.StartRun)), None
        )
        if origin is None and any(isinstance(each, m.WakeRun | m.RetryRun) for each in messages):
            start = await self._summaries.stored_start(state.org, state.run)
            if start is not None and await self._forks.finish_inheriting(start):
                origin, messages = start.origin, [*messages, start]
        if state.origin is None and origin and origin.turn:
            behind = await self._conversations.is_behind(state.org, origin.workflow, origin.turn)
            # The turn before it wakes it. Until then it can only be stopped.
            origin = None if behind else origin
        decision = Decision([], state, [], joined)
        made = 0
        for done, message in enumerate(messages, 1):
            facts: list[f.Fact] = []
            if isinstance(message, m.CancelRun | m.FailRun):
                cancels = isinstance(message, m.CancelRun)
                said = await self._replies.stop_streaming(decision.state) if cancels else None
                facts = stop(decision.state, message, now, said)
                decision.state = fold(decision.state, facts)
            elif origin is not None and (plan := await self._plan(decision.state, origin, message)):
                facts, decision.state = await self._handle(decision.state, message, plan, now)
            decision.facts += facts
            if not facts:
                decision.ignored.append(message)
            elif done < len(messages) and (made := made + sum(map(made_by, facts))) > COMMIT_BYTES:
                decision.left = messages[done:]
                break
        return decision

    async def _handle(
        self, state: RunState, message: m.Inbound | Recalled | Queued, plan: Plan, now: float
    ) -> tuple[list[f.Fact], RunState]:
        work = partial(handle_message, state, message, plan, self._limits, now)
        return await computed(state.org, work)

    async def _plan(self, state: RunState, origin: m.Origin, message: m.Inbound) -> Plan | None:
        """None if the plan is too new but not needed: only a retry changes a run that has ended."""
        try:
            return await self._workflows.plan(state.org, origin.definition)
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
