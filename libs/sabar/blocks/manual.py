from functools import cached_property
from typing import Annotated

from sabar.blocks.base import TriggerBlock
from sabar.blocks.settings import Editor
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.schemas import JsonSchema, Schema


class Manual(TriggerBlock):
    """Starts a run from the API, the command line or another workflow."""

    on_demand = True

    input_schema: Annotated[JsonSchema | None, Editor("json-schema")] = None
    """A JSON Schema that the input must fit."""

    @cached_property
    def _schema(self) -> Schema:
        return Schema(self.input_schema or {})

    def input_shape(self) -> dict[str, Json] | None:
        return self.input_schema

    def check_input(self, value: Json) -> None:
        if mismatch := self._schema.mismatch(value):
            raise SabarError("invalid_input", f"The input does not fit input_schema: {mismatch}")
