"""Advancing a run: append, publish the commands, update the summary. The worker acknowledges."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from cachetools import TTLCache
from opentelemetry.trace import Tracer

from sabar.contracts import facts as f
from sabar.contracts import messages as m
from sabar.contracts.conversations import Recall
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import ChatMessage
from sabar.engine.machine.commands import command_for
from sabar.engine.machine.fold import fold
from sabar.engine.machine.handlers import Queued, Recalled, handle_message, stop
from sabar.engine.machine.state import RunState, Step
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.bus import DEDUPLICATION_SECONDS
from sabar.runtime.observability.telemetry import continuing, span_of_run
from sabar.runtime.runs.forks import finish_inheriting
from sabar.runtime.storage.memory_names import MemoryNames
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.schedule_states import record_success
from sabar_orchestrator.approval_withdrawal import withdraw_dropped
from sabar_orchestrator.children import tell_family, tell_parent
from sabar_orchestrator.memory import note_ending, recall, remember_unfinished
from sabar_orchestrator.memory_turns import take_turn, update_tickets
from sabar_orchestrator.notifications import announce
from sabar_orchestrator.partial_replies import stop_streaming
from sabar_orchestrator.tracing import export_ended, traceparent_of

_CACHE_BYTES = 64 * 1024 * 1024
_LONG_LOG = 100

_Histories = dict[tuple[Recall, str], tuple[ChatMessage, ...]]
"""By what was asked for, and by which agent."""


@dataclass
class _Turn:
    """The messages that one commit answers."""

    messages: list[m.Inbound] = field(default_factory=list)
    done: asyncio.Event = field(default_factory=asyncio.Event)
    succeeded: bool = False


@dataclass
class _Decided:
    facts: list[f.Fact]
    state: RunState
    ignored: list[m.Inbound]
    joined: set[str]
    """The steps that took a ticket under a memory key, in this try at the commit or an earlier."""


def _weight(head: Head) -> int:
    # Capped, so that a very long run stays cached: folding it at each step would be quadratic.
    return min(4 * head.size + 2048, _CACHE_BYTES // 4)


def _asks(due: set[str], step: Step) -> bool:
    return step.recall is not None and (not step.queued or step.id in due)


class Driver:
    def __init__(self, platform: Platform, tracer: Tracer) -> None:
        self._platform = platform
        self._tracer = tracer
        self._heads: TTLCache[str, Head] = TTLCache(_CACHE_BYTES, 300, getsizeof=_weight)
        self._memory_names = MemoryNames(platform.workflows)
        self._current: dict[str, _Turn] = {}
        self._next: dict[str, _Turn] = {}

    async def handle(self, message: m.Inbound) -> None:
        """One run's messages take turns, and those that wait together share a commit."""
        run = message.run
        while turn := self._next.get(run):
            turn.messages.append(message)
            await turn.done.wait()
            if turn.succeeded:
                return
        turn = self._next[run] = _Turn([message])
        try:
            try:
                if current := self._current.get(run):
                    await current.done.wait()
            finally:
                del self._next[run]
            self._current[run] = turn
            await self._take_turn(message.org, run, turn.messages)
            turn.succeeded = True
        finally:
            if self._current.get(run) is turn:
                del self._current[run]
            turn.done.set()

    async def _take_turn(self, org: str, run: str, messages: list[m.Inbound]) -> None:
        began = time.time_ns()
        before, head, decided = await self._commit(org, run, messages)
        if head.seq == 0:
            return
        state = head.state
        # A person may take days. Only a long log is kept, as each decision would refold it.
        if state.ended or (head.seq < _LONG_LOG and state.awaits_person):
            self._heads.pop(run, None)
        else:
            self._heads[run] = head
        export_ended(self._tracer, before, state)
        parent = continuing(traceparent_of(state))
        attributes = {"sabar.run.id": run, "sabar.message": messages[0].kind}
        with span_of_run(self._tracer, "advance", attributes, parent=parent, began=began):
            await self._publish(head, decided)
            await withdraw_dropped(self._platform, before, head, decided.facts)
            # Before the summary, which lets the conversation's next turn start.
            await self._remember(before, head, decided)
            if state.ended:
                await self._platform.conversations.mark_ended(state)
                await record_success(self._platform, state)
                await tell_family(self._platform, state)
            else:
                await tell_parent(self._platform, before, head, again=bool(decided.ignored))
            if decided.ignored or not self._platform.summaries.can_lag(before, state):
                await retry_on_outage(lambda: self._platform.summaries.advance(head))
            await announce(self._platform.bus, before, head)
            if decided.facts or state.ended:
                await self._wake_next(state)
        for signal in messages:
            if isinstance(signal, m.Signal):
                await self._platform.signals.taken(signal)

    async def _remember(self, before: RunState, head: Head, decided: _Decided) -> None:
        platform, again = self._platform, bool(decided.ignored)
        await remember_unfinished(platform, before, head, again=again)
        await note_ending(platform, self._memory_names, before, head)
        if decided.joined or head.state.memories or any(step.queued for step in before.running):
            ends = (fact for fact in decided.facts if isinstance(fact, f.StepEnded))
            stored = {end.step for end in ends if end.failure is None}
            await update_tickets(
                platform, before, head, joined=decided.joined, stored=stored, again=again
            )

    async def _commit(
        self, org: str, run: str, messages: list[m.Inbound]
    ) -> tuple[RunState, Head, _Decided]:
        run_log = self._platform.log
        head = self._heads.get(run) or Head(RunState(org, run))
        sent_at = max(
            (each.seq for each in messages if isinstance(each, m.CallFinished)), default=0
        )
        if sent_at > head.seq:
            head = await run_log.reach(head, sent_at)
        # A new run needs no read: if it is not new, its first commit collides.
        current = head.seq == 0 and not isinstance(messages[0], m.StartRun)
        if current:
            head = await run_log.catch_up(head)
        joined: set[str] = set()
        while True:
            decided = await self._decide(head.state, messages, joined)
            # A stale cache can make an awaited result look late, so only the log may discard one.
            if current or not decided.ignored:
                await self._start_passes(decided, head.seq + 1, messages)
                if not decided.facts:
                    return head.state, head, decided
                if appended := await run_log.append(head, decided.facts, decided.state):
                    return head.state, appended, decided
            head, current = await run_log.catch_up(head), True

    async def _decide(
        self, state: RunState, messages: Sequence[m.Inbound], joined: set[str]
    ) -> _Decided:
        platform, now = self._platform, time.time()
        origin = state.origin or next(
            (each.origin for each in messages if isinstance(each, m.StartRun)), None
        )
        if origin is None and any(isinstance(each, m.WakeRun | m.RetryRun) for each in messages):
            start = await platform.summaries.stored_start(state.org, state.run)
            if start is not None and await finish_inheriting(platform, start):
                origin, messages = start.origin, [*messages, start]
        if state.origin is None and origin and origin.turn:
            behind = await platform.conversations.is_behind(state.org, origin.workflow, origin.turn)
            # The turn before it wakes it. Until then it can only be stopped.
            origin = None if behind else origin
        decided = _Decided([], state, [], joined)
        for message in messages:
            facts: list[f.Fact] = []
            if isinstance(message, m.CancelRun | m.FailRun):
                cancels = isinstance(message, m.CancelRun)
                said = await stop_streaming(platform, decided.state) if cancels else None
                facts = stop(decided.state, message, now, said)
                decided.state = fold(decided.state, facts)
            elif origin is not None:
                plan = await platform.workflows.plan(state.org, origin.definition)
                facts, decided.state = handle_message(
                    decided.state, message, plan, platform.settings, now
                )
            decided.facts += facts
            if not facts:
                decided.ignored.append(message)
        return decided

    async def _start_passes(
        self, decided: _Decided, seq: int, messages: Sequence[m.Inbound]
    ) -> None:
        """A read needs no call of its own: a pass has its history in the commit that starts it."""
        platform, state = self._platform, decided.state
        woken = any(isinstance(each, m.WakeRun) for each in messages)
        if not (woken or any(isinstance(fact, f.HistoryAsked) for fact in decided.facts)):
            return
        due: set[str] = set()
        if woken and any(step.queued for step in state.running):
            due = await platform.memories.queues.holding(state.org, state.run)
        if any(step.queued and step.id in due for step in state.running):
            # The wake has an effect after all, so it is no sign of an earlier crash.
            decided.ignored = [each for each in decided.ignored if not isinstance(each, m.WakeRun)]
        known: _Histories = {}
        while step := next(filter(partial(_asks, due), decided.state.running), None):
            state = decided.state
            assert state.origin is not None
            plan = await platform.workflows.plan(state.org, state.origin.definition)
            read = await self._history(decided, step, seq, known)
            facts, decided.state = handle_message(state, read, plan, platform.settings, time.time())
            decided.facts += facts

    async def _history(
        self, decided: _Decided, step: Step, seq: int, known: _Histories
    ) -> Recalled | Queued:
        platform, state = self._platform, decided.state
        assert state.origin is not None
        assert step.recall is not None
        asked = await self._memory_names.resolved(state.org, state.origin, step.recall)
        if asked.memory is not None and not asked.ordered:
            decided.joined.add(step.id)
            if not (step.queued or await take_turn(platform, state, step.id, asked, seq)):
                return Queued(step.id)
        if asked.window and (asked, step.node) not in known:
            known[asked, step.node] = await recall(platform, state, asked, step.node)
        return Recalled(step.id, known.get((asked, step.node), ()), asked.stored_as)

    async def _publish(self, head: Head, decided: _Decided) -> None:
        state = head.state
        if state.origin is None or state.ended:
            return
        first = {fact.step for fact in decided.facts if isinstance(fact, f.CallSent)}
        due = first | {fact.step for fact in decided.facts if isinstance(fact, f.CallResent)}
        if any(not isinstance(message, m.WakeRun) for message in decided.ignored):
            # An earlier delivery may have died between its commit and its publishing. JetStream
            # drops the copies; past its memory of them, the sweeper finds what is really lost.
            since = time.time() - DEDUPLICATION_SECONDS + self._platform.settings.lease_seconds
            due |= {step.id for step in state.running if step.call and step.call.at > since}
        plan = await self._platform.workflows.plan(state.org, state.origin.definition)
        for step in state.running:
            if not (step.id in due and step.call and step.queue):
                continue
            command = command_for(state, plan, step, seq=head.seq, resent=step.id not in first)
            message_id = f"{state.run}/{command.call}/{command.attempt}/{step.call.at}"
            send, parent = self._platform.bus.send, traceparent_of(state, step)
            await retry_on_outage(partial(send, step.queue, command, message_id, parent))

    async def _wake_next(self, state: RunState) -> None:
        """What is due now. The sweeper would find either, only later."""
        run, origin = None, state.origin
        if (state.wake_at or float("inf")) <= time.time():
            run = state.run
        elif origin and origin.turn and (state.ended or state.awaits_person):
            conversations, turn = self._platform.conversations, origin.turn
            run = await conversations.next_in_line(state.org, origin.workflow, turn.conversation)
        if run is not None:
            await self._platform.bus.send(Queue.RESULTS, m.WakeRun(org=state.org, run=run))
