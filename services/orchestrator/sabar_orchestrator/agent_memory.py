"""Read the history that an agent's pass asks for, and store the passes that did not finish."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from sabar.contracts.conversations import HistorySource
from sabar.contracts.facts import TOP, Fact, StepEnded
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.limits import Limits
from sabar.contracts.transcript import ChatMessage
from sabar.engine.agent import unfinished_turns
from sabar.engine.forks.memory import history_scope_of, kept_history
from sabar.engine.machine.handlers import Queued, Recalled
from sabar.engine.machine.state import RunState, Step
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.memories import Memories, TurnAddress
from sabar.runtime.storage.memory_names import MemoryNames
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.workflows import Workflows
from sabar_orchestrator.memory_turns import MemoryTurns

Histories = dict[tuple[HistorySource, str], tuple[ChatMessage, ...]]
"""What was read for one commit: by what was asked for, and by which agent."""


class AgentMemory:
    def __init__(
        self,
        memories: Memories,
        conversations: Conversations,
        workflows: Workflows,
        turns: MemoryTurns,
        limits: Limits,
    ) -> None:
        self._memories = memories
        self._conversations = conversations
        self._workflows = workflows
        self.turns = turns
        self._limits = limits
        self._names = MemoryNames(workflows)

    async def history(
        self, state: RunState, step: Step, seq: int, joined: set[str], known: Histories
    ) -> Recalled | Queued:
        """Read a step's history, or queue it if another pass has the turn under its memory key.

        A step that takes a ticket, ahead of commit `seq`, is added to `joined`.
        """
        assert state.origin is not None
        assert step.recall is not None
        asked = await self._names.resolved(state.org, state.origin, step.recall)
        if asked.memory is not None and not asked.ordered:
            joined.add(step.id)
            has_turn = step.queued or await self.turns.take_turn(state, step.id, asked, seq)
            if not (has_turn or await self._tests_paused_workflow(state)):
                return Queued(step.id)
        if asked.window and (asked, step.node) not in known:
            known[asked, step.node] = await self._recall(state, asked, step.node)
        return Recalled(step.id, known.get((asked, step.node), ()), asked.stored_as)

    async def _tests_paused_workflow(self, state: RunState) -> bool:
        """A draft's run does not queue behind its workflow's paused runs."""
        origin = state.origin
        assert origin is not None
        return origin.version is None and await self._workflows.is_paused(
            state.org, origin.workflow
        )

    async def follow_commit(
        self, before: RunState, head: Head, facts: Sequence[Fact], joined: set[str], *, again: bool
    ) -> None:
        """Bring a run's memories and tickets in line with a commit."""
        await self.remember_unfinished(before, head, again=again)
        await self._note_ending(before, head)
        if joined or head.state.memories or any(step.queued for step in before.running):
            ends = (fact for fact in facts if isinstance(fact, StepEnded))
            stored = {end.step for end in ends if end.failure is None}
            await self.turns.update_tickets(before, head, joined=joined, stored=stored, again=again)

    async def _recall(
        self, state: RunState, asked: HistorySource, agent: str
    ) -> tuple[ChatMessage, ...]:
        origin, room = state.origin, self._limits.max_history_chars
        assert origin is not None
        fork, memories = origin.fork, self._memories
        own = await memories.recall(state.org, history_scope_of(state), asked, room) if fork else ()
        if fork and kept_history(fork, asked).before is not None:
            return own
        if asked.memory is not None:
            before = fork.began if fork else None
            return await memories.recall(state.org, origin.workflow_key, asked, room, before) + own
        assert origin.place is not None
        return await self._conversations.transcript(
            state.org, origin.workflow, origin.place, asked.window, room, agent
        )

    async def remember_unfinished(self, before: RunState, head: Head, *, again: bool) -> None:
        """Store each pass that a commit left waiting, failed or stopped, for the next pass to read.

        With `again`, an earlier delivery may have died after its commit, so all of them are stored.
        """
        state = head.state
        if not state.memories:
            return
        new = max(len(state.failed_passes) - (0 if again else len(before.failed_passes)), 0)
        for step in reversed(list(islice(state.failed_passes, new))):
            await self._remember_ended(head, step)
        if state.ended:
            for step in (state.steps[id_] for id_ in state.open):
                if step.agent and step.agent.memory:
                    await self._remember_ended(head, step)
            return
        waited = {} if again else _waits(before)
        for id_, wait in _waits(state).items():
            if wait != waited.get(id_):
                await self._remember(head, state.steps[id_])

    async def _note_ending(self, before: RunState, head: Head) -> None:
        """Tell the memories that have no unfinished pass of a run that it failed or was stopped."""
        state, memories = head.state, self._memories
        retried = state.retries != before.retries or (state.retries and state.ended)
        if retried and (state.memories or state.writes):
            await memories.withdraw_notes(state.org, state.first_run, [*state.memories.values()])
        if state.origin is None or state.status not in ("failed", "cancelled"):
            return
        ended = (state.steps.get(id_) for id_ in state.memories.values() if id_ not in state.open)
        if steps := [step.id for step in ended if step and step.frame == TOP]:
            note = unfinished_turns.note_on(state)
            await memories.annotate(state.org, state.first_run, steps, note)
        if state.origin.turn and state.writes:
            # A run can be ended though its workflow cannot be loaded.
            with suppress(SabarError, TooNew):
                await self._note_unreached(head)

    async def _note_unreached(self, head: Head) -> None:
        """For a chat turn that wrote, and ended before an agent had begun."""
        state, origin = head.state, head.state.origin
        assert origin is not None
        plan = await self._workflows.plan(state.org, origin.definition)
        for memory in unfinished_turns.unreached_memories(state, plan, self._limits):
            named = await self._names.resolved(state.org, origin, memory)
            entry = TurnAddress(
                state.first_run, f"/{memory.memory}", history_scope_of(state), named
            )
            turn = (unfinished_turns.chat_message(state, plan),)
            note = unfinished_turns.note_on(state)
            await self._memories.remember(state.org, entry, turn, note, until_after=_place(head))

    async def _remember_ended(self, head: Head, step: Step) -> None:
        """A failed pass that did nothing is forgotten: its message could fail the next one too."""
        state = head.state
        stopped = state.status == "cancelled" and step.id in state.open
        if stopped or unfinished_turns.must_pass_be_remembered(state, step):
            await self._remember(head, step)
        else:
            await self._memories.forget_unfinished(
                state.org, state.first_run, step.id, _place(head)
            )

    async def _remember(self, head: Head, step: Step) -> None:
        state = head.state
        assert step.agent is not None
        assert step.agent.memory is not None
        await self._memories.remember(
            state.org,
            TurnAddress(state.first_run, step.id, history_scope_of(state), step.agent.memory),
            unfinished_turns.unfinished_pass(state, step),
            unfinished_turns.note_on(state, step),
            until_after=_place(head) if step.id in state.open else None,
        )


def _place(head: Head) -> int:
    """Number a commit after those of the runs that its own replaces, whose turns it takes over."""
    origin = head.state.origin
    return head.seq + (origin.replaces.commits if origin and origin.replaces else 0)


def _waits(state: RunState) -> dict[str, tuple[str, frozenset[str]]]:
    """For each pass with a memory that waits outside its run: its call, and what it asks."""
    return {
        step.id: (step.call.id if step.call else "", unfinished_turns.asked_of_people(step))
        for step in state.running
        if step.agent and step.agent.memory and unfinished_turns.waits_outside(step)
    }
