"""Checking a value costs little, and its verdict is the library's own."""

import random

import jsonschema_rs
import pytest

from sabar.contracts.schemas import Schema
from tests.support.effort import announced

SELF = {"$ref": "#"}
DIALECTS = (
    "https://json-schema.org/draft/2020-12/schema",
    "https://json-schema.org/draft/2019-09/schema",
    "http://json-schema.org/draft-07/schema#",
    "http://json-schema.org/draft-04/schema#",
)
NAMES = ("a", "b", "items", "a/b ~%é")
SCALARS = (
    None,
    True,
    False,
    0,
    1,
    1.0,
    -2,
    2.5,
    10**22,
    1e22,
    2**70,
    2**70 + 1,
    "",
    "a",
    "ab",
    "1",
)


def expressions(keyword, **more):
    def operation(name):
        arguments = {"type": "array", "items": {"$ref": "#/$defs/term"}}
        return {"type": "object", "properties": {"args": arguments, "op": {"const": name}}}

    branches = [*map(operation, ("and", "or", "not")), {"type": "integer"}]
    return {"$defs": {"term": {keyword: branches, **more}}, "$ref": "#/$defs/term"}


def negated(leaf, depth):
    for _ in range(depth):
        leaf = {"args": [leaf], "op": "not"}
    return leaf


def checked(schema, value, most_steps):
    with announced() as steps:
        mismatch = Schema(schema).mismatch(value)
    assert sum(steps) < most_steps
    return mismatch


@pytest.mark.parametrize("depth", [10, 100])
@pytest.mark.parametrize("keyword", ["oneOf", "anyOf"])
@pytest.mark.parametrize("more", [{}, {"unevaluatedProperties": False}])
def test_a_recursive_union_names_its_wrong_leaf(keyword, depth, more):
    schema = expressions(keyword, **more)
    assert checked(schema, negated(7, depth), 20_000) is None
    mismatch = checked(schema, negated("x", depth), 500_000)
    assert mismatch.startswith(".".join(["args.0"] * depth) + ': "x" is not valid under any')


def test_a_union_names_a_tag_that_no_branch_has():
    mismatch = Schema(expressions("oneOf")).mismatch(negated({"op": "nand", "args": []}, 1))
    assert mismatch.startswith('args.0.op: "nand" is not valid under any')


def test_a_union_with_no_likelier_branch_blames_none():
    mismatch = Schema({"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}).mismatch({})
    assert mismatch.startswith("{} is not valid under any")


def test_references_that_fan_out_give_one_error():
    levels = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    schema = {"$defs": levels | {"d40": {"type": "integer"}}, "$ref": "#/$defs/d0"}
    assert checked(schema, "x", 50_000) == '"x" is not of type "integer"'


def test_a_long_list_of_wrong_items_is_not_read_to_its_end():
    with announced() as steps:
        mismatch = Schema({"items": {"type": "string"}}).mismatch([1] * 100_000)
    assert mismatch.count("is not of type") == 5
    assert len(steps) < 50


def test_unique_items_and_enum_take_one_look_at_each_value():
    close = [2**70 + n for n in range(20_000)]
    assert checked({"uniqueItems": True}, close, 30_000) is None
    assert "non-unique" in checked({"uniqueItems": True}, [*close, 2**70], 100_000)
    options = [{"id": n} for n in range(1000)]
    assert checked({"items": {"enum": options}}, [{"id": 999.0}] * 5000, 50_000) is None


def test_an_exponential_check_stops_at_the_limit():
    schema = {"properties": {"a": True}}
    for _ in range(30):
        schema = {"anyOf": [schema], "unevaluatedProperties": False}
    assert "more than the limit of 500,350 steps" in Schema(schema).mismatch({"a": 1})


def test_a_stopped_check_is_never_taken_for_a_fit():
    assert "limit of 10,000" in Schema({"not": {"pattern": "(?=.*x)a"}}).mismatch("a" * 10_001)


@pytest.mark.parametrize(
    ("pattern", "is_limited"),
    [
        (r"(?=.*a)a", True),
        (r"^((?!.*x).)*$", True),
        (r"(a)\1", True),
        (r"^(?=b)|(?=.*a)a", True),
        (r"^(?!\s*$).+", False),
        (r"^(?=.*a)(?!.*(x|y)).*$", False),
        (r"^(?:a+)+\(?=?$", False),
    ],
)
def test_only_a_pattern_that_may_be_quadratic_limits_its_text(pattern, is_limited):
    schema = Schema({"pattern": pattern})
    assert schema.mismatch("a" * 100) is None
    assert ("over the limit" in (schema.mismatch("a" * 10_001) or "")) == is_limited


@pytest.mark.parametrize(
    "schema",
    [
        {
            "$id": "https://shop.test/a",
            "properties": {
                "a": {"$ref": "a#/properties/b/items"},
                "b": {"items": {"items": {"type": "string"}}},
            },
        },
        {
            "properties": {"a": {"$ref": "#texts"}},
            "$defs": {"b": {"$anchor": "texts", "items": {"type": "string"}}},
        },
        {
            "properties": {
                "a": {
                    "$id": "urn:inner",
                    "$ref": "#/not/not",
                    "not": {"not": {"items": {"type": "string"}}},
                }
            }
        },
        {
            "properties": {"a": {"$ref": "#/components/schemas/properties"}},
            "components": {"schemas": {"properties": {"items": {"type": "string"}}}},
        },
        {
            "$dynamicAnchor": "n",
            "type": ["object", "array", "string"],
            "properties": {"a": {"items": {"$dynamicRef": "#n"}}},
        },
    ],
)
def test_every_kind_of_reference_is_followed(schema):
    assert Schema(schema).mismatch({"a": ["x"]}) is None
    assert "a.0: 1 is not of type" in Schema(schema).mismatch({"a": [1]})


def random_value(chance, depth=3):
    kind = chance.randrange(3 if depth else 1)
    if kind == 1:
        return [random_value(chance, depth - 1) for _ in range(chance.randrange(4))]
    if kind == 2:
        names = chance.sample(NAMES, chance.randrange(4))
        return {name: random_value(chance, depth - 1) for name in names}
    return chance.choice(SCALARS)


def random_schema(chance, depth=3):
    def one():
        return random_schema(chance, depth - 1) if chance.random() < 0.85 else chance.random() < 0.5

    def several():
        return [one() for _ in range(chance.randint(1, 3))]

    def by_name():
        return {name: one() for name in chance.sample(NAMES, 2)}

    makers = {
        "type": lambda: chance.choice(["object", "array", "string", "integer", ["null", "number"]]),
        "const": lambda: random_value(chance, 1),
        "enum": lambda: [*range(5, chance.choice([6, 30])), chance.choice(SCALARS), [1], {"a": 1}],
        "required": lambda: chance.sample(NAMES, 1),
        "dependentRequired": lambda: {"a": ["b"]},
        "uniqueItems": lambda: chance.random() < 0.9,
        "pattern": lambda: chance.choice(["^a", "b$", "(?=.*b)a"]),
        "$ref": lambda: chance.choice(
            ["#", "#/definitions/d", "#/definitions/d/properties/a~1b%20~0%25%C3%A9"]
        ),
    }
    for keyword in (
        "minimum",
        "multipleOf",
        "maxLength",
        "minItems",
        "maxProperties",
        "minContains",
    ):
        makers[keyword] = lambda: chance.randint(1, 2)
    if depth:
        makers |= dict.fromkeys(("allOf", "anyOf", "oneOf", "prefixItems"), several)
        makers |= dict.fromkeys(("properties", "dependentSchemas", "dependencies"), by_name)
        makers |= dict.fromkeys(
            ("not", "if", "then", "else", "items", "contains", "propertyNames"), one
        )
        makers |= dict.fromkeys(
            ("additionalProperties", "unevaluatedProperties", "unevaluatedItems"), one
        )
        makers["patternProperties"] = lambda: {"^a": one()}
    return {name: makers[name]() for name in chance.sample(sorted(makers), chance.randint(1, 3))}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_random_schemas_get_the_librarys_verdict(dialect):
    chance = random.Random(dialect)
    verdicts = []
    for _ in range(150):
        shared = random_schema(chance, 1) | {"properties": {NAMES[-1]: random_schema(chance, 1)}}
        schema = random_schema(chance) | {"$schema": dialect, "definitions": {"d": shared}}
        try:
            library = jsonschema_rs.validator_for(schema)
        except ValueError:
            continue
        ours = Schema(schema)
        for value in (random_value(chance) for _ in range(8)):
            mismatch = ours.mismatch(value)
            verdicts.append(mismatch is None)
            assert verdicts[-1] == library.is_valid(value), (schema, value)
            if mismatch and "unevaluated" not in str(schema) and "'#'" not in str(schema):
                assert "does not fit the schema" not in mismatch, (schema, value)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.9
