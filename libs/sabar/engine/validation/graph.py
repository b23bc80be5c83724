"""Check the graph: its triggers, ports, cycles, splits, loops and nodes that never run."""

import re
from math import prod

from sabar.blocks.base import ResourceBlock
from sabar.blocks.control import MOST_OPEN_ITEMS, LoopBlock, SplitBlock
from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.blocks.triggers.push import PushTrigger
from sabar.blocks.triggers.tool_server import ToolServerTrigger
from sabar.contracts.workflow import DEFAULT_PORT, ERROR_PORT
from sabar.engine.definition.bound_node import BoundNode
from sabar.engine.definition.plan import Plan
from sabar.engine.validation.report import Report


def check_graph(report: Report, plan: Plan) -> bool:
    """Check the graph. True if its nodes have an order, which the later checks need."""
    if not plan.triggers:
        report.error(("nodes",), "a workflow needs a trigger, such as `webhook` or `manual`")
        return False
    _check_routes(report, plan)
    errors = len(report.errors)
    for bound in plan.nodes.values():
        _check_ports(report, bound)
    if len(report.errors) > errors:
        return False
    layout, ranks = plan.layout, plan.layout.ranks
    problems = layout.problems + [
        (source, f"the link back to '{target}' makes a cycle; only a `while` may repeat nodes")
        for source, rank in ranks.items()
        for target in layout.following(source)
        if ranks[target] <= rank
    ]
    for source, problem in problems:
        report.error(("nodes", source, "next"), problem)
    if problems:
        return False
    used = {id_ for node in ranks for ids in plan.nodes[node].node.uses.values() for id_ in ids}
    for bound in plan.nodes.values():
        alone = isinstance(bound.block, ResourceBlock) and bound.block.stands_alone
        if isinstance(bound.block, ChannelTrigger) and not any(bound.node.next.values()):
            report.warn(("nodes", bound.id), "this trigger leads to no node, so nothing answers")
        if bound.id in ranks:
            _check_repetition(report, plan, bound)
        elif bound.id not in used and not alone:
            report.warn(("nodes", bound.id), "nothing leads to this node or uses it")
    return True


def _check_repetition(report: Report, plan: Plan, bound: BoundNode) -> None:
    path, layout = ("nodes", bound.id), plan.layout
    if re.search(r"\[\d+\]$", bound.id):
        report.error(path, "an id may not end like [0], which names a step in a split or loop")
    if isinstance(bound.block, LoopBlock) and not layout.exits[bound.id]:
        port = bound.block.body_port
        report.error((*path, "next"), f"no node behind the port '{port}' links back to this one")
    if isinstance(bound.block, SplitBlock):
        blocks = (plan.nodes[id_].block for id_ in (bound.id, *layout.around(bound.id)))
        most = prod(block.concurrency for block in blocks if isinstance(block, SplitBlock))
        if most > MOST_OPEN_ITEMS:
            message = f"with the splits around it, {most:,} items would run at once"
            report.error((*path, "concurrency"), f"{message}; the most is {MOST_OPEN_ITEMS:,}")


def _check_routes(report: Report, plan: Plan) -> None:
    owners: dict[str, str] = {}
    for node_id, trigger in plan.triggers.items():
        route = trigger.route()
        if route and not isinstance(trigger, PushTrigger | ToolServerTrigger):
            message = (
                "this trigger has an address but no `receive`: its plug-in must derive it from "
                "`sabar.sdk.PushTrigger`"
            )
            report.error(("nodes", node_id, "type"), message)
        if route and owners.setdefault(route, node_id) != node_id:
            report.error(("nodes", node_id), f"answers at the same address as '{owners[route]}'")


def _check_ports(report: Report, bound: BoundNode) -> None:
    path = ("nodes", bound.id, "next")
    branches = bound.node.on_error == "branch"
    ports = (*bound.block.ports(), *([ERROR_PORT] if branches else []))
    for port, targets in bound.node.next.items():
        if port == ERROR_PORT and not branches:
            report.error((*path, port), "this port is taken only with `on_error: branch`")
        elif targets and not ports:
            report.error(path, "nothing follows this block")
        elif port == DEFAULT_PORT and port not in ports and targets:
            example = ", ".join(f"{each}: …" for each in ports[:3])
            report.error(path, f"name the port of each link: {{{example}}}")
        elif port not in ports and targets:
            report.unknown_name((*path, port), "port", port, ports)
    onward = isinstance(bound.block, LoopBlock) or not ports or DEFAULT_PORT in ports
    if bound.node.on_error == "continue" and not onward:
        message = "this block has no usual port to continue by; write `on_error: branch`"
        report.error(("nodes", bound.id, "on_error"), message)
    if branches and not bound.node.next.get(ERROR_PORT):
        example = f"{{{DEFAULT_PORT}: …, {ERROR_PORT}: …}}"
        report.error(path, f"`on_error: branch` needs a link from the error port: {example}")
