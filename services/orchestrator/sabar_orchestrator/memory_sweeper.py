"""Move on the queues for a memory key that a crash or a lost message left stuck."""

import asyncio
import time

import structlog

from sabar.contracts.failures import as_too_new
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.outages import is_outage, retry_on_outage
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.storage.run_log import Head, RunLog
from sabar_orchestrator.agent_memory import AgentMemory
from sabar_orchestrator.memory_turns import has_ticket

log = structlog.get_logger()


class MemorySweeper:
    def __init__(self, memory: AgentMemory, log: RunLog, settings: Settings) -> None:
        self._memory = memory
        self._log = log
        self._settings = settings
        self._turns = memory.turns

    async def run(self) -> None:
        while True:
            await retry_on_outage(self.sweep)
            await asyncio.sleep(self._settings.check_seconds)

    async def sweep(self) -> None:
        """Move on each queue that a crash or a lost message left stuck. Reads only its holder."""
        for queue in await self._turns.queues_to_check():
            try:
                await self._check_queue(queue)
            except Exception as error:
                if is_outage(error):
                    raise
                if not as_too_new(error):  # Every replica checks it, and one of them can.
                    log.exception("a memory's queue was not checked")

    async def _check_queue(self, queue: str) -> None:
        holder = await self._turns.pass_turn(queue)
        if holder is None or time.time() - holder.since < self._settings.lease_seconds:
            return
        head = await self._log.catch_up(Head(RunState(holder.org, holder.run)))
        step = next((each for each in head.state.running if each.id == holder.step), None)
        if step and step.queued:
            await self._turns.wake(holder.org, holder.run)
        elif not (step and has_ticket(step)):
            await self._memory.remember_unfinished(head.state, head, again=True)
            await self._turns.drop_unused_tickets(head)
