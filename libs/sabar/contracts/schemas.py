"""Compile users' JSON Schemas, and explain why a value does not fit one."""

from itertools import islice
from typing import Annotated

import jsonschema_rs
from pydantic import AfterValidator

from sabar.contracts.base import Json

_MOST_REPORTED = 5
_LONGEST_REPORT = 300


class Schema:
    def __init__(self, schema: dict[str, Json]) -> None:
        self.written = schema
        try:
            # Offline, or a `$ref` would fetch an address or read a file past the egress policy.
            self._validator = jsonschema_rs.validator_for(schema, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(f"not a valid JSON Schema: {str(error).splitlines()[0]}") from None

    def mismatch(self, value: Json) -> str | None:
        """Why the value does not fit, if it does not."""
        errors = islice(self._validator.iter_errors(value), _MOST_REPORTED)
        return "; ".join(_describe(error) for error in errors) or None


def _describe(error: jsonschema_rs.ValidationError) -> str:
    place = ".".join(map(str, error.instance_path))
    # The message opens with the value, which may be long, and ends with the rule.
    message = error.message
    rule = ""
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Pattern):
        # The pattern is a hint: a model needs it, and a screen leaves it out.
        pattern = error.kind.pattern
        message = message.removesuffix(f' does not match "{pattern}"')
        rule = f" is not written in the form that it must have (`/{pattern[:_LONGEST_REPORT]}/`)"
    if len(message) > _LONGEST_REPORT:
        message = "…" + message[-_LONGEST_REPORT:]
    return f"{place}: {message}{rule}" if place else message + rule


def _compiles(schema: dict[str, Json]) -> dict[str, Json]:
    Schema(schema)
    return schema


JsonSchema = Annotated[dict[str, Json], AfterValidator(_compiles)]
