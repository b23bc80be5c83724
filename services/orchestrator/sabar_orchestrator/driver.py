"""Advance a run by one commit: decide, append, publish the calls, then update the summary."""

import asyncio
import time
from dataclasses import dataclass, field

from opentelemetry.trace import Tracer

from sabar.contracts import messages as m
from sabar.contracts.limits import Limits
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.memory_budget import MemoryLane
from sabar.runtime.observability.telemetry import continuing, span_of_run
from sabar.runtime.runs.weights import excess_of, weighed
from sabar.runtime.storage.run_log import Head, RunLog
from sabar.runtime.storage.signals import Signals
from sabar_orchestrator.call_publisher import CallPublisher
from sabar_orchestrator.commit_effects import CommitEffects
from sabar_orchestrator.decider import Decider, Decision
from sabar_orchestrator.head_cache import HeadCache
from sabar_orchestrator.pause_gate import PauseGate
from sabar_orchestrator.tracing import export_ended, traceparent_of


@dataclass
class _Batch:
    """The messages that one commit answers."""

    messages: list[m.Inbound] = field(default_factory=list)
    done: asyncio.Event = field(default_factory=asyncio.Event)
    succeeded: bool = False


class Driver:
    def __init__(
        self,
        log: RunLog,
        decider: Decider,
        publisher: CallPublisher,
        effects: CommitEffects,
        signals: Signals,
        tracer: Tracer,
        limits: Limits,
        memory: MemoryLane,
        gate: PauseGate,
    ) -> None:
        self.gate = gate
        self._log = log
        self._decider = decider
        self._publisher = publisher
        self._effects = effects
        self._signals = signals
        self._tracer = tracer
        self._limits = limits
        self._memory = memory
        self._heads = HeadCache(limits.max_state_bytes)
        self._current: dict[str, _Batch] = {}
        self._next: dict[str, _Batch] = {}

    async def handle(self, message: m.Inbound) -> None:
        """Advance a run. Its messages are handled in order, and those that wait share a commit."""
        run = message.run
        while batch := self._next.get(run):
            batch.messages.append(message)
            await batch.done.wait()
            if batch.succeeded:
                return
        batch = self._next[run] = _Batch([message])
        try:
            try:
                if current := self._current.get(run):
                    await current.done.wait()
            finally:
                del self._next[run]
            self._current[run] = batch
            with self._memory.reading(message.org):
                await self._advance(message.org, run, batch.messages)
            batch.succeeded = True
        finally:
            if self._current.get(run) is batch:
                del self._current[run]
            batch.done.set()

    async def _advance(self, org: str, run: str, messages: list[m.Inbound]) -> None:
        left: list[m.Inbound] | None = messages
        while left:
            left = await self._advance_once(org, run, left)
        for signal in messages if left is not None else ():
            if isinstance(signal, m.Signal):
                await self._signals.taken(signal)

    async def _advance_once(
        self, org: str, run: str, messages: list[m.Inbound]
    ) -> list[m.Inbound] | None:
        """Make one commit, and give the messages that need another. None if the run has no log."""
        began = time.time_ns()
        before, head, decision = await self._commit(org, run, messages)
        if head.seq == 0:
            await self._hold_start(head, decision)
            return None
        state, excess = head.state, None
        if not state.ended:
            head = await weighed(head, self._limits)
            excess = excess_of(head, self._limits)
        self._heads.keep(head)
        export_ended(self._tracer, before, state)
        parent = continuing(traceparent_of(state))
        attributes = {"sabar.run.id": run, "sabar.message": messages[0].kind}
        with span_of_run(self._tracer, "advance", attributes, parent=parent, began=began):
            if excess is None:
                await self._publisher.publish(head, decision)
            await self._effects.apply(before, head, decision)
        await self._hold_start(head, decision)  # A run that failed before it began, and is retried.
        if excess:
            return [m.FailRun(org=org, run=run, failure=excess.failure), *decision.left]
        return list(decision.left)

    async def _hold_start(self, head: Head, decision: Decision) -> None:
        if decision.held and not head.state.ended:
            await self.gate.hold(head, decision.held)

    async def _commit(
        self, org: str, run: str, messages: list[m.Inbound]
    ) -> tuple[RunState, Head, Decision]:
        head = self._heads.get(run) or Head(RunState(org, run))
        sent_at = max(
            (each.seq for each in messages if isinstance(each, m.CallFinished)), default=0
        )
        if sent_at > head.seq:
            head = await self._log.reach(head, sent_at)
        # A new run needs no read: if it is not new, its first commit collides.
        current = head.seq == 0 and not isinstance(messages[0], m.StartRun)
        if current:
            head = await self._log.catch_up(head)
        joined: set[str] = set()
        while True:
            decision = await self._decider.decide(head.state, messages, joined, self.gate)
            # A stale cache can make an awaited result look late, so only the log may discard one.
            if current or not decision.ignored:
                await self._decider.start_passes(decision, head.seq + 1, messages)
                if not decision.facts:
                    return head.state, head, decision
                if appended := await self._log.append(head, decision.facts, decision.state):
                    return head.state, appended, decision
            head, current = await self._log.catch_up(head), True
