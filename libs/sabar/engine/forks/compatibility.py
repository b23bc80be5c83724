"""Check that a draft could have led to the steps that a fork reuses."""

from collections.abc import Iterable, Iterator

from sabar.contracts.failures import SabarError
from sabar.contracts.values import same_json
from sabar.contracts.workflow import DEFAULT_PORT, ERROR_PORT
from sabar.engine.definition.layout import Link
from sabar.engine.definition.plan import Plan
from sabar.engine.evaluation.trials import trigger_of
from sabar.engine.forks.cut import Cut
from sabar.engine.forks.step_details import settings_of
from sabar.engine.guardrails.coverage import nodes_after

_MOST_REASONS = 5


def check_draft_fits(cut: Cut) -> None:
    if cut.plan is cut.source_plan:
        return
    # Each kind of conflict brings about the later ones, which would say nothing more.
    for conflicts in (
        _start_conflicts,
        _trial_conflicts,
        _new_node_conflicts,
        _node_conflicts,
        _port_conflicts,
        _link_conflicts,
        _entry_conflicts,
    ):
        if reasons := list(dict.fromkeys(conflicts(cut))):
            message = f"The draft does not fit the run: {'; '.join(reasons[:_MOST_REASONS])}"
            raise SabarError("draft_does_not_fit", message)


def changed_nodes(cut: Cut) -> list[str]:
    """List the nodes whose results are reused although the draft changes their settings."""
    nodes = dict.fromkeys(step.node for step in cut.earlier if step.ending or step.repeated)
    nodes.pop(cut.past.origin.trigger, None)
    was, now = cut.source_plan.workflow, cut.plan.workflow
    return [node for node in nodes if not same_json(settings_of(was, node), settings_of(now, node))]


def _start_conflicts(cut: Cut) -> Iterator[str]:
    origin, plan = cut.past.origin, cut.plan
    if origin.trigger not in plan.triggers:
        yield f"its trigger '{origin.trigger}' is gone"
        return
    try:
        plan.triggers[origin.trigger].check_input(origin.event.get("body"))
    except SabarError as error:
        yield f"the trigger refuses the run's input ({error.failure.message})"
    if cut.node not in plan.nodes:
        yield f"'{cut.node}' is gone. Fork from the node that took its place, or an earlier one"


def _trial_conflicts(cut: Cut) -> Iterator[str]:
    """Find the real writes that would follow from a simulated decision or result."""
    was, now = (trigger_of(cut.past.state, plan) for plan in (cut.source_plan, cut.plan))
    if now and any(step.node != cut.past.origin.trigger for step in cut.reused):
        for node in (each for each in now.really_run if not was or each not in was.really_run):
            yield f"'{node}' would really run after simulated steps. Fork from the trigger"


def _new_node_conflicts(cut: Cut) -> Iterator[str]:
    known = _upstream(cut.source_plan, [cut.node]) | {step.node for step in cut.earlier}
    if cut.is_new:
        known |= {step.node for step in cut.past.steps.values() if step.id not in cut.redone}
    before = _upstream(cut.plan, [cut.node]) - known - {cut.node, *cut.plan.triggers}
    if first := min(before, key=cut.plan.layout.ranks.__getitem__, default=None):
        yield f"'{first}' now comes before '{cut.node}', with no result to reuse. Fork from it"


def _node_conflicts(cut: Cut) -> Iterator[str]:
    for node in _fixed_nodes(cut):
        was, now = cut.source_plan.nodes.get(node), cut.plan.nodes.get(node)
        if was is None:
            container = cut.plan.layout.container[node]
            yield f"'{node}' is new inside '{container}', whose steps are reused"
        elif now is None:
            yield f"'{node}' is gone"
        elif was.node.type != now.node.type:
            yield f"'{node}' was of the type {was.node.type} and is now {now.node.type}"


def _port_conflicts(cut: Cut) -> Iterator[str]:
    steps = (step for step in cut.reused if step.node != cut.past.origin.trigger)
    taken = ((step.node, port) for step in steps if step.ending for port in step.ending.ports)
    for node, port in dict.fromkeys(taken):
        bound = cut.plan.nodes[node]
        branches = bound.node.on_error == "branch"
        if not (port in bound.block.ports() or (branches and port == ERROR_PORT)):
            yield f"'{node}' took the port '{port}', which it no longer has"


def _link_conflicts(cut: Cut) -> Iterator[str]:
    source, plan = cut.source_plan, cut.plan
    for node in _fixed_nodes(cut):
        was, now = _links_to(cut, source, node), _links_to(cut, plan, node)
        if was != now:
            yield f"'{node}' followed {_named(was)} and now follows {_named(now)}"
    whole = cut.earlier if cut.step else cut.reused
    for node in dict.fromkeys(step.node for step in whole if step.repeated):
        if set(source.layout.exits.get(node, ())) != set(plan.layout.exits.get(node, ())):
            yield f"other links now end the items or iterations of '{node}'"


def _entry_conflicts(cut: Cut) -> Iterator[str]:
    layout = cut.plan.layout
    if cut.node == cut.past.origin.trigger or not (
        layout.sources.get(cut.node) or _was_linked(cut)
    ):
        return
    container, links = layout.container.get(cut.node), set(layout.sources.get(cut.node, ()))
    if cut.step and container != cut.source_plan.layout.container.get(cut.node):
        yield f"'{cut.node}' has moved out of its split or loop"
    for step in cut.earlier:
        ports = step.ending.ports if step.ending else ()
        if any((step.node, port) in links for port in ports):
            return
        if step.repeated and step.node == container and cut.node in layout.entries[container]:
            return
    yield f"no link that the reused steps took leads to '{cut.node}'"


def _was_linked(cut: Cut) -> bool:
    """True if a link led to the node. None leads to a tool that an MCP client called."""
    return cut.node in cut.source_plan.layout.container


def _fixed_nodes(cut: Cut) -> list[str]:
    """The nodes that the reused steps depend on, and the rest of their splits and loops."""
    kept = {step.node for step in cut.earlier if step.ending or step.repeated}
    containers = {step.node for step in cut.earlier if step.repeated}
    inside, free = set[str](), set[str]()
    for plan in (cut.source_plan, cut.plan):
        inside |= {node for node, around in plan.layout.container.items() if around in containers}
        if cut.step is None:
            for node in {cut.node, *(step.node for step in cut.first_steps)} & plan.nodes.keys():
                free |= {node, *nodes_after(node, plan.nodes, plan.layout)}
    others = cut.source_plan.triggers.keys() - {cut.past.origin.trigger}
    fixed = (kept | _upstream(cut.source_plan, kept) | (inside - free)) - others
    return [node for node in {**cut.source_plan.nodes, **cut.plan.nodes} if node in fixed]


def _upstream(plan: Plan, nodes: Iterable[str]) -> set[str]:
    found, pending = set[str](), list(nodes)
    while pending:
        new = {node for node, _ in plan.layout.sources.get(pending.pop(), ())} - found
        found |= new
        pending += new
    return found


def _links_to(cut: Cut, plan: Plan, node: str) -> set[Link]:
    """Return the links into a node, but for those from the triggers that did not fire."""
    others = plan.triggers.keys() - {cut.past.origin.trigger}
    return {link for link in plan.layout.sources.get(node, ()) if link[0] not in others}


def _named(links: set[Link]) -> str:
    named = (
        f"'{node}'" + ("" if port == DEFAULT_PORT else f" ({port})") for node, port in sorted(links)
    )
    return " and ".join(named) or "nothing"
