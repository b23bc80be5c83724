"""Warn where a connection that acts as the speaker is used and nobody can be speaking."""

from collections.abc import Collection, Iterator

from sabar.blocks.base import TriggerBlock
from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.blocks.triggers.chat import ChatPageTrigger
from sabar.engine.definition.plan import Plan
from sabar.engine.validation.report import Report


def check_personal_connections(report: Report, plan: Plan, per_user: Collection[str]) -> None:
    for id_, trigger in plan.triggers.items():
        for name in sorted(set(_connections(plan, id_)) & set(per_user)):
            report.warn(
                ("nodes", id_),
                f"'{name}' acts with each person's own account, so a trigger cannot use it",
            )
        if _may_have_a_known_speaker(trigger):
            continue
        used = {name for node in _reached(plan, id_) for name in _connections(plan, node)}
        for name in sorted(used & set(per_user)):
            report.warn(
                ("nodes", id_),
                f"its runs are from no known person, so their calls to '{name}' will fail: it "
                "acts with each person's own account",
            )


def _may_have_a_known_speaker(trigger: TriggerBlock) -> bool:
    if isinstance(trigger, ChannelTrigger):
        return trigger.verifies_senders
    # A workflow that another calls has its caller's speaker.
    return isinstance(trigger, ChatPageTrigger) or trigger.on_demand


def _reached(plan: Plan, trigger: str) -> set[str]:
    """The steps after a trigger, with their tools, and those tools' own."""
    found, due = set[str](), list(plan.downstream(trigger))
    while due:
        if (node := due.pop()) not in found:
            found.add(node)
            due += plan.nodes[node].node.uses.get("tools", ())
    return found - {trigger}


def _connections(plan: Plan, node: str) -> Iterator[str]:
    block = plan.actions.get(node, plan.nodes[node]).block
    for each in (block, *block.parts().values()):
        yield from (getattr(each, setting) for setting in each.connections())
