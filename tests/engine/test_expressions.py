"""CEL in `transform`, and what publishing says of it and of `fail_when`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sabar.blocks.catalog import installed_blocks
from sabar.contracts.limits import Limits
from sabar.engine.definition import source
from sabar.engine.validation import validate
from tests.engine.simulation import Simulation, http, start
from tests.support.user import workflow

LINES = [{"sku": "b", "price": 0.1, "count": 2}, {"sku": "a", "price": 0.2, "count": 0}]


def computed(expression, value=None):
    nodes = {"start": start("a"), "a": {"type": "transform", "expression": expression}}
    return Simulation(nodes, value).run


@pytest.mark.parametrize(
    ("expression", "value", "text"),
    [
        ("{input.a} * 2 + 1", {"a": 3}, "7"),
        ("{input}.filter(x, x.count > 0)", LINES, '[{"sku":"b","price":0.1,"count":2}]'),
        ("{input}.map(x, {'z': x.sku, 'a': 1})", LINES, '[{"z":"b","a":1},{"z":"a","a":1}]'),
        ("{input}.map(x, x.count == 0, x.sku).join(', ')", LINES, "a"),
        ("sum({input}.map(x, x.price))", LINES, "0.3"),
        (
            "[max({input}), min(3, 1), max([]), round(2.675, 2), round(2.5)]",
            [1, 9],
            "[9,1,null,2.68,3]",
        ),
        ("{input}.replace(';', ',').split(',')", "a;b,c", '["a","b","c"]'),
        ("{input}.map(x, x)", [2**70 + 1, 2**70], f"[{2**70 + 1},{2**70}]"),
        ("timestamp({input}) + duration('24h')", "2026-02-28T10:00:00Z", "2026-03-01T10:00:00Z"),
        ("'Hi {input}.map(x, x)'", "' + 1 + '", "Hi ' + 1 + '.map(x, x)"),
    ],
)
def test_an_expression_gives_json(expression, value, text):
    assert computed(expression, value).last_output == text


@given(st.lists(st.integers(-9, 9), min_size=1), st.integers(-9, 9))
def test_map_and_filter_agree_with_python(numbers, bound):
    text = "{input.all}.filter(x, x != {input.n}).map(x, [x, x * 2]) + {input.all}.map(y, y > 0, y)"
    expected = [[x, x * 2] for x in numbers if x != bound] + [y for y in numbers if y > 0]
    assert computed(text, {"all": numbers, "n": bound}).last_output_parsed == expected


@pytest.mark.parametrize(
    ("expression", "value", "words"),
    [
        ("{input}.map(x, x.name)", LINES, "no field 'name'"),
        ("{input}.filter(x, x.count == '2')", LINES, "text is compared with an int"),
        ("1.0 / 0.0", None, "divides by zero"),
        ("sum({input})", ["1"], "sum() cannot take these values"),
        ("{input}" + ".map(x, x + x)" * 30, ["a"], "at most 4,194,304 bytes"),
        ("{input}.replace('a', {input})", "a" * 10_000, "at most 4,194,304 bytes"),
        ("{input}.all(x, x < sum({input}))", [1] * 2000, "at most 1,000,000 values"),
        ("{input}.exists(x, -1 in {input} + [x])", [1] * 20_000, "at most 1,000,000 values"),
        ("[{input}].all(x, size([" + "x, " * 90 + "x]) > 0)", [1] * 20_000, "1,000,000 values"),
    ],
    ids=range(9),
)
def test_a_failure_says_why(expression, value, words):
    assert words in computed(expression, value).error.message


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ({"type": "transform"}, "give `value` or `expression`"),
        ({"type": "transform", "value": 1, "expression": "1"}, "not both"),
        ({"type": "transform", "expression": "{outputs.nope.raw}"}, "nope"),
        ({"type": "transform", "expression": "[[1]].map(x, x.map(y, y))"}, "cannot be in another"),
        ({"type": "transform", "value": "{outputs.start.status}"}, "field of an output"),
        (http(fail_when="{response.body.ok}"), "field of a response"),
        (http(fail_when="{input.ok}"), "reads only the response"),
        (http(fail_when="status == 200"), "{response.parsed.x}"),
    ],
)
def test_publishing_finds_the_mistake(node, words):
    text = json.dumps(workflow({"start": start("a"), "a": node}))
    (error,) = validate(source.read(text, Limits()), installed_blocks(), Limits()).errors
    assert words in error.message
