"""Amazon Bedrock's Converse API, which serves every maker's models in one format."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from functools import partial
from urllib.parse import quote

from pydantic_core import from_json, to_json

from sabar.contracts.base import Json
from sabar.contracts.transcript import (
    AssistantMessage,
    ChatMessage,
    ModelRequest,
    TextPart,
    ToolCallPart,
    ToolSpec,
    UserMessage,
    UserPart,
)
from sabar.sdk import WireFormat
from sabar_model_gateway.providers import bodies, faults, history, json_fields, replay, schemas
from sabar_model_gateway.providers.aws_events import AwsEventDecoder
from sabar_model_gateway.providers.reply_builder import ReplyBuilder, arguments_text
from sabar_model_gateway.providers.structured_output import AnswerFormat
from sabar_model_gateway.providers.wire import JsonObject, Reader, Wire, only_set
from sabar_model_gateway.providers.wires import anthropic, converse_rules

NAME: WireFormat = "converse"

_EVENTS = frozenset({"messageStart", "contentBlockStart", "contentBlockDelta", "messageStop"})
_USAGE = ("inputTokens", "cacheWriteInputTokens", "cacheReadInputTokens", "outputTokens")


def _url(base: str, model: str) -> str:
    return f"{base}/model/{quote(model, safe='')}/converse-stream"


def _on_the_wire(url: str, body: JsonObject) -> tuple[str, JsonObject]:
    """The URL says what the rules keep in the body: the model, and whether to stream."""
    sent = {name: value for name, value in body.items() if name not in ("model", "stream")}
    return url if body.get("stream", True) else url.removesuffix("-stream"), sent


def _body(request: ModelRequest, answer: AnswerFormat) -> JsonObject:
    choice = request.choice
    settings = only_set(
        maxTokens=choice.max_tokens, temperature=choice.temperature, topP=choice.top_p
    )
    wanted = None
    if answer.schema is not None:
        named = {"name": "answer", "schema": to_json(answer.schema).decode()}
        wanted = {"type": "json_schema", "structure": {"jsonSchema": named}}
    messages: list[JsonObject] = []
    body = only_set(
        model=choice.model,
        system=[_system(request.messages[0], request.instructions)]
        if request.instructions.strip()
        else None,
        toolConfig=_tool_config(*request.tools) if request.tools else None,
        inferenceConfig=settings or None,
        outputConfig=only_set(effort=choice.reasoning, textFormat=wanted) or None,
        messages=messages,
    )
    prefix = replay.Prefix(body, "toolConfig")
    has_tools = bool(request.tools)
    for first, *rest in history.by_side(request.messages):
        is_signed = has_tools and first.role == "assistant" and prefix.signs(first)
        messages.append(_turn(first, rest, has_tools, is_signed))
    return body


@bodies.part
def _system(_: ChatMessage, instructions: str) -> JsonObject:
    return {"text": instructions}


@bodies.part
def _turn(
    first: ChatMessage, rest: list[ChatMessage], has_tools: bool, is_signed: bool
) -> JsonObject:
    write = partial(_blocks, is_signed=is_signed) if has_tools else _blocks_without_tools
    blocks = [block for each in (first, *rest) for block in write(each)]
    return {"role": "assistant" if first.role == "assistant" else "user", "content": blocks}


@bodies.part
def _tool_config(first: ToolSpec, *rest: ToolSpec) -> JsonObject:
    return {"tools": [*map(_tool, (first, *rest))]}


def _tool(tool: ToolSpec) -> JsonObject:
    schema = {"json": schemas.portable(tool.parameters)}
    spec = only_set(name=tool.name, description=tool.description or None, inputSchema=schema)
    return {"toolSpec": spec}


def _blocks(message: ChatMessage, is_signed: bool) -> Iterator[JsonObject]:
    if isinstance(message, UserMessage):
        yield from map(_part, message.parts)
    elif isinstance(message, AssistantMessage):
        if is_signed:
            yield from replay.native_content(message)["blocks"]
            return
        if message.text.strip():
            yield {"text": message.text}
        yield from map(_call_block, message.tool_calls)
    else:
        content = [{"text": message.text if message.text.strip() else "(empty result)"}]
        status = "error" if message.is_error else None
        yield {"toolResult": only_set(toolUseId=message.call_id, content=content, status=status)}


def _blocks_without_tools(message: ChatMessage) -> Iterator[JsonObject]:
    """Tell of earlier calls in words: as blocks they need tools, whose use cannot be forbidden."""
    if isinstance(message, UserMessage):
        yield from map(_part, message.parts)
    elif isinstance(message, AssistantMessage):
        if message.text.strip():
            yield {"text": message.text}
        for call in message.tool_calls:
            yield {"text": f"[I called the tool {call.name} with {call.arguments}]"}
    else:
        outcome = "error" if message.is_error else "result"
        yield {"text": f"[The {outcome} of {message.name}, and not from the user:]\n{message.text}"}


def _call_block(call: ToolCallPart) -> JsonObject:
    name, arguments = replay.tool_name(call.name), from_json(replay.arguments_json(call.arguments))
    return {"toolUse": {"toolUseId": call.id, "name": name, "input": arguments}}


def _part(part: UserPart) -> JsonObject:
    if isinstance(part, TextPart):
        return {"text": part.text}
    kind = part.media_type.removeprefix("image/")
    return {"image": {"format": kind, "source": {"bytes": part.data}}}


class _Reader(Reader):
    def __init__(self, builder: ReplyBuilder, body: JsonObject) -> None:
        super().__init__(builder, body)
        self._blocks: dict[int, dict[str, list[str]]] = {}
        """By each block's index, the pieces of its fields."""

    def read(self, event: JsonObject) -> None:
        self.recognised |= bool(event.keys() & _EVENTS)
        if start := json_fields.mapping(event.get("contentBlockStart")):
            self._add(start.get("contentBlockIndex"), json_fields.mapping(start.get("start")))
        elif delta := json_fields.mapping(event.get("contentBlockDelta")):
            self._add(delta.get("contentBlockIndex"), json_fields.mapping(delta.get("delta")))
        elif "messageStop" in event:
            self._end(json_fields.mapping(event["messageStop"]))
        elif "metadata" in event:
            self._count(json_fields.mapping(event["metadata"]))
            self.closed = self.finished
        elif "stopReason" in event:
            self.recognised = True
            message = json_fields.mapping(json_fields.mapping(event.get("output")).get("message"))
            for index, block in enumerate(json_fields.mappings(message.get("content"))):
                self._add(index, block)
            self._count(event)
            self._end(event)

    def _add(self, index: Json, part: JsonObject) -> None:
        """Take a whole block, its start or a piece of it."""
        call = json_fields.mapping(part.get("toolUse"))
        thought = json_fields.mapping(part.get("reasoningContent"))
        thought = json_fields.mapping(thought.get("reasoningText")) or thought
        if thought:
            self.builder.note_separate_reasoning()
        pieces = {
            "text": part.get("text"),
            "id": call.get("toolUseId"),
            "name": call.get("name"),
            "input": arguments_text(call.get("input")),
            "thought": thought.get("text"),
            "signature": thought.get("signature"),
            "redacted": thought.get("redactedContent"),
        }
        for field, value in pieces.items():
            if piece := json_fields.text(value):
                (self.builder.add_text if field == "text" else self.builder.count_size)(piece)
                block = self._blocks.setdefault(json_fields.count(index), {})
                block.setdefault(field, []).append(piece)

    def _count(self, holder: JsonObject) -> None:
        usage = json_fields.mapping(holder.get("usage"))
        fresh, written, read, out = (json_fields.count(usage.get(name)) for name in _USAGE)
        self.builder.set_usage(fresh + written + read, out, read, written)

    def _end(self, holder: JsonObject) -> None:
        reason = json_fields.text(holder.get("stopReason"))
        if reason in ("max_tokens", "model_context_window_exceeded"):
            self.builder.stop = "length"
        elif reason in ("guardrail_intervened", "content_filtered", "refusal"):
            self.builder.stop = "refusal"
        elif reason.startswith("malformed"):
            raise faults.Fault("provider_unavailable", "the model gave no usable reply", reason)
        self.finished = True

    def finish(self) -> Json:
        # Calls in such a reply must not run.
        if self.builder.stop == "refusal":
            return None
        blocks = [block for pieces in self._blocks.values() for block in self._finished(pieces)]
        if not any("reasoningContent" in block for block in blocks):
            return None
        return {"after": replay.Prefix(self.body, "toolConfig").digest(), "blocks": blocks}

    def _finished(self, pieces: dict[str, list[str]]) -> Iterator[JsonObject]:
        block = {field: "".join(texts) for field, texts in pieces.items()}
        # Reasoning without a signature stays out: the models that give it refuse it back.
        if "signature" in block:
            signed = {"text": block.get("thought", ""), "signature": block["signature"]}
            yield {"reasoningContent": {"reasoningText": signed}}
        if "redacted" in block:
            yield {"reasoningContent": {"redactedContent": _joined_base64(pieces["redacted"])}}
        if block.get("text", "").strip():
            yield {"text": block["text"]}
        if "name" in block:
            call = self.builder.add_tool_call(
                block.get("id"), block["name"], block.get("input", "{}")
            )
            yield _call_block(call)


def _joined_base64(pieces: list[str]) -> str:
    try:
        return b64encode(b"".join(map(b64decode, pieces))).decode()
    except ValueError:
        raise faults.bad_reply() from None


WIRE = Wire(
    NAME,
    "plain_http",
    _url,
    _body,
    _Reader,
    # Bedrock documents the same subset of JSON Schema as Anthropic.
    anthropic.WIRE.dialect,
    alternates=True,
    rules=converse_rules.RULES,
    decoder=AwsEventDecoder,
    on_the_wire=_on_the_wire,
    libraries=(
        "botocore.auth",
        "botocore.awsrequest",
        "botocore.credentials",
        "botocore.eventstream",
    ),
)
