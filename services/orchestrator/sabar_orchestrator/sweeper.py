"""Waking runs whose timer is due or whose message is lost. What follows is the engine's call."""

import asyncio
import time

import nats.errors
import structlog
from pymongo import UpdateOne

from sabar.contracts.messages import WakeRun
from sabar.contracts.subjects import Queue
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.outages import Outage, is_outage, retry_on_outage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.run_log import Head
from sabar_orchestrator.memory import remember_unfinished
from sabar_orchestrator.memory_turns import drop_unused_tickets, has_ticket, pass_turn, wake

log = structlog.get_logger()

_TICK_SECONDS = 0.25
_BATCH = 100
_LONGEST_CHECKS = 8
_FIELDS = dict.fromkeys(("org", "check_at", "waits", "wake_at", "woken_at"), 1)


class Sweeper:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._runs = platform.summaries.table

    async def watch_runs(self) -> None:
        while True:
            began = time.monotonic()
            full = await retry_on_outage(self.sweep_runs) == _BATCH
            # It rests as long as it worked, or it would slow a busy platform down further.
            await asyncio.sleep(min(time.monotonic() - began, 1) if full else _TICK_SECONDS)

    async def watch_signals(self) -> None:
        while True:
            await retry_on_outage(self.sweep_signals)
            await asyncio.sleep(self._platform.settings.lease_seconds / 4)

    async def watch_memory_queues(self) -> None:
        while True:
            await retry_on_outage(self.sweep_memory_queues)
            await asyncio.sleep(self._platform.settings.check_seconds)

    async def watch_leftovers(self) -> None:
        while True:
            await retry_on_outage(self._platform.blobs.drop_abandoned_messages)
            await retry_on_outage(self._platform.tables.sweep)
            await asyncio.sleep(3600)

    async def sweep_runs(self) -> int:
        now = time.time()
        query = {"check_at": {"$lte": now}}
        found = self._runs.unjournaled.find(query, _FIELDS, sort=[("check_at", 1)], limit=_BATCH)
        due = await found.to_list(None)
        if due:
            times = await asyncio.gather(*map(self._drained, Queue))
            drained = dict(zip(Queue, times, strict=True))
            updates = await asyncio.gather(*(self._check(run, drained, now) for run in due))
            await self._runs.update_each(updates)
        return len(due)

    async def sweep_signals(self) -> None:
        drained = await self._drained(Queue.RESULTS)
        while signal := await self._platform.signals.take_for_resend(drained):
            await self._platform.bus.send(Queue.RESULTS, signal)

    async def sweep_memory_queues(self) -> None:
        """Move on each queue that a crash or a lost message left stuck. Reads only its holder."""
        for queue in await self._platform.memories.queues.to_check():
            try:
                await self._check_queue(queue)
            except Exception as error:
                if is_outage(error):
                    raise
                log.exception("a memory's queue was not checked")  # The others still are.

    async def _check_queue(self, queue: str) -> None:
        platform = self._platform
        holder = await pass_turn(platform, queue)
        if holder is None or time.time() - holder.since < platform.settings.lease_seconds:
            return
        head = await platform.log.catch_up(Head(RunState(holder.org, holder.run)))
        step = next((each for each in head.state.running if each.id == holder.step), None)
        if step and step.queued:
            await wake(platform, holder.org, holder.run)
        elif not (step and has_ticket(step)):
            await remember_unfinished(platform, head.state, head, again=True)
            await drop_unused_tickets(platform, head)

    async def _drained(self, queue: Queue) -> float:
        """What was sent before this time has left the queue, so a backlog is never multiplied."""
        # The margin covers the way from a decision to its publishing, and clocks that differ.
        try:
            oldest = await self._platform.bus.oldest(queue)
        except (Outage, nats.errors.Error):
            if queue == Queue.RESULTS:
                raise
            return 0  # Nothing counts as lost in it, and the other queues' runs still recover.
        return oldest - self._platform.settings.lease_seconds / 2

    async def _check(self, run: Document, drained: dict[Queue, float], now: float) -> UpdateOne:
        timer = run.get("wake_at") or float("inf")
        lost = any(sent < drained.get(queue, 0) for queue, sent in run["waits"].items())
        # A call that has long been in its queue is looked at less often. Otherwise each run of
        # a backlog would cost a write every few seconds, and the backlog would feed itself.
        usual, age = (
            self._platform.settings.check_seconds,
            now - min(run["waits"].values(), default=now),
        )
        later = now + (usual if lost else min(max(age / 2, usual), _LONGEST_CHECKS * usual))
        changes = {"check_at": later if timer <= now else min(timer, later)}
        if (lost or timer <= now) and run.get("woken_at", 0) < drained[Queue.RESULTS]:
            wake = WakeRun(org=run["org"], run=run["_id"], drained=drained)
            # Replicas that sweep at once send the same id, and JetStream keeps one.
            await self._platform.bus.send(Queue.RESULTS, wake, f"{wake.run}/{run['check_at']}")
            changes["woken_at"] = now
        # If the run has moved on meanwhile, its own `check_at` stands.
        return UpdateOne({"_id": run["_id"], "check_at": run["check_at"]}, {"$set": changes})
