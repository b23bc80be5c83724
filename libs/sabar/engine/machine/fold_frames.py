"""Fold the opening and closing of a frame: a split's item, or a loop's iteration."""

from collections.abc import Iterable

from rpds import HashTrieMap

from sabar.contracts import facts as f
from sabar.contracts.values import Output
from sabar.engine.machine.records import replace
from sabar.engine.machine.state import BoundInput, Context, Frame, Repetition, RunState, Step


def source_contexts(state: RunState, frame: f.FrameId, sources: Iterable[str]) -> list[Context]:
    """Return what each source step leaves. The frame's container leaves what it began with."""
    return [
        state.frames[frame].context if source == frame[0] else state.steps[source].context
        for source in sources
    ]


def open_frame(state: RunState, fact: f.FrameOpened) -> RunState:
    step = state.steps[fact.step]
    progress = step.repetition
    assert progress is not None
    rank = (*step.rank, fact.index)
    context = replace(step.context, rank=rank)
    if progress.items is not None:
        item = progress.items[fact.index]
        context = Context(rank, Output.of(item), context.written, BoundInput(rank, item, False))
    frame = Frame(rank, context, HashTrieMap({step.node: context.last}))
    progress = replace(progress, opened=fact.index + 1, open=progress.open + 1)
    return replace(
        state,
        steps=state.steps.insert(step.id, replace(step, work=progress)),
        frames=state.frames.insert((step.id, fact.index), frame),
    )


def close_frame(state: RunState, fact: f.FrameClosed) -> RunState:
    step, frame_id = state.steps[fact.step], (fact.step, fact.index)
    progress, frame = step.repetition, state.frames[frame_id]
    assert progress is not None
    ended = (state.steps[step_id] for step_id in frame.steps)
    context_after = Context.merged([frame.context, *(each.context for each in ended if each.ports)])
    if fact.sources:
        context_after = replace(
            context_after, last=Context.merged(source_contexts(state, frame_id, fact.sources)).last
        )
    progress = replace(progress, open=progress.open - 1)
    if frame.failure:
        failure = progress.failure or frame.failure[1]
        progress = replace(progress, failed=progress.failed + 1, failure=failure)
    frames, steps = state.frames.remove(frame_id), state.steps
    if progress.items is None:
        step = replace(step, context=context_after, work=replace(progress, exited=not fact.sources))
        # The next iteration, and what follows the loop, read each node's latest output.
        outer = frames[step.frame]
        outputs = outer.outputs.update(frame.outputs)
        frames = frames.insert(step.frame, replace(outer, outputs=outputs))
    else:
        step = _with_item(step, progress, fact, frame, context_after)
    for step_id in frame.steps:
        steps = steps.remove(step_id)
    return replace(state, steps=steps.insert(step.id, step), frames=frames)


def _with_item(
    step: Step, progress: Repetition, fact: f.FrameClosed, frame: Frame, context_after: Context
) -> Step:
    result = context_after.last if fact.sources else None
    if frame.failure:
        result = Output.of({"index": fact.index, **frame.failure[1].as_output()})
    if result is not None:
        results = progress.results.insert(fact.index, result.value)
        progress = replace(progress, results=results, size=progress.size + len(result.raw))
    gathered = Context.merged([progress.gathered, Context(written=context_after.written)])
    return replace(step, work=replace(progress, gathered=gathered))
