"""Each provider's prompt cache: the markers that it accepts, and what it stores and finds.

provider.cache = PrefixCache()
"""

import json
import re
from copy import deepcopy
from hashlib import sha256
from itertools import accumulate

from tests.support.provider.checks import Rejected, require

_MARKERS = ("cache_control", "prompt_cache_breakpoint")
_LOOK_BACK = 20
_LEAST_TOKENS = 1024


def _has_breakpoints(model):
    return bool(re.search(r"gpt-(5\.[6-9]|[6-9])", model))


def blocks_of(body):
    """The prompt as the model reads it: each block's JSON, keys in their order, and its marker."""
    blocks = []

    def add(block, role=None):
        if "cachePoint" in block:
            require(blocks, "There is nothing available to cache.")
            blocks[-1] = blocks[-1][0], True
            return
        bare = {key: value for key, value in block.items() if key not in _MARKERS}
        if bare.get("type") in ("text", "input_text"):
            bare = {"text": bare["text"]}
        blocks.append((json.dumps([role, bare]), any(name in block for name in _MARKERS)))

    def add_all(content, role):
        for block in [{"text": content}] if isinstance(content, str) else content or ():
            add(block, "system" if role == "developer" else role)

    add_all(body.get("tools") or body.get("toolConfig", {}).get("tools"), "tools")
    system = body.get("system") or body.get("instructions")
    add_all(system or body.get("systemInstruction", {}).get("parts"), "system")
    if body.get("tool_choice") and "max_tokens" in body:
        add(body["tool_choice"])  # At Anthropic, it is part of the messages.
    for message in body.get("messages") or body.get("input") or body["contents"]:
        add_all(message.get("content") or message.get("parts"), message.get("role"))
        rest = {k: v for k, v in message.items() if k not in ("content", "parts", "role", "type")}
        for call in rest.pop("tool_calls", ()):
            add(call)
        if rest:
            add(rest)
    return blocks


def unmarked(wire, body, model, *, is_router):
    """Refuse the markers that the provider would, and return the body without any."""
    body = deepcopy(body)
    if wire == "converse":
        _take_points(body, model)
    elif wire == "anthropic" or is_router:
        _take_controls(body)
    else:
        _take_breakpoints(body, model)
    return body


def _take_controls(body):
    messages = body.get("messages", ())
    lists = [body.get("tools"), body.get("system"), messages, *(m["content"] for m in messages)]
    blocks = [block for each in lists if isinstance(each, list) for block in each]
    marked = [block for block in blocks if "cache_control" in block]
    require(len(marked) <= 4, "A maximum of 4 blocks with cache_control may be provided.")
    for block in marked:
        require(block.pop("cache_control") == {"type": "ephemeral"}, "cache_control: invalid")
        is_allowed = "thinking" not in block.get("type", "") and block.get("role", "tool") == "tool"
        require(is_allowed, "cache_control: Extra inputs are not permitted")
        require(block.get("text", "x").strip(), "cache_control cannot be set for empty text blocks")
    if isinstance(body.get("system"), list):
        body["system"] = "".join(block["text"] for block in body["system"])


def _take_points(body, model):
    tools, found = body.get("toolConfig", {}).get("tools", []), 0
    for blocks in (tools, body.get("system", []), *(each["content"] for each in body["messages"])):
        for index in reversed([at for at, block in enumerate(blocks) if "cachePoint" in block]):
            if not re.search("claude-(?!3-haiku)|nova", model):
                said = (
                    "You invoked an unsupported model or your request did not allow prompt caching."
                )
                raise Rejected(said, status=403)
            require(blocks.pop(index) == {"cachePoint": {"type": "default"}}, "Invalid cachePoint")
            require(index, "There is nothing available to cache.")
            before, found = blocks[index - 1], found + 1
            require(
                "reasoningContent" not in before, "Cache point cannot follow a reasoning block."
            )
            is_misplaced = "nova" in model and (blocks is tools or "toolResult" in before)
            require(not is_misplaced, "extraneous key [cachePoint] is not permitted")
    require(found <= 4, "A maximum of 4 blocks with cache_control may be provided.")


def _take_breakpoints(body, model):
    sent = json.dumps(body)
    require('"cache_control":' not in sent, "Unknown parameter: 'cache_control'.")
    require(len(body.get("prompt_cache_key", "")) <= 64, "Invalid 'prompt_cache_key': too long.")
    for name in ("prompt_cache_options", "prompt_cache_breakpoint"):
        is_refused = f'"{name}":' in sent and not _has_breakpoints(model)
        require(not is_refused, f"{name} is not supported on this model")


class PrefixCache:
    def __init__(self):
        self._stored = set()

    def use(self, seen):
        """Return a request's tokens: in all, read from the cache, and written to it."""
        body, blocks = seen.sent, blocks_of(seen.sent)
        tokens = list(accumulate(len(text) // 4 for text, _ in blocks))
        digest, prefixes = sha256(f"{seen.model} {body.get('prompt_cache_key')}".encode()), []
        for text, _ in blocks:
            digest.update(text.encode())
            prefixes.append(digest.hexdigest())
        every, marks = range(len(blocks)), [at for at, (_, mark) in enumerate(blocks) if mark]
        if seen.wire in ("anthropic", "converse") or "claude" in seen.model:
            searched = [at for at in every if any(0 <= mark - at < _LOOK_BACK for mark in marks)]
            stored, is_charged = marks, True
        elif _has_breakpoints(seen.model):
            is_explicit = body.get("prompt_cache_options", {}).get("mode") == "explicit"
            searched, stored = (marks, marks) if is_explicit else (every, [*marks, every[-1]])
            is_charged = True
        else:
            searched, stored, is_charged = every, every, False
        read = max((tokens[at] for at in searched if prefixes[at] in self._stored), default=0)
        stored = [at for at in stored if tokens[at] >= _LEAST_TOKENS]
        self._stored.update(prefixes[at] for at in stored)
        written = max([read, *(tokens[at] for at in stored)]) - read
        return tokens[-1], read, written if is_charged else 0
