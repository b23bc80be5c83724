"""Ollama's own chat API.

It is stricter than the real one, which ignores unknown fields and unpaired tool messages: a
mistake there would cost the model its settings or its context without a word.
"""

import json
from http import HTTPStatus

from tests.support.provider.checks import check_fields, read_image, require
from tests.support.provider.script import Crash, Drop, Seen, Truncate, Unfinished, Wait
from tests.support.provider.turn import arguments_value, halves

NAME = "ollama"
BASE = ""
PATH = "/api/chat"
CONTENT_TYPE = "application/x-ndjson"
STREAMS_BY_DEFAULT = True

_FIELDS = {"model", "messages", "tools", "format", "options", "stream", "think", "keep_alive"}
_OPTIONS = {"num_ctx", "num_predict", "temperature", "top_p", "top_k", "min_p", "seed", "stop"}
_MESSAGE = {"role", "content", "thinking", "images", "tool_calls", "tool_name", "tool_call_id"}


def error(status, message, code, *, model, key):
    usual = f"model '{model}' not found" if status == 404 else None
    phrases = {known.value: known.phrase.lower() for known in HTTPStatus}
    return {"error": message or usual or phrases.get(status, "something went wrong")}


def _require_type(value, kind, field):
    message = f"json: cannot unmarshal {type(value).__name__} into Go struct field {field}"
    require(isinstance(value, kind), message)


def read(body, request):
    check_fields(body, _FIELDS, ("model", "messages"))
    check_fields(body.get("options", {}), _OPTIONS, at="options.")
    require(
        body.get("think") in (None, True, False, "low", "medium", "high"), "invalid think value"
    )
    seen = Seen(NAME, body["model"], "", "", [], [], body)
    for tool in body.get("tools", ()):
        check_fields(tool, {"type", "function"}, ("type", "function"), "tools.")
        parameters = tool["function"].get("parameters", {})
        _require_type(parameters.get("type", ""), str, "tools.function.parameters.type")
        for schema in parameters.get("properties", {}).values():
            _require_type(schema, dict, "tools.function.parameters.properties")
        seen.tools.append(tool["function"]["name"])
    if "format" in body:
        _require_type(body["format"], dict, "ChatRequest.format")
        require(not seen.tools, "`format` would keep the model from calling its tools")
        seen.output = body["format"]
    _read_messages(body["messages"], seen)
    return seen


def _read_messages(messages, seen):
    open_calls = []
    for message in messages:
        check_fields(message, _MESSAGE, ("role",), "messages.")
        role, text = message["role"], message.get("content", "")
        _require_type(text, str, "ChatRequest.messages.content")
        require(role == "tool" or not open_calls, "a tool call has no result")
        if role == "tool":
            require(message.get("tool_name") in open_calls, "a tool result has no call")
            open_calls.remove(message["tool_name"])
        seen.add(role, text)
        seen.images += [read_image(None, data) for data in message.get("images", ())]
        for call in message.get("tool_calls", ()):
            field = "ChatRequest.messages.tool_calls.function.arguments"
            _require_type(call["function"]["arguments"], dict, field)
            open_calls.append(call["function"]["name"])
    require(not open_calls, "a tool call has no result")


def _calls(turn):
    """Without ids, as from the releases that give none."""
    return [
        {"function": {"index": index, "name": call.name, "arguments": arguments_value(call)}}
        for index, call in enumerate(turn.calls)
    ]


def _chunk(turn, **message):
    return {
        "model": turn.model,
        "created_at": "2026-01-01T00:00:00Z",
        "message": {"role": "assistant", "content": ""} | message,
        "done": False,
    }


def _done(turn):
    return {
        "done": True,
        "done_reason": "length" if turn.ends(Truncate) else "stop",
        "prompt_eval_count": turn.input_tokens,
        "eval_count": turn.output_tokens,
    }


def whole(turn):
    message = {"content": turn.text, "thinking": turn.reasoning, "tool_calls": _calls(turn)}
    return _chunk(turn, **{key: value for key, value in message.items() if value}) | _done(turn)


def frames(turn):
    def line(value):
        return json.dumps(value) + "\n"

    for half in halves(turn.reasoning) if turn.reasoning else ():
        yield line(_chunk(turn, thinking=half))
    for piece in turn.pieces:
        yield piece if isinstance(piece, Wait) else line(_chunk(turn, content=piece))
    if turn.ends(Crash):
        yield line({"error": turn.ending.message})
    if turn.ends(Drop, Unfinished, Crash):
        return
    for call in _calls(turn):
        yield line(_chunk(turn, tool_calls=[call]))
    yield line(_chunk(turn) | _done(turn))
