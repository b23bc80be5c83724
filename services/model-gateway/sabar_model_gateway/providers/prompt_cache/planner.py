"""Decide how much of a call is worth caching, and in which provider's terms to ask."""

import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256

from cachetools import TTLCache

from sabar.contracts.transcript import ModelRequest
from sabar.sdk import ModelKind, WireFormat
from sabar_model_gateway.providers.prompt_cache import breakpoints, openai_fields
from sabar_model_gateway.providers.prompt_cache.plan import PLAN, CachePlan
from sabar_model_gateway.providers.quirks import Key
from sabar_model_gateway.providers.wire import JsonObject

Writer = Callable[[JsonObject, CachePlan], JsonObject]

_CACHE_SECONDS = 300
_MOST_PROMPTS = 10_000

_OPENAI_MODEL = re.compile(r"(?:^|/)(?:gpt-(\d+)(?:\.(\d+))?|o\d)")
_FIRST_WITH_BREAKPOINTS = (5, 6)
_CLAUDE_WITHOUT_CACHE = re.compile(r"claude-(?:v2|instant|3-(?:haiku|sonnet|opus|5-sonnet))")
_OPENAI: dict[WireFormat, Writer] = {
    "responses": openai_fields.for_responses,
    "chat_completions": openai_fields.for_chat,
}
_CLAUDE: dict[WireFormat, Writer] = {
    "responses": breakpoints.for_routed_responses,
    "chat_completions": breakpoints.for_routed_chat,
}


class Planner:
    def __init__(self) -> None:
        self._recent: TTLCache[int, bool] = TTLCache(_MOST_PROMPTS, _CACHE_SECONDS)

    def planned(
        self, body: JsonObject, request: ModelRequest, wire: WireFormat, kind: ModelKind, key: Key
    ) -> JsonObject:
        """Return the body with its plan, if its provider has to be asked."""
        choice, is_azure = request.choice, kind.vendor_cloud == "azure"
        is_openai = wire in _OPENAI and (kind.closed_models or is_azure)
        if (write := _writer(wire, choice.model, is_openai)) is None:
            return body
        in_openais_terms = write is _OPENAI.get(wire)
        explicit = in_openais_terms and _takes_breakpoints(choice.model, is_azure)
        if not choice.prompt_cache:
            # Such a model caches, at a price, unless it is told not to.
            return body | {PLAN: CachePlan(write, breakpoints=True)} if explicit else body
        if request.tools:
            # At Anthropic, forbidding the tools discards the cached messages. Nothing follows.
            recurs, is_followed = True, in_openais_terms or not request.answer_only
        else:
            recurs = self._was_sent_lately(key, request.instructions)
            is_followed = self._is_followed(request, key, recurs, in_openais_terms)
        plan = CachePlan(
            write,
            tools=True,
            instructions=recurs or is_followed,
            messages=is_followed,
            key=_key(request) if in_openais_terms else None,
            breakpoints=explicit,
            # Other servers may ignore `tool_choice`, and would let the model exceed its limit.
            spent=request.spent if is_openai else (),
        )
        return body | {PLAN: plan}

    def _is_followed(
        self, request: ModelRequest, key: Key, recurs: bool, in_openais_terms: bool
    ) -> bool:
        """Whether a later turn is likely to read the messages of a call without tools."""
        has_past = any(message.role == "assistant" for message in request.messages)
        if not (request.continued or (has_past and not request.answer_only)):
            return False
        if in_openais_terms:
            # As OpenAI does unasked. Its cache outlasts what a gateway remembers.
            return recurs or not request.templated
        # Not if turns are hours apart, or a memory's window drops the first at each turn.
        return self._was_sent_lately(key, request.instructions, request.messages[0].text)

    def _was_sent_lately(self, key: Key, *start: str) -> bool:
        """A write costs more than other input, so a prompt's start must first come twice."""
        digest = hash((key, start))
        was_sent = digest in self._recent
        self._recent[digest] = True
        return was_sent


@lru_cache(4096)
def _writer(wire: WireFormat, model: str, is_openai: bool) -> Writer | None:
    """None where caching needs no asking, as at Gemini and Ollama, or is not known to exist."""
    model = model.lower()
    if wire == "anthropic":
        return breakpoints.for_anthropic
    if wire == "converse":
        if "amazon.nova" in model:
            return breakpoints.for_nova
        # An application's profile does not say which model it stands for.
        may_cache = "claude" in model or "application-inference-profile" in model
        is_old = _CLAUDE_WITHOUT_CACHE.search(model)
        return breakpoints.for_converse if may_cache and not is_old else None
    if "claude" in model:
        return _CLAUDE.get(wire)
    return _OPENAI.get(wire) if is_openai or _OPENAI_MODEL.search(model) else None


@lru_cache(4096)
def _takes_breakpoints(model: str, is_azure: bool) -> bool:
    if named := _OPENAI_MODEL.search(model.lower()):
        return (int(named[1] or 0), int(named[2] or 0)) >= _FIRST_WITH_BREAKPOINTS
    return is_azure  # A deployment may have any name, and an older model says so.


def _key(request: ModelRequest) -> str:
    """Digest what the workflow's author wrote, so that the key holds nothing of a run's."""
    written = "" if request.templated else request.instructions
    names = (request.choice.connection, request.choice.model, *(t.name for t in request.tools))
    return sha256("\n".join((*names, written)).encode(errors="replace")).hexdigest()[:32]
