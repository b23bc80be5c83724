"""Google's Gemini API, `generateContent`.

It goes over plain HTTP. The public methods of google-genai buffer a line of any length, and drop
the fields that they do not know from parts that must go back unchanged.
"""

from collections.abc import Iterator
from urllib.parse import quote

from pydantic_core import from_json

from sabar.contracts.base import Json
from sabar.contracts.transcript import (
    AssistantMessage,
    ChatMessage,
    ModelRequest,
    TextPart,
    ToolCallPart,
    ToolMessage,
    ToolSpec,
    UserMessage,
    UserPart,
)
from sabar.sdk import WireFormat
from sabar_model_gateway.providers import (
    bodies,
    faults,
    json_fields,
    replay,
    schemas,
    structured_output,
)
from sabar_model_gateway.providers.reply_builder import ReplyBuilder
from sabar_model_gateway.providers.rules import Rule
from sabar_model_gateway.providers.strict_schemas import Dialect
from sabar_model_gateway.providers.structured_output import AnswerFormat
from sabar_model_gateway.providers.wire import JsonObject, Reader, Wire, only_set, without_suffix

NAME: WireFormat = "gemini"

_BUDGETS = {"LOW": 1024, "MEDIUM": 8192, "HIGH": 24_576}
_LENGTH = ("MAX_TOKENS", "CONTINUATION")
_REFUSALS = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "ESCALATION"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "MODEL_ARMOR"),
    "PUP_LIMITED_DISABLED",
)


def root(base: str) -> str:
    # v1beta serves all that v1 does, and the preview models and `-latest` aliases too.
    has_version = without_suffix(base, "v1", "v1beta", "v1alpha") != base
    return base if has_version else f"{base}/v1beta"


def _url(base: str, model: str) -> str:
    name = quote(model.removeprefix("models/"), safe="")
    return f"{root(base)}/models/{name}:streamGenerateContent?alt=sse"


def _body(request: ModelRequest, answer: AnswerFormat) -> JsonObject:
    choice = request.choice
    config = only_set(
        temperature=choice.temperature,
        topP=choice.top_p,
        maxOutputTokens=choice.max_tokens,
        thinkingConfig=choice.reasoning and {"thinkingLevel": choice.reasoning.upper()},
    )
    if answer.schema is not None:
        config |= {"responseMimeType": "application/json", "responseJsonSchema": answer.schema}
    instructions = request.instructions.strip() and _system(
        request.messages[0], request.instructions
    )
    return only_set(
        systemInstruction=instructions or None,
        contents=list(_contents(request)),
        tools=[_declarations(*request.tools)] if request.tools else None,
        generationConfig=config or None,
    )


def _with_thinking_budget(body: JsonObject) -> JsonObject:
    """Replace the thinking level by a number of tokens, for models before Gemini 3."""
    config = body.get("generationConfig", {})
    if "thinkingConfig" not in config:
        return body
    budget = {"thinkingBudget": _BUDGETS[config["thinkingConfig"]["thinkingLevel"]]}
    return body | {"generationConfig": config | {"thinkingConfig": budget}}


def _tool(tool: ToolSpec) -> JsonObject:
    schema = schemas.inlined(tool.parameters)
    return {"name": tool.name, "description": tool.description, "parametersJsonSchema": schema}


@bodies.part
def _declarations(first: ToolSpec, *rest: ToolSpec) -> JsonObject:
    return {"functionDeclarations": [*map(_tool, (first, *rest))]}


@bodies.part
def _system(_: ChatMessage, instructions: str) -> JsonObject:
    return {"parts": [{"text": instructions}]}


def _contents(request: ModelRequest) -> Iterator[JsonObject]:
    turn: JsonObject = {}
    results: list[ToolMessage] = []
    for message in request.messages:
        if message.role == "tool":
            results.append(message)
            continue
        if results:
            yield _results(results[0], results[1:], turn)
        turn, results = _turn(message), []
        yield turn
    if results:
        yield _results(results[0], results[1:], turn)


@bodies.part
def _turn(message: UserMessage | AssistantMessage) -> JsonObject:
    if isinstance(message, UserMessage):
        return {"role": "user", "parts": [*map(_part, message.parts)]}
    return {"role": "model", "parts": replay.native_content(message) or _model_parts(message)}


@bodies.part
def _results(first: ToolMessage, rest: list[ToolMessage], reply: JsonObject) -> JsonObject:
    """The results of one reply's calls make one turn."""
    calls = [part["functionCall"] for part in reply["parts"] if "functionCall" in part]
    results = []
    for call, message in zip(calls, (first, *rest), strict=True):
        response = {"error" if message.is_error else "output": message.text}
        result = only_set(id=call.get("id"), name=call["name"], response=response)
        results.append({"functionResponse": result})
    return {"role": "user", "parts": results}


def _model_parts(message: AssistantMessage) -> list[JsonObject]:
    calls: list[JsonObject] = [{"functionCall": _call(call)} for call in message.tool_calls]
    if calls:
        calls[0]["thoughtSignature"] = replay.UNSIGNED
    return [{"text": message.text}, *calls] if message.text.strip() else calls


def _call(call: ToolCallPart) -> JsonObject:
    arguments = from_json(replay.arguments_json(call.arguments))
    return {"name": replay.tool_name(call.name), "args": arguments}


def _part(part: UserPart) -> JsonObject:
    if isinstance(part, TextPart):
        return {"text": part.text}
    return {"inlineData": {"mimeType": part.media_type, "data": part.data}}


class _Reader(Reader):
    def __init__(self, builder: ReplyBuilder, body: JsonObject) -> None:
        super().__init__(builder, body)
        self._parts: list[JsonObject] = []
        self._text: list[str] = []

    def read(self, event: JsonObject) -> None:
        self.recognised |= bool(event.keys() & {"candidates", "promptFeedback", "usageMetadata"})
        if usage := json_fields.mapping(event.get("usageMetadata")):
            output = (usage.get("candidatesTokenCount"), usage.get("thoughtsTokenCount"))
            cached = usage.get("cachedContentTokenCount")
            self.builder.set_usage(
                usage.get("promptTokenCount"), sum(map(json_fields.count, output)), cached
            )
        if json_fields.mapping(event.get("promptFeedback")).get("blockReason"):
            self.finished, self.builder.stop = True, "refusal"
        for candidate in json_fields.mappings(event.get("candidates"))[:1]:
            for part in json_fields.mappings(
                json_fields.mapping(candidate.get("content")).get("parts")
            ):
                self._read_part(part)
            if reason := json_fields.text(candidate.get("finishReason")):
                self._end(reason, json_fields.text(candidate.get("finishMessage")))

    def _read_part(self, part: JsonObject) -> None:
        text = json_fields.text(part.get("text"))
        if not part.get("thought"):
            self.builder.add_text(text)
        if part.keys() <= {"text"}:
            self._text.append(text)
        else:
            # A signed part is never merged with another.
            self.builder.count_size(part)
            self._end_text()
            self._parts.append(part)

    def _end_text(self) -> None:
        if text := "".join(self._text):
            self._parts.append({"text": text})
        self._text.clear()

    def _end(self, reason: str, explanation: str) -> None:
        if reason in _LENGTH:
            self.builder.stop = "length"
        elif reason in _REFUSALS:
            self.builder.stop = "refusal"
        elif reason == "FINISH_REASON_UNSPECIFIED":
            return
        elif reason != "STOP":
            # Such as a malformed call, which another try seldom repeats.
            what = "the model gave no usable reply"
            raise faults.Fault("provider_unavailable", what, f"{reason} {explanation}")
        self.finished = True

    def finish(self) -> Json:
        self._end_text()
        is_marked = any(part.get("thoughtSignature") for part in self._parts)
        for part in self._parts:
            if "functionCall" in part:
                made = json_fields.mapping(part["functionCall"])
                call = self.builder.add_tool_call(
                    made.get("id"), made.get("name"), made.get("args", {})
                )
                part["functionCall"] = made | _call(call)
                is_marked |= "id" in made
        return self._parts if is_marked else None


WIRE = Wire(
    NAME,
    "plain_http",
    _url,
    _body,
    _Reader,
    Dialect(rules=structured_output.BOUNDS, otherwise=schemas.spelled_out, recursion=False),
    image_types=("image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"),
    alternates=True,
    pdfs=True,
    rules=(Rule(r"thinking.?level", _with_thinking_budget, adds="thinking_budget"),),
)
