"""The tools that a step may call, under names that every provider accepts."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from cachetools import LRUCache

from sabar.blocks.tools import CalledTool, ToolResource
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import Action
from sabar.contracts.schemas import Schema
from sabar.contracts.tools import Offer
from sabar.contracts.transcript import HostedTool, ToolSpec
from sabar.engine.agent.fingerprints import digest_of, fingerprints
from sabar.engine.definition.bound_node import BoundNode

_LONGEST_NAME = 64
_LONGEST_PREFIX = 30
_LISTS_OF_A_NODE = 2
# The first `__` ends a node's part of a name, so that part holds none.
_PORTABLE_NAME = re.compile(r"(?!.*__)[A-Za-z_][A-Za-z0-9_-]*")
_PORTABLE_PREFIX = re.compile(rf"{_PORTABLE_NAME.pattern}(?<!_)")
_PORTABLE_REST = re.compile(r"[A-Za-z0-9_-]+")
_FORMS = ("format", "pattern", "minLength", "maxLength")

Listed = Mapping[str, tuple[Offer, ...]]
"""What the tool nodes that had to be asked have offered."""


@dataclass(frozen=True)
class Tool:
    """One thing that a model may call: a tool node, and one of its offers."""

    name: str
    bound: BoundNode
    block: ToolResource
    offer: Offer
    runs_separately: bool = False
    """Its provider could run it within a model call, but must not."""

    @cached_property
    def spec(self) -> ToolSpec:
        offer = self.offer
        parameters = (
            _without_string_formats(offer.parameters) if self.block.unmask else offer.parameters
        )
        return ToolSpec(name=self.name, description=offer.description, parameters=parameters)

    @cached_property
    def schema(self) -> Schema:
        try:
            return Schema(self.offer.parameters)
        except ValueError as error:
            raise SabarError("invalid_tool", f"This tool's parameters are {error}") from None

    @cached_property
    def hosted(self) -> HostedTool | None:
        """The tool as its provider runs it within a model call, or None if it must not.

        Sabar sees a hosted call only afterwards, too late to check rights or to ask for approval.
        """
        free = self.offer.approval == "never" and self.block.rights is None
        if not (isinstance(self.block, CalledTool) and free):
            return None
        hosted = None if self.runs_separately else self.block.hosted()
        return hosted and hosted.model_copy(update={"name": self.name})


def _without_string_formats(schema: Json) -> Json:
    """Drop a schema's rules on strings, which would stop a model from writing a mask's token."""
    if isinstance(schema, list):
        return [_without_string_formats(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    forms = {key for key in _FORMS if isinstance(schema.get(key), str | int)}
    return {key: _without_string_formats(each) for key, each in schema.items() if key not in forms}


def tool_name(node_id: str, within: str = "") -> str:
    """Name a tool for models: the same on each run, and distinct for each node and offer."""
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
    """Build the action that asks a tool node what it offers.

    Templated settings are left out, since no argument exists yet.
    """
    templates = bound.block.templates()
    settings = {key: value for key, value in bound.node.settings.items() if key not in templates}
    return Action(type=bound.node.type, settings=settings, lists=True)


class Toolbox:
    """The tools that are linked to one step."""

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
        self._known |= _separated([tool for tool in self._known.values() if tool.hosted])
        self._lists: LRUCache[tuple[str, str], dict[str, Tool]] = LRUCache(
            _LISTS_OF_A_NODE * len(self.to_list)
        )

    def tools(self, listed: Listed, *, screened: bool = False) -> Mapping[str, Tool]:
        """Return the tools by the name that the model knows.

        None is hosted in a `screened` pass, whose results must be screened first.
        """
        tools = self._known
        for node_id, offers in listed.items():
            tools = tools | self._listed(node_id, offers)
        if screened:
            tools = tools | {
                n: replace(t, runs_separately=True) for n, t in tools.items() if t.hosted
            }
        return tools

    def _listed(self, node_id: str, offers: tuple[Offer, ...]) -> dict[str, Tool]:
        """Keep the latest lists' tools, so that each move does not name and compile them again."""
        key = node_id, digest_of(fingerprints(offers))
        if key not in self._lists:
            self._lists[key] = _tools(self.to_list[node_id], offers)
        return self._lists[key]


def _separated(hosted: list[Tool]) -> dict[str, Tool]:
    """Mark the hosted tools that need a call of their own.

    A provider takes one tool of each kind, and one cap for the calls of them all.
    """
    kinds = [tool.hosted and tool.hosted.kind for tool in hosted]
    return {
        tool.name: replace(tool, runs_separately=True)
        for index, tool in enumerate(hosted)
        if kinds[index] in kinds[:index] or (len(hosted) > 1 and tool.block.max_calls is not None)
    }


def _tools(bound: BoundNode, offers: Iterable[Offer]) -> dict[str, Tool]:
    assert isinstance(bound.block, ToolResource)
    named = ((tool_name(bound.id, offer.name), offer) for offer in offers)
    return {name: Tool(name, bound, bound.block, offer) for name, offer in named}
