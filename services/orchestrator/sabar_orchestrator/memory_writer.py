"""Serve the calls that store an agent's finished turn in its memory."""

from opentelemetry.trace import Tracer

from sabar.contracts.messages import CallFinished, RememberTurn
from sabar.contracts.subjects import Queue
from sabar.runtime.messaging.call_queues import CallQueues
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.storage.memories import Memories, TurnAddress
from sabar.runtime.storage.memory_queues import queue_of
from sabar_orchestrator.memory_turns import MemoryTurns


class MemoryWriter(CallServer[RememberTurn]):
    """An agent's step awaits this call, so its turn is stored before anything follows it."""

    def __init__(
        self, calls: CallQueues, tracer: Tracer, memories: Memories, turns: MemoryTurns
    ) -> None:
        super().__init__(calls, tracer, Queue.RECORDS, RememberTurn)
        self._memories = memories
        self._turns = turns

    def describe(self, command: RememberTurn) -> tuple[str, dict[str, str]]:
        return f"remember {command.node}", {}

    async def perform(self, command: RememberTurn) -> CallFinished:
        org = command.org
        entry = TurnAddress(command.first_run, command.step, command.workflow, command.recall)
        await self._memories.remember(org, entry, command.messages)
        if not command.recall.ordered:
            queue = queue_of(org, command.workflow, command.recall)
            await self._turns.leave(queue, org, command.run, command.step)
        return command.finished()
