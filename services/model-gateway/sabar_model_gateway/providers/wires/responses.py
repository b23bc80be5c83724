"""OpenAI's Responses API, with nothing stored at the provider."""

from collections.abc import Iterator

from sabar.contracts.base import Json
from sabar.contracts.transcript import (
    AssistantMessage,
    ChatMessage,
    DocumentPart,
    ModelRequest,
    TextPart,
    ToolCallPart,
    ToolMessage,
    ToolSpec,
    UserPart,
)
from sabar.sdk import WireFormat
from sabar_model_gateway.providers import (
    bodies,
    faults,
    hosted_tools,
    json_fields,
    replay,
    schemas,
    structured_output,
)
from sabar_model_gateway.providers.reply_builder import ReplyBuilder
from sabar_model_gateway.providers.structured_output import AnswerFormat
from sabar_model_gateway.providers.wire import JsonObject, Reader, Wire, data_url, only_set
from sabar_model_gateway.providers.wires import openai_usage

NAME: WireFormat = "responses"

_COMMENTARY, _FINAL = "commentary", "final_answer"
_GAP = "\n\n"


def _body(request: ModelRequest, answer: AnswerFormat) -> JsonObject:
    choice = request.choice
    body = only_set(
        model=choice.model,
        instructions=bodies.instructions_of(request) or None,
        input=[item for message in request.messages for item in _items(message)],
        stream=True,
        store=False,
        temperature=choice.temperature,
        top_p=choice.top_p,
        max_output_tokens=choice.max_tokens,
    )
    if choice.reasoning:
        # OpenAI includes it unasked; servers that follow its earlier API do not.
        body |= {
            "reasoning": {"effort": choice.reasoning},
            "include": ["reasoning.encrypted_content"],
        }
    if request.tools or request.hosted:
        built_in = ({"type": tool.kind, **tool.options} for tool in request.hosted)
        body |= {"tools": [*map(_tool, request.tools), *built_in], "parallel_tool_calls": False}
        if request.answer_only or request.must_call:
            body["tool_choice"] = "none" if request.answer_only else "required"
    if caps := [tool.max_calls for tool in request.hosted if tool.max_calls is not None]:
        body["max_tool_calls"] = min(caps)
    if any(tool.kind == "web_search" for tool in request.hosted):
        body["include"] = [*body.get("include", ()), "web_search_call.action.sources"]
    if answer.schema is not None:
        named = {"name": "answer", "schema": answer.schema, "strict": answer.strict}
        body["text"] = {"format": {"type": "json_schema", **named}}
    return body


@bodies.part
def _tool(tool: ToolSpec) -> JsonObject:
    parameters = schemas.portable(tool.parameters)
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": parameters,
        # Left out, it counts as true, and the model then fills in every optional field.
        "strict": schemas.is_strict(parameters),
    }


@bodies.parts
def _items(message: ChatMessage) -> Iterator[JsonObject]:
    if isinstance(message, ToolMessage):
        output = [*map(_part, message.parts)] if message.media else message.text
        yield {"type": "function_call_output", "call_id": message.call_id, "output": output}
    elif not isinstance(message, AssistantMessage):
        yield {"type": "message", "role": "user", "content": [*map(_part, message.parts)]}
    elif native := replay.native_content(message):
        yield from native
    else:
        if message.text:
            yield {"type": "message", "role": "assistant", "content": message.text}
        for call in message.tool_calls:
            yield _call_item(call)


def _part(part: UserPart) -> JsonObject:
    if isinstance(part, TextPart):
        return {"type": "input_text", "text": part.text}
    if isinstance(part, DocumentPart):
        # The type is told from the name too.
        name = part.name if part.name.endswith(".pdf") else f"{part.name}.pdf"
        return {"type": "input_file", "filename": name, "file_data": data_url(part)}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}


def _call_item(call: ToolCallPart) -> JsonObject:
    return {
        "type": "function_call",
        "call_id": call.id,
        "name": replay.tool_name(call.name),
        "arguments": replay.arguments_json(call.arguments),
    }


class _Reader(Reader):
    def __init__(self, builder: ReplyBuilder, body: JsonObject) -> None:
        super().__init__(builder, body)
        self._items: list[JsonObject] = []
        self._streamed: list[str] = []
        self._phase: Json = None
        """That of the message that is being streamed."""
        self._has_final = False
        self._withheld: list[str] = []

    def read(self, event: JsonObject) -> None:
        kind = json_fields.text(event.get("type"))
        self.recognised |= kind.startswith("response.")
        if kind == "response.output_text.delta":
            self._stream(json_fields.text(event.get("delta")))
        elif kind == "response.refusal.delta":
            self._streamed.append(json_fields.text(event.get("delta")))
            self.builder.add_refusal(self._streamed[-1])
        elif kind == "response.output_item.added":
            self._begin(json_fields.mapping(event.get("item")))
        elif kind == "response.output_item.done":
            self.builder.count_size(event.get("item"))
            self._items.append(json_fields.mapping(event.get("item")))
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._end(json_fields.mapping(event.get("response")), kind.removeprefix("response."))
        elif kind == "error":
            raise faults.from_event(event)
        elif not kind and "output" in event:
            self._end(event, "completed")

    def _begin(self, item: JsonObject) -> None:
        if item.get("type") == "message":
            self._phase = item.get("phase")
            self._has_final |= self._phase == _FINAL
            if self._streamed if self._is_live() else self._withheld:
                self._stream(_GAP)
        elif _is_reasoning(item):
            self.builder.note_separate_reasoning()

    def _is_live(self) -> bool:
        return bool(self._phase == _FINAL or not (self._has_final or self._phase == _COMMENTARY))

    def _stream(self, piece: str) -> None:
        """Pass text on, but hold commentary, which is the reply only if no answer follows it."""
        if not piece:
            return
        if self._is_live():
            self._streamed.append(piece)
            self.builder.add_text(piece)
        else:
            self._withheld.append(piece)
            self.builder.count_size(piece)

    def _end(self, response: JsonObject, usual_status: str) -> None:
        status = response.get("status") or usual_status
        if response.get("error") or status not in ("completed", "incomplete"):
            raise faults.from_event(response.get("error"))
        self.recognised = self.finished = self.closed = True
        output = json_fields.mappings(response.get("output"))
        if len(output) > len(self._items):
            self._items += output[len(self._items) :]
        self._say_the_answer()
        usage = json_fields.mapping(response.get("usage"))
        openai_usage.read(usage, self.builder, "input_tokens", "output_tokens")
        allowed = json_fields.count(response.get("max_output_tokens"))
        # Ollama calls a response completed even when it stopped at the limit.
        if status == "incomplete" or 0 < allowed <= json_fields.count(usage.get("output_tokens")):
            reason = json_fields.mapping(response.get("incomplete_details")).get("reason")
            self.builder.stop = "refusal" if reason == "content_filter" else "length"

    def _say_the_answer(self) -> None:
        messages = [item for item in self._items if item.get("type") == "message"]
        answers = _answers(messages)
        if not self._streamed:
            for index, message in enumerate(answers):
                self.builder.add_text(_GAP if index else "")
                for part in json_fields.mappings(message.get("content")):
                    self.builder.add_text(json_fields.text(part.get("text")))
                    self.builder.add_refusal(json_fields.text(part.get("refusal")))
            if not (self.builder.has_text or self._has_final):
                self.builder.add_text("".join(self._withheld))
        elif len(answers) < len(messages) and self.builder.stop != "refusal":
            # Some servers name a message's phase only when it is done, after its text went out.
            text = _GAP.join(map(_text_of, answers))
            if text and text != "".join(self._streamed):
                self.builder.replace_text(text)

    def finish(self) -> Json:
        for item in self._items:
            if item.get("type") == "function_call":
                call = self.builder.add_tool_call(
                    item.get("call_id"), item.get("name"), item.get("arguments")
                )
                item.update(_call_item(call))
            elif item.get("type") in (hosted_tools.SEARCH, hosted_tools.IMAGE):
                self.builder.add_hosted_call(item)
        for message in _answers([item for item in self._items if item.get("type") == "message"]):
            self.builder.add_citations(message)
        items = _replayable(self._items)
        is_marked = any(_is_reasoning(item) or item.get("phase") for item in items)
        return items if is_marked or self.builder.hosted_results else None


def _answers(messages: list[JsonObject]) -> list[JsonObject]:
    """Return the final answer if there is one, and commentary only if there is nothing else."""
    final = [message for message in messages if message.get("phase") == _FINAL]
    return final or [each for each in messages if each.get("phase") != _COMMENTARY] or messages


def _text_of(message: JsonObject) -> str:
    return "".join(
        json_fields.text(part.get("text")) for part in json_fields.mappings(message.get("content"))
    )


def _is_reasoning(item: JsonObject) -> bool:
    return item.get("type") == "reasoning"


def _replayable(items: list[JsonObject]) -> list[JsonObject]:
    # Reasoning that nothing follows, as when the tokens ran out, is refused in a request.
    while items and _is_reasoning(items[-1]):
        items = items[:-1]
    thoughts = filter(_is_reasoning, items)
    drew = any(item.get("type") == hosted_tools.IMAGE for item in items)
    if not drew and all(item.get("encrypted_content") or item.get("content") for item in thoughts):
        return items
    # Without its content, reasoning is a reference to something that was never stored. The ids
    # of the other items would make the provider ask for it. Nor can it go without its image.
    others = (
        hosted_tools.image_call_as_text(item) if item.get("type") == hosted_tools.IMAGE else item
        for item in items
        if item.get("type") not in ("reasoning", hosted_tools.SEARCH)
    )
    return [{key: value for key, value in item.items() if key != "id"} for item in others]


WIRE = Wire(
    NAME,
    "openai_sdk",
    lambda base, _: f"{base}/responses",
    _body,
    _Reader,
    structured_output.OPENAI,
    images_in_results=True,
    pdfs=True,
    hosted_tools=True,
)
