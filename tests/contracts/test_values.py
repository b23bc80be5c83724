import pytest

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import Output, parse_json


def parse(text):
    return parse_json(text, Limits(), "The body")


@pytest.mark.parametrize("text", ["", "{", "NaN", "[1e999]", '"\\ud800"', b'"\xff"'])
def test_what_could_not_be_read_back_is_malformed(text):
    with pytest.raises(SabarError, match="The body") as refusal:
        parse(text)
    assert refusal.value.failure.code == "malformed_json"


@pytest.mark.parametrize("depth", [101, 100_000])
def test_nesting_stops_at_its_limit(depth):
    assert parse("[" * 100 + "]" * 100)
    with pytest.raises(SabarError, match="SABAR_MAX_NESTING"):
        parse("[" * depth + "]" * depth)


@pytest.mark.parametrize(("value", "raw"), [("é", "é"), (0, "0"), ({"é": []}, '{"é":[]}')])
def test_an_output_has_text_and_keeps_its_value(value, raw):
    assert (Output.of(value).raw, Output.of(value).value) == (raw, value)
