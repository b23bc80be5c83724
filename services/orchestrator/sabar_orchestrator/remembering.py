"""Reading the history that a pass asks for, and storing its turn."""

from sabar.contracts.conversations import Recall
from sabar.contracts.messages import CallFinished, RememberTurn
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import ChatMessage
from sabar.engine.forks.recalling import kept_history, shelf_of
from sabar.engine.prompts import NOT_APPROVED, WAITING, remembered
from sabar.engine.state import RunState, Step
from sabar.runtime.calls import CallServer
from sabar.runtime.platform import Platform


class Rememberer(CallServer[RememberTurn]):
    """An agent's step awaits this call, so its turn is stored before anything follows it."""

    def __init__(self, platform: Platform) -> None:
        tracer = platform.telemetry.tracer("orchestrator")
        super().__init__(platform, tracer, Queue.RECORDS, RememberTurn)

    def describe(self, command: RememberTurn) -> tuple[str, dict[str, str]]:
        return f"remember {command.node}", {}

    async def perform(self, command: RememberTurn) -> CallFinished:
        await self.platform.memories.remember(
            command.org,
            command.run,
            command.step,
            command.workflow,
            command.recall,
            command.messages,
            whole=True,
        )
        return command.finished()


async def recall(platform: Platform, state: RunState, asked: Recall) -> tuple[ChatMessage, ...]:
    origin, room = state.origin, platform.settings.max_history_chars
    assert origin is not None
    fork, memories = origin.fork, platform.memories
    own = await memories.recall(state.org, shelf_of(state), asked, room) if fork else ()
    if fork and kept_history(fork, asked).before is not None:
        return own
    if asked.memory is not None:
        before = fork.began if fork else None
        return await memories.recall(state.org, origin.workflow_key, asked, room, before) + own
    assert origin.place is not None
    return await platform.conversations.transcript(
        state.org, origin.workflow, origin.place, asked.window, room
    )


async def remember_waiting(
    platform: Platform, before: RunState, state: RunState, *, again: bool
) -> None:
    """The chat goes on while a turn waits. Told nothing, a model would ask for the same again."""
    waited, waits = _waiting(before), _waiting(state)
    for step in waited - waits:
        await platform.memories.forget_unfinished(state.org, state.run, step)
    for step in waits if again else waits - waited:
        await _remember(platform, state, state.steps[step], WAITING)


async def remember_unfinished(platform: Platform, state: RunState) -> None:
    """The next turn must know what a stopped one was asked, and what a failed one already did.

    A failed turn that called no tool is forgotten: its message could fail the next one too.
    """
    for step in (state.steps[step_id] for step_id in state.open):
        if not (state.origin and step.agent and step.agent.memory):
            continue
        acted = step.agent.tool_calls or (step.agent.open_calls and step.attempts)
        unapproved = step.call and step.call.ask and step.call.ask.kind == "tool"
        if state.status == "cancelled" or acted:
            await _remember(platform, state, step, NOT_APPROVED if unapproved else None)
        else:
            await platform.memories.forget_unfinished(state.org, state.run, step.id)


def _waiting(state: RunState) -> set[str]:
    """The agents with a memory that wait for a person, be it through a child run."""
    steps = (step for step in state.running if step.agent and step.agent.memory)
    return {step.id for step in steps if any(each.kind != "function" for each in step.awaiting)}


async def _remember(platform: Platform, state: RunState, step: Step, note: str | None) -> None:
    assert step.agent is not None
    assert step.agent.memory is not None
    workflow, turn = shelf_of(state), remembered(step.agent, note)
    await platform.memories.remember(
        state.org, state.run, step.id, workflow, step.agent.memory, turn, whole=False
    )
