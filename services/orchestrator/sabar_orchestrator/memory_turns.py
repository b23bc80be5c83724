"""Making the passes under one memory key take turns, so that each reads what the last one stored.

A pass has a ticket from when it asks for its history until its turn is stored, but for while it
waits for a person, a function or a child run. So whoever has the turn waits for no other run.
A pass that its conversation already orders has none.
"""

from collections.abc import Collection

from sabar.contracts.conversations import Recall
from sabar.contracts.messages import WakeRun
from sabar.contracts.subjects import Queue
from sabar.engine.agent.unfinished_turns import waits_outside
from sabar.engine.forks.memory import history_scope_of
from sabar.engine.machine.state import RunState, Step
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.start import send_stored
from sabar.runtime.storage.memory_queues import Holder, queue_of
from sabar.runtime.storage.run_log import Head


async def take_turn(
    platform: Platform, state: RunState, step: str, asked: Recall, seq: int
) -> bool:
    """Queue a step under its key, ahead of commit `seq`. True if the turn is its own."""
    queue = queue_of(state.org, history_scope_of(state), asked)
    await platform.memories.queues.join(state.org, queue, state.run, step, seq)
    holder = await pass_turn(platform, queue, asker=(state.run, step))
    return holder is not None and (holder.run, holder.step) == (state.run, step)


async def pass_turn(
    platform: Platform, queue: str, asker: tuple[str, str] | None = None
) -> Holder | None:
    """If the turn is free, give it to the next pass and wake its run, unless that is `asker`."""
    holder = await platform.memories.queues.holder(queue, asker)
    if holder and holder.is_asleep:
        await wake(platform, holder.org, holder.run)
    return holder


async def wake(platform: Platform, org: str, run: str) -> None:
    """If this is lost, the sweeper sends it again."""
    await send_stored(platform, Queue.RESULTS, WakeRun(org=org, run=run))


async def update_tickets(
    platform: Platform,
    before: RunState,
    head: Head,
    *,
    joined: Collection[str],
    stored: Collection[str],
    again: bool,
) -> None:
    """Bring a run's tickets in line with a commit. Call it once its unfinished passes are stored.

    `joined` are the steps that took a ticket for it, and `stored` those that gave theirs back.
    """
    state = head.state
    had, has = _ticketed(before), _ticketed(state)
    if (had.keys() - stored | {*joined}) - has.keys() or (again and state.memories):
        await drop_unused_tickets(platform, head)
    for step in has.values():
        resumed = step.id not in joined and (again or step.id not in had)
        if resumed and step.agent and step.agent.memory and step.queue != Queue.RECORDS:
            # It has its history, so it waits for nobody. Passes that have not begun wait for it.
            queue = queue_of(state.org, history_scope_of(state), step.agent.memory)
            tickets = platform.memories.queues
            await tickets.join(state.org, queue, state.run, step.id, head.seq, ahead=True)
            await pass_turn(platform, queue, asker=(state.run, step.id))
    # Another replica may have given it the turn, and woken it, before this commit said it waits.
    queued = {step.id for step in has.values() if step.queued and step.id in joined}
    if queued and queued & await platform.memories.queues.holding(state.org, state.run):
        await wake(platform, state.org, state.run)


async def drop_unused_tickets(platform: Platform, head: Head) -> None:
    state, tickets = head.state, platform.memories.queues
    for queue in await tickets.leave_all_but(state.org, state.run, _ticketed(state), head.seq):
        await pass_turn(platform, queue)


def has_ticket(step: Step) -> bool:
    memory = step.agent and step.agent.memory
    return step.queued or bool(memory and not memory.ordered and not waits_outside(step))


def _ticketed(state: RunState) -> dict[str, Step]:
    return {step.id: step for step in state.running if has_ticket(step)}
