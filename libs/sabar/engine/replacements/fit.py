"""Check that another version of a workflow could have led a run to where it failed."""

from collections.abc import Iterator

from sabar.blocks.people import PersonBlock
from sabar.blocks.tools import ToolResource
from sabar.contracts.failures import SabarError
from sabar.contracts.replacements import Skipped
from sabar.contracts.workflow import ERROR_PORT
from sabar.engine.definition.plan import Plan
from sabar.engine.guardrails.coverage import nodes_after
from sabar.engine.machine.state import RunState, Step
from sabar.engine.replacements.changes import has_changed, links_to, may_write, tools_of
from sabar.engine.replacements.survey import Survey


def unfit(reason: str) -> Skipped:
    return Skipped("does_not_fit", f"The published version does not fit the run: {reason}")


def check_fit(survey: Survey, old: Plan, new: Plan) -> None:
    # Each kind of conflict brings about the later ones, which would say nothing more.
    for conflicts in (_trigger_conflicts, _node_conflicts, _link_conflicts, _step_conflicts):
        if reason := next(conflicts(survey, old, new), None):
            raise unfit(reason)
    _check_approvals(survey, old, new)


def settled_nodes(state: RunState, old: Plan) -> set[str]:
    """The nodes of the open frames that have begun, and all that they waited for."""
    found = {step.node for step in state.steps.values() if step.status != "skipped"}
    pending = list(found)
    while pending:
        earlier = {node for node, _ in old.layout.sources.get(pending.pop(), ())} - found
        found |= earlier
        pending += earlier
    assert state.origin is not None
    return found - (old.triggers.keys() - {state.origin.trigger})


def _trigger_conflicts(survey: Survey, old: Plan, new: Plan) -> Iterator[str]:
    origin = survey.state.origin
    assert origin is not None
    trigger = origin.trigger
    kind = old.nodes[trigger].node.type
    if trigger not in new.triggers or new.nodes[trigger].node.type != kind:
        yield f"its trigger '{trigger}' is gone"
        return
    try:
        new.triggers[trigger].check_input(origin.event.get("body"))
    except SabarError:  # Its message may quote the input.
        yield f"the trigger '{trigger}' now refuses the run's input"


def _node_conflicts(survey: Survey, old: Plan, new: Plan) -> Iterator[str]:
    state = survey.state
    assert state.origin is not None
    offered = tools_of(new, state.origin.trigger)
    for node in (*survey.nodes, *sorted(settled_nodes(state, old))):
        is_tool = isinstance(old.nodes[node].block, ToolResource)
        if node not in (offered if is_tool else new.layout.container):
            yield f"'{node}' is gone"
        elif old.layout.container.get(node) != new.layout.container.get(node):
            yield f"'{node}' has moved into or out of a split or a loop"


def _link_conflicts(survey: Survey, old: Plan, new: Plan) -> Iterator[str]:
    state = survey.state
    assert state.origin is not None
    trigger = state.origin.trigger
    for node in sorted(settled_nodes(state, old)):
        if links_to(old, node, trigger) != links_to(new, node, trigger):
            yield f"other links now lead to '{node}', which the run had already reached"
    for node in sorted(survey.closed):
        if set(old.layout.exits.get(node, ())) != set(new.layout.exits.get(node, ())):
            yield f"other links now end the items or iterations of '{node}'"


def _step_conflicts(survey: Survey, old: Plan, new: Plan) -> Iterator[str]:
    state = survey.state
    for step in sorted(state.steps.values(), key=lambda each: each.id):
        if step.status == "skipped" or step.node in old.triggers:
            continue
        was, now = old.nodes[step.node].node, new.nodes[step.node].node
        if was.type != now.type and not _has_done_nothing(state, step):
            yield f"'{step.node}' was of the type {was.type} and is now {now.type}"
        ports = [*new.nodes[step.node].block.ports()] if step.ports else []
        for port in step.ports:
            if not (port in ports or (port == ERROR_PORT and now.on_error == "branch")):
                yield f"'{step.node}' took the port '{port}', which it no longer has"
        has_failures = step.id in state.open and step.repetition and step.repetition.failed
        if has_failures and old.reports_items(step.node) != new.reports_items(step.node):
            yield f"'{step.node}' now treats its failed items in another way"


def _has_done_nothing(state: RunState, step: Step) -> bool:
    has_progress = step.repetition or (step.agent and step.agent.tool_calls)
    return step.id in state.open and step.id not in state.writes.open and not has_progress


def _check_approvals(survey: Survey, old: Plan, new: Plan) -> None:
    """Refuse a write that would go on an approval which was given for something else."""
    state = survey.state
    assert state.origin is not None
    for approval in sorted(survey.approved):
        if not isinstance(old.nodes[approval].block, PersonBlock):
            continue
        for node in sorted(_yet_to_run_after(state, new, approval)):
            later = (node, *nodes_after(node, new.nodes, new.layout))
            if _acts_otherwise(old, new, node, state.origin.trigger) and any(
                may_write(new, each) for each in later
            ):
                raise Skipped(
                    "approval_outdated",
                    f"'{node}' has changed since a person approved at '{approval}', so the "
                    "approval may not cover the write. Fork the run from the approval to ask again",
                )


def _yet_to_run_after(state: RunState, plan: Plan, approval: str) -> set[str]:
    after, layout = nodes_after(approval, plan.nodes, plan.layout), plan.layout
    container = layout.container[approval]
    # The rest of an item or an iteration that has ended does not run again.
    nodes = {node for node in after if container not in [*layout.around(node)]}
    for step in state.steps.values():
        if step.node == approval and "approved" in step.ports:
            nodes |= after.difference(state.frames[step.frame].outputs)
    ended = (step for step in state.steps.values() if step.ports or step.status == "skipped")
    over = {step.node for step in ended if layout.container.get(step.node) is None}
    return {node for node in nodes if over.isdisjoint((node, *layout.around(node)))}


def _acts_otherwise(old: Plan, new: Plan, node: str, trigger: str) -> bool:
    writers = (tool for tool in tools_of(new, node) if may_write(new, tool))
    return (
        has_changed(old, new, node)
        or links_to(old, node, trigger) != links_to(new, node, trigger)
        or any(has_changed(old, new, tool) or tool not in tools_of(old, node) for tool in writers)
    )
