"""Advance splits and loops: open the next frame, or end the step."""

from sabar.blocks.base import Outcome
from sabar.blocks.control import LoopBlock, SplitBlock
from sabar.contracts import facts as f
from sabar.contracts.values import Output, check_value
from sabar.engine.machine.state import Step
from sabar.engine.machine.transition import Transition

_FACTS_PER_COMMIT = 1000
"""Inline work pauses past this, so that one run holds the orchestrator for milliseconds only."""


def advance_split(transition: Transition, step: Step, block: SplitBlock) -> None:
    if step.repetition is None:
        items = block.model_validate(
            transition.render(step, transition.plan.nodes[step.node])
        ).listed()
        if len(items) > transition.limits.max_split_items:
            raise transition.limits.exceeded("max_split_items", f"A list of {len(items):,} items")
        transition.record(f.RepetitionBegan(at=transition.now, step=step.id, items=tuple(items)))
        step = transition.state.steps[step.id]
    progress = step.repetition
    assert progress is not None
    assert progress.items is not None
    failure = None if transition.plan.reports_items(step.node) else progress.failure
    too_large = progress.size > transition.limits.max_value_bytes
    more = progress.opened < len(progress.items)
    if more and not (failure or too_large or transition.is_overdue(step)):
        if progress.open < block.concurrency:
            open_frame(transition, step, progress.opened)
    elif progress.open:
        return
    elif failure:
        transition.fail(step, failure)
    elif too_large:
        raise transition.limits.exceeded("max_value_bytes", "The list of the items' results")
    else:
        counts = {"items": len(progress.items), "failed": progress.failed}
        transition.succeed(step, Outcome(Output.of(counts)))


def advance_loop(transition: Transition, step: Step, block: LoopBlock) -> None:
    if step.repetition is None:
        transition.record(f.RepetitionBegan(at=transition.now, step=step.id))
        step = transition.state.steps[step.id]
    progress = step.repetition
    assert progress is not None
    if progress.open:
        return
    if progress.failure:
        transition.fail(step, progress.failure)
    elif not progress.exited and block.repeats(transition.scene(step), progress.opened):
        open_frame(transition, step, progress.opened)
    else:
        transition.succeed(step, Outcome(ports=(block.exit_port,)))


def collect(transition: Transition, step: Step) -> None:
    [(split_node, _)] = transition.plan.layout.sources[step.node]
    split = transition.state.steps[transition.state.frames[step.frame].step_id(split_node)]
    if split.status == "failed" or split.repetition is None:
        transition.succeed(step, Outcome())  # `on_error: continue`, so its error goes on.
        return
    results = [split.repetition.results[index] for index in sorted(split.repetition.results)]
    check_value(results, transition.limits, "The list of the items' results")
    transition.succeed(step, Outcome(Output.of(results), rebinds=True))


def open_frame(transition: Transition, step: Step, index: int) -> None:
    if len(transition.facts) >= _FACTS_PER_COMMIT or transition.is_full:
        transition.sleep(step, "yielded", transition.now)
        return
    transition.record(f.FrameOpened(at=transition.now, step=step.id, index=index))
    transition.follow_links((step.id, index), transition.plan.layout.entries[step.node])
    transition.ready.append(step.id)
