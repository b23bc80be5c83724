"""Check each node's type and settings."""

from pydantic import ValidationError

from sabar.blocks.base import (
    Block,
    CalledBlock,
    Catalog,
    ResourceBlock,
    TriggerBlock,
)
from sabar.blocks.tools import CalledTool, ChildTool, ToolResource, ToolsTrigger, WrappingTool
from sabar.contracts.limits import Limits
from sabar.contracts.subjects import Queue
from sabar.contracts.workflow import Node, Workflow
from sabar.engine.definition.bound_node import bind_node, inner_node
from sabar.engine.definition.source import Path
from sabar.engine.validation.report import Report
from sabar.engine.validation.yaml_pitfalls import check_yaml_pitfalls


def check_nodes(report: Report, catalog: Catalog, limits: Limits) -> Workflow | None:
    nodes = report.source.data.get("nodes")
    if isinstance(nodes, dict) and len(nodes) > limits.max_nodes:
        report.error(("nodes",), str(limits.exceeded("max_nodes", "the workflow")))
        return None
    check_yaml_pitfalls(report, catalog)
    try:
        workflow = Workflow.model_validate(report.source.data)
    except ValidationError as error:
        report.add_validation_errors((), error, Workflow)
        return None
    blocks: dict[str, Block | None] = {}
    for node_id, node in workflow.nodes.items():
        path = ("nodes", node_id)
        block = blocks[node_id] = _check_block(report, path, node, catalog)
        if isinstance(block, ToolResource):
            _check_tool(report, path, block, catalog)
        if isinstance(block, ResourceBlock | TriggerBlock) and node.on_error != "fail":
            report.error((*path, "on_error"), "belongs on a step, such as the agent")
        if isinstance(block, TriggerBlock) and node.retry:
            report.error((*path, "retry"), "a trigger is not retried; its sender does that")
    for node_id in (id_ for id_, block in blocks.items() if isinstance(block, ToolsTrigger)):
        for tool in workflow.nodes[node_id].uses.get("tools", ()):
            if _needs_an_agent(blocks.get(tool)):
                message = f"'{tool}' works only for an agent: wrap that agent in a `workflow_tool`"
                report.error(("nodes", node_id, "uses", "tools"), message)
    return workflow


def _needs_an_agent(block: Block | None) -> bool:
    if not isinstance(block, CalledTool) or isinstance(block, ChildTool):
        return False
    # Outside a run, only the network pool can be asked what a tool offers.
    unlisted = block.offer() is None and block.served_by() != Queue.NETWORK
    return bool(block.hosted()) or block.served_by() is None or unlisted


def _check_block(report: Report, path: Path, node: Node, catalog: Catalog) -> Block | None:
    if node.type not in catalog:
        report.unknown_name((*path, "type"), "block type", node.type, catalog)
        return None
    try:
        bound = bind_node(path[1], node, catalog)
    except ValidationError as error:
        kind = catalog[node.type]
        also = [*Node.model_fields, *(["tags"] if issubclass(kind, TriggerBlock) else ())]
        report.add_validation_errors(path, error, kind, also)
        return None
    report.blocks[path] = bound
    for setting, message in bound.block.setting_warnings().items():
        report.warn((*path, *setting), message)
    return bound.block


def _usually_writes(action: CalledBlock) -> bool:
    return not (action.effect or action.may_only_read()) and action.usual_effect() == "write"


def _check_tool(report: Report, path: Path, tool: ToolResource, catalog: Catalog) -> None:
    if not isinstance(tool, WrappingTool):
        return
    inner = (*path, tool.action_setting)
    try:
        node = inner_node(tool)
    except ValidationError as error:
        report.add_validation_errors(inner, error, Node)
        return
    for key in sorted((node.model_fields_set & set(Node.model_fields)) - {"type"}):
        report.error((*inner, key), "belongs on the tool's node, not on its block")
    action = _check_block(report, inner, node, catalog)
    if isinstance(action, CalledBlock):
        if action.effect not in (None, tool.effect):
            report.error((*inner, "effect"), f"contradicts the tool's effect, '{tool.effect}'")
        elif tool.effect == "read" and _usually_writes(action):
            message = "this block usually writes; as a read it may run twice after a crash"
            report.warn((*path, "effect"), message)
    elif action is not None:
        actions = ", ".join(name for name, cls in catalog.items() if issubclass(cls, CalledBlock))
        report.error((*inner, "type"), f"a tool's block must be an action: {actions}")
