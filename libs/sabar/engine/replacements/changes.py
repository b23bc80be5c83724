"""Tell what differs between two versions of a workflow, node by node."""

from sabar.blocks.base import CalledBlock
from sabar.blocks.tools import StartsChild, ToolResource
from sabar.contracts.values import same_json
from sabar.engine.definition.layout import Link
from sabar.engine.definition.plan import Plan


def has_changed(old: Plan, new: Plan, node: str) -> bool:
    """Whether a node would make another call. Its `retry`, `timeout` and links do not count."""
    was, now = old.nodes.get(node), new.nodes.get(node)
    if was is None or now is None:
        return True
    return was.node.type != now.node.type or not same_json(was.node.settings, now.node.settings)


def links_to(plan: Plan, node: str, trigger: str) -> set[Link]:
    """Return the links into a node, but for those from the triggers that did not fire."""
    links = plan.layout.sources.get(node, ())
    return {link for link in links if link[0] == trigger or link[0] not in plan.triggers}


def tools_of(plan: Plan, node: str) -> list[str]:
    return list(plan.nodes[node].node.uses.get("tools", ())) if node in plan.nodes else []


def may_write(plan: Plan, node: str) -> bool:
    """Whether a step, a tool or one of an agent's tools can change something outside the run."""
    block = plan.nodes[node].block
    if isinstance(plan.actions.get(node, plan.nodes[node]).block, StartsChild):
        return True
    if isinstance(block, ToolResource):
        offer = block.offer()
        return offer is None or offer.effect == "write"
    if isinstance(block, CalledBlock):
        return (block.effect or block.usual_effect()) == "write"
    return any(may_write(plan, tool) for tool in tools_of(plan, node))
