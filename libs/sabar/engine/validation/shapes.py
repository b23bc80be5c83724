"""Infer, before a run, the JSON Schemas of the values that placeholders read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from itertools import islice

from sabar.blocks.base import AgentBlock, InlineBlock
from sabar.blocks.control import TimerBlock
from sabar.blocks.values import ValueBlock
from sabar.contracts.base import Json
from sabar.contracts.transcript import Usage
from sabar.engine.definition.bound_node import BoundNode
from sabar.engine.definition.plan import Plan
from sabar.engine.definition.source import Path
from sabar.engine.expressions.placeholders import dig, has_placeholder

_OPENING = ("patternProperties", "additionalProperties", "unevaluatedProperties", "then", "else")
# Past this a value counts as having any shape, since each placeholder searches them all.
_MOST_ALTERNATIVES = 50
_FAILURE = {"properties": {"error": True}}
NO_JSON: Json = {"type": "null"}
"""The shape of an answer that has no `parsed`."""
USAGE: Json = {"properties": dict.fromkeys(Usage.model_fields, True)}


@dataclass(frozen=True)
class Gap:
    """Where a path leaves every shape that its value may have."""

    key: str
    fields: list[str]
    """What is there instead."""
    in_list: bool


def gap_in(schemas: list[Json], path: Path) -> Gap | None:
    """Find where a path leaves these JSON Schemas. None if one of them has it, or may."""
    level = [(schema, schema) for schema in schemas]
    for key in path:
        shapes = list(_alternatives(level))
        if not shapes or any(_is_open(shape) and key not in _fields(shape) for shape, _ in shapes):
            return None
        level = [(inner, root) for shape, root in shapes for inner in _inside(shape, key)]
        if not level:
            fields = {name: None for shape, _ in shapes for name in _fields(shape)}
            return Gap(key, list(fields), any(_is_list(shape) for shape, _ in shapes))
    return None


def declared_keys(schemas: list[Json], path: Path) -> set[str]:
    """The keys of a path that one of these schemas names as a field."""
    level, declared = [(schema, schema) for schema in schemas], set()
    for key in path:
        shapes = list(_alternatives(level))
        declared |= {key for shape, _ in shapes if key in _fields(shape)}
        level = [(inner, root) for shape, root in shapes for inner in _inside(shape, key)]
    return declared


def _alternatives(level: list[tuple[Json, Json]]) -> Iterator[tuple[Json, Json]]:
    """Each schema with its root, and all that it is made of."""
    pending, seen = level[::-1], set()
    while pending:
        schema, root = pending.pop()
        if id(schema) in seen:
            continue
        seen.add(id(schema))
        if len(seen) + len(pending) > _MOST_ALTERNATIVES:
            yield {}, root
            return
        if not isinstance(schema, dict):
            yield {}, root
            continue
        lists = (schema.get(name) for name in ("allOf", "anyOf", "oneOf"))
        found = (part for each in lists if isinstance(each, list) for part in each)
        parts = list(islice(found, _MOST_ALTERNATIVES))
        if isinstance(target := schema.get("$ref"), str):
            is_pointer = target == "#" or target.startswith("#/")
            parts.append(dig(root, tuple(target.split("/")[1:])) if is_pointer else True)
        pending += ((part, root) for part in reversed(parts))
        if not parts or "properties" in schema or "items" in schema:
            yield schema, root


def _fields(schema: Json) -> dict[str, Json]:
    fields = schema.get("properties")
    return fields if isinstance(fields, dict) else {}


def _types(schema: Json) -> list[Json]:
    named = schema.get("type", [])
    return named if isinstance(named, list) else [named]


def _is_list(schema: Json) -> bool:
    return "array" in _types(schema) or "items" in schema


def _is_open(schema: Json) -> bool:
    """True if a value may have fields that its schema does not name.

    A model writes only the fields that a schema names, unless the schema invites more.
    """
    if any(schema.get(name, False) is not False for name in _OPENING):
        return True
    may_be_map = "object" in _types(schema) or not (_types(schema) or _is_list(schema))
    return may_be_map and not _fields(schema)


def _inside(schema: Json, key: str) -> Iterator[Json]:
    if key in _fields(schema):
        yield _fields(schema)[key]
    if _is_list(schema) and key.isdecimal():
        yield True if "prefixItems" in schema else schema.get("items", True)


def _shape_of(value: Json) -> Json:
    """The schema of a setting's value, whose placeholders may give anything."""
    if isinstance(value, dict):
        fields = {key: _shape_of(item) for key, item in value.items()}
        return {"properties": fields, "additionalProperties": any(map(has_placeholder, value))}
    return True


class Shapes:
    """The JSON Schemas that a workflow's values fit. `True` stands for a value of any shape."""

    def __init__(self, plan: Plan, readable: Mapping[str, Set[str]]) -> None:
        self._plan, self._readable = plan, readable
        self._parsed: dict[str, list[Json]] = {}
        self._previous: dict[str, list[str]] = {}
        self.setters: defaultdict[str, dict[str, Json]] = defaultdict(dict)
        """By state name: the nodes that write it, with the shape that each gives it."""
        self.sets_any_state = False
        for bound in plan.nodes.values():
            block = bound.block
            if not _is_built_in(bound):
                self.sets_any_state |= isinstance(block, InlineBlock | AgentBlock)
            elif not (isinstance(block, ValueBlock) and block.sets_state):
                continue
            elif not isinstance(values := block.written(), dict):
                self.sets_any_state = True
            else:
                self.sets_any_state |= any(map(has_placeholder, values))
                for name, value in values.items():
                    self.setters[name][bound.id] = _shape_of(value)

    def may_precede(self, setter: str, reader: str) -> bool:
        """True if `setter` may write the state before `reader` reads it.

        State outlasts a split or a loop, so a write inside one counts from its start.
        """
        layout = self._plan.layout
        if reader not in layout.ranks:
            return True
        return any(
            each in self._readable[reader] or each == reader != setter
            for each in (setter, *layout.around(setter))
        )

    def parsed(self, node_id: str) -> list[Json]:
        if node_id not in self._parsed:
            self._parsed[node_id] = self._outputs(node_id)
        return self._parsed[node_id]

    def _outputs(self, node_id: str) -> list[Json]:
        bound = self._plan.nodes.get(node_id)
        if not (bound and _is_built_in(bound)):
            return [True]
        own: Json = True
        if isinstance(bound.block, AgentBlock):
            answer = self._plan.resources(node_id).answer
            own = answer.written if answer else NO_JSON
        elif isinstance(bound.block, ValueBlock):
            own = _shape_of(bound.block.written())
        return [own] if bound.node.on_error == "fail" else [own, _FAILURE]

    def previous(self, node_id: str) -> list[str]:
        """The nodes whose output may be `last_output` here. Empty if that is not known."""
        if node_id not in self._previous:
            self._previous[node_id] = self._walked_back(node_id)
        return self._previous[node_id]

    def _walked_back(self, node_id: str) -> list[str]:
        layout = self._plan.layout
        found: list[str] = []
        pending, seen = [node_id], {node_id}
        while pending:
            current = pending.pop()
            # A loop's condition also follows the end of its body.
            if layout.exits.get(current):
                return []
            for source in {id_: None for id_, _ in layout.sources.get(current, ())}:
                if source not in seen:
                    seen.add(source)
                    (pending if _passes_on(self._plan.nodes[source]) else found).append(source)
        return found


def _is_built_in(bound: BoundNode) -> bool:
    """True for Sabar's own blocks. A plug-in's may give any output and write any state."""
    return type(bound.block).__module__.startswith("sabar.")


def _passes_on(bound: BoundNode) -> bool:
    block = bound.block
    steers = isinstance(block, InlineBlock | TimerBlock) and block.only_steers()
    return steers and bound.node.on_error == "fail" and _is_built_in(bound)
