"""A workflow made ready to run: its blocks built, its links indexed, its nodes in order."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from pydantic import ValidationError

from sabar.blocks.base import (
    AgentBlock,
    Catalog,
    InlineBlock,
    ModelResource,
    OutputResource,
    StepBlock,
    TriggerBlock,
)
from sabar.blocks.control import SplitBlock
from sabar.blocks.renames import former_names
from sabar.blocks.scoring import ScoringBlock, TableTrigger
from sabar.blocks.screens import ScreenBlock
from sabar.blocks.tools import ToolResource, WrappingTool
from sabar.contracts.base import Json
from sabar.contracts.effort import expect
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.schemas import Schema
from sabar.contracts.transcript import ModelChoice
from sabar.contracts.workflow import Node, Workflow
from sabar.engine.agent.toolbox import Toolbox
from sabar.engine.definition.bound_node import BoundNode, bind_node, inner_node
from sabar.engine.definition.layout import Layout
from sabar.engine.guardrails.coverage import Protection, protections


@dataclass(frozen=True)
class Resources:
    """What an agent uses."""

    model: BoundNode
    choices: tuple[ModelChoice, ...]
    memory: BoundNode | None
    answer: Schema | None

    def choice(self, switches: int) -> ModelChoice:
        return self.choices[switches % len(self.choices)]


class Plan:
    """Expects a workflow whose links name existing nodes."""

    def __init__(self, workflow: Workflow, catalog: Catalog) -> None:
        self.workflow = workflow
        self.nodes = {id_: _bound(id_, node, catalog) for id_, node in workflow.nodes.items()}
        self.actions = {
            id_: _bound(id_, inner_node(bound.block), catalog)
            for id_, bound in self.nodes.items()
            if isinstance(bound.block, WrappingTool)
        }
        self.triggers = {
            id_: bound.block
            for id_, bound in self.nodes.items()
            if isinstance(bound.block, TriggerBlock)
        }
        self._resources: dict[str, Resources] = {}
        self._toolboxes: dict[str, Toolbox] = {}

    @classmethod
    def load(cls, definition: Json, catalog: Catalog) -> "Plan":
        """Build a stored definition. It was valid once, so a fault is this replica's: `TooNew`."""
        try:
            return cls(Workflow.model_validate(definition), catalog)
        except SabarError as error:
            raise TooNew(error.failure.code, error.failure.message) from None
        except ValidationError as error:
            raise TooNew.in_settings(error) from None

    @cached_property
    def layout(self) -> Layout:
        blocks = {id_: bound.block for id_, bound in self.nodes.items()}
        return Layout(self.workflow.nodes, blocks)

    @cached_property
    def protections(self) -> dict[str, Protection]:
        return protections(self.nodes, self.layout)

    @property
    def usual_triggers(self) -> list[str]:
        """For a caller who names none: adding an evaluation must not break them."""
        usual = [id_ for id_, each in self.triggers.items() if not isinstance(each, TableTrigger)]
        return usual or list(self.triggers)

    def reports_items(self, node_id: str) -> bool:
        block = self.nodes[node_id].block
        usual = "report" if node_id in self.layout.collects else "fail"
        return isinstance(block, SplitBlock) and (block.failed_items or usual) == "report"

    def contains_failure(self, node_id: str) -> bool:
        """Whether a split or loop around a node deals with its failure."""
        return any(
            self.reports_items(container) or self.nodes[container].node.on_error != "fail"
            for container in self.layout.around(node_id)
        )

    def downstream(self, node_id: str) -> set[str]:
        found: set[str] = set()
        pending = [node_id]
        while pending:
            new = [id_ for id_ in self.layout.following(pending.pop()) if id_ not in found]
            found.update(new)
            pending += new
        return found

    @cached_property
    def responding(self) -> set[str]:
        """The triggers that lead to a block which answers the caller."""
        nodes = {
            id_
            for id_, bound in self.nodes.items()
            if isinstance(bound.block, StepBlock) and bound.block.responds
        }
        return {id_ for id_ in self.triggers if nodes and nodes & self.downstream(id_)}

    @cached_property
    def single_pass_memories(self) -> set[str]:
        """The memories that have at most one pass in a run, begun before the run can go idle.

        A chat's turn starts only when the earlier ones have ended or are idle, so such passes
        never overlap within a conversation.
        """
        holding_up = (id_ for id_, bound in self.nodes.items() if _may_hold_up(bound))
        late = {id_ for each in holding_up for id_ in self.downstream(each)}
        links = [
            (id_, memory)
            for id_, bound in self.nodes.items()
            for memory in bound.node.uses.get("memory", ())
        ]
        agents = Counter(memory for _, memory in links)
        return {memory for id_, memory in links if agents[memory] == 1 and id_ not in late}

    def resources(self, node_id: str) -> Resources:
        if node_id not in self._resources:
            self._resources[node_id] = self._gathered(self.nodes[node_id])
        return self._resources[node_id]

    def _gathered(self, agent: BoundNode) -> Resources:
        uses = agent.node.uses
        one = {name: self.nodes[ids[0]] for name, ids in uses.items() if ids}
        assert isinstance(agent.block, AgentBlock | ScoringBlock)
        model = one["model"].block
        assert isinstance(model, ModelResource)
        schema = agent.block.answer_schema()
        if "output" in one and isinstance(output := one["output"].block, OutputResource):
            schema = output.answer_schema()
        return Resources(
            one["model"],
            model.choices(),
            one.get("memory"),
            Schema(schema) if schema else None,
        )

    def toolbox(self, node_id: str) -> Toolbox:
        """An agent's tools or, for a tool that is itself a step, that one."""
        if node_id not in self._toolboxes:
            bound = self.nodes[node_id]
            linked = (self.nodes[id_] for id_ in bound.node.uses.get("tools", ()))
            own = isinstance(bound.block, ToolResource)
            self._toolboxes[node_id] = Toolbox([bound] if own else linked)
        return self._toolboxes[node_id]

    def tool(self, node_id: str) -> ToolResource:
        block = self.nodes[node_id].block
        assert isinstance(block, ToolResource)
        return block


def _bound(node_id: str, node: Node, catalog: Catalog) -> BoundNode:
    """Bind a node, with each renamed setting under its current name, where placeholders look."""
    expect()
    block = catalog.get(node.type)
    if block and (names := former_names(block)).keys() & node.settings.keys():
        own = {key: getattr(node, key) for key in node.model_fields_set - node.settings.keys()}
        node = Node(**own, **{names.get(key, key): value for key, value in node.settings.items()})
    return bind_node(node_id, node, catalog)


def _may_hold_up(bound: BoundNode) -> bool:
    """Whether what follows a node may start after a wait, or more than once."""
    if isinstance(bound.block, AgentBlock):
        return bool(bound.node.uses.get("tools"))
    return not isinstance(bound.block, TriggerBlock | InlineBlock | ScreenBlock)
