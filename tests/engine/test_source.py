import json
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sabar.contracts.failures import InvalidWorkflow, SabarError
from sabar.contracts.limits import Limits
from sabar.engine.definition import source
from tests.engine.strategies import json_values, made_of, seeded
from tests.support.flows import EXAMPLE

LIMITS = Limits()


def read(text, limits=LIMITS):
    content = text if isinstance(text, bytes) else text.encode()
    return source.read(source.decode(content, limits), limits)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("no", "no"),
        ("2026-01-02", "2026-01-02"),
        ("12:30", "12:30"),
        ("010", 10),
        ("true", True),
        ("", None),
        ('"\\ud83d\\ude00"', "😀"),
        ("{input}", "{input}"),
        ("{outputs.classify-1.raw}", "{outputs.classify-1.raw}"),
        ('{state.x ?? "none"}', '{state.x ?? "none"}'),
        ("{input: 1}", {"input": 1}),
        ("{<<: {a: 1, b: 1}, b: 2}", {"a": 1, "b": 2}),
    ],
)
def test_a_yaml_value_means_what_it_looks_like(written, expected):
    assert read(f"value: {written}").data == {"value": expected}


@pytest.mark.parametrize("as_json", [False, True])
def test_a_file_saved_on_windows_keeps_its_values_and_lines(as_json):
    data = read(EXAMPLE.read_text()).data
    text = json.dumps(data, indent="\t") if as_json else EXAMPLE.read_text()
    found = read("\ufeff" + text.replace("\n", "\r\n"))
    assert found.data == data
    assert "gpt-5.4-mini" in text.split("\n")[found.line(("nodes", "mini", "model")) - 1]
    assert found.line(("nodes", "mini", "absent")) == found.line(("nodes", "mini"))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "a workflow is a map"),
        ("a: 1\nb:\n\tc: 1", 3, "indentation takes spaces"),
        ("a: 1\nb: {input} please", 2, "needs quotes"),
        ("a: 1\nb: {{ input }}", 2, "needs quotes"),
        ("a: 1\ncron: */5 * * * *", 2, "* or @, or holds ': ', needs quotes"),
        ("a: 1\nb:\xa02\nc: 3", 2, "no-break space"),
        ('// A note\n{\n"a": 1}', 1, "not valid JSON"),
        ("a: 1\na: 2", 2, "'a' is written twice"),
        ('{"a": 1,\n"a": 2}', 2, "'a' is written twice"),
        ('{\n\t"a": 1,\n\t"b": 2\n\t"c": 3\n}', 4, "not valid JSON"),
        ('{\n"a": NaN}', 2, "not a JSON value"),
        ('{\n"a": "\\ud83d"}', 2, "half a character"),
        ("a: 1\n---\nb: 2", 3, "one workflow"),
        ("a: 1\nb: .inf", 2, "not a JSON value"),
        pytest.param("a: 1\nb: 0x" + "f" * 5000, 2, "not a JSON value", id="huge number"),
        ("a: 1\nb: !!python/name:len x", 2, "not a JSON value"),
        ("a: 1\n<<: 2", 2, "merges maps only"),
        ("a: 1\nb: \x1b", 2, "U+001B"),
        (b"a: 1\nb: caf\xe9", 2, "save it as UTF-8"),
    ],
)
def test_an_unreadable_file_is_refused_at_its_line(text, line, words):
    with pytest.raises(InvalidWorkflow) as refusal:
        read(text)
    [finding] = refusal.value.findings
    assert finding.line == line
    assert words in finding.message


def doubling(levels):
    return "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(levels))


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        pytest.param("#" * 20_001, "WORKFLOW_BYTES", id="size"),
        pytest.param(doubling(60), "WORKFLOW_BYTES", id="doubling aliases"),
        pytest.param("a: " + "[" * 100 + "]" * 100, "NESTING", id="YAML"),
        pytest.param('{"a":' * 101 + "1" + "}" * 101, "NESTING", id="JSON"),
        pytest.param("[" * 9000 + "]" * 9000, "NESTING", id="far deeper"),
        pytest.param(
            f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}", "NESTING", id="alias"
        ),
        pytest.param("a: &a [*a]", "NESTING", id="alias in itself"),
        pytest.param("a: &a {<<: *a}", "NESTING", id="merge in itself"),
    ],
)
def test_a_limit_names_its_setting(text, setting):
    with pytest.raises(SabarError, match=f"SABAR_MAX_{setting}"):
        read(text, Limits(max_workflow_bytes=20_000))


def test_nesting_up_to_the_limit_is_read():
    text = '{"a": ' * 100 + "1" + "}" * 100
    assert read(text).data == read(f"# YAML\n{text}").data == json.loads(text)


@seeded
@given(
    st.dictionaries(st.text(), json_values(st.text()), max_size=3),
    st.sampled_from([None, 2, "\t"]),
    st.booleans(),
)
@example({"k" * 2000: "a \x85 b \u2028 \x7f", "<<": {"input": ""}, "n": 1e22}, None, False)
def test_json_is_read_as_it_was_written(data, indent, escaped):
    found = read(json.dumps(data, indent=indent, ensure_ascii=escaped)).data
    assert json.dumps(found) == json.dumps(data)


@seeded
@given(
    made_of(
        *("a: ", "\n", "  ", "- ", "? ", "[", "]", "{", "}", ",", '"', "'", "&a ", "*a", "<<: "),
        *("!!int ", "!!map ", "!!bool ", "!", "|", "\\U", "0x", "_", "%YAML 1.", "---", "{input}"),
    )
)
def test_any_text_is_read_or_refused(text):
    with suppress(SabarError):
        data = read(text).data
        assert json.loads(json.dumps(data, allow_nan=False)) == data
