"""Describe a fact by what it adds to the values of earlier facts, in the nodes of `nodes.py`."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from pydantic_core import from_json, to_json

from sabar.contracts.base import Json
from sabar.contracts.effort import expect
from sabar.contracts.facts import Fact, StepFact
from sabar.engine.machine.sizes import rough_size
from sabar.runtime.security.decision_links import without_decision_tokens
from sabar.runtime.storage.blobs import INLINE_BYTES
from sabar.runtime.storage.commits import overlaps
from sabar.runtime.storage.commits.nodes import SHARED, Kept, KeptValues, Node, part_of, stable_json
from sabar.runtime.storage.commits.overlaps import Overlap, is_same
from sabar.runtime.storage.database import Document

_LARGE = 512
"""A smaller value is cheaper to repeat than to refer to."""
_FEW = 32
"""More new items or entries than this are stored as they are, without a look inside each."""
_DEEPEST = 12
"""Nodes nest three times as deep as their value, and the JSON parser stops at 200 levels."""
_SEARCHES = 96
"""For one fact, so that the cost of sharing stays a multiple of that of storing."""
_CANDIDATES = 6
_SEAM = 512
"""More than a decision token can span, however it is wrapped."""
_BYTES_A_MICROSECOND = 20
_KEPT_VALUES = 256
_KEPT_BYTES = 96 * 1024 * 1024


@dataclass
class Described:
    """A fact as it is stored."""

    document: Document
    stored: list[tuple[Json, bytes]] = field(default_factory=list)
    """The values that go to `SharedValues`, each with its JSON."""


def describe(fact: Fact, kept: KeptValues) -> tuple[Described, KeptValues]:
    """Describe a fact, and give the values that are kept after it."""
    tree = fact.model_dump(mode="json")
    size = rough_size(tree, INLINE_BYTES)
    expect(size / _BYTES_A_MICROSECOND)
    if size < 2 * _LARGE:
        return Described(from_json(without_decision_tokens(to_json(tree)))), kept
    place = _number(0, fact.step.partition("[")[0] if isinstance(fact, StepFact) else "")
    writer = _Writer(kept)
    node = writer.node(tree, place, 0)
    expect()
    new = b" ".join(writer.new)
    if without_decision_tokens(new) != new:
        # Blanked first, so that no node can rebuild a token from pieces.
        writer = _Writer(kept)
        node = writer.node(from_json(without_decision_tokens(to_json(tree))), place, 0)
    document: Document = {"kind": SHARED, "fact": node}
    if dropped := writer.drop_oldest():
        document["drop"] = dropped
    return Described(document, writer.stored), writer.kept


def _number(parent: int, key: str) -> int:
    """Number a value by its place, so that each iteration's replaces the one before."""
    return zlib.crc32(f"/{key}".encode(), parent)


def _is_large(value: Json) -> bool:
    return isinstance(value, str | list | dict) and rough_size(value, _LARGE) >= _LARGE


def _listed(value: Json) -> list[Json]:
    return list(value.items()) if isinstance(value, dict) else value


def _joined(parts: list[Node]) -> Node:
    return parts[0] if len(parts) == 1 else ["join", *parts]


class _Writer:
    """Writes the nodes of one fact, in the order in which a `Builder` reads them."""

    def __init__(self, kept: KeptValues) -> None:
        self.kept = dict(kept)
        """The most recently used last."""
        self.stored: list[tuple[Json, bytes]] = []
        self.new: list[bytes] = []
        """The JSON of all that the log did not hold yet, with the text around each seam."""
        self._searches = _SEARCHES

    def drop_oldest(self) -> list[int]:
        dropped, size = [], sum(each.size for each in self.kept.values())
        while size > _KEPT_BYTES or len(self.kept) > _KEPT_VALUES:
            dropped.append(next(iter(self.kept)))
            size -= self.kept.pop(dropped[-1]).size
        return dropped

    def node(self, value: Json, number: int, depth: int, json_at: int | None = None) -> Node:
        """With `json_at`, the text that is kept under that number may be the value's JSON."""
        if depth < 2 and isinstance(value, dict) and 0 < len(value) <= _FEW:
            return _joined(self._members(value, number, depth))  # A fact, or one of its fields.
        if self._searches <= 0 or not _is_large(value):
            return self._literal(value)
        self._searches -= 1
        expect()
        for other, kept in reversed(self.kept.items()):
            if is_same(value, kept.value):
                return ["kept", self._used(other)]
        if isinstance(value, str):
            node, size = _joined(self._text(value, 0, len(value), number)), len(value)
        else:
            content = to_json(value)
            size = len(content)
            if json_at is not None and self._is_json_of(json_at, content):
                node = ["parsed", json_at]
                self.new.append(content)
            else:
                node = _joined(self._collection(value, number, depth))
        self.kept.pop(number, None)
        self.kept[number] = Kept(value, size)
        return ["keep", number, size, node]

    def _used(self, number: int) -> int:
        self.kept[number] = self.kept.pop(number)
        return number

    def _literal(self, value: Json) -> Node:
        expect()
        content = to_json(value)
        self.new.append(content)
        if len(content) <= INLINE_BYTES:
            return ["is", value]
        self.stored.append((value, content))
        return ["stored", len(self.stored) - 1]

    def _is_json_of(self, number: int, content: bytes) -> bool:
        with suppress(ValueError, TypeError):
            expect()
            parsed = from_json(self.kept[number].value)
            expect()
            return to_json(parsed) == content
        return False

    def _candidates(self, number: int, *kinds: type) -> Iterator[tuple[int, Json]]:
        """The likeliest sources: the value that was in this place, the latest and the largest."""
        if number in self.kept and isinstance(self.kept[number].value, kinds):
            yield number, self.kept[number].value
        others = [n for n, each in reversed(self.kept.items()) if isinstance(each.value, kinds)]
        others = [other for other in others if other != number]
        largest = sorted(others, key=lambda other: -self.kept[other].size)
        for other in dict.fromkeys(others[:_CANDIDATES] + largest[: _CANDIDATES // 2]):
            yield other, self.kept[other].value

    def _text(self, text: str, start: int, end: int, number: int) -> list[Node]:
        """Describe a stretch of a text, around its longest overlap with a kept value."""
        if start == end:
            return []
        stretch = text[start:end]
        if len(stretch) < _LARGE or self._searches <= 0:
            return [self._literal(stretch)]
        self._searches -= 1
        found, kind, source = self._longest_overlap(stretch, number)
        # Cutting a few lines out of a large text would keep other runs from sharing it.
        if found.length < max(_LARGE // 2, len(stretch) // 64):
            return [self._literal(stretch)]
        first, last = start + found.start, start + found.start + found.length
        self.new += (to_json(text[max(at - _SEAM, 0) : at + _SEAM]) for at in (first, last))
        return [
            *self._text(text, start, first, number),
            [kind, self._used(source), found.source, found.source + found.length],
            *self._text(text, last, end, number),
        ]

    def _longest_overlap(self, text: str, number: int) -> tuple[Overlap, str, int]:
        best = Overlap(0, 0, 0), "part", 0
        for kind, source, old in self._texts(text, number):
            if (found := overlaps.in_text(text, old)).length > best[0].length:
                best = found, kind, source
            if best[0].length > len(text) // 2:
                break
        return best

    def _texts(self, text: str, number: int) -> Iterator[tuple[str, int, str]]:
        """Kept texts, and then the JSON of the kept values that could be much of this text."""
        for source, old in self._candidates(number, str):
            if len(old) <= 1000 * len(text):
                yield "part", source, old
        if '"' in text or "[" in text:
            for source, value in self._candidates(number, str, list, dict):
                if len(text) // 8 <= self.kept[source].size <= 2 * len(text):
                    yield "json", source, stable_json(value)

    def _collection(self, value: Json, number: int, depth: int) -> list[Node]:
        """Describe a list or a map, around the members that it shares with a kept one."""
        if depth >= _DEEPEST:
            return [self._literal(value)]
        members, source, covered = _listed(value), 0, 0
        shared: list[Overlap] = []
        for other, old in self._candidates(number, type(value)) if len(value) > _FEW else ():
            found = overlaps.in_items(members, _listed(old))
            if (length := sum(each.length for each in found)) > covered:
                shared, source, covered = found, other, length
            if covered > len(value) // 2:
                break
        if covered < len(value) // 64:
            shared = []
        return self._around(value, shared, source, number, depth)

    def _around(
        self, value: Json, shared: list[Overlap], source: int, number: int, depth: int
    ) -> list[Node]:
        parts: list[Node] = []
        base, done = self.kept.get(source), 0
        for each in (*shared, Overlap(0, len(value), 0)):
            parts += self._members(part_of(value, done, each.start), number, depth)
            done = each.start + each.length
            if each.length and self.kept.get(source) is not base:  # A member took its number.
                parts.append(self._literal(part_of(value, each.start, done)))
            elif each.length:
                parts.append(["part", self._used(source), each.source, each.source + each.length])
        return parts

    def _members(self, value: Json, number: int, depth: int) -> list[Node]:
        """Describe the large members of a list or a map one by one, and the rest as it is."""
        if len(value) > _FEW:
            return [self._literal(value)]
        parts: list[Node] = []
        done, new_raw = 0, None
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        for index, (key, member) in enumerate(pairs):
            if not _is_large(member):
                continue
            if done < index:
                parts.append(self._literal(part_of(value, done, index)))
            place, before = _number(number, str(key)), len(self.new)
            node = self.node(member, place, depth + 1, new_raw if key == "parsed" else None)
            parts.append(["entry", key, node] if isinstance(key, str) else ["item", node])
            self.new.append(to_json(key))
            # An output's `parsed` is read from its `raw`, unless that was itself made of old parts.
            if key == "raw" and node[0] == "keep":
                written = sum(map(len, islice(self.new, before, None)))
                new_raw = place if written > node[2] // 2 + 4 * _SEAM else None
            done = index + 1
        if done < len(value):
            parts.append(self._literal(part_of(value, done, len(value))))
        return parts
