"""Pair a workflow's node with an instance of its block."""

from dataclasses import dataclass

from sabar.blocks.base import Block, Catalog
from sabar.blocks.tools import WrappingTool
from sabar.contracts.failures import SabarError
from sabar.contracts.workflow import Node
from sabar.engine.expressions.placeholders import has_placeholder


@dataclass(frozen=True)
class BoundNode:
    """A node and its block, whose templated settings may still hold placeholders."""

    id: str
    node: Node
    block: Block


def bind_node(node_id: str, node: Node, catalog: Catalog) -> BoundNode:
    if node.type not in catalog:
        raise SabarError("unknown_block", f"The block '{node.type}' is not installed here")
    block = catalog[node.type].model_validate(node.settings, context=has_placeholder)
    return BoundNode(node_id, node, block)


def inner_node(tool: WrappingTool) -> Node:
    """Return the node that a tool wraps, such as the `http` block inside a `tool`."""
    return Node.model_validate(getattr(tool, tool.action_setting))
