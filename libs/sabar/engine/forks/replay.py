"""End a fork's reused steps as they ended in its source."""

from sabar.blocks.control import SplitBlock
from sabar.contracts import facts as f
from sabar.contracts.forks import ReusedFrames, ReusedStep, StepResult
from sabar.engine.machine.loops import open_frame
from sabar.engine.machine.state import Step
from sabar.engine.machine.transition import Transition


def replay_step(transition: Transition, step: Step) -> bool:
    """Make a step's move as the source made it. False if the step must really run."""
    fork = transition.state.origin and transition.state.origin.fork
    kept = fork.steps.get(step.id) if fork else None
    if kept is None:
        return False
    if step.resume_at is None:
        if kept.repeated and _repeats(transition, step, kept.repeated):
            return True
        if kept.ending and not step.holds_frames:
            _end(transition, step, kept, kept.ending)
    return kept.ending is not None


def _repeats(transition: Transition, step: Step, repeated: ReusedFrames) -> bool:
    """Open a reused split's or loop's next frame, since later steps read what frames leave.

    False once they have all been opened.
    """
    progress, block = step.repetition, transition.plan.nodes[step.node].block
    if progress is None:
        transition.record(f.RepetitionBegan(at=transition.now, step=step.id, items=repeated.items))
        transition.ready.append(step.id)
    elif progress.opened >= repeated.frames:
        return False
    elif progress.open < (block.concurrency if isinstance(block, SplitBlock) else 1):
        open_frame(transition, step, progress.opened)
    return True


def _end(transition: Transition, step: Step, kept: ReusedStep, ending: StepResult) -> None:
    for post in kept.posts:
        transition.record(f.Posted(at=transition.now, **dict(post)))
    if kept.scores:
        transition.record(f.Scored(at=transition.now, step=step.id, scores=kept.scores))
    transition.record(f.StepEnded(at=transition.now, step=step.id, reused=True, **dict(ending)))
    targets = () if ending.contained else transition.plan.layout.targets[step.node]
    transition.follow_links(step.frame, targets)
