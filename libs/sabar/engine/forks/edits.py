"""Apply a fork's edits of the state to the steps that they are for."""

from sabar.engine.machine.records import replace
from sabar.engine.machine.state import RunState, Step


def apply_edits(state: RunState, step_id: str) -> RunState:
    """Apply the edits for a step that has just begun, as if it had written them itself."""
    fork = state.origin and state.origin.fork
    for edit in fork.edits if fork else ():
        step = state.steps[step_id]
        if edit.node != step.node or edit.step not in (None, step_id):
            continue
        if edit.step is None:
            loops = _loops_around(state, step)
            # Set again at each iteration, a counter would never advance.
            if any(_first_edited_in(loop, step.node, index) < index for loop, index in loops):
                continue
            for loop, index in loops:
                state = _with_step(state, _with_edit_noted(loop, step.node, index))
        written = {name: (step.rank, value) for name, value in edit.values.items()}
        context = replace(step.context, written={**step.context.written, **written})
        state = _with_step(state, replace(step, context=context))
    return state


def _loops_around(state: RunState, step: Step) -> list[tuple[Step, int]]:
    around = state.around(step.frame)
    return [(each, i) for each, i in around if each.repetition and each.repetition.items is None]


def _first_edited_in(loop: Step, node: str, index: int) -> int:
    assert loop.repetition is not None
    return loop.repetition.edited.get(node, index)


def _with_edit_noted(loop: Step, node: str, index: int) -> Step:
    assert loop.repetition is not None
    progress = replace(loop.repetition, edited={**loop.repetition.edited, node: index})
    return replace(loop, work=progress)


def _with_step(state: RunState, step: Step) -> RunState:
    return replace(state, steps=state.steps.insert(step.id, step))
