"""Reading the history that a pass asks for, and storing its turn, finished or not."""

from contextlib import suppress
from itertools import islice

from pydantic import ValidationError

from sabar.contracts.conversations import Recall
from sabar.contracts.facts import TOP
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CallFinished, RememberTurn
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import ChatMessage
from sabar.engine.agent import unfinished_turns
from sabar.engine.forks.memory import history_scope_of, kept_history
from sabar.engine.machine.state import RunState, Step
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.storage.memories import Entry
from sabar.runtime.storage.memory_names import MemoryNames
from sabar.runtime.storage.memory_queues import queue_of
from sabar.runtime.storage.run_log import Head
from sabar_orchestrator.memory_turns import pass_turn


class MemoryWriter(CallServer[RememberTurn]):
    """An agent's step awaits this call, so its turn is stored before anything follows it."""

    def __init__(self, platform: Platform) -> None:
        tracer = platform.telemetry.tracer("orchestrator")
        super().__init__(platform, tracer, Queue.RECORDS, RememberTurn)

    def describe(self, command: RememberTurn) -> tuple[str, dict[str, str]]:
        return f"remember {command.node}", {}

    async def perform(self, command: RememberTurn) -> CallFinished:
        org, memories = command.org, self.platform.memories
        entry = Entry(command.run, command.step, command.workflow, command.recall)
        await memories.remember(org, entry, command.messages)
        if not command.recall.ordered:
            queue = queue_of(org, command.workflow, command.recall)
            await memories.queues.leave(org, queue, command.run, command.step)
            await pass_turn(self.platform, queue)
        return command.finished()


async def recall(
    platform: Platform, state: RunState, asked: Recall, agent: str
) -> tuple[ChatMessage, ...]:
    origin, room = state.origin, platform.settings.max_history_chars
    assert origin is not None
    fork, memories = origin.fork, platform.memories
    own = await memories.recall(state.org, history_scope_of(state), asked, room) if fork else ()
    if fork and kept_history(fork, asked).before is not None:
        return own
    if asked.memory is not None:
        before = fork.began if fork else None
        return await memories.recall(state.org, origin.workflow_key, asked, room, before) + own
    assert origin.place is not None
    return await platform.conversations.transcript(
        state.org, origin.workflow, origin.place, asked.window, room, agent
    )


async def remember_unfinished(
    platform: Platform, before: RunState, head: Head, *, again: bool
) -> None:
    """Store each pass that a commit left waiting, failed or stopped, for the next pass to read.

    With `again`, an earlier delivery may have died after its commit, so all of them are stored.
    """
    state = head.state
    if not state.memories:
        return
    new = max(len(state.failed_passes) - (0 if again else len(before.failed_passes)), 0)
    for step in reversed(list(islice(state.failed_passes, new))):
        await _remember_ended(platform, head, step)
    if state.ended:
        for step in (state.steps[id_] for id_ in state.open):
            if step.agent and step.agent.memory:
                await _remember_ended(platform, head, step)
        return
    waited = {} if again else _waits(before)
    for id_, wait in _waits(state).items():
        if wait != waited.get(id_):
            await _remember(platform, head, state.steps[id_])


def _waits(state: RunState) -> dict[str, tuple[str, frozenset[str]]]:
    """For each pass with a memory that waits outside its run: its call, and what it asks."""
    return {
        step.id: (step.call.call, unfinished_turns.asked_of_people(step))
        for step in state.running
        if step.call and step.agent and step.agent.memory and unfinished_turns.waits_outside(step)
    }


async def note_ending(platform: Platform, names: MemoryNames, before: RunState, head: Head) -> None:
    """Tell the memories that have no unfinished pass of a run that it failed or was stopped."""
    state, memories = head.state, platform.memories
    retried = state.retries != before.retries or (state.retries and state.ended)
    if retried and (state.memories or state.writes):
        await memories.withdraw_notes(state.org, state.run, [*state.memories.values()])
    if state.origin is None or state.status not in ("failed", "cancelled"):
        return
    ended = (state.steps.get(id_) for id_ in state.memories.values() if id_ not in state.open)
    if steps := [step.id for step in ended if step and step.frame == TOP]:
        await memories.annotate(state.org, state.run, steps, unfinished_turns.note_on(state))
    if state.origin.turn and state.writes:
        # A run can be ended though its workflow cannot be loaded.
        with suppress(SabarError, ValidationError):
            await _note_unreached(platform, names, head)


async def _note_unreached(platform: Platform, names: MemoryNames, head: Head) -> None:
    """For a chat turn that wrote, and ended before an agent had begun."""
    state, origin = head.state, head.state.origin
    assert origin is not None
    plan = await platform.workflows.plan(state.org, origin.definition)
    for memory in unfinished_turns.unreached_memories(state, plan, platform.settings):
        named = await names.resolved(state.org, origin, memory)
        entry = Entry(state.run, f"/{memory.memory}", history_scope_of(state), named)
        turn = (unfinished_turns.chat_message(state, plan),)
        note = unfinished_turns.note_on(state)
        await platform.memories.remember(state.org, entry, turn, note, until_after=head.seq)


async def _remember_ended(platform: Platform, head: Head, step: Step) -> None:
    """A failed pass that did nothing is forgotten: its message could fail the next one too."""
    state = head.state
    stopped = state.status == "cancelled" and step.id in state.open
    if stopped or unfinished_turns.is_worth_keeping(state, step):
        await _remember(platform, head, step)
    else:
        await platform.memories.forget_unfinished(state.org, state.run, step.id, head.seq)


async def _remember(platform: Platform, head: Head, step: Step) -> None:
    state = head.state
    assert step.agent is not None
    assert step.agent.memory is not None
    await platform.memories.remember(
        state.org,
        Entry(state.run, step.id, history_scope_of(state), step.agent.memory),
        unfinished_turns.unfinished_pass(state, step),
        unfinished_turns.note_on(state, step),
        until_after=head.seq if step.id in state.open else None,
    )
