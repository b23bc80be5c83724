"""The lists in a fact that repeat a history, and how each finds the one of the turn before."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter

from sabar.contracts import facts as f
from sabar.contracts.guardrails import Flag, Passage
from sabar.contracts.transcript import ChatMessage
from sabar.engine.forks.memory import key_of
from sabar.engine.machine.state import RunState
from sabar.runtime.storage.histories.writer import Lineage

ITEM_TYPES: dict[str, TypeAdapter[Any]] = {
    "message": TypeAdapter(ChatMessage),
    "passage": TypeAdapter(Passage),
    "flag": TypeAdapter(Flag),
}

_TAIL_MESSAGES = 4
_ADDED_MESSAGES = 12
"""The most that a caller who keeps the chat may add to it, for its last history to be found."""


class HistoryField(NamedTuple):
    """A stretch of a tuple in a fact."""

    path: Sequence[str]
    type: str
    items: Sequence[BaseModel]
    start: int = 0


def fields_of(fact: f.Fact) -> Iterator[HistoryField]:
    match fact.kind:
        case "pass_started" | "pass_screened" if fact.history:
            yield HistoryField(["history"], "message", fact.history)
        case "screening_began":
            passages = fact.screen.passages
            # Only those of a history name a table.
            if old := [at for at, passage in enumerate(passages) if passage.table]:
                items = passages[old[0] : old[-1] + 1]
                yield HistoryField(["screen", "passages"], "passage", items, old[0])
        case "screening_ended" if fact.masked:
            yield HistoryField(["masked"], "flag", fact.masked)
        case "run_started":
            if fact.origin.history:
                yield HistoryField(["origin", "history"], "message", fact.origin.history)
            for key, kept in fact.origin.fork.histories.items() if fact.origin.fork else ():
                if kept.before:
                    path = ["origin", "fork", "histories", key, "before"]
                    yield HistoryField(path, "message", kept.before)


def changed(value: Any, path: Sequence[str], change: Callable[[Any], object]) -> Any:
    """Copy a contract, with a change to what is at the end of a path through it."""
    if not path:
        return change(value)
    name, rest = path[0], path[1:]
    if isinstance(value, dict):
        return value | {name: changed(value[name], rest, change)}
    return value.model_copy(update={name: changed(getattr(value, name), rest, change)})


def lineage_of(state: RunState, fact: f.Fact, field: HistoryField) -> Lineage:
    """Name a list by whose history it is, then by the kind of fact, the agent and the reader.

    Lists that differ in any of these can differ in every turn, so each has its own line of bases.
    """
    origin = state.origin
    assert origin is not None
    step = state.steps.get(fact.step) if isinstance(fact, f.StepFact) else None
    memory = step.agent.memory if step and step.agent else None
    person = origin.speaker.key if origin.speaker else None
    if origin.history is not None:
        owner = origin.actor.id if origin.actor and not origin.fork else ""
    elif "before" in field.path:
        owner = field.path[-2]
    else:
        owner = key_of(memory) if memory else f"\n{origin.place and origin.place.conversation}"
    kind = "pass_started" if "before" in field.path else fact.kind
    line = _digest(state.org, origin.workflow_key, owner) + _digest(kind)[:3]
    view = (step.node if step else None, person)
    if origin.fork:
        return Lineage(line + _digest(*view) + state.run, source=origin.fork.point.run)
    if origin.history is None:
        return Lineage(line + _digest(*view))
    # Such a caller names no conversation, so its history is known by how it ends.
    texts = [_digest(each.text) for each in origin.history[-_TAIL_MESSAGES - _ADDED_MESSAGES :]]
    ends = range(len(texts), 0, -1)
    keys = [line + _digest(*view, *texts[max(end - _TAIL_MESSAGES, 0) : end]) for end in ends]
    return Lineage(keys[0], keys[1:])


def _digest(*parts: str | None) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
