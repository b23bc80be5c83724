"""Check what an agent is given: its message and its memory."""

from sabar.blocks.base import AgentBlock, MemoryResource, StepBlock
from sabar.blocks.control import CollectBlock, SplitBlock
from sabar.blocks.screens import ScreenBlock
from sabar.engine.definition.bound_node import BoundNode
from sabar.engine.definition.plan import Plan
from sabar.engine.expressions.placeholders import references
from sabar.engine.validation.report import Report


def check_agents(report: Report, plan: Plan) -> None:
    triggers = plan.triggers.items()
    chats = (plan.downstream(id_) for id_, trigger in triggers if trigger.has_conversations())
    in_chat: set[str] = set().union(*chats)
    for bound in (plan.nodes[id_] for id_ in plan.layout.ranks):
        if isinstance(bound.block, ScreenBlock):
            _check_reads_previous(report, bound, "input", plan)
        if not isinstance(bound.block, AgentBlock):
            continue
        _check_reads_previous(report, bound, bound.block.message_setting, plan)
        for memory in (plan.nodes[id_] for id_ in bound.node.uses.get("memory", ())):
            keyless = isinstance(memory.block, MemoryResource) and not memory.block.key
            if keyless and bound.id not in in_chat:
                message = 'is required outside a chat, as in key: "{event.body.customer}"'
                report.error(("nodes", memory.id, "key"), message)


def _check_reads_previous(report: Report, agent: BoundNode, setting: str, plan: Plan) -> None:
    roots = {found.root for found in references(agent.node.settings)}
    reads = roots & {"outputs", "last_output", "last_output_parsed", "state"}
    if setting not in agent.node.settings and not reads and (ignored := _previous(agent.id, plan)):
        report.warn(
            ("nodes", agent.id),
            f"it reads the current input, so it ignores '{ignored}'. "
            f'To chain them, add `{setting}: "{{last_output}}"`',
        )


def _previous(node_id: str, plan: Plan) -> str | None:
    """A node before this one that has an output of its own, which is not the current input."""
    pending, seen = [node_id], set()
    while pending:
        for source, _ in plan.layout.sources[pending.pop()]:
            block = plan.nodes[source].block
            masks = isinstance(block, ScreenBlock) and block.mode == "mask"
            if source in seen or masks or isinstance(block, SplitBlock | CollectBlock):
                continue
            seen.add(source)
            if isinstance(block, StepBlock) and not block.only_steers():
                return source
            pending.append(source)
    return None
