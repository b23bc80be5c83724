"""Build a fork's history: what its source saw, then its own turns, which no other run sees."""

from bisect import bisect_right
from collections.abc import Iterable

from sabar.contracts.conversations import HistorySource
from sabar.contracts.forks import Fork, Messages, ReusedHistory
from sabar.contracts.guardrails import table_of
from sabar.contracts.transcript import ChatMessage, UserMessage
from sabar.engine.machine.state import RunState, Step


def key_of(recall: HistorySource) -> str:
    return f"{recall.memory or ''}\n{recall.key}"


def history_scope_of(state: RunState) -> str:
    """The name that a run's turns are remembered under. No workflow's holds a slash."""
    assert state.origin is not None
    workflow = state.origin.workflow_key
    return f"{workflow}/{state.run}" if state.origin.fork else workflow


def kept_history(fork: Fork, recall: HistorySource) -> ReusedHistory:
    return fork.histories.get(key_of(recall), ReusedHistory())


def with_source_history(state: RunState, step: Step, stored: Messages) -> Messages:
    """Put the turns that a fork has from its source before those that the stores gave."""
    origin, recall = state.origin, step.recall
    if not (origin and (fork := origin.fork) and recall):
        return stored
    kept = kept_history(fork, recall)
    # A parallel branch's turn may have come after this step read its history.
    read_at = fork.recalled_at.get(step.id, float("inf"))
    count = bisect_right(kept.turns, read_at, key=lambda turn: turn.at)
    reused = (turn.messages for turn in kept.turns[max(count - recall.window, 0) : count])
    turns = [*turns_in(kept.before or ()), *reused, *turns_in(stored)][-recall.window :]
    usual = None if recall.memory else table_of(state.run, origin.workflow, recall.key)
    return tuple(_with_fork_table(each, usual, fork, state.run) for turn in turns for each in turn)


def turns_in(messages: Iterable[ChatMessage]) -> list[Messages]:
    turns: list[list[ChatMessage]] = []
    for message in messages:
        if isinstance(message, UserMessage) or not turns:
            turns.append([])
        turns[-1].append(message)
    return [tuple(turn) for turn in turns]


def _with_fork_table(
    message: ChatMessage, usual: str | None, fork: Fork, table: str
) -> ChatMessage:
    """Point a message's mask tokens at the fork's copy of their table."""
    if not isinstance(message, UserMessage):
        return message
    masks = message.masks or usual
    return message.model_copy(update={"masks": table if masks in fork.tables else masks})
