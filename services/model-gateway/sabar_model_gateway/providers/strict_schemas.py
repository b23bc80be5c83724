"""An output schema as a provider's strict mode takes it, and the answer as its author meant it.

The strict schema may allow less than the author's, never another shape: objects are closed, and a
rule that the provider cannot enforce becomes words in a description. The engine checks those.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sabar.contracts.base import Json
from sabar_model_gateway.providers import json_fields, schemas
from sabar_model_gateway.providers.schemas import Schema

WRAPPER = "value"

_NULL = {"type": "null"}
_SHAPING = frozenset(
    {"allOf", "if", "dependentSchemas", "dependencies", "patternProperties", "prefixItems"}
    | {"unevaluatedProperties", "unevaluatedItems", "$dynamicRef", "$recursiveRef"}
)
_RULES = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems"),
    *("contains", "minProperties", "maxProperties", "dependentRequired", "not", "default"),
)
_TYPE_OF = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_DEEPEST = 50


@dataclass(frozen=True)
class Dialect:
    """What a provider's strict mode takes."""

    rules: frozenset[str]
    """The validation keywords that it enforces."""
    otherwise: Callable[[Schema], Schema | None]
    """What to send when strict mode cannot express a schema, if anything."""
    accepts: Callable[[Schema], bool] = lambda _: True
    """Whether the adapted schema is within the provider's size limits."""
    all_required: bool = False
    object_root: bool = False
    recursion: bool = True


@dataclass(frozen=True)
class Adapted:
    schema: Schema
    wrapped: bool
    nulled: bool
    """Some optional field is now required, and may be null."""


class _Inexpressible(Exception):
    pass


def adapt(schema: Schema, dialect: Dialect) -> Adapted | None:
    adapter = _Adapter(schema, dialect)
    try:
        root = adapter.convert(_resolved(schema, schema), 0)
    except _Inexpressible:
        return None
    wrapped = dialect.object_root and root.get("type") != "object"
    if wrapped:
        root = {"type": "object", "properties": {WRAPPER: root}, "required": [WRAPPER]}
        root["additionalProperties"] = False
    if adapter.definitions:
        root["$defs"] = adapter.definitions
    return Adapted(root, wrapped, adapter.nulled) if dialect.accepts(root) else None


class _Adapter:
    def __init__(self, root: Schema, dialect: Dialect) -> None:
        self.definitions: dict[str, Schema] = {}
        self.nulled = False
        self._root = root
        self._dialect = dialect
        self._names: dict[str, str] = {}

    def convert(self, node: Json, depth: int) -> Schema:
        node = _unwrapped(json_fields.mapping(node))
        if depth > _DEEPEST or node.keys() & _SHAPING:
            raise _Inexpressible
        is_indirect = "$ref" in node or _branches(node)
        if is_indirect and node.keys() & {"properties", "required", "items"}:
            raise _Inexpressible
        if "$ref" in node:
            return self._reference(node, depth)
        if branches := _branches(node):
            shape: Schema = {"anyOf": [self.convert(branch, depth + 1) for branch in branches]}
            return shape | self._notes(node, frozenset())
        if (literals := _literals(node)) is not None:
            return _enumeration(literals) | self._notes(node, frozenset())
        return self._typed(node, depth) | self._notes(node, self._dialect.rules)

    def _typed(self, node: Schema, depth: int) -> Schema:
        kind = node.get("type") or ("object" if "properties" in node else None)
        if kind is None:
            raise _Inexpressible
        shape: Schema = {"type": kind}
        if schemas.is_a(shape, "array"):
            shape["items"] = self.convert(node.get("items"), depth + 1)
        if schemas.is_a(shape, "object"):
            shape |= self._fields(node, depth)
        return shape

    def _fields(self, node: Schema, depth: int) -> Schema:
        fields, required = json_fields.mapping(node.get("properties")), node.get("required", [])
        others = node.get("additionalProperties", not fields)
        # Closing such an object would leave the model no way to give what is asked.
        if others is not False or not set(required) <= fields.keys():
            raise _Inexpressible
        properties = {name: self.convert(field, depth + 1) for name, field in fields.items()}
        if self._dialect.all_required:
            for name in fields.keys() - set(required):
                if not _takes_null(fields[name], self._root):
                    properties[name] = {"anyOf": [properties[name], _NULL]}
                    self.nulled = True
            required = list(fields)
        return {"properties": properties, "required": required, "additionalProperties": False}

    def _reference(self, node: Schema, depth: int) -> Schema:
        name = self._names.get(node["$ref"])
        if name is None:
            name = self._names[node["$ref"]] = f"d{len(self._names)}"
            self.definitions[name] = self.convert(schemas.target(node, self._root), depth + 1)
        elif name not in self.definitions and not self._dialect.recursion:
            raise _Inexpressible
        # Providers refuse anything beside a reference.
        reference = {"$ref": f"#/$defs/{name}"}
        notes = self._notes(node, frozenset())
        return {"anyOf": [reference]} | notes if notes else reference

    @staticmethod
    def _notes(node: Schema, enforced: frozenset[str]) -> Schema:
        rules = {key: node[key] for key in _RULES if key in node}
        kept = {key: rules.pop(key) for key in _RULES if key in rules and key in enforced}
        words = node.get("description") or node.get("title"), rules and json.dumps(rules)
        description = " ".join(str(part) for part in words if part)
        return kept | ({"description": description} if description else {})


def _enumeration(literals: list[Json]) -> Schema:
    by_type: dict[str, list[Json]] = {}
    for literal in literals:
        if type(literal) not in _TYPE_OF:
            raise _Inexpressible
        by_type.setdefault(_TYPE_OF[type(literal)], []).append(literal)
    options: list[Schema] = [
        dict(_NULL) if kind == "null" else {"type": kind, "enum": values}
        for kind, values in by_type.items()
    ]
    if not options:
        raise _Inexpressible
    return options[0] if len(options) == 1 else {"anyOf": options}


def restore(value: Json, schema: Schema, adapted: Adapted) -> Json:
    """Turn an answer back into the author's shape. One that ignored the schema is left alone."""
    if adapted.wrapped and isinstance(value, dict) and value.keys() == {WRAPPER}:
        value = value[WRAPPER]
    return _without_nulls(value, schema, schema) if adapted.nulled else value


def _without_nulls(value: Json, node: Json, root: Schema) -> Json:
    if isinstance(value, list):
        items = [option["items"] for option in _options(node, root) if "items" in option]
        return [_without_nulls(item, {"anyOf": items}, root) for item in value]
    if not isinstance(value, dict):
        return value
    shape = next((each for each in _options(node, root) if _is_shape_of(value, each)), {})
    fields = json_fields.mapping(shape.get("properties"))
    optional = fields.keys() - set(shape.get("required", ()))
    return {
        name: _without_nulls(item, fields.get(name), root)
        for name, item in value.items()
        if item is not None or name not in optional or _takes_null(fields[name], root)
    }


def _is_shape_of(value: dict[str, Json], shape: Schema) -> bool:
    fields = json_fields.mapping(shape.get("properties"))
    if not set(shape.get("required", ())) <= value.keys() <= fields.keys():
        return False
    tags = ((item, _literals(json_fields.mapping(fields[name]))) for name, item in value.items())
    return all(item is None or allowed is None or item in allowed for item, allowed in tags)


def _takes_null(node: Json, root: Schema) -> bool:
    for option in _options(node, root):
        literals = _literals(option)
        typed = schemas.is_a(option, "null") or ("type" not in option and literals is not None)
        if typed and (literals is None or None in literals):
            return True
    return False


def _options(node: Json, root: Schema) -> Iterator[Schema]:
    """The plain schemas behind references and unions."""
    left, followed = [node], set()
    while left:
        node = _unwrapped(json_fields.mapping(left.pop()))
        if "$ref" not in node:
            left += reversed(branches := _branches(node))
            if not branches:
                yield node
        elif node["$ref"] not in followed:
            followed.add(node["$ref"])
            left.append(schemas.target(node, root))


def _resolved(node: Schema, root: Schema) -> Schema:
    is_bare = "$ref" in node and "properties" not in node
    return schemas.target(node, root) if is_bare else node


def _unwrapped(node: Schema) -> Schema:
    """`allOf` around one schema is how older generators describe a reference."""
    if len(inner := json_fields.mappings(node.get("allOf"))) == 1 and "properties" not in node:
        return inner[0] | {key: value for key, value in node.items() if key != "allOf"}
    return node


def _branches(node: Schema) -> list[Json]:
    return list(node.get("anyOf") or node.get("oneOf") or ())


def _literals(node: Schema) -> list[Json] | None:
    return [node["const"]] if "const" in node else node.get("enum")
