"""Count the work of checking a value against a JSON Schema, and stop it at a limit.

The library checks in one call that holds the GIL, and has no limit of its own. So each costly
subschema is put behind a keyword of ours, which counts, and lets other threads run.
"""

import re
from collections.abc import Hashable
from contextvars import ContextVar
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from pydantic_core import from_json, to_json

from sabar.contracts._schema_graph import APPLICATORS, REFERENCES, Node, Path, SchemaGraph, follow
from sabar.contracts.base import Json
from sabar.contracts.effort import Abandoned, expect

LEAST_STEPS = 500_000
STEPS_A_BYTE = 50
MOST_STEPS = 30_000_000
LONGEST_BACKTRACKED = 10_000

_COST, _UNIQUE, _ENUM = "sabar:cost", "sabar:uniqueItems", "sabar:enum"
_COSTLY = APPLICATORS | {"pattern", "multipleOf", _UNIQUE, _ENUM}
_MOVED = _COSTLY | {"minContains", "maxContains"}
_LONGEST_SCANNED_ENUM = 16
_ATOM = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]", re.DOTALL)
_LOOKS_AROUND = re.compile(r"\(\?<?[=!]")
_LEADING_LOOKS = re.compile(r"\^(?:\(\?[=!](?:[^()]|\((?:\?:)?+[^()?][^()]*+\))*+\))*+")
_SHORT_LOOK = re.compile(r"\(\?<?[=!][^()*+{]*+\)")
_GROUP = re.compile(r"\([^()]*+\)")


class OverLimit(Exception):
    """The check was stopped. The message says by which limit."""


class Meter:
    """The steps that checking one value may still take. A step is about a microsecond."""

    def __init__(self, value: Json) -> None:
        self._value = value
        self._left: float = LEAST_STEPS
        self._allowed = 0
        self._stop: BaseException | None = None

    def passes(self, validator: Any, value: Json) -> bool:
        token = _METER.set(self)
        try:
            fits: bool = validator.is_valid(value)
        finally:
            _METER.reset(token)
        # The library takes any error for a mismatch, and once stopped every subschema is one.
        if self._stop:
            raise self._stop
        return fits

    def spend(self, steps: float) -> None:
        if self._stop:
            raise ValueError
        self._left -= steps
        try:
            expect(steps)
            if self._left < 0:
                self._extend()
        except (Abandoned, OverLimit) as stop:
            self._stop = stop
            raise

    def refuse(self, reason: str) -> None:
        self._stop = self._stop or OverLimit(reason)
        raise self._stop

    def _extend(self) -> None:
        if not self._allowed:
            size = len(to_json(self._value))
            self._allowed = min(LEAST_STEPS + STEPS_A_BYTE * size, MOST_STEPS)
            self._left += self._allowed - LEAST_STEPS
        if self._left < 0:
            raise OverLimit(
                f"checking it takes more than the limit of {self._allowed:,} steps; "
                "simplify the schema, or send less at a time"
            )


_METER: ContextVar[Meter] = ContextVar("schema_meter")


class _Cost:
    def __init__(self, _: Node, rates: list[Any], __: object) -> None:
        self._base, self._each, self._character, self._backtracks, self._on_keys = rates

    def validate(self, instance: Json) -> None:
        meter, steps = _METER.get(), self._base
        if isinstance(instance, str):
            steps += len(instance) * self._character
            if self._backtracks:
                _charge_backtracking(meter, instance)
        elif isinstance(instance, list | dict):
            steps += len(instance) * self._each
            for key in instance if self._on_keys and isinstance(instance, dict) else ():
                _charge_backtracking(meter, key)
        meter.spend(steps)


def _charge_backtracking(meter: Meter, text: str) -> None:
    if len(text) > LONGEST_BACKTRACKED:
        meter.refuse(
            f"a text is over the limit of {LONGEST_BACKTRACKED:,} characters "
            "for a pattern that looks around or refers back"
        )
    meter.spend(len(text) ** 2 / 500)


class _Unique:
    """The library compares every pair of integers that round to the same double."""

    def __init__(self, *_: object) -> None:
        pass

    def validate(self, instance: Json) -> None:
        if isinstance(instance, list):
            meter = _METER.get()
            if len({_key(each, meter) for each in instance}) < len(instance):
                raise ValueError


class _Enum:
    """The library compares a list or an object with each option in turn."""

    def __init__(self, _: Node, options: str, __: object) -> None:
        self._keys = {_key(each, None) for each in from_json(options)}

    def validate(self, instance: Json) -> None:
        if _key(instance, _METER.get()) not in self._keys:
            raise ValueError


def _key(value: Json, meter: Meter | None) -> Hashable:
    """Equal for equal JSON. Numbers are spelled out, as anyone can make their hashes collide."""
    if meter:
        meter.spend(1)
    if isinstance(value, dict):
        return frozenset([(name, _key(each, meter)) for name, each in value.items()])
    if isinstance(value, list | tuple):
        return tuple([_key(each, meter) for each in value])
    if isinstance(value, float) and value.is_integer():
        value = int(Decimal(repr(value)))
    return value if isinstance(value, str) else repr(value).encode()


KEYWORDS: dict[str, Any] = {_COST: _Cost, _UNIQUE: _Unique, _ENUM: _Enum}


def copy_of(schema: Node) -> Node:
    """A copy in which no object is in two places, as YAML's aliases would have it."""
    copy: Node = from_json(to_json(schema))
    return copy


class MeteredSchema:
    """A copy of a schema that accepts the same values, for a validator that has `KEYWORDS`."""

    def __init__(self, schema: Node) -> None:
        self.root = copy_of(schema)
        graph = SchemaGraph(self.root)
        places = [place for place in graph.places.values() if not place.is_only_a_reference]
        for place in places:
            _replace_quadratic_keywords(place.node)
        costly = [each for each in places if (each.node.keys() & _COSTLY) - {"$ref"}]
        self._wrapped = {place.path for place in costly}
        for place in graph.places.values():
            for keyword in place.node.keys() & REFERENCES:
                resource, keys = graph.pointer(place, keyword)
                if resource and keys and follow(resource.node, keys) is not None:
                    address = place.node[keyword].partition("#")[0]
                    place.node[keyword] = address + self.fragment(keys, resource.path)
        for place in costly:
            node, rates = place.node, _rates(place.node)
            # Our keywords run last among their siblings, and `allOf` goes in order.
            moved = {keyword: node.pop(keyword) for keyword in node.keys() & _MOVED}
            node["allOf"] = [{_COST: rates}, moved]

    def fragment(self, keys: Path, start: Path = ()) -> str:
        """The pointer, in the copy, to what the keys lead to in the original."""
        pointer = "#"
        for index, key in enumerate(keys):
            if key in _MOVED and start + keys[:index] in self._wrapped:
                pointer += "/allOf/1"
            pointer += "/" + quote(key.replace("~", "~0").replace("/", "~1"), safe="$")
        return pointer


def _replace_quadratic_keywords(node: Node) -> None:
    for keyword in node.keys() & KEYWORDS:
        del node[keyword]
    if node.get("uniqueItems") is True:
        node[_UNIQUE] = node.pop("uniqueItems")
    options = node.get("enum")
    is_long = isinstance(options, list) and len(options) > _LONGEST_SCANNED_ENUM
    if is_long and not all(isinstance(each, str) for each in node["enum"]):
        node[_ENUM] = to_json(node.pop("enum")).decode()


def _rates(node: Node) -> list[Json]:
    """The steps for a value, for each of its items and characters, and where it may backtrack."""
    listed = (node[keyword] for keyword in node.keys() & {"allOf", "anyOf", "oneOf"})
    base = 1 + sum(len(each) for each in listed if isinstance(each, list)) / 10
    # The library has not checked a definition that nothing refers to.
    patterns = list(given) if isinstance(given := node.get("patternProperties"), dict) else []
    pattern = str(node.get("pattern", ""))
    return [
        base,
        (1 + len(patterns)) / 20,
        0.01 if pattern else 0,
        may_be_quadratic(pattern),
        any(map(may_be_quadratic, patterns)),
    ]


def may_be_quadratic(pattern: str) -> bool:
    """Only look-around and back-references take a pattern off the library's linear engine."""
    if "\\" not in pattern and "(?" not in pattern:
        return False
    if any(atom[1] in "123456789k" for atom in _ATOM.findall(pattern) if atom[0] == "\\"):
        return True
    shape = _ATOM.sub("a", pattern)
    if not _LOOKS_AROUND.search(shape):
        return False
    # Those at the very start are tried once, and short ones cost little each time.
    if not (leading := _LEADING_LOOKS.match(shape)):
        return True
    rest = _SHORT_LOOK.sub("", shape[leading.end() :])
    return bool(_LOOKS_AROUND.search(rest)) or "|" in _GROUP.sub("", _GROUP.sub("", rest))
