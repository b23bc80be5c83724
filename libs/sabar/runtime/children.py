"""Which workflow and trigger a child run starts at, and what it takes."""

from dataclasses import dataclass

from sabar.blocks.tools import ChildTool
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.tools import ChildRun, Offer
from sabar.runtime.stores.workflows import Release, Workflows

_LONE = "input"


@dataclass(frozen=True)
class Entrance:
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
        """A tool's arguments are an object, so any other input is its one field."""
        if self._schema and self._takes_arguments:
            return self._schema
        return {"properties": {_LONE: self._schema or {"type": "string"}}, "required": [_LONE]}

    def input_of(self, arguments: Json) -> Json:
        return arguments if self._takes_arguments else arguments.get(_LONE)


async def entrance(workflows: Workflows, org: str, child: ChildRun) -> Entrance:
    document = await workflows.table.of(org).get({"name": child.workflow}, {"draft": 0})
    if document is None:
        raise SabarError("not_found", f"There is no workflow '{child.workflow}'")
    release = await workflows.release(document)
    triggers = release.plan.triggers
    if child.trigger is not None:
        fitting = [id_ for id_ in triggers if id_ == child.trigger]
    elif child.chats:
        fitting = [id_ for id_, trigger in triggers.items() if trigger.converses]
    else:
        fitting = [id_ for id_, trigger in triggers.items() if trigger.on_demand]
        fitting = fitting or release.plan.usual_triggers
    if len(fitting) == 1:
        return Entrance(release, fitting[0])
    if child.chats:
        message = f"'{child.workflow}' needs exactly one `chat_trigger` to be sent a message"
    else:
        message = f"Name the `trigger` of '{child.workflow}' to start at: {', '.join(triggers)}"
    raise SabarError("invalid_setting", message)


async def offer_of(workflows: Workflows, org: str, tool: ChildTool) -> Offer:
    if offer := tool.offer():
        return offer
    return tool.offering((await entrance(workflows, org, tool.child({}))).parameters())
