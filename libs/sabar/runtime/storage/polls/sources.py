"""Identify what each poll trigger reads. A checkpoint belongs to one source."""

from sabar.blocks.triggers.poll import PollTrigger
from sabar.engine.definition.plan import Plan
from sabar.runtime.storage.workflows import digest_of


def poll_sources(plan: Plan) -> dict[str, str]:
    """By node, a digest of its source. Addresses are left out, so that a server can move."""
    sources = {}
    for node, trigger in plan.triggers.items():
        if isinstance(trigger, PollTrigger) and trigger.polls():
            connections = trigger.source_connections()
            block_type = plan.nodes[node].node.type
            sources[node] = digest_of([block_type, connections, trigger.source_key()])
    return sources
