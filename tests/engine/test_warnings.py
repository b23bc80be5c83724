"""Spellings that publish and run, but probably do not mean what their author meant."""

import json
import textwrap
from contextlib import suppress

import pytest
from hypothesis import given

from sabar.blocks.base import InlineBlock, Outcome
from sabar.blocks.catalog import installed_blocks
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import as_text
from sabar.engine.definition import source
from sabar.engine.evaluation import trials
from sabar.engine.validation import shapes, validate
from sabar.engine.validation.report import MOST_FINDINGS
from tests.engine.strategies import made_of, seeded
from tests.support.flows import agent_with, one_step
from tests.support.user import workflow

HEAD = """format: 1
name: flow
nodes:
  start: {type: manual, next: step}
  step:
"""
AGENT = "type: agent\nuses: {model: llm}\n"
LLM = "  llm: {type: chat_model, connection: openai, model: m}\n"


def report_on(text, catalog=None):
    return validate(source.read(text, Limits()), catalog or installed_blocks(), Limits())


def step_file(step):
    """The step starts on line 6."""
    return HEAD + textwrap.indent(step, "    ") + "\n" + (LLM if "llm" in step else "")


def warnings_of(nodes, catalog=None):
    report = report_on(json.dumps(workflow(nodes)), catalog)
    assert report.errors == []
    return [each.message for each in report.warnings]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("0612345678", "612345678"),
        ("+221770000001", "221770000001"),
        ("2.10", "2.1"),
        ("12e3", "12000.0"),
        ("0x1F", "31"),
        ("0o17", "15"),
        ("0b11", "3"),
        ("2024_01", "202401"),
        ("1712345678.000200", "1712345678.0002"),
        ("3.14159265358979323846", "3.141592653589793"),
    ],
)
def test_a_number_that_loses_its_spelling_gets_a_warning_with_its_line_and_fix(written, read):
    report = report_on(step_file(f"type: set_state\nvalues:\n  list:\n    - a\n    - {written}"))
    [warning] = report.warnings
    assert (warning.node, warning.setting, warning.line) == ("step", "values.list.1", 10)
    assert f"{written} as {read}." in warning.message
    assert f'"{written}"' in warning.message
    assert as_text(report.valid_plan().nodes["step"].block.values["list"][1]) == read


@pytest.mark.parametrize(
    ("step", "line", "words"),
    [
        (AGENT + "instructions: 0.70", 8, '"0.70"'),
        ("type: http\nurl: http://a.test\nquery: {zip: 01210}", 8, '"01210"'),
        ("type: transform\nvalue: Your order #42 is ready", 7, '"Your order #42 is ready"'),
        ("type: transform\nvalue: Order #{input.id}", 7, '"Order #{input.id}"'),
        ("type: transform\nvalue: Order # {input.id}", 7, '"Order # {input.id}"'),
        ("type: transform\nvalue: Post it in #général", 7, '"Post it in #général"'),
        ("type: transform\nvalue:\n  channel: #general\n  to: a", 8, '"#general"'),
        ("type: transform\nvalue:\n  - #ff0000\n  - a", 8, '"#ff0000"'),
        ("type: transform\nvalue: Your order\n  #42 is ready", 8, '"Your order #42 is ready"'),
        ("type: transform\nvalue: Your\n  order #42", 8, '"Your order #42"'),
        ("type: transform\nvalue: {text: Hello, world}", 7, "'world' as a key with no value"),
        ("type: transform\nvalue: {now}", 7, "{now} is not a placeholder"),
        ("type: transform\nvalue: {env.TOKEN}", 7, "{env.TOKEN} is not a placeholder"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_that_yaml_changes_gets_a_warning(step, line, words, newline):
    report = report_on(step_file(step).replace("\n", newline))
    assert [(each.line, words in each.message) for each in report.warnings] == [(line, True)]
    assert report.plan


def test_the_block_of_a_tool_is_judged_by_its_own_settings():
    tool = """  lookup:
    type: tool
    description: Finds it
    parameters: {type: object, properties: {n: {type: number, maximum: 9.50}}}
    effect: read
    block:
      type: http
      url: http://a.test
      allow_status: [0404]
      query: {v: 2.10}
"""
    text = step_file("type: agent\nuses: {model: llm, tools: lookup}") + tool
    assert [each.setting for each in report_on(text).warnings] == ["block.query.v"]


def test_a_link_to_a_node_with_a_leading_zero_is_explained():
    report = report_on(step_file("type: transform\nvalue: a\nnext: 007") + "  007: {type: fail}")
    assert "YAML reads 007 as 7" in report.warnings[0].message


@pytest.mark.parametrize(("written", "read"), [("12:30", "750"), ("010", "8"), ("no", "false")])
def test_what_yaml_1_1_converts_gets_a_warning(written, read):
    [warning] = report_on(
        "%YAML 1.1\n---\n" + step_file(f"type: transform\nvalue: {written}")
    ).warnings
    assert f"{written} as {read}." in warning.message


def test_ordinary_yaml_gets_no_warning():
    text = """# About it.
format: 1 #always
name: flow #mine
description: Answers questions # 2 kinds
nodes:
  start: #the trigger
    type: manual #by hand
    next: step #then
    position: [10.50, 020]
  step:
    type: agent # the agent
    uses: {model: llm}
    max_steps: 010
    timeout: 1.50
    retry: 03 #3 times
    instructions: Be brief  #1 rule
    message: Say {input} #TODO shorten
    #max_steps: 3
    next: gate
  gate:
    type: if
    condition: 1 > 0 #always
    next: {then: keep}
  llm:
    type: chat_model
    connection: openai #1
    model: small-1 #cheap
    temperature: 0.70
    max_tokens: 1_000
  keep:
    type: set_state
    values:
      007: [0, -3, 2.5, 1.0, .5, 0.00001, 1e-7, 1.5e3, True, ~, 12:30, 1.2.3, 2026-01-02]
      quoted: ["2.10", '007', !!float 2.10, "order #42", C#, a#b, 12345678901234567890123]
      request: {temperature: 0.70, empty: , other: null}
      link: https://a.test/b #their page
      list: #some items
        - a # one
      block: |
        Your order #42
"""
    report = report_on(text)
    assert (report.errors, report.warnings) == ([], [])


@seeded
@given(made_of(*"0123456789", "0", "+", "-", ".", "_", "e", "0x", " #", " ", "a"))
def test_an_unquoted_value_arrives_as_written_or_as_the_same_plain_number_or_gets_a_warning(text):
    with suppress(SabarError):
        report = report_on(
            step_file("type: transform\nvalue: x\nnext: b")
            + f"  b:\n    type: transform\n    value: {text}"
        )
        value = report.source.data["nodes"]["b"]["value"]
        if "#" not in text and value is not None and not report.warnings:
            assert as_text(value) == text.strip() or (
                ("." in text or "e" in text) and value == float(text)
            )


def text_warnings(text):
    return warnings_of(one_step(type="transform", value=text))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{input.page + 1 ?? 1}", "reads a field named 'page + 1'"),
        ("{input.page+1}", "computes nothing"),
        ("{input.page - 1}", "computes nothing"),
        ("{input.a ?? input.b * 2}", "computes nothing"),
        ("{input.a || input.b}", "computes nothing"),
        ("{input.a or input.b}", "computes nothing"),
        ("{input.name | upper}", "computes nothing"),
        ("{input.name.toUpperCase()}", "computes nothing"),
        ("{input.price:.2f}", "computes nothing"),
        ("{input.items.-1}", "computes nothing"),
        ("{input + 1}", "computes nothing"),
        ("{input.items.length ?? 0}", "size({input.items})"),
        ("Bearer {env.TOKEN}", "keep a secret in a connection"),
        ("Bearer ${env.TOKEN}", "keep a secret in a connection"),
        ("Bearer ${{ secrets.TOKEN }}", "keep a secret in a connection"),
        ("It is {now}.", "{run.started_at}"),
        ("It is {{ $now }}.", "{run.started_at}"),
        ("Say {inptu}.", "did you mean {input}?"),
        ('Say {inptu.x ?? "a"}.', "did you mean {input.x}?"),
        ("Say {lastOutput}.", "did you mean {last_output}?"),
        ("Say {output.step.raw}.", "did you mean {outputs.step.raw}?"),
        ("Say {start.parsed.x}.", "did you mean {outputs.start.parsed.x}?"),
        ("Say {body.x}.", "{event.body."),
        ("{run.usage.input_token ?? 0}", "did you mean 'input_tokens'?"),
        ("{customer}", "stays as text"),
        ("{input.a ?? {input.b}}", "a default with no braces"),
        ('{input.a ?? "{input.b}"}', "a default in quotes is plain text"),
    ],
)
def test_a_placeholder_that_will_not_do_what_it_seems_to_gets_a_warning(text, words):
    [warning] = text_warnings(text)
    assert words in warning


@pytest.mark.parametrize(
    "text",
    [
        'Reply {"a": {"b": 1}, "input": {input}} or {} for {name}, as "{date}: {output}"',
        "function f(input) {return input} const {state, run} = x; if (a) { now }",
        "query { viewer { items { id } } } and \\p{L}{2,3} and ${HOME} ${now}",
        "Use `{now}`, or:\n```python\nprint(f'{env.name} {inputs}')\n```",
        "{input.first name} {input.Price - EUR} {input.Amount (EUR)} {input.Yes/No} {input.a-1}",
        "{input.reactions.+1} {input.Item(s)} {input.Terms and conditions} {input.og:title}",
        '{input["page + 1"]} {input.box["length"]} {input.length.unit} {input.file.size}',
        "{input.thread_ts ?? input.ts} {input.a ?? {}} {state ?? 1}",
    ],
)
def test_ordinary_braces_and_keys_get_no_warning(text):
    assert text_warnings(text) == []


def test_a_url_or_a_tool_that_forgets_the_root_gets_a_warning():
    assert "{id} is not" in warnings_of(one_step(type="http", url="http://a.test/{id}"))[0]
    tool = {
        "type": "tool",
        "description": "Measures",
        "effect": "read",
        "parameters": {"type": "object", "properties": {"id": {}, "length": {}}},
        "block": {"type": "http", "url": "http://a.test/{id}/{args.length}"},
    }
    [warning] = warnings_of(agent_with(tool=tool))
    assert "did you mean {args.id}?" in warning


def test_conditions_get_the_same_warnings():
    cases = {"a": "{input.items.length ?? 0} > 0", "b": "{state.x ?? 0} == 1 || '{now}' == ''"}
    assert len(warnings_of(one_step(type="switch", cases=cases))) == 3


def reading(text, **settings):
    return {"type": "transform", "value": text, **settings}


def setting(values, **settings):
    return {"type": "set_state", "values": values, **settings}


def chain(*steps):
    nodes = {"start": {"type": "manual", "next": "n0"}}
    for index, step in enumerate(steps):
        nodes[f"n{index}"] = ({"next": f"n{index + 1}"} if index + 1 < len(steps) else {}) | step
    return nodes


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([reading("{state.total ?? 0}")], "no `set_state` node sets 'total'"),
        ([setting({"total": 1}), reading("{input.x ?? state.totl}")], "did you mean 'total'?"),
        ([setting({"total": 1}), reading("It is {total}")], "did you mean {state.total}?"),
        ([reading("{state.a}"), setting({"a": 1})], "'n1', which does not run before"),
        ([setting({"seen": "{state.seen ?? 0}"})], "Each run starts with an empty state"),
        ([setting({"to": {"name": "a"}}), reading("{state.to.nmae}")], "did you mean 'name'?"),
    ],
)
def test_state_that_nothing_sets_first_gets_a_warning(steps, words):
    [warning] = warnings_of(chain(*steps))
    assert words in warning


def test_state_from_a_loop_a_split_or_an_unknown_map_gets_no_warning():
    again = {"type": "while", "condition": "!{state.done ?? false}", "next": {"loop": "n1"}}
    again["max_iterations"] = 3
    counting = setting({"done": True, "n": "{state.n ?? 0}"}, next="n0")
    assert warnings_of(chain(again, counting)) == []
    split = {"type": "split", "items": "{input}"}
    steps = split, setting({"a": "{input}"}), {"type": "collect"}, reading("{state.a.b}")
    assert warnings_of(chain(*steps)) == []
    for values in ("{input}", {"{input.name}": 1}):
        assert warnings_of(chain(setting(values), reading("{state.any}"))) == []


def test_a_field_that_a_transform_does_not_write_gets_a_warning():
    built = reading({"to": "{input}", "cc": {"name": "a"}})
    [warning] = warnings_of(
        chain(built, reading("{outputs.n0.parsed.to.x} {last_output_parsed.cc.x}"))
    )
    assert warning.startswith("{last_output_parsed.cc.x}: the output of 'n0' has no field 'x'")


def test_state_may_come_from_a_plug_in():
    class Remember(InlineBlock):
        def evaluate(self, scene):
            return Outcome(values={"a": 1})

    catalog = {**installed_blocks(), "remember": Remember}
    assert warnings_of(chain({"type": "remember"}, reading("{state.a}")), catalog) == []


FIELDS = [
    {"name": "total", "type": "num"},
    {"name": "length", "type": "num"},
    {"name": "lines", "type": "arr", "fields": [{"name": "price", "type": "num"}]},
    {"name": "extra", "type": "obj"},
]
REFERRING = {
    "type": "object",
    "properties": {"to": {"anyOf": [{"$ref": "#/$defs/person"}, {"type": "null"}]}},
    "$defs": {"person": {"properties": {"name": {}, "boss": {"$ref": "#/$defs/person"}}}},
}


def after_an_agent(text, output, **agent):
    uses = {"model": "llm", **({"output": "shape"} if output else {})}
    gate = {"type": "if", "condition": "true", "next": {"then": "n2"}}
    nodes = chain({"type": "agent", "uses": uses, **agent}, gate, reading(text))
    nodes["llm"] = {"type": "chat_model", "connection": "openai", "model": "m"}
    return warnings_of(nodes | ({"shape": {"type": "output_format", **output}} if output else {}))


@pytest.mark.parametrize("root", ["outputs.n0.parsed", "last_output_parsed"])
@pytest.mark.parametrize(
    ("output", "path", "words"),
    [
        ({"fields": FIELDS}, "totl ?? 0", "'n0' has no field 'totl'; did you mean 'total'?"),
        ({"fields": FIELDS}, "lines[0].cost", "no field 'cost'; there is: price"),
        ({"fields": FIELDS}, "lines.price", "it is a list there"),
        ({"fields": FIELDS}, "total.amount", "no field 'amount'"),
        ({"fields": FIELDS}, "error.code", "no field 'error'"),
        ({"schema": REFERRING}, "to.boss.nam", "did you mean 'name'?"),
        (None, "total", "'n0' has no output format"),
    ],
)
def test_a_field_that_an_answer_lacks_gets_a_warning(root, output, path, words):
    [warning] = after_an_agent(f"{{{root}.{path}}}", output)
    assert words in warning


@pytest.mark.parametrize(
    ("output", "path", "agent"),
    [
        ({"fields": FIELDS}, "lines.0.price", {}),
        ({"fields": FIELDS}, "length", {}),
        ({"fields": FIELDS}, "extra.any", {}),
        ({"fields": FIELDS}, "error.code", {"on_error": "continue"}),
        (None, "error.code", {"on_error": "continue"}),
        ({"schema": REFERRING}, "to.boss.boss.name", {}),
        ({"schema": REFERRING | {"additionalProperties": {"type": "string"}}}, "any", {}),
    ],
)
def test_a_field_that_an_answer_may_have_gets_no_warning(output, path, agent):
    text = f"{{outputs.n0.parsed.{path}}} {{last_output_parsed.{path}}}"
    assert after_an_agent(text, output, **agent) == []


@pytest.mark.parametrize(
    ("default", "words"),
    [
        ("outputs.n1.raw", "does not run before this node"),
        ("item.index", "only inside a split"),
        ("args.x", "only in a tool's block"),
        ("inptu.x", "neither JSON nor a path"),
    ],
)
def test_a_path_in_a_default_is_checked_like_any_other(default, words):
    nodes = chain(reading(f"{{input.a ?? {default}}}"), reading("b"))
    [error] = report_on(json.dumps(workflow(nodes))).errors
    assert words in error.message


def test_a_default_counts_as_reading_a_column_or_the_previous_node():
    assert trials.columns_in("{event.body.answer ?? event.body.old}") == {"answer", "old"}
    agent = {"type": "agent", "uses": {"model": "llm"}, "instructions": "{input.a ?? last_output}"}
    llm = {"type": "chat_model", "connection": "openai", "model": "m"}
    assert warnings_of(chain(reading("a"), agent) | {"llm": llm}) == []


@pytest.fixture
def schemas_read(monkeypatch):
    read, fields = [], shapes._fields
    monkeypatch.setattr(shapes, "_fields", lambda schema: read.append(schema) or fields(schema))
    return read


@pytest.mark.parametrize("written", [" ".join, dict.fromkeys])
def test_no_path_is_looked_up_for_a_warning_that_would_be_dropped(schemas_read, written):
    def work(count):
        schemas_read.clear()
        paths = written(f"{{last_output_parsed.x{n}}}" for n in range(count))
        assert len(warnings_of(chain(reading({"a": 1}), reading(paths)))) == MOST_FINDINGS
        return len(schemas_read)

    assert work(200) == work(400)


def test_a_schema_of_very_many_alternatives_is_not_searched_whole(schemas_read):
    many = {"anyOf": [{"properties": {f"k{n}": True}} for n in range(5000)]}
    assert shapes.gap_in([many], ("k4999",)) is None
    assert len(schemas_read) < 1000
