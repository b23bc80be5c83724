"""Find the subschemas of a JSON Schema, and what its references point to."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urljoin

from sabar.contracts.base import Json

Node = dict[str, Json]
Path = tuple[str, ...]

REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_MAPS = {"properties", "patternProperties", "dependentSchemas", "dependencies"}
_SCHEMAS = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "additionalItems", "contains", "unevaluatedItems"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
}
APPLICATORS = frozenset({*_MAPS, *_SCHEMAS, *REFERENCES})
_DEFINITIONS = {"$defs", "definitions"}
_SINCE_2020 = {"prefixItems", "$dynamicRef"}
_SINCE_2019 = {
    *("dependentSchemas", "dependentRequired", "minContains", "maxContains", "$recursiveRef"),
    *("unevaluatedItems", "unevaluatedProperties", *_SINCE_2020),
}
_IGNORED = {
    "draft-04": {"const", "contains", "propertyNames", "if", *_SINCE_2019},
    "draft-06": {"if", *_SINCE_2019},
    "draft-07": _SINCE_2019,
    "2019-09": _SINCE_2020,
}


@dataclass(frozen=True, slots=True)
class Place:
    node: Node
    path: Path
    base: str
    """The URI that its references are relative to."""
    dialect: str

    @property
    def is_only_a_reference(self) -> bool:
        """Up to draft 7, what is beside `$ref` is ignored."""
        return "$ref" in self.node and "draft-0" in self.dialect

    @property
    def in_force(self) -> Node:
        """The node, without the keywords that its draft ignores."""
        if self.is_only_a_reference:
            return {"$ref": self.node["$ref"]}
        ignored = next((each for draft, each in _IGNORED.items() if draft in self.dialect), ())
        return {keyword: each for keyword, each in self.node.items() if keyword not in ignored}


class SchemaGraph:
    """The schema has been compiled, and no two of its places are the same object."""

    def __init__(self, root: Node) -> None:
        self.root = root
        self.places: dict[int, Place] = {}
        """By the node's `id`."""
        self._named: dict[str, Node] = {"": root}
        pending = self._add(root, (), "", "")
        # A pointer may lead anywhere, as to OpenAPI's `components`.
        for place in pending:
            for keyword in place.node.keys() & REFERENCES:
                resource, keys = self.pointer(place, keyword)
                if resource and keys and isinstance(target := follow(resource.node, keys), dict):
                    pending += self._add(
                        target, resource.path + keys, resource.base, resource.dialect
                    )

    def pointer(self, place: Place, keyword: str) -> tuple[Place | None, Path]:
        """The resource or anchor that a reference names, and the keys that lead on from it."""
        if not isinstance(reference := place.node[keyword], str):
            return None, ()
        address, _, fragment = reference.partition("#")
        uri, keys = _joined(place.base, address), unquote(fragment).split("/")
        named = self._named.get(f"{uri}#{keys[0]}" if keys[0] else uri)
        path = tuple(key.replace("~1", "/").replace("~0", "~") for key in keys[1:])
        return self.places.get(id(named)), path

    def target(self, place: Place, keyword: str) -> Json:
        """What a reference points to, leaving aside dynamic scope. None if it is elsewhere."""
        resource, keys = self.pointer(place, keyword)
        return follow(resource.node, keys) if resource else None

    def _add(self, node: Node, path: Path, base: str, dialect: str) -> list[Place]:
        if id(node) in self.places:
            return []
        dialect = str(node.get("$schema", dialect))
        name = node.get("id" if "draft-04" in dialect else "$id")
        anchors = [node.get("$anchor"), node.get("$dynamicAnchor")]
        if isinstance(name, str) and not ("$ref" in node and "draft-0" in dialect):
            address, _, anchor = name.partition("#")
            self._named.setdefault(base := _joined(base, address), node)
            anchors.append(anchor)
        for anchor in filter(None, anchors):
            self._named.setdefault(f"{base}#{anchor}", node)
        place = self.places[id(node)] = Place(node, path, base, dialect)
        added = [place]
        for keys, child in subschemas(node):
            added += self._add(child, path + keys, base, dialect)
        return added


def subschemas(node: Node) -> Iterator[tuple[Path, Node]]:
    for keyword, value in node.items():
        if isinstance(value, dict) and (keyword in _MAPS or keyword in _DEFINITIONS):
            found = [((keyword, name), each) for name, each in value.items()]
        elif keyword not in _SCHEMAS:
            continue
        elif isinstance(value, list):
            found = [((keyword, str(index)), each) for index, each in enumerate(value)]
        else:
            yield from [((keyword,), value)] if isinstance(value, dict) else []
            continue
        yield from ((keys, each) for keys, each in found if isinstance(each, dict))


def follow(value: Json, keys: Path) -> Json:
    with suppress(LookupError, TypeError, ValueError):
        for key in keys:
            value = value[int(key) if isinstance(value, list) else key]
        return value
    return None


def _joined(base: str, address: str) -> str:
    with suppress(ValueError):
        return urljoin(base, address) if address else base
    return address
