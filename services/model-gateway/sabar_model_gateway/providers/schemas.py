"""Tool schemas as providers take them.

A schema here only guides the model, and may be looser than the user's: the engine checks the
arguments against the original.
"""

from collections.abc import Callable, Iterator
from itertools import count
from urllib.parse import unquote

from pydantic_core import to_json

from sabar.contracts.base import Json
from sabar_model_gateway.providers import json_fields

Schema = dict[str, Json]

_BRANCHES = ("anyOf", "oneOf", "allOf")
_NAMED = ("properties", "$defs", "definitions")
_NOT_AT_THE_ROOT = frozenset({*_BRANCHES, "$schema", "$ref", "enum", "const", "not"})
_MAX_INLINED = 200

# Well inside what OpenAI documents: a schema wrongly called strict fails the whole request.
_STRICT_KEYWORDS = frozenset(
    {"type", "title", "description", "enum", "const", "anyOf", "$ref", "$defs", "items"}
    | {"properties", "required", "additionalProperties", "minItems", "maxItems"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
)
_STRICT_DEPTH = 5
_STRICT_BYTES = 15_000
_STRICT_ENUM_VALUES = 500


def portable(schema: Schema) -> Schema:
    """Give a schema the plain object at its root, and the arrays' `items`, that OpenAI needs."""
    root = target(schema, schema) | schema
    properties: Schema = {}
    for keyword in _BRANCHES:
        for branch in json_fields.mappings(root.get(keyword)):
            properties |= json_fields.mapping((target(branch, schema) | branch).get("properties"))
    properties |= json_fields.mapping(root.get("properties"))
    root = {key: value for key, value in root.items() if key not in _NOT_AT_THE_ROOT}
    return _with_items(root | {"type": "object", "properties": properties})


def is_plain(schema: Schema) -> bool:
    """Whether the root is one object, so that `portable` keeps its shape."""
    return schema.get("type") == "object" and not schema.keys() & {*_BRANCHES, "$ref"}


def inlined(schema: Schema) -> Schema:
    """Expand `$ref`, `const`, `oneOf` and `allOf`, which some servers drop."""
    return spelled_out(schema, portable(schema))


def spelled_out(schema: Schema, root: Schema | None = None) -> Schema:
    used = count()

    def inline(node: Schema, within: tuple[Json, ...] = ()) -> Schema:
        node = dict(node)
        if len(wrapped := json_fields.mappings(node.get("allOf"))) == 1:
            node = wrapped[0] | {key: value for key, value in node.items() if key != "allOf"}
        if "$ref" in node:
            meant, reference = target(node, schema), node.pop("$ref")
            # References can form a cycle, or double the schema at each level.
            if reference not in within and next(used) < _MAX_INLINED:
                return inline(meant | node, (*within, reference))
            node = {key: meant[key] for key in ("type", "description") if key in meant} | node
        if "const" in node:
            node["enum"] = [node.pop("const")]
        if "oneOf" in node:
            node.setdefault("anyOf", node.pop("oneOf"))
        for keyword in ("$schema", "$defs", "definitions"):
            node.pop(keyword, None)
        return _map_children(node, lambda child: inline(child, within))

    return inline(root or schema)


def is_strict(schema: Schema) -> bool:
    """Whether OpenAI's strict mode takes this portable schema as it is."""
    values = 0
    for node, depth in walk(schema):
        if depth > _STRICT_DEPTH or not _fits_strict(node, schema):
            return False
        values += len(node.get("enum", ()))
    return values <= _STRICT_ENUM_VALUES and len(to_json(schema)) <= _STRICT_BYTES


def _fits_strict(node: Schema, root: Schema) -> bool:
    if not node.keys() <= _STRICT_KEYWORDS or isinstance(node.get("items"), list):
        return False
    if "$ref" in node:
        names = (f"#/$defs/{name}" for name in json_fields.mapping(root.get("$defs")))
        return len(node) == 1 and node["$ref"] in ("#", *names)
    literals = node.get("enum", [node.get("const")])
    if not isinstance(literals, list) or any(isinstance(item, dict | list) for item in literals):
        return False
    if is_a(node, "object"):
        properties, required = node.get("properties"), node.get("required", [])
        return (
            node.get("additionalProperties") is False
            and isinstance(properties, dict)
            and isinstance(required, list)
            and sorted(map(str, required)) == sorted(properties)
        )
    return "type" in node or "anyOf" in node


def is_a(node: Schema, kind: str) -> bool:
    types = node.get("type")
    return kind in types if isinstance(types, list) else kind == types


def target(node: Schema, root: Schema) -> Schema:
    """What a local `$ref` points at, or nothing."""
    start, *path = json_fields.text(node.get("$ref")).split("/")
    if start != "#":
        return {}
    for step in path:
        root = json_fields.mapping(root.get(unquote(step).replace("~1", "/").replace("~0", "~")))
    return root


def _with_items(node: Schema) -> Schema:
    if is_a(node, "array") and "items" not in node:
        node = node | {"items": {}}
    return _map_children(node, _with_items)


def _map_children(node: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """A copy in which a boolean schema is `{}`, as typed servers cannot read one."""
    node = dict(node)
    for key, value in node.items():
        if key in _NAMED and isinstance(value, dict):
            node[key] = {name: change(json_fields.mapping(child)) for name, child in value.items()}
        elif key in (*_BRANCHES, "items") and isinstance(value, list):
            node[key] = [change(json_fields.mapping(child)) for child in value]
        elif key == "items":
            node[key] = change(json_fields.mapping(value))
    return node


def walk(node: Schema, depth: int = 0) -> Iterator[tuple[Schema, int]]:
    yield node, depth
    named = [child for key in _NAMED for child in json_fields.mapping(node.get(key)).values()]
    for child in json_fields.mappings(
        [*named, *json_fields.mappings(node.get("anyOf")), node.get("items")]
    ):
        # A union's branches are at its own level.
        yield from walk(child, depth + ("anyOf" not in node))
