"""Make the passes under one memory key take turns, so that each reads what the last one stored.

A pass has a ticket from when it asks for its history until its turn is stored, but for while it
waits for a person, a connection, a function or a child run. So whoever has the turn waits for no
other run. A pass that its conversation already orders has none. Nor has one that its parent's
pause stops, since the other runs of its workflow go on.
"""

from collections.abc import Collection

from sabar.contracts.conversations import HistorySource
from sabar.contracts.messages import WakeRun
from sabar.contracts.subjects import Queue
from sabar.engine.agent.unfinished_turns import waits_outside
from sabar.engine.forks.memory import history_scope_of
from sabar.engine.machine.calls import MemoryCall
from sabar.engine.machine.state import RunState, Step
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.runs.delivery import send_stored
from sabar.runtime.storage.memory_queues import Holder, MemoryQueues, queue_of
from sabar.runtime.storage.run_log import Head


class MemoryTurns:
    def __init__(self, queues: MemoryQueues, bus: Bus) -> None:
        self._queues = queues
        self._bus = bus

    async def take_turn(self, state: RunState, step: str, asked: HistorySource, seq: int) -> bool:
        """Queue a step under its key, ahead of commit `seq`. True if the turn is its own."""
        queue = queue_of(state.org, history_scope_of(state), asked)
        await self._queues.join(state.org, queue, state.run, step, seq)
        holder = await self.pass_turn(queue, asker=(state.run, step))
        return holder is not None and (holder.run, holder.step) == (state.run, step)

    async def pass_turn(self, queue: str, asker: tuple[str, str] | None = None) -> Holder | None:
        """Give a free turn to the next pass and wake its run, unless that is `asker`."""
        holder = await self._queues.holder(queue, asker)
        if holder and holder.is_asleep:
            await self.wake(holder.org, holder.run)
        return holder

    async def wake(self, org: str, run: str) -> None:
        """Wake a run whose turn has come. If this is lost, the sweeper sends it again."""
        await send_stored(self._bus, Queue.RESULTS, WakeRun(org=org, run=run))

    async def update_tickets(
        self,
        before: RunState,
        head: Head,
        *,
        joined: Collection[str],
        stored: Collection[str],
        again: bool,
    ) -> None:
        """Bring a run's tickets in line with a commit. Store its unfinished passes first.

        `joined` are the steps that took a ticket for it, and `stored` those that gave theirs back.
        """
        state = head.state
        had, has = _ticketed(before), _ticketed(state)
        if (had.keys() - stored | {*joined}) - has.keys() or (again and state.memories):
            await self.drop_unused_tickets(head)
        for step in has.values():
            resumed = step.id not in joined and (again or step.id not in had)
            if (
                resumed
                and step.agent
                and step.agent.memory
                and not isinstance(step.call, MemoryCall)
            ):
                # It has its history, so it waits for nobody. Passes yet to begin wait for it.
                queue = queue_of(state.org, history_scope_of(state), step.agent.memory)
                tickets = self._queues
                await tickets.join(state.org, queue, state.run, step.id, head.seq, ahead=True)
                await self.pass_turn(queue, asker=(state.run, step.id))
        # Another replica may have given it the turn, and woken it, before this commit queued it.
        queued = {step.id for step in has.values() if step.queued and step.id in joined}
        if queued and queued & await self._queues.holding(state.org, state.run):
            await self.wake(state.org, state.run)

    async def drop_unused_tickets(self, head: Head) -> None:
        state, tickets = head.state, self._queues
        for queue in await tickets.leave_all_but(state.org, state.run, _ticketed(state), head.seq):
            await self.pass_turn(queue)

    async def steps_with_turn(self, state: RunState) -> set[str]:
        return await self._queues.holding(state.org, state.run)

    async def leave(self, queue: str, org: str, run: str, step: str) -> None:
        """Give up a step's ticket, and pass the turn on."""
        await self._queues.leave(org, queue, run, step)
        await self.pass_turn(queue)

    async def queues_to_check(self) -> list[str]:
        return await self._queues.to_check()


def has_ticket(step: Step) -> bool:
    memory = step.agent and step.agent.memory
    return step.queued or bool(memory and not memory.ordered and not waits_outside(step))


def _ticketed(state: RunState) -> dict[str, Step]:
    if state.pause and state.pause_cause == "parent":
        return {}
    return {step.id: step for step in state.running if has_ticket(step)}
