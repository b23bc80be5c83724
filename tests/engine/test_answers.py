"""JSON answers: their schemas, their reading and their repair."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sabar.blocks.output_format import OutputFormat
from sabar.contracts.limits import Limits
from sabar.contracts.schemas import Schema
from sabar.engine.agent.structured_output import read_answer
from tests.engine.simulation import Simulation, agent_flow, asks, reply, tool, value
from tests.engine.strategies import json_values, seeded

FIELDS = [
    {"name": "intent", "type": "enum", "values": ["buy", "return"], "description": "Why"},
    {"name": "confidence", "type": "num", "required": False},
]
GOOD = '{"intent": "buy"}'


def answering(agent=None, **tools):
    nodes = agent_flow(agent, **tools)
    nodes["agent"]["uses"]["output"] = "shape"
    return nodes | {"shape": {"type": "output_format", "fields": FIELDS}}


def test_fields_describe_the_same_as_a_schema():
    street = [{"name": "street", "type": "String"}]
    fields = [
        *FIELDS,
        {"name": "ok", "type": "bool"},
        {"name": "address", "type": "obj", "fields": street},
        {"name": "tags", "type": "arr", "items": "str"},
        {"name": "stops", "type": "arr", "fields": street},
        {"name": "grid", "type": "arr", "items": {"type": "arr", "items": "num"}},
        {"name": "list", "type": "arr", "required": False},
        {"name": "map", "type": "obj", "required": False},
    ]
    address = {
        "type": "object",
        "properties": {"street": {"type": "string"}},
        "required": ["street"],
        "additionalProperties": False,
    }
    schema = {
        "type": "object",
        "properties": {
            "intent": {"type": "string", "enum": ["buy", "return"], "description": "Why"},
            "confidence": {"type": "number"},
            "ok": {"type": "boolean"},
            "address": address,
            "tags": {"type": "array", "items": {"type": "string"}},
            "stops": {"type": "array", "items": address},
            "grid": {"type": "array", "items": {"type": "array", "items": {"type": "number"}}},
            "list": {"type": "array"},
            "map": {"type": "object"},
        },
        "required": ["intent", "ok", "address", "tags", "stops", "grid"],
        "additionalProperties": False,
    }
    assert OutputFormat(fields=fields).answer_schema() == schema
    assert OutputFormat(schema=schema).answer_schema() == schema


@seeded
@given(json_values(st.text(st.characters(codec="utf-8"))))
def test_json_is_read_as_it_is_or_from_a_fence_even_if_it_holds_one(inner):
    answer = {"code": '```json\n{"a": 1}\n```', "inner": inner}
    text = json.dumps(answer)
    for written in (
        text,
        f"```json\n{text}\n```",
        f"Here [1]:\n```\n{text}```\nBye",
        f"So: {text}.",
    ):
        assert read_answer(written, Schema({}), Limits()).model_dump() == {
            "raw": text,
            "parsed": answer,
        }


def test_later_nodes_read_the_answers_fields():
    nodes = answering({"next": "after"})
    sim = Simulation(nodes | {"after": value("{outputs.agent.parsed.intent}")}, "Hello")
    assert sim.call("agent").request.output["required"] == ["intent"]
    sim.replies("agent", GOOD)
    assert sim.run.outputs["agent"].model_dump() == {"raw": GOOD, "parsed": {"intent": "buy"}}
    assert sim.run.last_output == "buy"


def test_a_text_answer_has_no_parsed_value_whatever_it_looks_like():
    sim = Simulation(agent_flow(), "Hello")
    sim.replies("agent", GOOD)
    assert (sim.run.last_output, sim.run.last_output_parsed) == (GOOD, None)


@pytest.mark.parametrize(
    ("answer", "cause"), [("Sure!", "not valid JSON"), ('{"intent": "sell"}', "intent: ")]
)
def test_the_model_is_told_what_is_wrong_and_may_call_no_tool_meanwhile(answer, cause):
    sim = Simulation(answering(lookup=tool()), "Hello")
    sim.replies("agent", answer)
    request = sim.call("agent").request
    assert (cause in request.messages[-1].text, request.answer_only) == (True, True)
    sim.replies("agent", GOOD)
    assert sim.run.last_output_parsed == {"intent": "buy"}


def test_two_repairs_are_the_most_and_a_retry_asks_again():
    sim = Simulation(answering(), "Hello")
    for _ in range(3):
        sim.replies("agent", "{}")
    assert (sim.run.error.code, len(sim.sent)) == ("invalid_output", 3)
    assert '"intent" is a required property' in sim.run.error.message
    sim.retry()
    assert sim.call("agent").request.messages[-1].role == "user"
    sim.replies("agent", "{}")
    sim.replies("agent", GOOD)
    assert sim.run.status == "succeeded"


def test_where_tools_and_a_schema_do_not_mix_a_last_call_gives_the_json_and_is_no_repair():
    sim = Simulation(answering(lookup=tool()), "Hello")
    sim.replies("agent", asks("lookup", {"id": "1"}))
    sim.returns("agent", "found")
    free = reply("They want to buy.").model_copy(update={"schema_withheld": True})
    sim.deliver(sim.call("agent").finished(reply=free))
    assert sim.call("agent").request.answer_only
    for answer in ("{}", "{}", GOOD):
        sim.replies("agent", answer)
    assert sim.run.last_output_parsed == {"intent": "buy"}
