"""What one call asks its provider to cache, and what is given up when the provider refuses."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from sabar.contracts.transcript import HostedTool
from sabar_model_gateway.providers.faults import Fault
from sabar_model_gateway.providers.rules import Rule, without
from sabar_model_gateway.providers.wire import JsonObject

PLAN = "cache_plan"
"""The field of a body that holds its plan. It is never sent."""

_TOO_LONG = re.compile(r"too long|context (?:length|window)", re.IGNORECASE)


@dataclass(frozen=True)
class CachePlan:
    write: Callable[[JsonObject, "CachePlan"], JsonObject]
    """Returns the body with the provider's fields, and leaves the original as it is."""
    tools: bool = False
    instructions: bool = False
    messages: bool = False
    key: str | None = None
    """OpenAI's `prompt_cache_key`."""
    breakpoints: bool = False
    """The model takes OpenAI's explicit breakpoints, and charges for what it caches."""
    spent: tuple[HostedTool, ...] = ()
    """Hosted tools to declare and forbid, since removing them would change the prefix."""


def marked(body: JsonObject) -> JsonObject:
    """Return a body as it is sent."""
    plan: CachePlan | None = body.get(PLAN)
    return plan.write(without(body, PLAN), plan) if plan else body


def _without_breakpoints(body: JsonObject) -> JsonObject:
    return body | {PLAN: replace(body[PLAN], breakpoints=False)} if PLAN in body else body


def _without_spent_tools(body: JsonObject) -> JsonObject:
    return body | {PLAN: replace(body[PLAN], spent=())} if PLAN in body else body


def may_be_the_cause(fault: Fault, body: JsonObject) -> bool:
    """Whether a refusal that names no rule may be of the fields for caching."""
    if fault.code != "provider_rejected" or fault.status in (413, 429):
        return False
    # Servers that refuse the key name it.
    is_marked = without(marked(body), "prompt_cache_key") != without(body, PLAN)
    return is_marked and not _TOO_LONG.search(fault.quote)


NO_CACHING = Rule(
    r"cache_control|cache ?point|prompt_cache_key|prompt caching"
    # A marker needs a list of blocks, where some servers take only text.
    r"|(?:content|system)\W.{0,40}(?:be|expected) a (?:valid )?string",
    partial(without, field=PLAN),
)
RULES = (
    Rule("prompt_cache_(?:options|breakpoint)", _without_breakpoints),
    Rule("allowed_tools|tool_choice", _without_spent_tools),
    NO_CACHING,
)
