"""Place Claude's cache breakpoints, in each format that leads to it, and Nova's.

A provider stores the prompt up to each breakpoint, and looks for an earlier call's entry only
within 20 blocks before one. Breakpoints go on the user's side alone, where no block is reasoning
or empty.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sabar_model_gateway.providers.prompt_cache.plan import CachePlan
from sabar_model_gateway.providers.wire import JsonObject

_MOST = 4
_LOOK_BACK = 20
_CONTROL: JsonObject = {"cache_control": {"type": "ephemeral"}}
_POINT: JsonObject = {"cachePoint": {"type": "default"}}


@dataclass(frozen=True)
class _Places:
    tools: bool
    instructions: bool
    messages: list[int]


def _places(
    plan: CachePlan, messages: Sequence[JsonObject], *, tools: object, instructions: object
) -> _Places:
    """Share out the breakpoints. The tools get one only if one is left."""
    ends = _message_ends(messages) if plan.messages else []
    on_instructions = plan.instructions and bool(instructions)
    has_room = len(ends) + on_instructions < _MOST
    return _Places(plan.tools and bool(tools) and has_room, on_instructions, ends)


def _message_ends(messages: Sequence[JsonObject]) -> list[int]:
    """Choose up to three messages to end with a breakpoint."""

    def last(before: int, fits: Callable[[int], bool]) -> int:
        return next(filter(fits, range(before - 1, -1, -1)), -1)

    tail = last(len(messages), lambda at: messages[at]["role"] != "assistant")
    reply = last(tail, lambda at: messages[at]["role"] == "assistant")
    # A remembered turn is shorter than it was, so the next turn's prompt departs from here.
    question = last(reply, lambda at: _is_question(messages, at))
    ends = {tail, question}
    if sum(map(_blocks_in, messages[max(reply, 0) : tail + 1])) >= _LOOK_BACK:
        ends.add(reply - 1)  # Where the last call ended.
    return sorted(at for at in ends if at >= 0)


def _is_question(messages: Sequence[JsonObject], at: int) -> bool:
    follows_results = at > 0 and messages[at - 1]["role"] == "tool"
    return messages[at]["role"] == "user" and not (follows_results or _has_results(messages[at]))


def _has_results(message: JsonObject) -> bool:
    first = message["content"][0]
    return isinstance(first, dict) and ("toolResult" in first or "tool_use_id" in first)


def _blocks_in(message: JsonObject) -> int:
    lists = (message.get(name) for name in ("content", "tool_calls", "reasoning_details"))
    return sum(len(each) if isinstance(each, list) else bool(each) for each in lists)


def _with_control(content: str | Sequence[JsonObject]) -> list[JsonObject]:
    *rest, end = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [*rest, end | _CONTROL]


def for_anthropic(body: JsonObject, plan: CachePlan) -> JsonObject:
    messages = list(body["messages"])
    places = _places(plan, messages, tools=body.get("tools"), instructions=body.get("system"))
    for at in places.messages:
        messages[at] = messages[at] | {"content": _with_control(messages[at]["content"])}
    body = body | {"messages": messages}
    if places.tools:
        body["tools"] = _with_control(body["tools"])
    if "system" in body:
        # In one form with or without a marker, as thinking is bound to it.
        text = {"type": "text", "text": body["system"]}
        body["system"] = [text | _CONTROL if places.instructions else text]
    return body


def for_converse(body: JsonObject, plan: CachePlan, *, is_nova: bool = False) -> JsonObject:
    messages, config = list(body["messages"]), body.get("toolConfig")
    places = _places(plan, messages, tools=config, instructions=body.get("system"))
    for at in places.messages:
        if not (is_nova and _has_results(messages[at])):
            messages[at] = messages[at] | {"content": [*messages[at]["content"], _POINT]}
    body = body | {"messages": messages}
    if config and places.tools and not is_nova:
        body["toolConfig"] = config | {"tools": [*config["tools"], _POINT]}
    if places.instructions:
        body["system"] = [*body["system"], _POINT]
    return body


def for_nova(body: JsonObject, plan: CachePlan) -> JsonObject:
    """Nova refuses a cache point among the tools, or after a tool's result."""
    return for_converse(body, plan, is_nova=True)


def for_routed_chat(body: JsonObject, plan: CachePlan) -> JsonObject:
    """Chat Completions at a router such as OpenRouter, which passes the markers on."""
    messages = list(body["messages"])
    has_system = messages[0]["role"] == "system" and messages[0]["content"].strip()
    places = _places(plan, messages, tools=None, instructions=has_system)
    for at in ([0] if places.instructions else []) + places.messages:
        each = messages[at]
        is_result = each["role"] == "tool"
        messages[at] = each | (
            _CONTROL if is_result else {"content": _with_control(each["content"])}
        )
    return body | {"messages": messages}


def for_routed_responses(body: JsonObject, plan: CachePlan) -> JsonObject:
    """In this format, OpenRouter takes one marker, which it puts on the last block."""
    return body | _CONTROL if plan.messages else body
