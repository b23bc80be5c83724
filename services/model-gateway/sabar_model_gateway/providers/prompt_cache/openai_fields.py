"""Write OpenAI's and Azure's caching fields.

They cache unasked, and a key routes calls that share a prefix to one machine. From gpt-5.6, a
write costs more than other input, and a prefix is found only where a call had a breakpoint.
"""

from sabar_model_gateway.providers.prompt_cache.plan import CachePlan
from sabar_model_gateway.providers.rules import without
from sabar_model_gateway.providers.wire import JsonObject, only_set

_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def for_responses(body: JsonObject, plan: CachePlan) -> JsonObject:
    body = body | _options(plan) | _spent_tools(body, plan)
    if plan.breakpoints and plan.instructions and "instructions" in body:
        # The field `instructions` cannot hold a breakpoint.
        text = {"type": "input_text", "text": body["instructions"], **_BREAKPOINT}
        first = {"type": "message", "role": "developer", "content": [text]}
        return without(body, "instructions") | {"input": [first, *body["input"]]}
    return body


def for_chat(body: JsonObject, plan: CachePlan) -> JsonObject:
    body = body | _options(plan)
    first, *rest = body["messages"]
    if plan.breakpoints and plan.instructions and first["role"] == "system":
        text = {"type": "text", "text": first["content"], **_BREAKPOINT}
        body["messages"] = [first | {"content": [text]}, *rest]
    return body


def _options(plan: CachePlan) -> JsonObject:
    # In the default mode, the last message gets a breakpoint too.
    only_ours = {"mode": "explicit"} if plan.breakpoints and not plan.messages else None
    return only_set(prompt_cache_key=plan.key, prompt_cache_options=only_ours)


def _spent_tools(body: JsonObject, plan: CachePlan) -> JsonObject:
    if not plan.spent:
        return {}
    tools = body.get("tools", ())
    allowed = [only_set(type=tool["type"], name=tool.get("name")) for tool in tools]
    choice = {"type": "allowed_tools", "mode": "auto", "tools": allowed} if allowed else "none"
    return {
        "tools": [*tools, *({"type": tool.kind, **tool.options} for tool in plan.spent)],
        "tool_choice": body.get("tool_choice", choice),
        "parallel_tool_calls": False,
    }
