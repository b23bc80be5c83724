"""Check how a workflow uses `{event.user}`: its fields, memory keys and tools' rights."""

from sabar.blocks.base import MemoryResource, TriggerBlock
from sabar.blocks.tools import ToolResource
from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.blocks.triggers.chat import ChatPageTrigger
from sabar.engine.definition.bound_node import BoundNode
from sabar.engine.definition.plan import Plan
from sabar.engine.expressions.placeholders import references, texts
from sabar.engine.expressions.user_reads import is_user, reads_user
from sabar.engine.validation.report import Report

_FIELDS = ("id", "name", "email", "channel")


def check_users(report: Report, plan: Plan) -> None:
    # A plug-in's trigger may have a field of this name, with a meaning of its own.
    if any("user" in trigger.event_fields for trigger in plan.triggers.values()):
        return
    found = [_check_fields(report, bound) for bound in plan.nodes.values()]
    if not any(found):
        return
    for bound in plan.nodes.values():
        if isinstance(bound.block, MemoryResource):
            _check_key(report, plan, bound)
    for id_, trigger in plan.triggers.items():
        if _has_unverified_users(trigger):
            _check_rights(report, plan, id_)


def _check_fields(report: Report, bound: BoundNode) -> bool:
    """Warn of fields that a user lacks, and say whether the node reads the user at all."""
    reads = [
        (place, found)
        for place, text in texts(bound.node.settings)
        for found in references(text)
        if is_user(found)
    ]
    for place, found in reads:
        if found.path[1:] and found.path[1] not in _FIELDS:
            message = f"{found.text}: a user has {', '.join(_FIELDS)}"
            report.warn(("nodes", bound.id, *place), message)
    return bool(reads)


def _check_key(report: Report, plan: Plan, memory: BoundNode) -> None:
    read = {
        found.path[1:] for found in references(memory.node.settings.get("key")) if is_user(found)
    }
    path = ("nodes", memory.id, "key")
    if read == {("name",)}:
        report.warn(path, "two people of one name would share this memory. Write {event.user}")
    elif ("id",) in read and read.isdisjoint({(), ("channel",)}) and _count_channels(plan) > 1:
        report.warn(
            path,
            "people on two channels can have the same id, and would share this memory. "
            "Write {event.user}",
        )


def _count_channels(plan: Plan) -> int:
    """Count the places that give out ids independently of one another."""
    channels: set[tuple[str, str | None]] = set()
    for id_, trigger in plan.triggers.items():
        if isinstance(trigger, ChannelTrigger):
            channels.add((plan.nodes[id_].node.type, trigger.channel_connection()))
        elif isinstance(trigger, ChatPageTrigger):
            channels |= {("", None), ("", trigger.connection)}
    return len(channels)


def _has_unverified_users(trigger: TriggerBlock) -> bool:
    if isinstance(trigger, ChatPageTrigger):
        return trigger.audience == "public"
    return isinstance(trigger, ChannelTrigger) and not trigger.verifies_senders


def _check_rights(report: Report, plan: Plan, name: str) -> None:
    for step in sorted(plan.downstream(name)):
        for id_ in (step, *plan.nodes[step].node.uses.get("tools", ())):
            tool = plan.nodes[id_].block
            when = isinstance(tool, ToolResource) and tool.rights and tool.rights.when
            if when and reads_user(plan, step, when):
                report.warn(
                    ("nodes", id_, "rights", "when"),
                    f"it depends on who the user is, and '{name}' lets in people whom nobody has "
                    "verified. The tool is refused to them, whatever the condition gives",
                )
