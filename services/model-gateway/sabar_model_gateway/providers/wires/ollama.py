"""Ollama's own chat API, the only one of its APIs that can set the context's size."""

from pydantic_core import from_json

from sabar.contracts.base import Json
from sabar.contracts.transcript import (
    AssistantMessage,
    ChatMessage,
    ModelRequest,
    ToolMessage,
    ToolSpec,
)
from sabar.sdk import WireFormat
from sabar_model_gateway.providers import bodies, json_fields, replay, schemas, structured_output
from sabar_model_gateway.providers.reply_builder import ReplyBuilder
from sabar_model_gateway.providers.rules import Rule, without
from sabar_model_gateway.providers.strict_schemas import Dialect
from sabar_model_gateway.providers.structured_output import AnswerFormat
from sabar_model_gateway.providers.wire import JsonObject, Reader, Wire, only_set, without_suffix
from sabar_model_gateway.providers.wires.chat_completions import system_message

NAME: WireFormat = "ollama"

_DEFAULT_CONTEXT_WINDOW = 8192
_DIALECT = Dialect(rules=structured_output.BOUNDS, otherwise=lambda schema: schema)
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/webp")
# Ollama cannot make a grammar of every schema. The instructions describe it all the same.
_NO_GRAMMAR = Rule("invalid JSON schema", lambda body: without(body, "format"), lasting=False)


def root(base: str) -> str:
    return f"{without_suffix(base, 'v1', 'api')}/api"


def _body(request: ModelRequest, answer: AnswerFormat) -> JsonObject:
    choice = request.choice
    system = (
        [system_message(request.messages[0], request.instructions)] if request.instructions else []
    )
    return only_set(
        model=choice.model,
        messages=[*system, *map(_message, request.messages)],
        stream=True,
        tools=[_tool(tool) for tool in request.tools] or None,
        format=answer.schema,
        think=choice.reasoning,
        options=only_set(
            # Ollama's own default is small, and it drops the messages that overflow it unsaid.
            num_ctx=choice.context_window or _DEFAULT_CONTEXT_WINDOW,
            temperature=choice.temperature,
            top_p=choice.top_p,
            num_predict=choice.max_tokens,
        ),
    )


@bodies.part
def _tool(tool: ToolSpec) -> JsonObject:
    parameters = schemas.inlined(tool.parameters)
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


@bodies.part
def _message(message: ChatMessage) -> JsonObject:
    if isinstance(message, ToolMessage):
        return {
            "role": "tool",
            "tool_call_id": message.call_id,
            "tool_name": replay.tool_name(message.name),
            "content": message.text,
        }
    if not isinstance(message, AssistantMessage):
        images = [image.data for image in message.images]
        return only_set(role="user", content=message.text, images=images or None)
    calls = [
        {
            "id": call.id,
            "function": {
                "name": replay.tool_name(call.name),
                "arguments": from_json(replay.arguments_json(call.arguments)),
            },
        }
        for call in message.tool_calls
    ]
    return only_set(
        role="assistant",
        content=message.text,
        thinking=replay.native_content(message),
        tool_calls=calls or None,
    )


class _Reader(Reader):
    def __init__(self, builder: ReplyBuilder, body: JsonObject) -> None:
        super().__init__(builder, body)
        self._thinking: list[str] = []

    def read(self, event: JsonObject) -> None:
        self.recognised |= "done" in event
        message = json_fields.mapping(event.get("message"))
        self.builder.add_text(json_fields.text(message.get("content")))
        if piece := json_fields.text(message.get("thinking")):
            self.builder.count_size(piece)
            self.builder.note_separate_reasoning()
            self._thinking.append(piece)
        for call in json_fields.mappings(message.get("tool_calls")):
            self.builder.count_size(call)
            function = json_fields.mapping(call.get("function"))
            self.builder.add_tool_call(
                call.get("id"), function.get("name"), function.get("arguments")
            )
        if event.get("done"):
            self.finished = self.closed = True
            self.builder.set_usage(event.get("prompt_eval_count"), event.get("eval_count"))
            if event.get("done_reason") == "length":
                self.builder.stop = "length"

    def finish(self) -> Json:
        return "".join(self._thinking)


WIRE = Wire(
    NAME,
    "plain_http",
    lambda base, _: f"{root(base)}/chat",
    _body,
    _Reader,
    _DIALECT,
    _IMAGE_TYPES,
    rules=(_NO_GRAMMAR,),
)
