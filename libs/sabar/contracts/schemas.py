"""Compile users' JSON Schemas, and explain why a value does not fit one."""

from contextlib import suppress
from typing import Annotated, Any

import jsonschema_rs
from pydantic import AfterValidator
from pydantic_core import to_json

from sabar.contracts._schema_errors import UNIQUE, Error, ErrorFinder
from sabar.contracts._schema_graph import Node, SchemaGraph
from sabar.contracts._schema_meter import KEYWORDS, Meter, MeteredSchema, OverLimit, copy_of
from sabar.contracts.base import Json
from sabar.contracts.effort import expect

_URI = "urn:sabar:schema"
_UNIQUE = jsonschema_rs.validator_for(MeteredSchema(UNIQUE).root, keywords=KEYWORDS)


class Schema:
    def __init__(self, schema: dict[str, Json]) -> None:
        self.written = schema
        try:
            # Offline, or a `$ref` would fetch an address or read a file past the egress policy.
            self._validator = jsonschema_rs.validator_for(schema, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(f"not a valid JSON Schema: {str(error).splitlines()[0]}") from None
        # Made at first use: most schemas are only compiled.
        self._metered: MeteredSchema | None = None

    def mismatch(self, value: Json) -> str | None:
        """Why the value does not fit, if it does not."""
        if not self.written:
            return None
        metered = self._metered or self._meter()
        try:
            if Meter(value).passes(self._validator, value):
                return None
        except OverLimit as limit:
            return str(limit)
        return "; ".join(map(str, self._errors(metered, value)))

    def _meter(self) -> MeteredSchema:
        expect(len(to_json(self.written)))
        metered = MeteredSchema(self.written)
        # The copy is deeper. One that is then too deep for the library must still be checked.
        with suppress(ValueError, jsonschema_rs.ReferencingError):
            self._validator = _compiled(metered.root)
        self._metered = metered
        return metered

    def _errors(self, metered: MeteredSchema, value: Json) -> list[Error]:
        try:
            graph, validator = self._by_subschema(metered)
        except (ValueError, jsonschema_rs.ReferencingError):
            return [Error({}, value)]
        meter = Meter(value)

        def fits(node: Node, part: Json) -> bool:
            if node is UNIQUE:
                return meter.passes(_UNIQUE, part)
            return meter.passes(validator, {str(id(node)): part})

        return ErrorFinder(graph, fits).errors(value)

    def _by_subschema(self, metered: MeteredSchema) -> tuple[SchemaGraph, Any]:
        """One validator for all subschemas: it takes an object with a subschema's id as its key."""
        expect(len(to_json(self.written)))
        graph = SchemaGraph(copy_of(self.written))
        references = {
            str(key): {"$ref": _URI + metered.fragment(place.path)}
            for key, place in graph.places.items()
        }
        dialect = {key: self.written[key] for key in self.written.keys() & {"$schema"}}
        registry = jsonschema_rs.Registry([(_URI, metered.root)], retriever=_refuse)
        return graph, _compiled(dialect | {"properties": references}, registry)


def _compiled(schema: Node, registry: jsonschema_rs.Registry | None = None) -> Any:
    return jsonschema_rs.validator_for(schema, keywords=KEYWORDS, registry=registry, offline=True)


def _refuse(uri: str) -> Json:
    raise ValueError(uri)


def _compiles(schema: dict[str, Json]) -> dict[str, Json]:
    Schema(schema)
    return schema


JsonSchema = Annotated[dict[str, Json], AfterValidator(_compiles)]
