"""Model requests and replies, in a format that belongs to no provider."""

from collections.abc import Callable
from operator import not_
from typing import Annotated, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from sabar.contracts.base import Contract, Json, Relayed
from sabar.contracts.memo import MEMO, once
from sabar.contracts.values import Citation, Output

CUT_NOTICE = "\n[Cut: these are the first"
THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
"""The tags that open models put around their reasoning."""


class TextPart(Relayed):
    kind: Literal["text"] = "text"
    text: str


class ImagePart(Contract):
    """A stored file, which the gateway reads, or the image itself."""

    kind: Literal["image"] = "image"
    media_type: str
    file: str | None = None
    data: str | None = None
    """Base64."""


class DocumentPart(Contract):
    """A stored document. The gateway gives a model its text or, for a PDF, maybe the file."""

    kind: Literal["document"] = "document"
    file: str
    name: str
    media_type: str
    text: str | None = None
    """None until it has been read."""
    problem: str = ""
    """Why there is no text."""
    pages: int = 0
    """How many it has, if it is a PDF that a model may be sent."""
    size: int = 0
    needed: bool = False
    """The model has nothing else to work on, so the call fails without it."""
    data: str | None = Field(None, exclude_if=not_)
    """Base64. Only the gateway sets it."""

    @property
    def complaint(self) -> str:
        return f"'{self.name}' cannot be read. {self.problem}"

    @property
    def as_text(self) -> str:
        if self.problem:
            return f"[{self.complaint}. You have not seen its content.]"
        return f"[Content of {self.name}:]\n{self.text or ''}\n[End of {self.name}]"


Showing = Callable[[DocumentPart], DocumentPart | str]
"""Gives a document as it is to stay in its message, or the text that takes its place."""


def _shown(
    documents: tuple[DocumentPart, ...], show: Showing
) -> tuple[str, tuple[DocumentPart, ...]]:
    shown = [show(each) for each in documents]
    text = "".join(f"\n\n{each}" for each in shown if isinstance(each, str))
    return text, tuple(each for each in shown if not isinstance(each, str))


class ToolCallPart(Relayed):
    kind: Literal["tool_call"] = "tool_call"
    id: str
    name: str
    arguments: str
    """As the model wrote them: the engine, not the provider's adapter, judges them."""


class Native(Relayed):
    """A reply as its provider wants it back, signed or encrypted reasoning included."""

    wire: str
    data: Json


UserPart = TextPart | ImagePart | DocumentPart


class UserMessage(Contract):
    __slots__ = (MEMO,)

    role: Literal["user"] = "user"
    parts: tuple[Annotated[UserPart, Field(discriminator="kind")], ...]
    masks: str | None = Field(None, exclude_if=not_)
    """In a history: the table that the tokens of this turn come from."""
    sender: str | None = Field(None, exclude_if=not_)
    """Stands for the person in a channel who sent it, who alone recalls its tools' results."""

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, TextPart))

    @property
    def images(self) -> tuple[ImagePart, ...]:
        return tuple(part for part in self.parts if isinstance(part, ImagePart))

    @property
    def documents(self) -> tuple[DocumentPart, ...]:
        return tuple(part for part in self.parts if isinstance(part, DocumentPart))

    def with_documents(self, show: Showing) -> "UserMessage":
        if not self.documents:
            return self
        text, kept = _shown(self.documents, show)
        parts = (TextPart(text=self.text + text), *self.images, *kept)
        return self.model_copy(update={"parts": parts})


class AssistantMessage(Relayed):
    __slots__ = (MEMO,)

    role: Literal["assistant"] = "assistant"
    parts: tuple[Annotated[TextPart | ToolCallPart, Field(discriminator="kind")], ...]
    native: Native | None = None

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, TextPart))

    @property
    def tool_calls(self) -> tuple[ToolCallPart, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolCallPart))


class ToolMessage(Contract):
    __slots__ = (MEMO,)

    role: Literal["tool"] = "tool"
    call_id: str
    name: str
    text: str
    is_error: bool = False
    images: tuple[ImagePart, ...] = ()
    """Shown to a model that can see them. The text names them in any case."""
    documents: tuple[DocumentPart, ...] = Field((), exclude_if=not_)

    @property
    def media(self) -> tuple[ImagePart | DocumentPart, ...]:
        return (*self.images, *self.documents)

    @property
    def parts(self) -> tuple[UserPart, ...]:
        return (TextPart(text=self.text), *self.media) if self.text.strip() else self.media

    def with_documents(self, show: Showing) -> "ToolMessage":
        if not self.documents:
            return self
        text, kept = _shown(self.documents, show)
        return self.model_copy(update={"text": self.text + text, "documents": kept})

    def cut(self, chars: int) -> "ToolMessage":
        if len(self.text) <= chars:
            return self
        notice = f"{CUT_NOTICE} {chars:,} of {len(self.text):,} characters.]"
        return self.model_copy(update={"text": self.text[:chars] + notice})


ChatMessage = Annotated[UserMessage | AssistantMessage | ToolMessage, Field(discriminator="role")]


class ToolSpec(Contract):
    __slots__ = (MEMO,)

    name: str
    description: str
    parameters: dict[str, Json]


class HostedTool(Contract):
    """A tool that the provider runs within a model call."""

    kind: str
    options: dict[str, Json] = Field(default_factory=dict)
    name: str = ""
    max_calls: int | None = None
    """What is left of the pass's allowance."""


class HostedCall(Contract):
    name: str
    input: Json = None
    output: Output = Output()


class ModelChoice(Contract):
    """A model and its settings. One left at None is not sent."""

    connection: str
    model: str
    reasoning: Literal["low", "medium", "high"] | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    context_window: int | None = None
    prompt_cache: bool = Field(default=True, exclude_if=bool)


class ModelRequest(Contract):
    __slots__ = (MEMO,)

    choice: ModelChoice
    instructions: str = ""
    messages: tuple[ChatMessage, ...]
    tools: tuple[ToolSpec, ...] = ()
    hosted: tuple[HostedTool, ...] = ()
    output: dict[str, Json] | None = None
    """The JSON Schema of the answer, as the author wrote it."""
    answer_only: bool = False
    """The model may call no tool this time."""
    must_call: bool = False
    """The model has to use its hosted tool."""
    spent: tuple[HostedTool, ...] = Field(default=(), exclude_if=not_)
    """Hosted tools that the pass was offered, and has used up."""
    continued: bool = Field(default=False, exclude_if=not_)
    """A later turn may repeat these messages, so they are worth caching."""
    templated: bool = Field(default=False, exclude_if=not_)
    """The instructions hold a run's values, so other runs may not repeat them."""

    @property
    def images(self) -> list[ImagePart]:
        shown = once(_with_media, self)
        return [image for each in shown if each.role == "user" for image in each.images]

    @property
    def documents(self) -> list[DocumentPart]:
        return [document for each in once(_with_media, self) for document in each.documents]

    @property
    def tool_images(self) -> list[ImagePart]:
        shown = once(_with_media, self)
        return [image for each in shown if each.role == "tool" for image in each.images]


def _with_media(request: ModelRequest) -> list[UserMessage | ToolMessage]:
    return [
        each
        for each in request.messages
        if (each.role == "tool" and (each.images or each.documents))
        or (each.role == "user" and once(_has_media, each))
    ]


def _has_media(message: UserMessage) -> bool:
    return any(part.kind != "text" for part in message.parts)


class Usage(Contract):
    input_tokens: int = 0
    """Those read from or written to the provider's cache included."""
    cached_tokens: int = 0
    """The input tokens that were read from the provider's cache."""
    cache_write_tokens: int = Field(default=0, exclude_if=not_)
    """The input tokens that were written to the provider's cache. Left out when there are none."""
    output_tokens: int = 0
    """Reasoning included."""
    cost: float | None = 0
    """In US dollars. None when the price of any of the calls is unknown."""

    def __neg__(self) -> "Usage":
        return Usage(**{name: amount and -amount for name, amount in self})

    def __add__(self, other: "Usage") -> "Usage":
        # Rounded, so that a sum does not depend on the order in which calls ended.
        cost = None if self.cost is None or other.cost is None else round(self.cost + other.cost, 9)
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=cost,
        )


class ModelReply(Relayed):
    message: AssistantMessage
    usage: Usage = Usage()
    stop: Literal["end", "length", "refusal"] = "end"
    hosted_calls: tuple[HostedCall, ...] = ()
    citations: tuple[Citation, ...] = ()
    schema_withheld: bool = False
    """The provider takes tools or an output schema but not both, and was given the tools."""
    stated_cost: SkipJsonSchema[float | None] = Field(default=None, exclude=True)
    """What the provider says that the call cost. The gateway turns it into `usage.cost`."""
