"""What some Chat Completions servers demand. Each of these would make another server refuse."""

from collections.abc import Callable
from functools import partial

from sabar_model_gateway.providers import bodies, history, replay
from sabar_model_gateway.providers.rules import Rule, without
from sabar_model_gateway.providers.wire import JsonObject

_NOT_RECORDED = "(not recorded)"
_AFTER_RESULTS = {"role": "assistant", "content": "(I have the tool's result.)"}
_REFUSED = r"(?:not support|unsupported|unrecognized|unknown|extra.forbidden|not permitted)"


def _each_message(change: Callable[[JsonObject], JsonObject]) -> Callable[[JsonObject], JsonObject]:
    changed = bodies.each_changed(change)
    return lambda body: body | {"messages": changed(body["messages"])}


def _with_reasoning(message: JsonObject) -> JsonObject:
    if message["role"] != "assistant":
        return message
    return {"reasoning_content": message.get("reasoning") or _NOT_RECORDED} | message


def _with_signature(message: JsonObject) -> JsonObject:
    if not (calls := message.get("tool_calls")):
        return message
    unsigned = {"extra_content": {"google": {"thought_signature": replay.UNSIGNED}}}
    return message | {"tool_calls": [unsigned | calls[0], *calls[1:]]}


def _with_short_ids(message: JsonObject) -> JsonObject:
    if "tool_call_id" in message:
        return message | {"tool_call_id": history.short_id(message["tool_call_id"])}
    calls = [call | {"id": history.short_id(call["id"])} for call in message.get("tool_calls", ())]
    return message | {"tool_calls": calls} if calls else message


def _with_a_turn_after_results(body: JsonObject) -> JsonObject:
    messages: list[JsonObject] = []
    for message in body["messages"]:
        if message["role"] == "user" and messages and messages[-1]["role"] == "tool":
            messages.append(_AFTER_RESULTS)
        messages.append(message)
    return body | {"messages": messages}


def _without_reasoning_by_default(body: JsonObject) -> JsonObject:
    return {"reasoning_effort": "none"} | body if "tools" in body else body


def _with_newer_token_limit(body: JsonObject) -> JsonObject:
    if "max_tokens" not in body:
        return body
    return without(body, "max_tokens") | {"max_completion_tokens": body["max_tokens"]}


def _may_go(field: str) -> Rule:
    """Make a rule that drops a refused field: Sabar's own preference, not a user's setting."""
    complaint = rf"{_REFUSED}.{{0,60}}{field}|{field}.{{0,60}}{_REFUSED}"
    return Rule(complaint, partial(without, field=field))


RULES = (
    # DeepSeek and Moonshot.
    Rule(
        r"missing.{0,20}reasoning_content|reasoning_content.{0,60}(?:passed back|missing|required)",
        _each_message(_with_reasoning),
        adds="reasoning_content",
    ),
    # Gemini.
    Rule("thought_signature", _each_message(_with_signature), adds="extra_content"),
    # Mistral, and its chat templates on other servers.
    Rule("length of 9", _each_message(_with_short_ids)),
    Rule(r"role 'user' after role 'tool'|roles must alternate", _with_a_turn_after_results),
    # DeepSeek and Groq. The instructions describe the schema, and the engine checks the answer.
    Rule(
        r"response_format type is unavailable|unknown variant .json_schema"
        r"|json_schema\W{1,3}is (?:not supported|unsupported|unavailable)"
        r"|not support (?:response.format\W{1,3})?(?:json_schema|structured output)",
        partial(without, field="response_format"),
    ),
    # OpenAI and Azure.
    Rule(
        r"tools with reasoning_effort are not supported",
        _without_reasoning_by_default,
        adds="reasoning_effort",
        advice="This model reasons with tools only through the Responses API. Set the "
        "connection's `api` to `responses`, or remove the model's `reasoning`",
    ),
    Rule(r"use .max_completion_tokens", _with_newer_token_limit, adds="max_completion_tokens"),
    _may_go("parallel_tool_calls"),
)
