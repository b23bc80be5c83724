"""Work out which outputs and item fields each node can read."""

from collections import defaultdict

from sabar.blocks.control import LoopBlock, SplitBlock
from sabar.engine.definition.plan import Plan


def readable_nodes(plan: Plan) -> dict[str, set[str]]:
    """Return, by node, the nodes whose outputs it can read.

    A resource sees what all its agents see.
    """
    layout = plan.layout
    members: defaultdict[str, set[str]] = defaultdict(set)
    for node_id in layout.ranks:
        for container in layout.around(node_id):
            members[container].add(node_id)
    earlier: dict[str, set[str]] = {}
    for node_id in layout.ranks:
        earlier[node_id] = set()
        for source, _ in layout.sources[node_id]:
            finished = set() if source == layout.container[node_id] else members[source]
            earlier[node_id] |= {source} | earlier[source] | finished
    splits = [id_ for id_ in layout.ranks if isinstance(plan.nodes[id_].block, SplitBlock)]
    readable: dict[str, set[str]] = {}
    for node_id in layout.ranks:
        around, seen = list(layout.around(node_id)), set(earlier[node_id])
        for loop in (node_id, *around):
            if isinstance(plan.nodes[loop].block, LoopBlock):
                # What comes after it in a loop has run before it, from the second iteration on.
                seen |= {id_ for id_ in members[loop] if id_ == node_id or node_id in earlier[id_]}
        seen = seen.difference(*(members[split] for split in splits if split not in around))
        readable[node_id] = seen
        for resources in plan.nodes[node_id].node.uses.values():
            for resource in resources:
                readable[resource] = readable.get(resource, seen) & seen
    return readable


def item_fields(plan: Plan) -> dict[str, set[str]]:
    """What `{item.…}` holds at each node."""
    fields: dict[str, set[str]] = {}
    for node_id in plan.layout.ranks:
        around = [plan.nodes[id_].block for id_ in plan.layout.around(node_id)]
        own = set()
        if any(isinstance(block, SplitBlock) for block in around):
            own = {"index", "count", "value"}
        if any(isinstance(block, LoopBlock) for block in (plan.nodes[node_id].block, *around)):
            own.add("iteration")
        fields[node_id] = own
        for resources in plan.nodes[node_id].node.uses.values():
            for resource in resources:
                fields[resource] = fields.get(resource, own) & own
    return fields
