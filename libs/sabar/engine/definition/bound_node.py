"""Pair a workflow's node with an instance of its block."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sabar.blocks.base import Block, Catalog, TriggerBlock
from sabar.blocks.tools import WrappingTool
from sabar.blocks.trigger_tags import TagSetting, takes_tags
from sabar.contracts.failures import SabarError
from sabar.contracts.workflow import Node
from sabar.engine.expressions.placeholders import has_placeholder


@dataclass(frozen=True)
class BoundNode:
    """A node and its block, whose templated settings may still hold placeholders."""

    id: str
    node: Node
    block: Block
    tags: Mapping[str, str] = field(default_factory=dict)
    """A trigger's, with their placeholders. They are not among the settings of `node`."""


def bind_node(node_id: str, node: Node, catalog: Catalog) -> BoundNode:
    if node.type not in catalog:
        raise SabarError("unknown_block", f"The block '{node.type}' is not installed here")
    kind, tags = catalog[node.type], {}
    if "tags" in node.settings and issubclass(kind, TriggerBlock) and takes_tags(kind):
        node = node.model_copy()
        tags = TagSetting(tags=node.settings.pop("tags")).tags
    block = kind.model_validate(node.settings, context=has_placeholder)
    return BoundNode(node_id, node, block, tags)


def inner_node(tool: WrappingTool) -> Node:
    """Return the node that a tool wraps, such as the `http` block inside a `tool`."""
    return Node.model_validate(getattr(tool, tool.action_setting))
