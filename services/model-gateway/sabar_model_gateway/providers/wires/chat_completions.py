"""Chat Completions, as the many servers that imitate it speak it."""

from collections import defaultdict
from dataclasses import dataclass, field

from sabar.contracts.base import Json
from sabar.contracts.transcript import (
    AssistantMessage,
    ChatMessage,
    ModelRequest,
    TextPart,
    ToolMessage,
    ToolSpec,
    UserPart,
)
from sabar.sdk import WireFormat
from sabar_model_gateway.providers import (
    bodies,
    faults,
    history,
    json_fields,
    replay,
    schemas,
    structured_output,
)
from sabar_model_gateway.providers.events import DONE
from sabar_model_gateway.providers.reply_builder import ReplyBuilder, arguments_text
from sabar_model_gateway.providers.structured_output import AnswerFormat
from sabar_model_gateway.providers.wire import JsonObject, Reader, Wire, data_url, only_set
from sabar_model_gateway.providers.wires import chat_rules, openai_usage
from sabar_model_gateway.providers.wires.failed_calls import attempted_call
from sabar_model_gateway.providers.wires.reasoning_details import ReasoningDetails

NAME: WireFormat = "chat_completions"

_REASONING_FIELDS = ("reasoning_content", "reasoning")


def _body(request: ModelRequest, answer: AnswerFormat) -> JsonObject:
    choice = request.choice
    system = (
        [system_message(request.messages[0], request.instructions)] if request.instructions else []
    )
    body = only_set(
        model=choice.model,
        messages=[*system, *map(_message, request.messages)],
        stream=True,
        stream_options={"include_usage": True},
        temperature=choice.temperature,
        top_p=choice.top_p,
        # Its newer name, `max_completion_tokens`, is silently ignored by some servers.
        max_tokens=choice.max_tokens,
        reasoning_effort=choice.reasoning,
    )
    if request.tools:
        body |= {"tools": [*map(_tool, request.tools)], "parallel_tool_calls": False}
    if answer.schema is not None:
        named = {"name": "answer", "schema": answer.schema, "strict": answer.strict}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    return body


@bodies.part
def system_message(_: ChatMessage, instructions: str) -> JsonObject:
    """Write the instructions, which are kept with a request's first message."""
    return {"role": "system", "content": instructions}


@bodies.part
def _tool(tool: ToolSpec) -> JsonObject:
    parameters = schemas.portable(tool.parameters)
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


@bodies.part
def _message(message: ChatMessage) -> JsonObject:
    if isinstance(message, ToolMessage):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if not isinstance(message, AssistantMessage):
        # Text alone is a string, as some servers take no list.
        parts = [*map(_part, message.parts)] if message.images else message.text
        return {"role": "user", "content": parts}
    native = replay.native_content(message) or {}
    calls = [
        only_set(
            id=call.id,
            type="function",
            function={
                "name": replay.tool_name(call.name),
                "arguments": replay.arguments_json(call.arguments),
            },
            extra_content=native.get("extra_content", {}).get(call.id),
        )
        for call in message.tool_calls
    ]
    reasoning = {name: native.get(name) for name in (*_REASONING_FIELDS, "reasoning_details")}
    content = message.text or None
    return {"role": "assistant", "content": content} | only_set(
        tool_calls=calls or None, **reasoning
    )


def _part(part: UserPart) -> JsonObject:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra_content: Json = None
    """Where Gemini puts the signature that it wants back."""

    def is_followed_by(self, id: str, name: str, arguments: str) -> bool:
        """True if a fragment begins another call.

        Some servers give every call the same index, or none; others repeat the id and name.
        """
        if not (name and self.name):
            return False
        if id and self.id and id != self.id:
            return True
        return arguments.startswith("{") and replay.is_object("".join(self.arguments))


def _text_alone(event: JsonObject) -> str | None:
    """The text of an event that says nothing else, as nearly all of an answer's events do."""
    try:
        choice = event["choices"][0]
        text = (delta := choice["delta"])["content"]
    except (LookupError, TypeError):
        return None
    if len(delta) > 1 and any(v for name, v in delta.items() if name not in ("content", "role")):
        return None
    says_more = choice.get("finish_reason") or event.get("usage") or "x_groq" in event
    return text if type(text) is str and not says_more else None


class _Reader(Reader):
    def __init__(self, builder: ReplyBuilder, body: JsonObject) -> None:
        super().__init__(builder, body)
        self._began = False
        self._calls: list[_Call] = []
        self._by_index: dict[int, _Call] = {}
        self._reasoning: defaultdict[str, list[str]] = defaultdict(list)
        self._details = ReasoningDetails(builder)

    def read(self, event: JsonObject) -> None:
        if (text := _text_alone(event)) is not None:
            self.recognised = self._began = True
            self.builder.add_text(text)
            return
        if event is DONE:
            self.finished, self.closed = self._began, True
            return
        self.recognised |= "choices" in event
        if usage := event.get("usage") or json_fields.mapping(event.get("x_groq")).get("usage"):
            openai_usage.read(
                json_fields.mapping(usage), self.builder, "prompt_tokens", "completion_tokens"
            )
        for choice in json_fields.mappings(event.get("choices"))[:1]:
            self._began = True
            if delta := choice.get("delta"):
                self._read_delta(json_fields.mapping(delta))
            elif event.get("object") != "chat.completion.chunk" and "message" in choice:
                self._read_delta(json_fields.mapping(choice["message"]), is_fragment=False)
                self.finished = True
            if reason := choice.get("finish_reason"):
                self._end(reason, choice)

    def _end(self, reason: Json, choice: JsonObject) -> None:
        if reason in ("error", "abort", "insufficient_system_resource"):
            raise faults.from_event(choice.get("error"))
        self.finished = True
        if reason in ("length", "model_length"):
            self.builder.stop = "length"
        elif reason == "content_filter":
            self.builder.stop = "refusal"

    def _read_delta(self, delta: JsonObject, *, is_fragment: bool = True) -> None:
        content = delta.get("content")
        if isinstance(content, list):
            if any(part.get("type") == "thinking" for part in json_fields.mappings(content)):
                self.builder.note_separate_reasoning()
            parts = (part for part in json_fields.mappings(content) if part.get("type") == "text")
            content = "".join(json_fields.text(part.get("text")) for part in parts)
        for name in _REASONING_FIELDS:
            if piece := json_fields.text(delta.get(name)):
                self.builder.count_size(piece)
                self.builder.note_separate_reasoning()
                self._reasoning[name].append(piece)
        for detail in json_fields.mappings(delta.get("reasoning_details")):
            self._details.add(detail, is_fragment=is_fragment)
        self.builder.add_text(json_fields.text(content))
        self.builder.add_refusal(json_fields.text(delta.get("refusal")))
        for fragment in json_fields.mappings(delta.get("tool_calls")):
            self._read_call(fragment)

    def _read_call(self, fragment: JsonObject) -> None:
        function = json_fields.mapping(fragment.get("function"))
        id, name = json_fields.text(fragment.get("id")), json_fields.text(function.get("name"))
        arguments = arguments_text(function.get("arguments"))
        index = json_fields.count(fragment.get("index"))
        call = self._by_index.get(index)
        if call is None or call.is_followed_by(id, name, arguments):
            self.builder.count_size(fragment)
            call = self._by_index[index] = _Call()
            self._calls.append(call)
        else:
            self.builder.count_size(arguments)
        call.id, call.name = call.id or id, call.name or name
        call.extra_content = call.extra_content or fragment.get("extra_content")
        if arguments:
            call.arguments.append(arguments)

    def recover(self, fault: faults.Fault) -> bool:
        """Take what Groq refused to pass on as the reply, so the engine can ask for a repair."""
        if not (generation := fault.generation.strip()):
            return False
        if "tool_use_failed" in fault.labels and "tools" in self.body:
            name, arguments = attempted_call(generation)
            self._calls = [_Call(name=name, arguments=[arguments_text(arguments)])]
            return True
        if "json_validate_failed" in fault.labels:
            self.builder.add_text("" if self.builder.has_text else generation)
            return True
        return False

    def finish(self) -> Json:
        native: JsonObject = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        if details := self._details.whole():
            native["reasoning_details"] = details
        for call in self._calls:
            part = self.builder.add_tool_call(call.id, call.name, "".join(call.arguments))
            if not history.PORTABLE_ID.fullmatch(part.id):
                native["own_ids"] = True  # Some models read the tool's name from the id.
            if call.extra_content:
                native.setdefault("extra_content", {})[part.id] = call.extra_content
        return native


WIRE = Wire(
    NAME,
    "plain_http",
    lambda base, _: f"{base}/chat/completions",
    _body,
    _Reader,
    structured_output.OPENAI,
    alternates=True,
    rules=chat_rules.RULES,
)
