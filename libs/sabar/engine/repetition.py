"""Splits and loops: when to open another frame, and when the step is over."""

from sabar.blocks.base import Outcome
from sabar.blocks.control import LoopBlock, SplitBlock
from sabar.contracts import facts as f
from sabar.contracts.values import Output, check_value
from sabar.engine.decision import Decision
from sabar.engine.state import Step

_FACTS_PER_COMMIT = 1000
"""Inline work pauses past this, so that one run holds the orchestrator for milliseconds only."""


def advance_split(decision: Decision, step: Step, block: SplitBlock) -> None:
    if step.repetition is None:
        items = block.model_validate(decision.render(step, decision.plan.nodes[step.node])).listed()
        if len(items) > decision.limits.max_split_items:
            raise decision.limits.exceeded("max_split_items", f"A list of {len(items):,} items")
        decision.record(f.RepetitionBegan(at=decision.now, step=step.id, items=tuple(items)))
        step = decision.state.steps[step.id]
    progress = step.repetition
    assert progress is not None
    assert progress.items is not None
    failure = None if decision.plan.reports_items(step.node) else progress.failure
    too_large = progress.size > decision.limits.max_value_bytes
    more = progress.opened < len(progress.items)
    if more and not (failure or too_large or decision.is_overdue(step)):
        if progress.open < block.concurrency:
            open_frame(decision, step, progress.opened)
    elif progress.open:
        return
    elif failure:
        decision.fail(step, failure)
    elif too_large:
        raise decision.limits.exceeded("max_value_bytes", "The list of the items' results")
    else:
        counts = {"items": len(progress.items), "failed": progress.failed}
        decision.succeed(step, Outcome(Output.of(counts)))


def advance_loop(decision: Decision, step: Step, block: LoopBlock) -> None:
    if step.repetition is None:
        decision.record(f.RepetitionBegan(at=decision.now, step=step.id))
        step = decision.state.steps[step.id]
    progress = step.repetition
    assert progress is not None
    if progress.open:
        return
    if progress.failure:
        decision.fail(step, progress.failure)
    elif not progress.left and block.repeats(decision.scene(step), progress.opened):
        open_frame(decision, step, progress.opened)
    else:
        decision.succeed(step, Outcome(ports=(block.exit_port,)))


def collect(decision: Decision, step: Step) -> None:
    [(split_node, _)] = decision.plan.layout.sources[step.node]
    split = decision.state.steps[decision.state.frames[step.frame].step_id(split_node)]
    if split.status == "failed" or split.repetition is None:
        decision.succeed(step, Outcome())  # `on_error: continue`, so its error goes on.
        return
    results = [split.repetition.results[index] for index in sorted(split.repetition.results)]
    check_value(results, decision.limits, "The list of the items' results")
    decision.succeed(step, Outcome(Output.of(results), rebinds=True))


def open_frame(decision: Decision, step: Step, index: int) -> None:
    if len(decision.facts) >= _FACTS_PER_COMMIT:
        decision.sleep(step, "yielded", decision.now)
        return
    decision.record(f.FrameOpened(at=decision.now, step=step.id, index=index))
    decision.follow_links((step.id, index), decision.plan.layout.entries[step.node])
    decision.ready.append(step.id)
