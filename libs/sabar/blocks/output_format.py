from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from sabar.blocks.base import OutputResource
from sabar.blocks.settings import Editor, Text
from sabar.contracts.base import Json, UserInput
from sabar.contracts.schemas import JsonSchema

_TYPES = {"str": "string", "num": "number", "bool": "boolean", "obj": "object", "arr": "array"}
_SHORT = {long: short for short, long in _TYPES.items()}
_NEEDS = {"enum": "values", "obj": "fields", "arr": "items"}


def _short(name: object) -> object:
    if not isinstance(name, str):
        return name
    return _SHORT.get(name.strip().lower(), name.strip().lower())


def _shaped(items: object) -> object:
    return {"type": items} if isinstance(items, str) else items


class Shape(UserInput):
    type: Annotated[Literal["str", "num", "bool", "enum", "obj", "arr"], BeforeValidator(_short)]
    description: Text = ""
    """Guides the model."""
    values: list[str | int] | None = None
    """For `enum`."""
    fields: "list[NamedShape] | None" = None
    """For `obj`, or for an `arr` of objects."""
    items: "Annotated[Shape | None, BeforeValidator(_shaped)]" = None
    """For `arr`: a type, or a map like this one."""

    @model_validator(mode="after")
    def _has_what_its_type_needs(self) -> Self:
        given = [name for name in _NEEDS.values() if getattr(self, name)]
        if self.type == "arr" and given == ["fields"]:
            return self
        needed = _NEEDS.get(self.type)
        if stray := [name for name in given if name != needed]:
            raise ValueError(f"`{stray[0]}` does not go with the type {self.type}")
        if self.type == "enum" and not given:
            raise ValueError("the type enum needs `values`")
        return self

    def as_schema(self) -> dict[str, Json]:
        schema: dict[str, Json]
        if self.values:
            texts = all(isinstance(value, str) for value in self.values)
            schema = ({"type": "string"} if texts else {}) | {"enum": self.values}
        elif self.type == "arr" and (self.items or self.fields):
            items = self.items.as_schema() if self.items else _object(self.fields or [])
            schema = {"type": "array", "items": items}
        else:
            schema = _object(self.fields) if self.fields else {"type": _TYPES[self.type]}
        return schema | ({"description": self.description} if self.description else {})


class NamedShape(Shape):
    name: Annotated[Text, Field(min_length=1)]
    required: bool = True


def _object(fields: list[NamedShape]) -> dict[str, Json]:
    properties: dict[str, Json] = {}
    for field in fields:
        if field.name in properties:
            raise ValueError(f"two fields are named '{field.name}'")
        properties[field.name] = field.as_schema()
    return {
        "type": "object",
        "properties": properties,
        "required": [field.name for field in fields if field.required],
        "additionalProperties": False,
    }


class OutputFormat(OutputResource):
    """Makes an agent answer in JSON, which the server validates."""

    model_config = ConfigDict(serialize_by_alias=True)

    written_schema: Annotated[JsonSchema | None, Editor("json-schema")] = Field(
        None, alias="schema"
    )
    """A JSON Schema."""
    fields: list[NamedShape] | None = None
    """The answer's fields, in place of a schema."""

    @model_validator(mode="after")
    def _has_one_notation(self) -> Self:
        if bool(self.written_schema) == bool(self.fields):
            raise ValueError("give either `schema` or `fields`")
        self.answer_schema()
        return self

    def answer_schema(self) -> dict[str, Json]:
        return self.written_schema or _object(self.fields or [])
