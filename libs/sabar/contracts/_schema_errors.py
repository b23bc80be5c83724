"""Find the places where a value breaks a JSON Schema.

The library's own report lists every error of every branch before it gives the first, which is
exponential for a recursive `oneOf`. This asks it only for verdicts, and for the words of one rule.
"""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any

import jsonschema_rs
from pydantic_core import to_json

from sabar.contracts._schema_graph import REFERENCES, Node, SchemaGraph
from sabar.contracts._schema_meter import LONGEST_BACKTRACKED, OverLimit, may_be_quadratic
from sabar.contracts.base import Json
from sabar.contracts.effort import expect

UNIQUE: Node = {"uniqueItems": True}
_MOST_REPORTED = 5
_LONGEST_REPORT = 300
_LONGEST_QUOTED = 2000
_RULES = (
    *("type", "const", "enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minLength", "maxLength", "format", "contentEncoding"),
    *("contentMediaType", "minItems", "maxItems", "minProperties", "maxProperties"),
)


@dataclass(frozen=True, slots=True)
class Error:
    rule: Node
    """A small schema that the value breaks in the same way, so that the library can word it."""
    value: Json
    path: tuple[str | int, ...] = ()
    dialect: str = ""

    @property
    def rules_out_branch(self) -> bool:
        """The value is of another type than a branch is for, or has another tag."""
        is_tag = "const" in self.rule or "enum" in self.rule
        return (is_tag and len(self.path) <= 1) or ("type" in self.rule and not self.path)

    def __str__(self) -> str:
        message, place = _worded(self), ".".join(map(str, self.path))
        return f"{place}: {message}" if place else message


_Search = Generator[tuple[Json, Json], list[Error], list[Error]]
"""Asks for the errors of a value under a subschema, and returns its own."""


class ErrorFinder:
    def __init__(self, graph: SchemaGraph, fits: Callable[[Node, Json], bool]) -> None:
        self._graph = graph
        self._node_fits = fits
        self._known: dict[tuple[int, int], tuple[Json, list[Error]]] = {}

    def errors(self, value: Json) -> list[Error]:
        """The first few errors of a value that does not fit. It keeps its own stack, for depth."""
        stack: list[tuple[tuple[int, int], Json, _Search]] = []
        asked: tuple[Json, Json] | None = self._graph.root, value
        answer: Any = None
        while asked or stack:
            if asked and (key := (id(asked[0]), id(asked[1]))) in self._known:
                answer = self._known[key][1]
            elif asked:
                # With the value, whose id must not be reused. Empty meanwhile, which ends a cycle.
                self._known[key] = asked[1], []
                stack.append((key, asked[1], self._search(*asked)))
                answer = None
            try:
                asked = stack[-1][2].send(answer)
            except StopIteration as end:
                (key, checked, _), answer, asked = stack.pop(), end.value, None
                self._known[key] = checked, answer
        errors: list[Error] = answer
        return errors

    def _fits(self, schema: Json, value: Json) -> bool:
        expect()
        return self._node_fits(schema, value) if isinstance(schema, dict) else schema is not False

    def _search(self, node: Json, value: Json) -> _Search:
        if not isinstance(node, dict):
            return [Error({"allOf": [False]}, value)]
        place = self._graph.places[id(node)]
        own = place.in_force
        found: list[Error] = []
        try:
            found += islice(self._broken_rules(own, value, place.dialect), _MOST_REPORTED)
            for key, schema, part in self._parts(node, own, value):
                if len(found) >= _MOST_REPORTED:
                    break
                if not self._fits(schema, part):
                    below = yield schema, part
                    found += (replace(each, path=(*key, *each.path)) for each in below)
            for keyword in ("anyOf", "oneOf"):
                if keyword in own:
                    found += yield from self._union(keyword, own[keyword], value)
            if not found:
                found += yield from self._unevaluated(node, own, value)
        except OverLimit:
            pass
        unique = {(each.path, repr(each.rule)): each for each in found}
        return list(unique.values())[:_MOST_REPORTED] or [Error({}, value)]

    def _broken_rules(self, node: Node, value: Json, dialect: str) -> Iterator[Error]:
        for rule in (_rule(node, keyword, dialect) for keyword in _RULES if keyword in node):
            if rule and not _validator(to_json(rule), dialect).is_valid(value):
                yield Error(rule, value, dialect=dialect)
        if "pattern" in node and isinstance(value, str) and not _matches(node["pattern"], value):
            yield Error({"pattern": node["pattern"]}, value)
        if "not" in node and self._fits(node["not"], value):
            yield Error({"not": node["not"]}, value)
        if isinstance(value, dict):
            yield from _missing_and_unexpected(node, value)
        elif isinstance(value, list):
            if node.get("uniqueItems") and not self._fits(UNIQUE, value):
                yield Error(UNIQUE, value)
            if "contains" in node:
                count = sum(self._fits(node["contains"], each) for each in value)
                if not node.get("minContains", 1) <= count <= node.get("maxContains", count):
                    yield Error({"contains": False}, value)

    def _parts(self, node: Node, own: Node, value: Json) -> Iterator[tuple[Any, Json, Json]]:
        """Each subschema that must hold, with the part of the value and the way to that part."""
        if isinstance(value, dict):
            named = own.get("properties", {})
            # Tags first, so that other errors cannot crowd out the one that rules a branch out.
            for name in sorted(
                named.keys() & value.keys(), key=lambda n: (not _is_tag(named[n]), n)
            ):
                yield (name,), named[name], value[name]
            for name, item in value.items():
                matched = _matching(own, name)
                yield from (((name,), each, item) for each in matched)
                if not (matched or name in named) and own.get("additionalProperties"):
                    yield (name,), own["additionalProperties"], item
                if "propertyNames" in own:
                    yield (), own["propertyNames"], name
        elif isinstance(value, list):
            first, rest = own.get("prefixItems", []), own.get("items", True)
            if isinstance(rest, list):
                first, rest = rest, own.get("additionalItems", True)
            for index, item in enumerate(value[: len(first)] if rest is True else value):
                yield (index,), first[index] if index < len(first) else rest, item
        yield from (((), each, value) for each in self._in_place(node, own, value))

    def _in_place(self, node: Node, own: Node, value: Json) -> Iterator[Json]:
        for keyword in own.keys() & REFERENCES:
            yield self._graph.target(self._graph.places[id(node)], keyword)
        yield from own.get("allOf", ())
        if "if" in own:
            yield own.get("then" if self._fits(own["if"], value) else "else")
        if isinstance(value, dict):
            dependent = own.get("dependencies", {}) | own.get("dependentSchemas", {})
            yield from (each for name, each in dependent.items() if name in value)

    def _union(self, keyword: str, branches: list[Json], value: Json) -> _Search:
        """Report on the branch that the value was meant for, if one stands out."""
        if passed := sum(self._fits(each, value) for each in branches):
            return (
                [Error({keyword: [True, True]}, value)] if keyword == "oneOf" and passed > 1 else []
            )
        reports: list[list[Error]] = []
        for branch in branches:
            reports.append((yield branch, value))
        reasons = [[each for each in report if each.rules_out_branch] for report in reports]
        likely = [
            report for report, ruled in zip(reports, reasons, strict=True) if report and not ruled
        ]
        deepest = max(likely, key=lambda report: max(len(each.path) for each in report), default=[])
        if len(likely) == 1 or any(each.path for each in deepest):
            return deepest
        tags = {each.path: each for ruled in reasons for each in ruled if each.path}
        if len(tags) == 1 and not likely:
            [tag] = tags.values()
            return [Error({keyword: [False]}, tag.value, tag.path)]
        return [Error({keyword: [False]}, value)]

    def _unevaluated(self, node: Node, own: Node, value: Json) -> _Search:
        rest = own.get("unevaluatedProperties", True)
        if rest is True or not isinstance(value, dict):
            return []
        left, nodes, seen = dict(value), [node], {id(node)}
        for whole in nodes:
            each = self._graph.places[id(whole)].in_force
            named = each.get("properties", {})
            left = {k: v for k, v in left.items() if not (k in named or _matching(each, k))}
            branches = (*each.get("anyOf", ()), *each.get("oneOf", ()), each.get("if"))
            for other in (*self._in_place(whole, each, value), *branches):
                if isinstance(other, dict) and id(other) not in seen and self._fits(other, value):
                    seen.add(id(other))
                    nodes.append(other)
        if rest is False:
            return [_unexpected("unevaluatedProperties", list(left))] if left else []
        for name, item in left.items():
            if not self._fits(rest, item):
                below = yield rest, item
                return [replace(each, path=(name, *each.path)) for each in below]
        return []


def _is_tag(schema: Json) -> bool:
    return isinstance(schema, dict) and ("const" in schema or "enum" in schema)


def _rule(node: Node, keyword: str, dialect: str) -> Node:
    """One keyword as a schema. In draft 4, a bound and whether it is exclusive go together."""
    if "draft-04" not in dialect or not keyword.endswith("imum"):
        return {keyword: node[keyword]}
    if keyword.startswith("exclusive"):
        return {}
    exclusive = f"exclusive{keyword.capitalize()}"
    return {keyword: node[keyword], exclusive: node.get(exclusive, False)}


def _missing_and_unexpected(node: Node, value: dict[str, Json]) -> Iterator[Error]:
    dependent = node.get("dependencies", {}) | node.get("dependentRequired", {})
    lists = (node.get("required"), *(each for name, each in dependent.items() if name in value))
    for names in lists:
        if isinstance(names, list):
            yield from (Error({"required": [name]}, {}) for name in names if name not in value)
    if node.get("additionalProperties") is False:
        named = node.get("properties", {})
        if extra := [name for name in value if not (name in named or _matching(node, name))]:
            yield _unexpected("additionalProperties", extra)


def _unexpected(keyword: str, names: list[str]) -> Error:
    return Error({"properties": {}, keyword: False}, dict.fromkeys(names[:100]))


def _matching(node: Node, name: str) -> list[Json]:
    expect()
    patterns = node.get("patternProperties", {}).items()
    return [schema for pattern, schema in patterns if _matches(pattern, name)]


def _matches(pattern: str, text: str) -> bool:
    if len(text) > LONGEST_BACKTRACKED and may_be_quadratic(pattern):
        raise OverLimit
    matches: bool = _validator(to_json({"pattern": pattern}), "").is_valid(text)
    return matches


@lru_cache(maxsize=64)
def _validator(rule: bytes, dialect: str, mask: str | None = None) -> Any:
    text = rule.decode()
    if dialect:
        text = f'{{"$schema":{to_json(dialect).decode()},{text[1:]}'
    return jsonschema_rs.validator_for(text, mask=mask, offline=True)


def _worded(error: Error) -> str:
    rule, value = error.rule, error.value
    quoted = to_json(value).decode()
    is_large = isinstance(value, list | dict) and len(quoted) > _LONGEST_QUOTED
    text = "…" + quoted[-_LONGEST_REPORT:] if len(quoted) > _LONGEST_REPORT else quoted
    if "pattern" in rule:
        # The pattern is a hint: a model needs it, and a screen leaves it out.
        pattern = rule["pattern"][:_LONGEST_REPORT]
        return f"{text} is not written in the form that it must have (`/{pattern}/`)"
    if "not" in rule:
        said = to_json(rule["not"]).decode()[:_LONGEST_REPORT]
        return f"{said} is not allowed for {text}"
    mask = None
    if is_large and rule.keys().isdisjoint({"properties", "required"}):
        # The library would copy all of it, at thirty times its size.
        value = dict.fromkeys(value) if isinstance(value, dict) else [None] * len(value)
        mask = text
    for found in _validator(to_json(rule), error.dialect, mask).iter_errors(value):
        message: str = found.message
        # The message opens with the value, which may be long, and ends with the rule.
        return "…" + message[-_LONGEST_REPORT:] if len(message) > _LONGEST_REPORT else message
    return f"{text} does not fit the schema"
