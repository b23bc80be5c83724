"""Start what a replacement's version adds, or what follows a write that was cut off."""

from sabar.contracts.facts import TOP
from sabar.engine.machine.transition import Transition


def follow_new_links(transition: Transition) -> None:
    """Look at every link of each open frame. Nothing follows if they have all been followed."""
    state, plan = transition.state, transition.plan
    assert state.origin is not None
    trigger = state.origin.trigger
    if any(step.node == trigger and step.id != trigger for step in state.steps.values()):
        return  # Only its answer in a channel is left, and that may be partly sent.
    for other in plan.triggers:
        if other not in state.steps:
            transition.skip(other, TOP)
    nodes = [node for node in plan.layout.ranks if node not in plan.triggers]
    for frame in sorted(state.frames, key=lambda each: state.frames[each].rank):
        container = None if frame == TOP else state.steps[frame[0]].node
        transition.follow_links(frame, (n for n in nodes if plan.layout.container[n] == container))
