"""Ending a fork's steps as they ended in its source."""

from sabar.blocks.control import SplitBlock
from sabar.contracts import facts as f
from sabar.contracts.forks import Ending, KeptStep, Repeated
from sabar.engine.decision import Decision
from sabar.engine.repetition import open_frame
from sabar.engine.state import Step


def replays(decision: Decision, step: Step) -> bool:
    """Whether the source decides this step's move. If so, this has made it."""
    fork = decision.state.origin and decision.state.origin.fork
    kept = fork.steps.get(step.id) if fork else None
    if kept is None:
        return False
    if step.resume_at is None:
        if kept.repeated and _repeats(decision, step, kept.repeated):
            return True
        if kept.ending and not step.holds_frames:
            _end(decision, step, kept, kept.ending)
    return kept.ending is not None


def _repeats(decision: Decision, step: Step, repeated: Repeated) -> bool:
    """The frames are opened again, since what follows reads what they leave."""
    progress, block = step.repetition, decision.plan.nodes[step.node].block
    if progress is None:
        decision.record(f.RepetitionBegan(at=decision.now, step=step.id, items=repeated.items))
        decision.ready.append(step.id)
    elif progress.opened >= repeated.frames:
        return False
    elif progress.open < (block.concurrency if isinstance(block, SplitBlock) else 1):
        open_frame(decision, step, progress.opened)
    return True


def _end(decision: Decision, step: Step, kept: KeptStep, ending: Ending) -> None:
    for post in kept.posts:
        decision.record(f.Posted(at=decision.now, **dict(post)))
    if kept.scores:
        decision.record(f.Scored(at=decision.now, step=step.id, scores=kept.scores))
    decision.record(f.StepEnded(at=decision.now, step=step.id, reused=True, **dict(ending)))
    targets = () if ending.contained else decision.plan.layout.targets[step.node]
    decision.follow_links(step.frame, targets)
