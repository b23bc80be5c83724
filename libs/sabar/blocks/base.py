"""The kinds of block. A block's base class says which service runs it.

A block is one pydantic class whose fields are its settings, registered under the
`sabar.blocks` entry point group.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Protocol

from pydantic import (
    Field,
    GetJsonSchemaHandler,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import CoreSchema

from sabar.blocks.context import ActionContext as ActionContext
from sabar.blocks.context import World as World
from sabar.blocks.rate_limit import RateLimit
from sabar.blocks.settings import ConnectionOf, Fixed, Templated, Text
from sabar.blocks.trigger_tags import TagSetting, takes_tags
from sabar.contracts.base import Json, UserInput
from sabar.contracts.guardrails import Guard
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Effect as Effect
from sabar.contracts.transcript import ModelChoice
from sabar.contracts.values import Output
from sabar.contracts.web import WebhookResponse
from sabar.contracts.workflow import DEFAULT_PORT


@dataclass(frozen=True)
class Input:
    """A resource input: the kind that it takes, and how many."""

    kind: str
    least: int = 0
    most: int | None = 1


class Block(UserInput):
    inputs: ClassVar[Mapping[str, Input]] = {}
    templated: ClassVar[bool] = False
    """Whether a setting with no marker takes placeholders."""

    def ports(self) -> tuple[str, ...]:
        """The names of its outputs, which `next` links to other nodes."""
        return (DEFAULT_PORT,)

    def connections(self) -> dict[str, tuple[str, ...]]:
        """The settings that name a connection, with the providers that fit."""
        return {
            name: tuple(marker.providers)
            for name, marker in _connection_settings(type(self))
            if getattr(self, name)
        }

    def parts(self) -> dict[tuple[str, ...], "Block"]:
        """Blocks within its settings, whose connections are checked too."""
        return {}

    def mistake(self, providers: Mapping[str, str]) -> str | None:
        """An error for publishing, given the provider of each setting that names a connection."""
        return None

    def setting_warnings(self) -> dict[tuple[str, ...], str]:
        """Warnings for publishing, by the setting's path. Settings may still hold placeholders."""
        return {}

    def conditions(self) -> dict[tuple[str, ...], str]:
        """Its CEL conditions by their place in the settings, for publishing to check."""
        return {}

    @classmethod
    @cache
    def templates(cls) -> dict[str, Templated]:
        """The settings that take placeholders."""
        default = Templated() if cls.templated else Fixed()
        markers = {
            name: next((m for m in info.metadata if isinstance(m, Fixed | Templated)), default)
            for name, info in cls.model_fields.items()
        }
        return {name: marker for name, marker in markers.items() if isinstance(marker, Templated)}

    @field_validator("*", mode="wrap")
    @classmethod
    def _accept_placeholders_and_any_case(
        cls, value: object, handler: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        try:
            return handler(value)
        except ValidationError as error:
            problems = error.errors()
            # Before a run, the context tells placeholders apart; they are judged once filled in.
            deferred = info.context if info.field_name in cls.templates() else None
            if deferred and all(deferred(problem["input"]) for problem in problems):
                return value
            if isinstance(value, str) and problems[0]["type"] == "literal_error":
                choices = problems[0]["ctx"]["expected"]
                for spelling in (value.strip().lower(), value.strip().upper()):
                    if repr(spelling) in choices:
                        return handler(spelling)
            raise


@cache
def _connection_settings(block: type[Block]) -> tuple[tuple[str, ConnectionOf], ...]:
    return tuple(
        (name, marker)
        for name, info in block.model_fields.items()
        for marker in info.metadata
        if isinstance(marker, ConnectionOf)
    )


Catalog = Mapping[str, type[Block]]
"""The installed blocks, by type."""


class TriggerBlock(Block):
    """Starts runs when the API asks. The subclasses in `sabar.blocks.triggers` add other ways."""

    converses: ClassVar[bool] = False
    """True if each of its runs is a turn of a conversation."""
    on_demand: ClassVar[bool] = False
    """True if another workflow that calls this one starts at it."""
    event_fields: ClassVar[tuple[str, ...]] = ()
    """The fields of its events besides `body`, `headers` and `query`."""

    def has_conversations(self) -> bool:
        """True if its runs are turns, whether or not it takes a chat's messages."""
        return self.converses

    def route(self) -> str | None:
        """The address of an `HttpTrigger`. No two triggers of an organisation share one."""
        return None

    def rate(self) -> RateLimit | None:
        """Its rate limit, if it has one."""
        return None

    def input_shape(self) -> dict[str, Json] | None:
        """The JSON Schema of its input, if it has one."""
        return None

    def check_input(self, value: Json) -> None:
        """Raise a SabarError to refuse a run before it is stored."""

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Json]:
        described = handler(schema)
        if takes_tags(cls):
            settings = handler.resolve_ref_schema(described)["properties"]
            settings |= TagSetting.model_json_schema()["properties"]
        return described


class StepBlock(Block):
    templated = True
    steers: ClassVar[bool] = False
    """True if it only picks a port or a time, and gives the next node nothing new to read."""
    responds: ClassVar[bool] = False
    """True if it answers the webhook's caller."""

    def only_steers(self) -> bool:
        return self.steers


@dataclass(frozen=True)
class Outcome:
    """The result of an inline block or an agent: its output, and where the run goes next."""

    output: Output | None = None
    """None passes on the output of the step before."""
    ports: tuple[str, ...] = (DEFAULT_PORT,)
    values: dict[str, Json] = field(default_factory=dict)
    """Written to `state`."""
    rebinds: bool = False
    """The output is the current input for the nodes that follow."""
    keeps_attachments: bool = False
    """With `rebinds`: it is still the same message, so its files stay with it."""
    response: WebhookResponse | None = None
    aside: bool = False
    """Later steps and the run's last output ignore this output."""


class InlineContext(Protocol):
    """An inline block's view of its run."""

    def holds(self, condition: str) -> bool:
        """Evaluate a CEL condition."""


class InlineBlock(StepBlock):
    """Evaluated by the orchestrator, so it must be pure and quick."""

    @abstractmethod
    def evaluate(self, scene: InlineContext) -> Outcome: ...


class CalledBlock(StepBlock):
    """Sent to a worker, as a step or as a tool."""

    queue: ClassVar[Queue] = Queue.NETWORK
    default_timeout: ClassVar[float] = 60

    effect: Annotated[Effect | None, Fixed()] = None
    """Whether it changes something outside the run. A crash repeats only idempotent writes."""
    idempotent: Annotated[bool, Fixed()] = False
    """Doing this write twice is harmless, so it may be repeated."""

    def usual_effect(self) -> Effect:
        """The effect of a node that sets no `effect`."""
        return "write"

    def may_only_read(self) -> bool:
        """True if its effect is known only when the call is made."""
        return False


class ActionBlock(CalledBlock):
    """Run by the tool executor."""

    @abstractmethod
    async def run(self, world: ActionContext) -> Output:
        """Do the work. Raise a SabarError to fail; `Interrupted` if it may have taken effect."""

    async def only_reads(self, world: ActionContext) -> bool:
        """True if a call that is usually a write proves to be a read. It must change nothing."""
        return False

    def may_only_read(self) -> bool:
        return self.effect is None and type(self).only_reads is not ActionBlock.only_reads


@dataclass(frozen=True)
class AgentPrompt:
    """The instructions and the message that an agent's pass begins with."""

    instructions: str
    message: str | None = None
    """In place of the current input."""
    history: bool = False
    images: bool = False
    documents: Literal["alone", "auto", "text", "name"] = "name"


class AgentBlock(StepBlock):
    """A loop of model and tool calls, driven by the engine."""

    inputs: ClassVar[Mapping[str, Input]] = {"model": Input("model", least=1)}
    message_setting: ClassVar[str]
    """The setting that gives the model something other than the current input."""

    @abstractmethod
    def brief(self) -> AgentPrompt:
        """The prompt that each pass begins with."""

    @abstractmethod
    def most_model_calls(self) -> int:
        """The limit on model calls in one pass."""

    def answer_schema(self) -> dict[str, Json] | None:
        """The JSON Schema that its answer must fit, if the block itself needs JSON."""
        return None

    def guarded(self) -> Guard | None:
        """Its guardrails, if it has any."""
        return None

    def conclude(self, answer: Output) -> Outcome:
        """Turn the model's final answer into the step's outcome."""
        return Outcome(answer)


class ResourceBlock(Block):
    """Configures the node that uses it, and never runs as a step."""

    kind: ClassVar[str]
    stands_alone: ClassVar[bool] = False
    """True if no node is expected to use it, as with a note."""

    def ports(self) -> tuple[str, ...]:
        return ()


class ModelResource(ResourceBlock):
    kind = "model"

    @abstractmethod
    def choices(self) -> tuple[ModelChoice, ...]:
        """The model, then its fallbacks."""


class MemoryResource(ResourceBlock):
    kind = "memory"

    key: Annotated[Text | None, Templated()] = None
    """Whose history it is, such as `{event.body.customer}`. In a chat, the conversation's."""
    window: Annotated[int, Field(ge=1, le=1000)] = 20
    """The latest turns that the model sees. A turn is a message, its tool calls and its answer."""


class OutputResource(ResourceBlock):
    kind = "output"

    @abstractmethod
    def answer_schema(self) -> dict[str, Json]: ...


# Names from earlier releases.
Brief = AgentPrompt
Scene = InlineContext
