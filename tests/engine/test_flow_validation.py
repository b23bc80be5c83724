"""What publishing says of conditions, splits, loops, memory and output formats."""

import pytest

from tests.engine.simulation import agent_flow, collect, loop, split, start, value
from tests.engine.test_validation import check

MODEL = agent_flow()["model"]
V = value(1)


def flow(step, **others):
    return {"start": start("step"), "step": step, **others}


def agent(**uses):
    return {"type": "agent", "uses": {"model": "model", **uses}}


def shaped(**settings):
    return flow(agent(output="shape"), model=MODEL, shape={"type": "output_format", **settings})


def field(**settings):
    return shaped(fields=[{"name": "a", **settings}])


def branch(**keys):
    return {"type": "if", "condition": "true", **keys}


REFUSED = [
    (flow({"type": "agent"}), "step", "needs a model"),
    (flow(agent(model=["model", "two"]), model=MODEL, two=MODEL), "step", "takes 1 model, not 2"),
    (flow(agent(memory="model"), model=MODEL), "step", "takes a memory"),
    (flow(value(1, next="m"), m={"type": "memory"}), "step", "is a resource"),
    (flow(value(1, next="n"), n={"type": "note"}), "step", "never runs as a step"),
    (flow(agent(memory="m"), model=MODEL, m={"type": "memory"}), "m", "required outside a chat"),
    (
        flow(agent(), model=MODEL | {"fallbacks": [{"connection": "gone", "model": "x"}]}),
        "model",
        "there is no connection 'gone'",
    ),
    (flow(value(1, next="b"), b=value(1, next="step")), "b", "only a `while` may repeat"),
    (flow(loop("true", "b", "c"), b=value(1, next="step"), c=value(1, next="step")), "c", "cycle"),
    (flow(loop("true", "b"), b=V), "step", "links back"),
    (flow({"type": "while", "condition": "true"}), "step", "'max_iterations': is required"),
    (flow(loop("true", "b", "c"), b=value(1, next=["step", "c"]), c=V), "b", "its `done` port"),
    (flow(branch(condition="{input.a} >")), "step", "not a valid condition"),
    (flow(branch(condition="{outputs.nobody.raw} == ''")), "step", "unknown node 'nobody'"),
    (flow(branch(next="b"), b=V), "step", "name the port of each link: {then: …, else: …}"),
    (flow(branch(next={"true": "b"}), b=V), "step", "unknown port 'true'"),
    (flow(branch(on_error="continue")), "step", "`on_error: branch`"),
    (flow({"type": "switch", "cases": {"a": "true", "b": "1 +"}}), "step", "not a valid condition"),
    (flow({"type": "switch", "cases": {"error": "true"}}), "step", "kept for `on_error: branch`"),
    (flow({"type": "fail", "next": "b"}, b=V), "step", "nothing follows"),
    (flow({"type": "wait"}), "step", "either `duration` or `until`"),
    (flow({"type": "wait", "duration": "soon"}), "step", "such as 30s"),
    (flow({"type": "respond", "headers": {"Set-Cookie": "a=b"}}), "step", "may not set"),
    (flow(collect()), "start", "collects a split's items"),
    (flow(split(["a", "b"]), a=collect(), b=collect()), "step", "already collects"),
    (flow(split("b"), b=V) | {"start": start("step", "b")}, "step", "from outside"),
    (flow(split("b", concurrency=40), b=split("c", concurrency=40), c=V), "b", "1,600 items"),
    (flow(split("b"), b=value("{item.name}")), "b", "write {input.name}"),
    (flow(value("{item.iteration}")), "step", "only inside a `while`"),
    (
        flow(split("b"), b=value(1, next="c"), c=collect(next="d"), d=value("{outputs.b.raw}")),
        "d",
        "runs for each item; read 'c'",
    ),
    (
        flow(loop("true", ["a", "b"]), a=value(1, next="step"), b=value("{outputs.a.raw}")),
        "b",
        "does not run before",
    ),
    (flow(value(1, next="b[0]"), **{"b[0]": V}), "b[0]", "may not end like"),
    (shaped(), "shape", "either `schema` or `fields`"),
    (shaped(schema={"type": "thing"}), "shape", "not a valid JSON Schema"),
    (shaped(shema={}), "shape", "did you mean 'schema'?"),
    (shaped(fields=[{"name": "a", "type": "str"}] * 2), "shape", "two fields are named 'a'"),
    (field(type="enum"), "shape", "needs `values`"),
    (field(type="str", values=["x"]), "shape", "does not go with the type str"),
    (field(type="date"), "shape", "'str', 'num'"),
]


@pytest.mark.parametrize(("nodes", "node", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_publishing_refuses_naming_the_node(nodes, node, cause):
    errors = check(nodes).errors
    assert any(error.node == node and cause in str(error) for error in errors), errors


@pytest.mark.parametrize(
    "nodes",
    [
        flow(V, note={"type": "note", "text": "Reads {input}", "position": [0, 0]}),
        flow(branch(next={"then": "a"}), a=agent(), model=MODEL),
        flow(split("a"), a=agent() | {"next": "c"}, c=collect(next="b"), b=agent(), model=MODEL),
        flow(
            loop('{outputs.b.raw ?? ""} == ""', "a", "c"),
            a=value("{outputs.b.raw ?? 0}{item.iteration}", next="b"),
            b=value(1, next="step"),
            c=value("{outputs.a.raw}"),
        ),
        flow(agent(memory="m"), model=MODEL, m={"type": "memory"})
        | {"start": {"type": "chat_trigger", "next": "step"}},
    ],
)
def test_what_is_sound_has_no_finding(nodes):
    report = check(nodes)
    assert (report.errors, report.warnings) == ([], [])


def test_an_agent_that_ignores_a_node_behind_an_if_is_warned_of():
    nodes = flow(value(1, next="if"), a=agent(), model=MODEL, **{"if": branch(next={"then": "a"})})
    [warning] = check(nodes).warnings
    assert (warning.node, "ignores 'step'" in warning.message) == ("a", True)
