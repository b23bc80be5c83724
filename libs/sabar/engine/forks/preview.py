"""Describe what a fork would do, for a person to read before it starts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from sabar.blocks.base import CalledBlock
from sabar.blocks.people import PersonBlock
from sabar.blocks.tools import StartsChild, ToolResource, ToolsTrigger
from sabar.contracts.base import Json
from sabar.contracts.forks import ForkNotice, ForkPreview, ForkWrite, NodeSteps, PastWrite
from sabar.contracts.tools import Offer
from sabar.engine.definition.bound_node import BoundNode
from sabar.engine.evaluation.trials import is_simulated
from sabar.engine.forks.compatibility import changed_nodes
from sabar.engine.forks.cut import Cut
from sabar.engine.forks.inheritance import inherited_edits
from sabar.engine.forks.source_run import SourceStep
from sabar.engine.guardrails.coverage import nodes_after
from sabar.engine.machine.views import final_context

_CALLS_SHOWN = 3
_DECISIONS = {"approved", "rejected", "expired"}


def preview(cut: Cut, values: dict[str, Json]) -> ForkPreview:
    return ForkPreview(
        state=cut.first_steps[0].context.values
        if cut.first_steps
        else final_context(cut.past.state).values,
        reused=_counted(cut.reused),
        unfinished=_counted(cut.unfinished),
        writes=tuple(_writes(cut)),
        notices=tuple(_notices(cut, values)),
    )


def may_run(cut: Cut) -> list[str]:
    """Every node that could have a step which is not reused, in declared order."""
    plan, layout = cut.plan, cut.plan.layout
    steps, was = cut.past.steps.values(), cut.source_plan.layout
    seen, skipped = {step.node for step in steps}, {step.node for step in steps if step.skipped}
    at_work = {None, *(s.node for s in cut.earlier if not s.ending or s.id in cut.reopened)}
    starts = {cut.node, *(step.node for step in steps if step.id in cut.redone)}
    starts |= {step.node for step in cut.unfinished if not step.repeated}
    for node, container in layout.container.items():
        relinked = set(layout.sources.get(node, ())) != set(was.sources.get(node, ()))
        if (container in at_work and node not in seen) or (relinked and node in skipped):
            starts.add(node)
    for step in cut.unfinished:
        if repeated := step.repeated:
            all_open = repeated.items is not None and repeated.frames == len(repeated.items)
            starts.update(layout.targets[step.node] if all_open else layout.following(step.node))
    found = starts & plan.nodes.keys()
    for node in tuple(found):
        found |= nodes_after(node, plan.nodes, layout)
    return sorted(found, key=lambda node: (layout.ranks.get(node, len(layout.ranks)), node))


def _counted(steps: Iterable[SourceStep]) -> tuple[NodeSteps, ...]:
    counts = Counter(step.node for step in steps)
    return tuple(NodeSteps(node=node, steps=count) for node, count in counts.items())


def _writes(cut: Cut) -> Iterator[ForkWrite]:
    past, reused = cut.past, {step.id for step in cut.reused}
    made: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for step in past.steps.values():
        made[step.node].update({} if step.id in reused else step.wrote)
    calls: defaultdict[tuple[str, str | None], list[PastWrite]] = defaultdict(list)
    for write in past.writes():
        if write.step not in reused:
            calls[past.steps[write.step].node, write.call.name].append(write)
    for node in may_run(cut):
        for bound, name, offer in _writers(cut, node, made[node]):
            worker = cut.plan.actions.get(bound.id, bound)
            approval = offer.approval if offer else "never"
            within = offer.name if offer else ""
            starts = isinstance(worker.block, StartsChild)
            yield ForkWrite(
                node=node,
                tool=name if offer else None,
                type=worker.node.type,
                workflow=worker.node.settings.get("workflow") if starts else None,
                approval=approval if isinstance(approval, str) else "sometimes",
                simulated=not starts and is_simulated(past.state, cut.plan, bound.id, within),
                made=made[node][name],
                calls=tuple(calls[node, name][:_CALLS_SHOWN]),
            )


def _writers(
    cut: Cut, node: str, called: Iterable[str]
) -> Iterator[tuple[BoundNode, str, Offer | None]]:
    """Yield the node, or those of its tools, that may write.

    A child run counts whatever its `effect` says, as its own steps may write.
    """
    bound = cut.plan.nodes[node]
    block = bound.block
    effect = isinstance(block, CalledBlock) and (block.effect or block.usual_effect())
    if effect == "write" or (effect and isinstance(block, StartsChild)):
        yield bound, node, None
    # The tool that such a trigger's caller asked for is a step of its own.
    linked = () if isinstance(block, ToolsTrigger) else bound.node.uses.get("tools", ())
    for id_ in [node] if isinstance(block, ToolResource) else linked:
        tool, worker = cut.plan.tool(id_), cut.plan.actions.get(id_, cut.plan.nodes[id_])
        names = [each.removeprefix(f"{id_}/") for each in called if each.startswith(f"{id_}/")]
        for offer in tool.foreseen(names):
            if offer.effect == "write" or isinstance(worker.block, StartsChild):
                yield cut.plan.nodes[id_], "/".join(filter(None, (id_, offer.name))), offer


def _notices(cut: Cut, values: dict[str, Json]) -> Iterator[ForkNotice]:
    past = cut.past
    if not past.state.ended:
        message = "The original has not ended. It goes on, and may make the same writes"
        yield ForkNotice(kind="source_unfinished", message=message)
    for node in changed_nodes(cut):
        message = f"The draft changes '{node}', whose earlier result is reused all the same"
        yield ForkNotice(kind="changed", node=node, message=message)
    decided = (s.node for s in cut.reused if s.ending and _DECISIONS.intersection(s.ending.ports))
    for node in dict.fromkeys(decided):
        if isinstance(cut.source_plan.nodes[node].block, PersonBlock):
            message = f"The decision at '{node}' is reused. Fork from there to ask again"
            yield ForkNotice(kind="decision_reused", node=node, message=message)
    for node in dict.fromkeys(edit.node for edit in inherited_edits(cut, values)):
        message = f"An earlier fork's edit of the state still applies at '{node}'"
        yield ForkNotice(kind="edit_kept", node=node, message=message)
    if past.origin.place:
        message = "It sees the conversation as the original did, and adds nothing to it"
        yield ForkNotice(kind="chat", message=message)
