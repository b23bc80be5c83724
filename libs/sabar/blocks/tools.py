"""Base classes of an agent's tools, and of blocks that start a child run."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field

from sabar.blocks.base import Block, CalledBlock, Input, ResourceBlock, TriggerBlock
from sabar.blocks.context import ActionContext
from sabar.blocks.people import ApprovalSettings, Rights
from sabar.blocks.settings import Editor
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.guardrails import Kind, listed
from sabar.contracts.schemas import JsonSchema
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Approval, ApprovalCondition, ChildRun, Effect, Offer
from sabar.contracts.transcript import HostedTool
from sabar.contracts.values import Output


def _of_an_object(schema: dict[str, Json]) -> dict[str, Json]:
    if schema.get("type", "object") != "object":
        raise ValueError("a tool's arguments are an object: write `type: object`")
    return schema


Parameters = Annotated[JsonSchema, AfterValidator(_of_an_object), Editor("json-schema")]
"""A JSON Schema of the arguments that the model fills in."""


def one_text(name: str, description: str, longest: int) -> dict[str, Json]:
    """Return the parameter schema of a tool that takes a single text."""
    text = {"type": "string", "description": description, "minLength": 1, "maxLength": longest}
    return {"properties": {name: text}, "required": [name], "additionalProperties": False}


class ToolResource(ApprovalSettings, ResourceBlock):
    """A node that gives an agent one or more tools."""

    kind = "tool"

    description: Annotated[str, Field(min_length=1), Editor()]
    """Tells the model when to call the tool."""
    effect: Effect = "write"
    approval: Approval | None = None
    """By default `never` for a read and `always` for a write."""
    rights: Rights | None = None
    """Whose runs may call it, and with what. By default, any run."""
    idempotent: bool = False
    max_calls: Annotated[int, Field(ge=0)] | None = None
    """Calls allowed in one pass."""
    max_result_chars: Annotated[int, Field(ge=100)] = 20_000
    """A longer result is cut for the model, and kept whole in the run."""
    unmask: Annotated[tuple[Kind, ...], BeforeValidator(listed, str | list[str])] = ()
    """The kinds of masked value, such as `email`, that its arguments get back."""

    def conditions(self) -> dict[tuple[str, ...], str]:
        asks = self.approval.when if isinstance(self.approval, ApprovalCondition) else None
        found = {"approval": asks, "rights": self.rights and self.rights.when}
        return {(name, "when"): text for name, text in found.items() if text}

    @abstractmethod
    def offer(self) -> Offer | None:
        """Return the tool as the model sees it, or None if each pass must first list its tools."""

    def foreseen(self, names: Iterable[str]) -> list[Offer]:
        """Predict its tools from its settings: those of these names, and one for any other."""
        return [self.offer() or self.offering({})]

    def offering(self, parameters: dict[str, Json]) -> Offer:
        """Build a tool with these parameters, and this node's description, effect and approval."""
        return Offer(
            description=self.description,
            parameters={"type": "object", "properties": {}} | parameters,
            effect=self.effect,
            approval=self.approval or ("never" if self.effect == "read" else "always"),
            idempotent=self.idempotent,
        )


class WrappingTool(ToolResource):
    """A tool made from an action block that is written inside its settings."""

    action_setting: ClassVar[str]
    """The setting that holds the action block which does the work."""


class CalledTool(ToolResource):
    """A tool whose settings, with placeholders filled in, are sent with the model's arguments."""

    default_timeout: ClassVar[float] = 60

    def served_by(self) -> Queue | None:
        """Return the queue that its calls go to, or None if the API's caller posts the result."""
        return Queue.NETWORK

    def hosted(self) -> HostedTool | None:
        """Return what to ask the model's provider for, if the provider runs this tool itself."""
        return None


class ServedTool(CalledTool):
    """A tool that the tool executor runs."""

    async def list_offers(self, world: ActionContext) -> list[Offer]:
        """List its tools at the start of a pass. It is called when `offer` gives None."""
        return []

    @abstractmethod
    async def call(self, world: ActionContext, name: str, arguments: Json) -> Output:
        """Run the tool of this name. Raise as an action's `run` does."""


class StartsChild(Block):
    """Does its work in a child run, which the orchestrator starts. No worker waits for it."""

    @abstractmethod
    def child(self, arguments: Json) -> ChildRun:
        """Return the workflow to run, and its input."""


class ChildBlock(CalledBlock, StartsChild):
    """A step that runs another workflow."""

    queue = Queue.CHILDREN


class ChildTool(CalledTool, StartsChild):
    """A tool that runs another workflow. By default, it takes that workflow's input."""

    def served_by(self) -> Queue:
        return Queue.CHILDREN


class ToolsTrigger(TriggerBlock):
    """Starts a run for one call of a linked tool, under the same checks as an agent's call."""

    inputs: ClassVar[Mapping[str, Input]] = {"tools": Input("tool", least=1, most=None)}

    def ports(self) -> tuple[str, ...]:
        return ()

    def check_input(self, value: Json) -> None:
        if not (isinstance(value, dict) and isinstance(value.get("tool"), str)):
            raise SabarError("invalid_input", 'The input is {"tool": "…", "arguments": {…}}')
