"""Collect what a fork takes from its source: steps' endings, edits, histories and mask tables."""

from collections.abc import Iterator

from sabar.contracts.base import Json
from sabar.contracts.forks import Fork, Messages, ReusedFrames, ReusedHistory, ReusedStep, StateEdit
from sabar.contracts.runs import ForkPoint
from sabar.engine.forks.cut import Cut
from sabar.engine.forks.memory import turns_in
from sabar.engine.forks.source_run import SourceStep
from sabar.engine.guardrails.passages import mask_table_of


def fork_at(cut: Cut, values: dict[str, Json]) -> Fork:
    """Build the `Fork` that goes in the new run's origin. `values` edit its state."""
    past, older = cut.past, cut.past.origin.fork
    own = [StateEdit(node=cut.node, step=cut.step, values=values)] if values else []
    read = {each.step: each.at for readings in past.readings.values() for each in readings}
    assert past.state.started_at is not None
    return Fork(
        point=ForkPoint(run=past.state.run, node=cut.step or cut.node),
        steps={
            step.id: _kept_step(cut, step) for step in cut.earlier if step.ending or step.repeated
        },
        edits=(*inherited_edits(cut, values), *own),
        began=older.began if older else past.state.started_at,
        turn=past.origin.place,
        histories=dict(_histories(cut)),
        recalled_at=(older.recalled_at if older else {}) | read,
        tables=(*(older.tables if older else ()), mask_table_of(past.state)),
    )


def inherited_edits(cut: Cut, values: dict[str, Json]) -> Iterator[StateEdit]:
    """Yield the edits of earlier forks, without what would undo `values` further on."""
    older, passed = cut.past.origin.fork, {step.node for step in cut.earlier}
    for edit in older.edits if older else ():
        undone = () if edit.node in passed or edit.node == cut.node else values
        if left := {name: value for name, value in edit.values.items() if name not in undone}:
            yield edit.model_copy(update={"values": left})


def _kept_step(cut: Cut, step: SourceStep) -> ReusedStep:
    ending, repeated = None if step.id in cut.reopened else step.ending, step.repeated
    if repeated and ending is None:
        # A split goes on by its own rules, so that a new failure stops it as usual.
        last = cut.reopened.get(step.id, repeated.frames - 1)
        repeated = ReusedFrames(
            items=repeated.items, frames=last + 1 if repeated.items is None else 0
        )
    return ReusedStep(
        node=step.node,
        frame=step.frame,
        ending=ending,
        repeated=repeated,
        posts=step.posts,
        wrote=step.wrote,
        tools_used=step.tools_used,
        scores=step.scores,
    )


def _histories(cut: Cut) -> Iterator[tuple[str, ReusedHistory]]:
    past, reused = cut.past, {step.id for step in cut.reused}
    older = past.origin.fork.histories if past.origin.fork else {}
    for key in {**older, **past.readings, **past.turns}:
        before = older[key].before if key in older else None
        turns, readings = past.turns.get(key, []), past.readings.get(key)
        if before is None and readings:
            first = next((each for each in readings if each.step not in reused), readings[0])
            before = _without_turns(first.messages, [t.messages for t in turns if t.at <= first.at])
        yield key, ReusedHistory(before=before, turns=tuple(t for t in turns if t.step in reused))


def _without_turns(history: Messages, own: list[Messages]) -> Messages:
    """Remove a run's own turns from a history.

    They are recognised by what follows the user's message, which may have lost its images since.
    """
    turns = turns_in(history)
    for turn in reversed(own[-len(turns) :]):
        said = [each.text for each in turn[1:]]
        places = (i for i in reversed(range(len(turns))) if [m.text for m in turns[i][1:]] == said)
        if (place := next(places, None)) is not None:
            del turns[place]
    return tuple(message for turn in turns for message in turn)
