"""Find the workflow and trigger that a child run starts at, and the input that it takes."""

from dataclasses import dataclass

from sabar.blocks.tools import ChildTool
from sabar.contracts.base import Json
from sabar.contracts.tools import ChildRun, Offer
from sabar.engine.definition.dependencies import trigger_for
from sabar.runtime.storage.workflows import Release, Workflows

_LONE = "input"


@dataclass(frozen=True)
class ChildTarget:
    """The published version and the trigger that a child run starts at."""

    release: Release
    trigger: str

    @property
    def _schema(self) -> dict[str, Json] | None:
        return self.release.plan.triggers[self.trigger].input_shape()

    @property
    def _takes_arguments(self) -> bool:
        schema = self._schema or {}
        return bool(schema.get("type", "properties" in schema and "object") == "object")

    def parameters(self) -> dict[str, Json]:
        """Give the tool's parameters. An input that is no object becomes their one field."""
        if self._schema and self._takes_arguments:
            return self._schema
        return {"properties": {_LONE: self._schema or {"type": "string"}}, "required": [_LONE]}

    def input_of(self, arguments: Json) -> Json:
        return arguments if self._takes_arguments else arguments.get(_LONE)


async def child_target(workflows: Workflows, org: str, child: ChildRun) -> ChildTarget:
    release = await workflows.release(await workflows.get(org, child.workflow, {"draft": 0}))
    return ChildTarget(release, trigger_for(release.plan, child))


async def offer_of(workflows: Workflows, org: str, tool: ChildTool) -> Offer:
    """Describe a child workflow as a tool for a model."""
    if offer := tool.offer():
        return offer
    return tool.offering((await child_target(workflows, org, tool.child({}))).parameters())
