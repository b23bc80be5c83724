"""OpenAI's Chat Completions, with the `reasoning_content` that compatible servers add."""

import json

from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from tests.support.provider import checks
from tests.support.provider.checks import check_fields, require
from tests.support.provider.script import Crash, Drop, Refuse, Seen, Truncate, Unfinished, Wait
from tests.support.provider.turn import THOUGHT, arguments_text, halves

NAME = "chat_completions"
BASE = "/v1"
PATH = "/v1/chat/completions"
CONTENT_TYPE = "text/event-stream"
STREAMS_BY_DEFAULT = False

error = checks.openai_error

_FIELDS = set(CompletionCreateParamsStreaming.__annotations__)
_PLAIN = ({"role", "content", "name"}, ("content",))
_REASONING = {"reasoning_content", "reasoning", "reasoning_details"}
_MESSAGES = {
    "system": _PLAIN,
    "developer": _PLAIN,
    "user": _PLAIN,
    "assistant": ({"role", "content", "name", "refusal", "tool_calls", *_REASONING}, ()),
    "tool": ({"role", "content", "tool_call_id"}, ("content", "tool_call_id")),
}
_NOT_IN_TURN = "Conversation roles must alternate user/assistant/user/assistant/..."
_UNANSWERED = (
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
    "'tool_call_id'."
)


def read(body, request):
    check_fields(body, _FIELDS, ("model", "messages"))
    for name, needs in (("stream_options", "stream"), ("parallel_tool_calls", "tools")):
        require(name not in body or body.get(needs), f"'{name}' is only allowed with '{needs}'.")
    for name in ("messages", "tools"):
        require(body.get(name) != [], f"Invalid '{name}': empty array.")
    seen = Seen(NAME, body["model"], "", "", [], [], body)
    for index, tool in enumerate(body.get("tools", ())):
        check_fields(tool, {"type", "function"}, ("type", "function"), f"tools[{index}].")
        at, function = f"tools[{index}].function.", tool["function"]
        check_fields(function, {"name", "description", "parameters", "strict"}, ("name",), at)
        checks.check_function(function, at)
        seen.tools.append(function["name"])
    if body.get("tool_choice") == "none":
        seen.tools = []
    if wanted := body.get("response_format"):
        require(not body.get("tools"), "response_format cannot be combined with tools.")
        seen.output = checks.read_format(wanted["json_schema"], "response_format.json_schema.")
    _read_messages(body["messages"], seen)
    roles = "".join(role[0] for role, _ in seen.history)
    # As the chat templates of many open models do.
    require(roles[:1] == "u" and "uu" not in roles and "aa" not in roles, _NOT_IN_TURN)
    return seen


def _read_messages(messages, seen):
    open_calls, lost_reasoning = [], False
    for index, message in enumerate(messages):
        at, role = f"messages[{index}].", message.get("role")
        require(role in _MESSAGES, f"Invalid value: '{role}' for '{at}role'.")
        check_fields(message, *_MESSAGES[role], at)
        require(role == "tool" or not open_calls, _UNANSWERED)
        if role == "assistant":
            open_calls = _call_ids(message, at)
            thought = any(id.endswith(THOUGHT) for id in open_calls)
            lost_reasoning |= thought and not message.get("reasoning_content")
            seen.add(role, message.get("content") or "")
            continue
        content = message["content"]
        seen.add(
            role, checks.text_of(content, {"text", "image_url"} if role == "user" else {"text"}, at)
        )
        for part in content if isinstance(content, list) else ():
            if part["type"] == "image_url":
                seen.images.append(checks.read_data_url(part["image_url"]["url"]))
        if role == "tool":
            require(
                message["tool_call_id"] in open_calls,
                "Invalid parameter: messages with role 'tool' must be a response to a preceding "
                "message with 'tool_calls'.",
            )
            open_calls.remove(message["tool_call_id"])
        elif role == "user":
            lost_reasoning = False
    require(not open_calls, _UNANSWERED)
    require(not lost_reasoning, "Missing `reasoning_content` field in the assistant message.")


def _call_ids(message, at):
    calls = message.get("tool_calls")
    require(calls != [], f"Invalid '{at}tool_calls': empty array.")
    require(
        calls or message.get("content") is not None,
        f"Invalid value for '{at}content': expected a string, got null.",
    )
    for index, call in enumerate(calls or ()):
        here = f"{at}tool_calls[{index}]."
        fields = ("id", "type", "function")
        check_fields(call, {*fields, "extra_content"}, fields, here)
        check_fields(call["function"], {"name", "arguments"}, ("name", "arguments"), here)
        require(len(call["id"]) <= 40, f"Invalid '{here}id': string too long.")
        checks.check_tool_name(call["function"]["name"], f"{here}function.")
        checks.check_arguments(call["function"]["arguments"], f"{here}function.")
    ids = [call["id"] for call in calls or ()]
    require(len(set(ids)) == len(ids), f"Duplicate value for 'id' in '{at}tool_calls'.")
    return ids


def _calls(turn):
    return [
        {
            "id": turn.make_id("call", index),
            "type": "function",
            "function": {"name": call.name, "arguments": arguments_text(call)},
        }
        for index, call in enumerate(turn.calls)
    ]


def _finish_reason(turn):
    return "length" if turn.ends(Truncate) else "tool_calls" if turn.calls else "stop"


def _usage(turn):
    return {
        "prompt_tokens": turn.input_tokens,
        "prompt_tokens_details": {
            "cached_tokens": turn.cached_tokens,
            "cache_write_tokens": turn.written_tokens,
        },
        "completion_tokens": turn.output_tokens,
        "total_tokens": turn.input_tokens + turn.output_tokens,
    }


def _envelope(turn, kind, **more):
    return {"id": f"chatcmpl-{turn.id}", "object": kind, "created": 0, "model": turn.model} | more


def whole(turn):
    message = {"role": "assistant", "content": None, "refusal": None}
    message["refusal" if turn.ends(Refuse) else "content"] = turn.text or None
    if turn.reasoning:
        message["reasoning_content"] = turn.reasoning
    if turn.calls:
        message["tool_calls"] = _calls(turn)
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(turn)}
    return _envelope(turn, "chat.completion", choices=[choice], usage=_usage(turn))


def frames(turn):
    def frame(**fields):
        return f"data: {json.dumps(_envelope(turn, 'chat.completion.chunk', **fields))}\n\n"

    def delta(finish_reason=None, **fields):
        return frame(choices=[{"index": 0, "delta": fields, "finish_reason": finish_reason}])

    yield delta(role="assistant", content="", refusal=None)
    for half in halves(turn.reasoning) if turn.reasoning else ():
        yield delta(content=None, reasoning_content=half)
    key = "refusal" if turn.ends(Refuse) else "content"
    for piece in turn.pieces:
        yield piece if isinstance(piece, Wait) else delta(**{key: piece})
    if turn.ends(Crash):
        failure = error(500, turn.ending.message, turn.ending.code, model=turn.model, key="")
        yield f"data: {json.dumps(failure)}\n\n"
    if turn.ends(Drop, Unfinished, Crash):
        return
    for index, call in enumerate(_calls(turn)):
        begun = call["function"] | {"arguments": ""}
        yield delta(tool_calls=[call | {"index": index, "function": begun}])
        for half in halves(call["function"]["arguments"]):
            yield delta(tool_calls=[{"index": index, "function": {"arguments": half}}])
    yield delta(_finish_reason(turn))
    if turn.request.get("stream_options", {}).get("include_usage"):
        yield frame(choices=[], usage=_usage(turn))
    yield "data: [DONE]\n\n"
