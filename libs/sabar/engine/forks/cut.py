"""Divide a run's steps into those that a fork reuses and those that it runs again."""

from collections import defaultdict
from functools import cached_property

from sabar.contracts.facts import TOP, FrameId
from sabar.contracts.failures import SabarError
from sabar.engine.definition.layout import Layout
from sabar.engine.definition.plan import Plan
from sabar.engine.forks.source_run import SourceRun, SourceStep


class Cut:
    """A source run's steps, divided at `start`.

    `start` is a node, one of its steps such as `send[3]`, or a node that only `plan` has.
    """

    def __init__(self, past: SourceRun, source: Plan, plan: Plan, start: str) -> None:
        self.past = past
        """The source run."""
        self.source_plan = source
        self.plan = plan
        """What the fork runs: the source's plan, or a draft."""
        one = None if start in source.nodes else past.steps.get(start)
        self.node = one.node if one else start
        self.step = one.id if one else None
        self.is_new = self.node not in source.nodes and self.node in plan.layout.container
        self.first_steps = self._displaced() if self.is_new else self._chosen(start)
        self.reopened: dict[str, int] = {}
        """The splits and loops around those steps, each with its first frame that has one."""
        self.redone = self._redone()

    @cached_property
    def reused(self) -> list[SourceStep]:
        return [step for step in self.earlier if step.ending and step.id not in self.reopened]

    @cached_property
    def unfinished(self) -> list[SourceStep]:
        return [step for step in self.earlier if not step.ending]

    @cached_property
    def earlier(self) -> list[SourceStep]:
        """The steps that began, and that do not depend on the node."""
        steps = self.past.steps.values()
        return [step for step in steps if not (step.skipped or step.id in self.redone)]

    def _chosen(self, start: str) -> list[SourceStep]:
        steps = self.past.steps.values()
        named = [step for step in steps if step.node == self.node and self.step in (None, step.id)]
        if began := [step for step in named if not step.skipped]:
            return began
        if named:
            why = f"The run skipped '{start}'. Fork from the node that chose the branch"
        elif start in self.source_plan.layout.container:
            stopped = (step.id for step in steps if not (step.skipped or step.ending))
            last = next(reversed([*stopped]), None)
            why = f"The run never reached '{start}'" + (f". Fork from '{last}'" if last else "")
        else:
            nodes = ", ".join(dict.fromkeys(step.node for step in steps if not step.skipped))
            why = f"The run has no step '{start}'. It ran: {nodes}"
        raise SabarError("invalid_fork", why)

    def _displaced(self) -> list[SourceStep]:
        """The steps that the new node goes before, or takes the place of."""
        later, links = self.plan.downstream(self.node), set(self.plan.layout.sources[self.node])
        replaced = {
            node
            for node, sources in self.source_plan.layout.sources.items()
            if node not in self.plan.nodes and links.intersection(sources)
        }
        steps = [step for step in self.past.steps.values() if not step.skipped]
        return [step for step in steps if step.node in later or step.node in replaced]

    def _redone(self) -> set[str]:
        past = self.past
        if self.node == past.origin.trigger:
            return set(past.steps)
        later: defaultdict[FrameId, set[str]] = defaultdict(set)
        for first in self.first_steps:
            later[first.frame].add(first.node)
            _add_later(later[first.frame], first.node, self.source_plan.layout)
            self._reopen(first.frame, later)
        for frame in self._frames_of_new_node():
            self._reopen(frame, later)
        redone: set[str] = set()
        for step in past.steps.values():
            container, index = step.frame
            repeated = past.steps[container].repeated if step.frame != TOP else None
            loops = repeated is not None and repeated.items is None
            follows = loops and index > self.reopened.get(container, index)
            if follows or container in redone or step.node in later.get(step.frame, ()):
                redone.add(step.id)
        return redone

    def _frames_of_new_node(self) -> list[FrameId]:
        """List the frames in which a link to the new node was taken.

        Nothing of the source may follow it there.
        """
        links = self.plan.layout.sources[self.node] if self.is_new else []
        container = self.plan.layout.container.get(self.node)
        return [
            step.frame
            for step in self.past.steps.values()
            for node, port in links
            if (step.node == node and step.ending and port in step.ending.ports)
            or (node == container and step.frame != TOP and self._container_of(step).node == node)
        ]

    def _container_of(self, step: SourceStep) -> SourceStep:
        return self.past.steps[step.frame[0]]

    def _reopen(self, frame: FrameId, later: defaultdict[FrameId, set[str]]) -> None:
        while frame != TOP:
            container, index = self.past.steps[frame[0]], frame[1]
            self.reopened[container.id] = min(index, self.reopened.get(container.id, index))
            _add_later(later[container.frame], container.node, self.source_plan.layout)
            frame = container.frame


def _add_later(found: set[str], node: str, layout: Layout) -> None:
    """What follows a node in its own frame, whichever links were taken."""
    pending = [node]
    while pending:
        new = [id_ for id_ in layout.targets.get(pending.pop(), ()) if id_ not in found]
        found.update(new)
        pending += new
