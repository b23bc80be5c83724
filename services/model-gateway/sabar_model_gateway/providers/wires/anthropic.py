"""Anthropic's Messages API."""

from collections.abc import Iterator

from pydantic_core import from_json

from sabar.contracts.base import Json
from sabar.contracts.transcript import (
    AssistantMessage,
    ChatMessage,
    DocumentPart,
    ModelChoice,
    ModelRequest,
    TextPart,
    ToolCallPart,
    ToolMessage,
    ToolSpec,
    UserMessage,
    UserPart,
)
from sabar.sdk import WireFormat
from sabar_model_gateway.providers import bodies, history, json_fields, replay, schemas
from sabar_model_gateway.providers.reply_builder import ReplyBuilder, arguments_text
from sabar_model_gateway.providers.rules import Rule, without
from sabar_model_gateway.providers.strict_schemas import Dialect
from sabar_model_gateway.providers.structured_output import AnswerFormat
from sabar_model_gateway.providers.wire import JsonObject, Reader, Wire, only_set, without_suffix

NAME: WireFormat = "anthropic"

VERSION = "2026-10-21"
_LAST_VERSION_WITH_SAMPLING = "2023-06-01"
DEFAULT_MAX_TOKENS = 16_384
_BUDGETS = {"low": 1024, "medium": 4096, "high": 12_288}
_MOST_OPTIONAL, _MOST_UNIONS = 24, 16
_GONE = "No longer available."
_DELTAS = ("text", "thinking", "signature", "partial_json")
_USAGE = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


def root(base: str) -> str:
    return f"{without_suffix(base, 'v1')}/v1"


def _headers(choice: ModelChoice | None) -> dict[str, str]:
    samples = choice is not None and (choice.temperature, choice.top_p) != (None, None)
    version = _LAST_VERSION_WITH_SAMPLING if samples else VERSION
    return {"anthropic-version": version}


def _is_simple_enough(schema: JsonObject) -> bool:
    optional = unions = 0
    # Inlined, as a definition counts each time that it is used.
    for node, _ in schemas.walk(schemas.inlined(schema)):
        optional += len(node.get("properties", ())) - len(node.get("required", ()))
        unions += len(node.get("anyOf", ())) > 1 or isinstance(node.get("type"), list)
    return optional <= _MOST_OPTIONAL and unions <= _MOST_UNIONS


def _body(request: ModelRequest, answer: AnswerFormat) -> JsonObject:
    choice = request.choice
    wanted = answer.schema and {"type": "json_schema", "schema": answer.schema}
    body = only_set(
        model=choice.model,
        max_tokens=choice.max_tokens or DEFAULT_MAX_TOKENS,
        system=bodies.instructions_of(request) if request.instructions.strip() else None,
        **_tools(request),
        stream=True,
        temperature=choice.temperature,
        top_p=choice.top_p,
        output_config=only_set(effort=choice.reasoning, format=wanted) or None,
    )
    messages: list[JsonObject] = []
    body["messages"] = messages
    prefix = replay.Prefix(body, "tools")
    for first, *rest in history.by_side(request.messages):
        if first.role == "assistant":
            messages.append(_assistant_turn(first, prefix.signs(first)))
        else:
            messages.append(_user_turn(first, *rest))
    return body


def thinking_budget(
    effort: str, max_tokens: int, temperature: float, top_p: float
) -> JsonObject | None:
    """The `thinking` that stands for an effort, unless the other settings rule it out."""
    least = _BUDGETS["low"]
    if temperature != 1 or top_p < 0.95 or max_tokens <= least:
        return None
    # Thinking counts towards `max_tokens`, and the answer needs room too.
    budget = min(_BUDGETS[effort], max(least, max_tokens * 3 // 4))
    return {"type": "enabled", "budget_tokens": budget}


def _with_thinking_budget(body: JsonObject) -> JsonObject:
    """Replace the effort by a number of thinking tokens, for models such as Haiku 4.5."""
    config = body.get("output_config", {})
    thinking = "effort" in config and thinking_budget(
        config["effort"], body["max_tokens"], body.get("temperature", 1), body.get("top_p", 1)
    )
    if not thinking:
        return body
    rest = without(config, "effort") or None
    return without(body, "output_config") | only_set(thinking=thinking, output_config=rest)


_NO_EFFORT = Rule(
    r"not support (?:the |reasoning )?effort",
    _with_thinking_budget,
    adds="thinking.type",
    advice="This model reasons only with `max_tokens` above 1,024 and with no `temperature` or "
    "`top_p`. Change those, or remove the model's `reasoning`",
)


def _tools(request: ModelRequest) -> JsonObject:
    specs = list(request.tools)
    if not specs:
        # A request that holds calls has to declare tools.
        used = (message.name for message in request.messages if isinstance(message, ToolMessage))
        names = dict.fromkeys(map(replay.tool_name, used))
        specs = [ToolSpec(name=name, description=_GONE, parameters={}) for name in names]
    tools = [*map(_tool, specs)]
    # The tools stay when none may be called, as thinking is bound to them.
    choice: JsonObject = {"type": "none"}
    if request.tools and not request.answer_only:
        choice = {"type": "auto", "disable_parallel_tool_use": True}
    return {"tools": tools, "tool_choice": choice} if tools else {}


@bodies.part
def _tool(tool: ToolSpec) -> JsonObject:
    schema = schemas.portable(tool.parameters)
    return {"name": tool.name, "description": tool.description, "input_schema": schema}


@bodies.part
def _assistant_turn(message: AssistantMessage, is_signed: bool) -> JsonObject:
    if is_signed:
        return {"role": "assistant", "content": list(replay.native_content(message)["blocks"])}
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    return {"role": "assistant", "content": [*text, *map(_call_block, message.tool_calls)]}


@bodies.part
def _user_turn(first: ChatMessage, *rest: ChatMessage) -> JsonObject:
    told = (each for each in (first, *rest) if each.role != "assistant")
    return {"role": "user", "content": [block for each in told for block in _user_blocks(each)]}


def _call_block(call: ToolCallPart) -> JsonObject:
    name, arguments = replay.tool_name(call.name), from_json(replay.arguments_json(call.arguments))
    return {"type": "tool_use", "id": call.id, "name": name, "input": arguments}


def _user_blocks(message: UserMessage | ToolMessage) -> Iterator[JsonObject]:
    if isinstance(message, UserMessage):
        yield from map(_part, message.parts)
    else:
        result = {"type": "tool_result", "tool_use_id": message.call_id}
        text = message.text if message.text.strip() else "(empty result)"
        content = [*map(_part, message.parts)] if message.media else text
        yield result | only_set(content=content, is_error=message.is_error or None)


def _part(part: UserPart) -> JsonObject:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text}
    source = {"type": "base64", "media_type": part.media_type, "data": part.data}
    if isinstance(part, DocumentPart):
        return {"type": "document", "source": source, "title": part.name[:500] or "document"}
    return {"type": "image", "source": source}


class _Reader(Reader):
    def __init__(self, builder: ReplyBuilder, body: JsonObject) -> None:
        super().__init__(builder, body)
        self._blocks: list[JsonObject] = []
        self._open: dict[int, tuple[JsonObject, dict[str, list[str]]]] = {}
        self._usage: list[dict[str, int]] = [{}]
        """One for each request, as a paused turn takes several."""
        self._reason = ""

    def read(self, event: JsonObject) -> None:
        kind, index = json_fields.text(event.get("type")), json_fields.count(event.get("index"))
        self.recognised |= kind.startswith(("message", "content_block"))
        if kind == "message_start":
            self._count(json_fields.mapping(event.get("message")))
        elif kind == "content_block_start":
            self._start(index, json_fields.mapping(event.get("content_block")))
        elif kind == "content_block_delta" and index in self._open:
            self._add(self._open[index][1], json_fields.mapping(event.get("delta")))
        elif kind == "message_delta":
            self._count(event)
            self._end(json_fields.mapping(event.get("delta")))
        elif kind == "message_stop":
            self.closed = True
        elif kind == "message":
            for index, block in enumerate(json_fields.mappings(event.get("content"))):
                self._start(index, block)
            self._count(event)
            self._end(event)

    def _start(self, index: int, block: JsonObject) -> None:
        self._close(index)
        self.builder.count_size(block)
        self._blocks.append(block)
        self._open[index] = block, {}
        if block.get("type") == "text":
            self.builder.add_text(json_fields.text(block.get("text")))
        elif block.get("type") == "thinking":
            self.builder.note_separate_reasoning()

    def _add(self, pieces: dict[str, list[str]], delta: JsonObject) -> None:
        for field in _DELTAS:
            if piece := json_fields.text(delta.get(field)):
                (self.builder.add_text if field == "text" else self.builder.count_size)(piece)
                pieces.setdefault(field, []).append(piece)

    def _close(self, index: int) -> None:
        block, pieces = self._open.pop(index, ({}, {}))
        for field, texts in pieces.items():
            block[field] = json_fields.text(block.get(field)) + "".join(texts)
        if (arguments := block.pop("partial_json", None)) is not None:
            is_call = block.get("type") == "tool_use"
            block["input"] = arguments if is_call else from_json(replay.arguments_json(arguments))

    def _count(self, holder: JsonObject) -> None:
        usage = json_fields.mapping(holder.get("usage"))
        self._usage[-1] |= {
            name: json_fields.count(usage[name]) for name in _USAGE if usage.get(name)
        }
        fresh, written, read, out = (sum(u.get(name, 0) for u in self._usage) for name in _USAGE)
        self.builder.set_usage(fresh + written + read, out, read, written)

    def _end(self, delta: JsonObject) -> None:
        if not (reason := json_fields.text(delta.get("stop_reason"))):
            return
        self._reason, self.finished = reason, True
        for index in list(self._open):
            self._close(index)
        if reason in ("max_tokens", "model_context_window_exceeded"):
            self.builder.stop = "length"
        elif reason == "refusal":
            self.builder.stop = "refusal"
            if not any(block.get("text") for block in self._blocks):
                details = json_fields.mapping(delta.get("stop_details"))
                self.builder.add_text(json_fields.text(details.get("explanation")))

    def continuation(self) -> JsonObject | None:
        if self._reason != "pause_turn":
            return None
        self._reason, self.finished, self.closed = "", False, False
        self._usage.append({})
        so_far = {"role": "assistant", "content": self._replayable()}
        return self.body | {"messages": [*self.body["messages"], so_far]}

    def finish(self) -> Json:
        # Calls in such a reply must not run. Its text is the engine's to judge.
        if self._reason in ("refusal", "schema_enforcement_failed"):
            return None
        for block in self._blocks:
            if block.get("type") == "tool_use":
                arguments = arguments_text(block.get("input"))
                block |= _call_block(
                    self.builder.add_tool_call(block.get("id"), block.get("name"), arguments)
                )
        blocks = self._replayable()
        if all(block.get("type") in ("text", "tool_use") for block in blocks):
            return None
        return {"after": replay.Prefix(self.body, "tools").digest(), "blocks": blocks}

    def _replayable(self) -> list[JsonObject]:
        """Return the reply's blocks without blank text, which Anthropic sends but does not take."""
        return [
            block
            for block in self._blocks
            if block.get("type") != "text" or json_fields.text(block.get("text")).strip()
        ]


WIRE = Wire(
    NAME,
    "anthropic_sdk",
    lambda base, _: f"{root(base)}/messages",
    _body,
    _Reader,
    Dialect(
        rules=frozenset(),
        otherwise=lambda _: None,
        accepts=_is_simple_enough,
        object_root=True,
        recursion=False,
    ),
    alternates=True,
    images_in_results=True,
    pdfs=True,
    headers=_headers,
    rules=(_NO_EFFORT,),
)
