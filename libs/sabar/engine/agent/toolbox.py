"""The tools that a step may call, under names that every provider accepts."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from sabar.blocks.tools import CalledTool, ToolResource
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import Action
from sabar.contracts.schemas import Schema
from sabar.contracts.tools import Offer
from sabar.contracts.transcript import HostedTool, ToolSpec
from sabar.engine.definition.bound_node import BoundNode

_LONGEST_NAME = 64
_LONGEST_PREFIX = 30
# The first `__` ends a node's part of a name, so that part holds none.
_PORTABLE_NAME = re.compile(r"(?!.*__)[A-Za-z_][A-Za-z0-9_-]*")
_PORTABLE_PREFIX = re.compile(rf"{_PORTABLE_NAME.pattern}(?<!_)")
_PORTABLE_REST = re.compile(r"[A-Za-z0-9_-]+")
_FORMS = ("format", "pattern", "minLength", "maxLength")

Listed = Mapping[str, tuple[Offer, ...]]
"""What the tool nodes that had to be asked have offered."""


@dataclass(frozen=True)
class Tool:
    name: str
    placed: BoundNode
    block: ToolResource
    offer: Offer
    apart: bool = False
    """Its provider could run it within a model call, but must not."""

    @cached_property
    def spec(self) -> ToolSpec:
        offer = self.offer
        parameters = _for_tokens(offer.parameters) if self.block.unmask else offer.parameters
        return ToolSpec(name=self.name, description=offer.description, parameters=parameters)

    @cached_property
    def schema(self) -> Schema:
        try:
            return Schema(self.offer.parameters)
        except ValueError as error:
            raise SabarError("invalid_tool", f"This tool's parameters are {error}") from None

    @cached_property
    def hosted(self) -> HostedTool | None:
        """The server sees a hosted call only afterwards, so one that it must allow is not."""
        free = self.offer.approval == "never" and self.block.rights is None
        if not (isinstance(self.block, CalledTool) and free):
            return None
        hosted = None if self.apart else self.block.hosted()
        return hosted and hosted.model_copy(update={"name": self.name})


def _for_tokens(schema: Json) -> Json:
    """A provider that held its model to a text's form would not let it write a token."""
    if isinstance(schema, list):
        return [_for_tokens(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    forms = {key for key in _FORMS if isinstance(schema.get(key), str | int)}
    return {key: _for_tokens(each) for key, each in schema.items() if key not in forms}


def tool_name(node_id: str, within: str = "") -> str:
    """The same on each run, and distinct for each node and each offer of it."""
    if not within:
        return _portable(node_id, _LONGEST_NAME)
    prefix = _prefix(node_id)
    return prefix + _portable(within, _LONGEST_NAME - len(prefix), _PORTABLE_REST)


def is_named_after(name: str, node_id: str) -> bool:
    """Whether a tool of this name could only be this node's."""
    return name == tool_name(node_id) or name.startswith(_prefix(node_id))


def _prefix(node_id: str) -> str:
    return f"{_portable(node_id, _LONGEST_PREFIX, _PORTABLE_PREFIX)}__"


def _portable(text: str, longest: int, shape: re.Pattern[str] = _PORTABLE_NAME) -> str:
    if len(text) <= longest and shape.fullmatch(text):
        return text
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    words = re.sub(r"[^A-Za-z0-9]+", "_", letters)
    stem = words.lstrip("0123456789_")[: longest - 9].rstrip("_") or "tool"
    return f"{stem}_{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def listing_of(bound: BoundNode) -> Action:
    """As written: no argument exists yet, so no listing may depend on a placeholder."""
    templates = bound.block.templates()
    settings = {key: value for key, value in bound.node.settings.items() if key not in templates}
    return Action(type=bound.node.type, settings=settings, lists=True)


class Toolbox:
    def __init__(self, nodes: Iterable[BoundNode]) -> None:
        self._known: dict[str, Tool] = {}
        self.to_list: dict[str, BoundNode] = {}
        """The nodes that must be asked what they offer."""
        for bound in nodes:
            assert isinstance(bound.block, ToolResource)
            if offer := bound.block.offer():
                self._known |= _tools(bound, [offer])
            else:
                self.to_list[bound.id] = bound
        self._known |= _set_apart([tool for tool in self._known.values() if tool.hosted])

    def tools(self, listed: Listed, *, screened: bool = False) -> Mapping[str, Tool]:
        """By the name that the model knows. A `screened` pass must read each result first."""
        tools = self._known
        for node_id, offers in listed.items():
            tools = tools | _tools(self.to_list[node_id], offers)
        if screened:
            tools = tools | {n: replace(t, apart=True) for n, t in tools.items() if t.hosted}
        return tools


def _set_apart(hosted: list[Tool]) -> dict[str, Tool]:
    """A provider takes one tool of each kind, and one cap for the calls of them all."""
    kinds = [tool.hosted and tool.hosted.kind for tool in hosted]
    return {
        tool.name: replace(tool, apart=True)
        for index, tool in enumerate(hosted)
        if kinds[index] in kinds[:index] or (len(hosted) > 1 and tool.block.max_calls is not None)
    }


def _tools(bound: BoundNode, offers: Iterable[Offer]) -> dict[str, Tool]:
    assert isinstance(bound.block, ToolResource)
    named = ((tool_name(bound.id, offer.name), offer) for offer in offers)
    return {name: Tool(name, bound, bound.block, offer) for name, offer in named}
