import copy

import pytest

from sabar.contracts.transcript import ToolSpec
from sabar_model_gateway.providers.schemas import inlined, is_strict, portable
from tests.support.provider import Say, in_order

TEXT = {"type": "string"}


def closed(**properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return schema | {"additionalProperties": False}


AWKWARD = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": ["object", "null"],
    "properties": {
        "note": {"type": ["string", "null"]},
        "kind": {"const": "visit"},
        "place": {"$ref": "#/$defs/Place", "description": "Where"},
        "tags": {"type": "array"},
        "anything": True,
    },
    "$defs": {"Place": closed(city=TEXT, within={"$ref": "#/$defs/Place"})},
}
SCHEMAS = [
    {},
    AWKWARD,
    {"$ref": "#/$defs/A", "$defs": {"A": closed(a=TEXT)}},
    {"oneOf": [closed(a=TEXT), closed(b=TEXT)]},
    closed(a={"type": "array"}),
]


@pytest.mark.parametrize("schema", SCHEMAS)
async def test_every_wire_takes_an_awkward_schema(provider, caller, schema):
    tool = ToolSpec(name="plan", description="", parameters=copy.deepcopy(schema))
    provider.script = in_order(Say("Hi"))
    assert (await caller.ask(tools=[tool])).message.text == "Hi"
    assert tool.parameters == schema


def test_branches_at_the_root_become_optional_fields():
    schema = portable({"oneOf": [closed(a=TEXT), closed(b=TEXT)]})
    assert schema == {"type": "object", "properties": {"a": TEXT, "b": TEXT}}


def test_references_and_constants_are_spelled_out():
    properties = inlined(AWKWARD)["properties"]
    assert properties["kind"] == {"enum": ["visit"]}
    place = closed(city=TEXT, within={"type": "object"})
    assert properties["place"] == place | {"description": "Where"}


def test_references_that_multiply_stay_small():
    below = [{"$ref": f"#/$defs/{level + 1}"} for level in range(40)]
    levels = {str(level): closed(a=ref, b=ref) for level, ref in enumerate(below)}
    assert len(str(inlined({"$ref": "#/$defs/0", "$defs": levels}))) < 100_000


@pytest.mark.parametrize(
    ("schema", "strict"),
    [
        (closed(), True),
        (
            closed(a={"type": ["string", "null"]}, b=closed(c={"type": "array", "items": TEXT})),
            True,
        ),
        (closed(a={"$ref": "#/$defs/A"}) | {"$defs": {"A": TEXT}, "$schema": "x"}, True),
        (closed(a=TEXT) | {"required": []}, False),
        (closed(a={"type": "object", "properties": {}}), False),
        (closed(a={"anyOf": [TEXT, {"type": "object"}]}), False),
        (closed(a={"oneOf": [TEXT]}), False),
        (closed(a={"type": "array"}), False),
        (closed(a=True), False),
        (closed(a={"$ref": "#/$defs/Missing"}), False),
        (closed(a={"type": "integer", "enum": list(range(2000))}), False),
    ],
)
def test_strict_mode_is_for_schemas_that_surely_qualify(schema, strict):
    assert is_strict(portable(schema)) is strict
