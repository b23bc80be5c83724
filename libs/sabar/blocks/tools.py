"""The kinds of tool, and of block that works through another run."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field

from sabar.blocks.base import Block, CalledBlock, Input, ResourceBlock, TriggerBlock
from sabar.blocks.people import AsksPeople, Rights
from sabar.blocks.settings import Editor
from sabar.blocks.world import ActionContext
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
    """The parameters of a tool that takes one text."""
    text = {"type": "string", "description": description, "minLength": 1, "maxLength": longest}
    return {"properties": {name: text}, "required": [name], "additionalProperties": False}


class ToolResource(AsksPeople, ResourceBlock):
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
        """None if what it offers must be asked for, which each pass then does at its start."""

    def foreseen(self, names: Iterable[str]) -> list[Offer]:
        """As far as its settings tell: its offers of these names, and one for any other."""
        return [self.offer() or self.offering({})]

    def offering(self, parameters: dict[str, Json]) -> Offer:
        return Offer(
            description=self.description,
            parameters={"type": "object", "properties": {}} | parameters,
            effect=self.effect,
            approval=self.approval or ("never" if self.effect == "read" else "always"),
            idempotent=self.idempotent,
        )


class WrappingTool(ToolResource):
    action_setting: ClassVar[str]
    """The setting that holds the action block which does the work."""


class CalledTool(ToolResource):
    """Its settings, with any placeholders filled in, go to a worker with the model's arguments."""

    default_timeout: ClassVar[float] = 60

    def served_by(self) -> Queue | None:
        """None if the API's caller posts the result."""
        return Queue.NETWORK

    def hosted(self) -> HostedTool | None:
        """If the model's provider runs it, what to ask for."""
        return None


class ServedTool(CalledTool):
    """Run by the tool executor."""

    async def list_offers(self, world: ActionContext) -> list[Offer]:
        """Called in place of `offer`, when that gives None."""
        return []

    @abstractmethod
    async def call(self, world: ActionContext, name: str, arguments: Json) -> Output:
        """`name` is the offer's. Raise as an action's `run` does."""


class StartsChild(Block):
    """Its work is another run, which the orchestrator starts. No worker waits for it."""

    @abstractmethod
    def child(self, arguments: Json) -> ChildRun: ...


class ChildBlock(CalledBlock, StartsChild):
    queue = Queue.CHILDREN


class ChildTool(CalledTool, StartsChild):
    """With no offer of its own, it takes the input that its workflow's trigger takes."""

    def served_by(self) -> Queue:
        return Queue.CHILDREN


class ToolsTrigger(TriggerBlock):
    """Each of its runs is one call of a linked tool, under the checks of an agent's call."""

    inputs: ClassVar[Mapping[str, Input]] = {"tools": Input("tool", least=1, most=None)}

    def ports(self) -> tuple[str, ...]:
        return ()

    def check_input(self, value: Json) -> None:
        if not (isinstance(value, dict) and isinstance(value.get("tool"), str)):
            raise SabarError("invalid_input", 'The input is {"tool": "…", "arguments": {…}}')
