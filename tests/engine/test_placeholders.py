from contextlib import suppress

import pytest
from hypothesis import given

from sabar.blocks.http import Http
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.engine.expressions.lookup import in_event
from sabar.engine.expressions.placeholders import Renderer, dig, lookalikes
from tests.engine.strategies import seeded, templates

CONTEXT = {
    "input": {"x": 1, "first name": "Awa", "a.b": "dotted", "nothing": None},
    "last_output": "done",
    "last_output_parsed": {"x": [True]},
    "event": {"body": {"x": "b"}, "headers": {"x-id": "h"}, "query": {"x": "q"}},
    "outputs": {"classify-1": {"raw": "spam", "parsed": {"a": [{"b": 2.5}]}}},
    "state": {"x": "s", "zero": 0},
    "run": {"id": "r1", "started_at": "noon", "usage": {"input_tokens": 3}},
    "item": {"index": 0},
    "args": {"id": "a/b?c=d é"},
}


def renderer(limits=None, **roots):
    context = CONTEXT | roots

    def lookup(root, path):
        return (in_event if root == "event" else dig)(context[root], path)

    return Renderer(lookup, limits or Limits())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{input}", CONTEXT["input"]),
        ("{input.x}", 1),
        ("{input.first name}", "Awa"),
        ('{input["a.b"]}', "dotted"),
        ("{input.nothing}", None),
        ("{last_output}", "done"),
        ("{last_output_parsed.x}", [True]),
        ("{event.body.x}", "b"),
        ("{event.headers.X-Id}", "h"),
        ("{event.query.x}", "q"),
        ("{outputs.classify-1.raw}", "spam"),
        ("{outputs.classify-1.parsed.a.0.b}", 2.5),
        ("{outputs.classify-1.parsed.a[0].b}", 2.5),
        ("{run.id} {run.started_at} {run.usage}", 'r1 noon {"input_tokens":3}'),
        ("{item.index}", 0),
        ("#{input.x}", "#1"),
        ('{state.y ?? "none"}', "none"),
        ("{state.y ?? 'a } b'}", "a } b"),
        ("{state.y ?? []}", []),
        ("{state.y ?? {}}", {}),
        ("{input.nothing ?? 7}", 7),
        ("{state.zero ?? 7}", 0),
        ('{state.y ?? "{input}"}', "{input}"),
        ("{state.y ?? input.x}", 1),
        ("{state.zero??input.x}", 0),
        ("{input.nothing ?? last_output }", "done"),
        ("{state.y ?? input.nothing}", None),
        ('{state.y ?? input.nothing ?? input["a.b"] ?? 3}', "dotted"),
        ("{state.y ?? input.first name ?? run.id}", "Awa"),
        ('{state.y ?? last_output_parsed.z ?? "a ?? input.x}"}', "a ?? input.x}"),
        ("{state.y ?? input.y ?? null}", None),
    ],
)
def test_a_placeholder_gives_its_value_and_alone_keeps_its_type(text, expected):
    value = renderer().value(text)
    assert (value, type(value)) == (expected, type(expected))


def test_json_and_other_braces_need_no_escaping():
    text = 'Reply {"foo": "bar"} {name} {inputs} {} to {"q": {input}}'
    filled = renderer(input="{state.x}").value(text)
    assert filled == 'Reply {"foo": "bar"} {name} {inputs} {} to {"q": {state.x}}'


@pytest.mark.parametrize(
    "text", ["{state.y}", "{input.nothing ?? state.y}", "{input.x.y}", "{last_output_parsed.x.1}"]
)
def test_a_missing_value_fails_and_names_its_path(text):
    with pytest.raises(SabarError) as refusal:
        renderer().value({"key": [f"see {text}"]})
    assert refusal.value.failure.code == "missing_value"
    assert text in str(refusal.value)


def test_an_absent_argument_drops_the_key_that_holds_it():
    settings = {"url": "/", "query": {"a": "{args.a}", "b": [1, "{args.b}"]}, "body": "x{args.c}"}
    assert renderer().settings(Http, settings) == {"url": "/", "query": {"b": [1]}}
    with pytest.raises(SabarError, match=r"\{args.a\} has no value"):
        renderer().settings(Http, {"url": "/orders/{args.a}"})


def test_the_last_path_decides_whether_an_absent_value_drops_its_key():
    query = {"a": "{state.y ?? args.a}", "b": "{args.b ?? state.x}"}
    assert renderer().value(query) == {"b": "s"}
    with pytest.raises(SabarError, match="has no value"):
        renderer().value({"a": "{args.a ?? state.y}"})


def test_a_value_is_encoded_in_a_url_and_kept_out_of_fixed_settings():
    settings = {"url": "/orders/{args.id}", "body": "id {args.id}", "connection": "{state.x}"}
    assert renderer().settings(Http, settings) == {
        "url": "/orders/a%2Fb%3Fc%3Dd%20%C3%A9",
        "body": "id a/b?c=d é",
        "connection": "{state.x}",
    }


def test_repeating_a_value_cannot_outgrow_the_limit():
    with pytest.raises(SabarError, match="SABAR_MAX_VALUE_BYTES"):
        renderer(Limits(max_value_bytes=100), input="x" * 40).value(["{input}"] * 3)


def test_other_tools_syntax_is_noticed():
    text = '{{ input.x }} {Input} {input.x} {"input": 1}'
    assert lookalikes(text) == ["{{ input.x }", "{Input}"]


@seeded
@given(templates)
def test_a_substituted_value_is_never_expanded(value):
    filled = renderer(input=value).value(["{input}", "<{input}{input}>"])
    assert filled == [value, f"<{value}{value}>"]


@seeded
@given(templates)
def test_any_text_is_filled_in_or_refused(text):
    with suppress(SabarError):
        assert renderer().value(f"<{text}").startswith("<")
