"""A tool's JSON is left out only where its text gives it again exactly."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sabar.contracts.values import Output
from sabar.engine.agent.tool_outputs import with_parsed, without_parsed

PADDING = " " * 1024
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


def stored(output):
    return Output.model_validate_json(output.model_dump_json())


@given(values, st.booleans())
def test_what_is_shown_is_what_the_tool_gave(value, escaped):
    output = Output(raw=json.dumps([value], ensure_ascii=escaped) + PADDING, parsed=[value])
    shown = with_parsed(stored(without_parsed(output)))
    assert shown.model_dump_json() == stored(output).model_dump_json()


@pytest.mark.parametrize(
    ("raw", "parsed", "is_omitted"),
    [
        ('{"a": [1, 2.0]}', {"a": [1, 2.0]}, True),
        ("[1]", [True], False),
        ("[1]", [1.0], False),
        ('{"a": 1, "b": 2}', {"b": 2, "a": 1}, False),
        ("[NaN]", [None], False),
        ("Three orders", {"orders": 3}, False),
    ],
)
def test_json_that_differs_from_the_text_is_kept(raw, parsed, is_omitted):
    assert (without_parsed(Output(raw=raw + PADDING, parsed=parsed)).parsed is None) == is_omitted
