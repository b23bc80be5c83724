"""List what a workflow needs from outside itself: connections, other workflows and tables."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from sabar.blocks.base import Block
from sabar.blocks.rows import RowsBlock
from sabar.blocks.scoring import TableTrigger
from sabar.blocks.tools import StartsChild, WrappingTool
from sabar.contracts.failures import SabarError
from sabar.contracts.tools import ChildRun
from sabar.engine.definition.plan import Plan
from sabar.engine.definition.source import Path
from sabar.engine.expressions.placeholders import has_placeholder

DependencyKind = Literal["connections", "workflows", "tables"]

ARGUMENTS = "{args}"
"""Stands for a tool's arguments, which are known only in a run."""


@dataclass(frozen=True)
class ChildCall:
    """A node that starts a run of a workflow."""

    path: Path
    block: StartsChild
    child: ChildRun


def dependencies_of(plan: Plan) -> dict[DependencyKind, list[str]]:
    blocks = [each for _, block in _blocks(plan) for each in (block, *block.parts().values())]
    connections = {getattr(block, setting) for block in blocks for setting in block.connections()}
    return {
        "connections": sorted(connections),
        "workflows": sorted({call.child.workflow for call in child_calls(plan)}),
        "tables": sorted(
            {each.table for each in blocks if isinstance(each, RowsBlock | TableTrigger)}
        ),
    }


def table_triggers(plan: Plan) -> dict[str, TableTrigger]:
    return {id_: each for id_, each in plan.triggers.items() if isinstance(each, TableTrigger)}


def table_steps(plan: Plan) -> dict[Path, RowsBlock]:
    blocks = dict(_blocks(plan))
    parts = {(*path, *at): part for path in blocks for at, part in blocks[path].parts().items()}
    return {path: each for path, each in (blocks | parts).items() if isinstance(each, RowsBlock)}


def child_calls(plan: Plan) -> list[ChildCall]:
    """List the nodes that start a workflow whose name is known before a run."""
    calls = []
    for path, block in _blocks(plan):
        if isinstance(block, StartsChild):
            # A plug-in's block may need real arguments to name its workflow.
            with suppress(Exception):
                calls.append(ChildCall(path, block, block.child(ARGUMENTS)))
    return [call for call in calls if not has_placeholder(call.child.workflow)]


def trigger_for(target: Plan, child: ChildRun) -> str:
    """The trigger at which a child run starts."""
    triggers = target.triggers
    if child.trigger is not None:
        fitting = [id_ for id_ in triggers if id_ == child.trigger]
    elif child.chats:
        fitting = [id_ for id_, trigger in triggers.items() if trigger.converses]
    else:
        fitting = [id_ for id_, trigger in triggers.items() if trigger.on_demand]
        fitting = fitting or target.usual_triggers
    if len(fitting) == 1:
        return fitting[0]
    if child.trigger is not None:
        message = f"'{child.workflow}' has no trigger '{child.trigger}'. It has: "
        message += ", ".join(triggers)
    elif child.chats:
        message = f"'{child.workflow}' needs exactly one `chat_trigger` to be sent a message"
    else:
        message = f"Name the `trigger` of '{child.workflow}' to start at: {', '.join(triggers)}"
    raise SabarError("invalid_setting", message)


def _blocks(plan: Plan) -> Iterator[tuple[Path, Block]]:
    for bound in plan.nodes.values():
        yield ("nodes", bound.id), bound.block
        if isinstance(bound.block, WrappingTool):
            yield ("nodes", bound.id, bound.block.action_setting), plan.actions[bound.id].block
