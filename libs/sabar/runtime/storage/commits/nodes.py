"""The stored form of a fact that shares values with earlier facts of its log.

Such a fact is stored as `{"kind": "shared", "fact": NODE}`. A node is a list that says how to build
a JSON value. A log's readers keep some of the values that they build, by number, for later nodes:

    ["is", value]                  the value itself
    ["stored", n]                  the fact's nth entry of `stored`, an id in `SharedValues`
    ["keep", number, size, node]   the node's value, which is now kept under that number
    ["kept", number]               a kept value
    ["part", number, start, end]   some characters, items or entries of a kept value
    ["json", number, start, end]   some characters of a kept value's JSON
    ["parsed", number]             the value of which a kept text is the JSON
    ["item", node]                 a list of one item
    ["entry", key, node]           a map of one entry
    ["join", node, ...]            texts, lists or maps, end to end

The fact's `drop` then lists the numbers to forget. So the writer alone decides what is kept.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

from pydantic_core import from_json

from sabar.contracts.base import Json
from sabar.contracts.failures import TooNew

SHARED = "shared"
Node = list[Any]


class Kept(NamedTuple):
    value: Json
    size: int
    """Roughly that of its JSON."""


KeptValues = Mapping[int, Kept]


class NotKept(Exception):
    """A node refers to a value from a commit that this reader has not read."""


def stable_json(value: Json) -> str:
    """A value's JSON, as no upgrade of pydantic can change it. Stored offsets depend on that."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def part_of(value: Json, start: int, end: int) -> Json:
    if (start, end) == (0, len(value)):
        return value
    return dict(islice(value.items(), start, end)) if isinstance(value, dict) else value[start:end]


@dataclass
class Builder:
    """Builds the values of one fact's nodes, and brings `kept` up to date."""

    kept: dict[int, Kept]
    stored: Sequence[Json]
    built: int = 0
    """The size of the values that it has kept."""

    def fact(self, shared: Mapping[str, Any]) -> Json:
        value = self._value(shared["fact"])
        for number in shared.get("drop", ()):
            self.kept.pop(number, None)
        return value

    def _value(self, node: Node) -> Json:
        match node:
            case ["is", value]:
                return value
            case ["stored", index]:
                return self.stored[index]
            case ["keep", number, size, inner]:
                self.kept[number] = kept = Kept(self._value(inner), size)
                self.built += size
                return kept.value
            case ["item", inner]:
                return [self._value(inner)]
            case ["entry", key, inner]:
                return {key: self._value(inner)}
            case ["join", *parts]:
                return _joined([self._value(part) for part in parts])
            case _:
                return self._from_kept(node)

    def _from_kept(self, node: Node) -> Json:
        match node:
            case ["kept", number]:
                return self._kept(number)
            case ["part", number, start, end]:
                return part_of(self._kept(number), start, end)
            case ["json", number, start, end]:
                return stable_json(self._kept(number))[start:end]
            case ["parsed", number]:
                return from_json(self._kept(number))
            case _:
                raise TooNew.in_field("fact")

    def _kept(self, number: int) -> Json:
        if number not in self.kept:
            raise NotKept
        return self.kept[number].value


def _joined(parts: list[Json]) -> Json:
    if isinstance(parts[0], str):
        return "".join(parts)
    if isinstance(parts[0], list):
        return list(chain.from_iterable(parts))
    whole: dict[str, Json] = {}
    for part in parts:
        whole |= part
    return whole
