"""`if`, `switch`, `classify`, `transform`, `wait`, `respond` and `fail`."""

import json

import pytest

from tests.engine.simulation import Simulation, http, start, value

MODEL = {"type": "chat_model", "connection": "openai", "model": "small"}


def statuses(sim, *steps):
    return [sim.steps[step].status for step in steps]


@pytest.mark.parametrize(("amount", "taken", "left"), [(150, "big", "small"), (5, "small", "big")])
def test_if_takes_one_port_and_the_join_waits_for_no_other(amount, taken, left):
    nodes = {
        "start": start("before"),
        "before": value("kept", next="check"),
        "check": {
            "type": "if",
            "condition": "{input.amount} > 100",
            "next": {"then": "big", "else": "small"},
        },
        "big": value("big {last_output}", next="join"),
        "small": value("small {last_output}", next="join"),
        "join": value(['{outputs.big.raw ?? "-"}', "{last_output}"]),
    }
    sim = Simulation(nodes, {"amount": amount})
    assert statuses(sim, taken, left) == ["succeeded", "skipped"]
    assert sim.run.last_output_parsed == ["big kept" if taken == "big" else "-", f"{taken} kept"]


CASES = {"gold": "{input.points} >= 100", "silver": "{input.points} >= 10", "vip": "{input.vip}"}


@pytest.mark.parametrize("cases", [CASES, [{"port": p, "when": w} for p, w in CASES.items()]])
@pytest.mark.parametrize(
    ("given", "port"),
    [
        ({"points": 500}, "gold"),
        ({"points": 10}, "silver"),
        ({"points": 1, "vip": False}, "default"),
    ],
)
def test_switch_takes_the_first_case_that_holds_and_reads_no_further(cases, given, port):
    ports = [*CASES, "default"]
    nodes = {
        "start": start("pick"),
        "pick": {"type": "switch", "cases": cases, "next": {each: each for each in ports}},
        **{each: value(each) for each in ports},
    }
    sim = Simulation(nodes, given)
    assert (sim.run.last_output, sim.steps["pick"].ports) == (port, (port,))


def classifying(**settings):
    return {
        "start": start("sort"),
        "sort": {
            "type": "classify",
            "categories": {"billing": "Invoices", "autre chose": None},
            "uses": {"model": "model"},
            "next": {"billing": "a", "autre chose": "b"},
            **settings,
        },
        "model": MODEL,
        "a": value("{outputs.sort.parsed.classification}: {input}"),
        "b": value("other"),
    }


def test_classify_asks_for_one_of_its_categories_and_takes_that_port():
    sim = Simulation(classifying(), "Where is my invoice?")
    request = sim.call("sort").request
    assert "- billing: Invoices\n- autre chose\n" in request.instructions
    assert request.messages[0].text == "Where is my invoice?"
    assert request.output["properties"]["classification"]["enum"] == ["billing", "autre chose"]
    sim.replies("sort", '{"classification": "billing"}')
    assert (sim.run.last_output, sim.steps["b"].status) == (
        "billing: Where is my invoice?",
        "skipped",
    )


def test_classify_reads_its_input_setting_and_never_takes_a_port_that_the_model_made_up():
    sim = Simulation(classifying(input="{input.text}"), {"text": "Hello"})
    assert sim.call("sort").request.messages[0].text == "Hello"
    for _ in range(3):
        sim.replies("sort", '{"classification": "refund"}')
    assert (sim.run.error.code, sim.run.error.node) == ("invalid_output", "sort")


def test_transform_keeps_types_and_json_in_text_and_never_expands_a_value():
    built = {"n": "{input.n}", "text": 'Reply {"foo": "bar"} to {input.q}', "all": ["{input.tags}"]}
    sim = Simulation(
        {"start": start("t"), "t": value(built)}, {"n": 2, "q": "{state.x}", "tags": []}
    )
    assert sim.run.last_output_parsed == {
        "n": 2,
        "text": 'Reply {"foo": "bar"} to {state.x}',
        "all": [[]],
    }


def waiting(**settings):
    wait = {"type": "wait", "next": "after", **settings}
    return {"start": start("wait"), "wait": wait, "after": value("{last_output}!")}


@pytest.mark.parametrize(
    "settings",
    [{"duration": "10m"}, {"duration": "{input.s}"}, {"until": "1970-01-01T01:26:40+01:00"}],
)
def test_a_wait_ends_at_its_time_and_not_before(settings):
    sim = Simulation(waiting(**settings), {"s": 600})
    assert (sim.run.status, sim.state.wake_at, sim.state.waits) == ("waiting", 1600, {})
    assert sim.wake(599) == []
    sim.wake(1)
    assert (sim.run.status, sim.run.last_output) == ("succeeded", '{"s":600}!')


def test_a_time_that_has_passed_is_not_waited_for_and_one_without_an_offset_is_refused():
    nodes = waiting(until="{input}")
    assert Simulation(nodes, "1969-01-01T00:00:00Z").run.status == "succeeded"
    assert "timezone" in Simulation(nodes, "2030-01-01T09:00:00").run.error.message


def test_retrying_a_run_neither_shortens_nor_restarts_a_wait_beside_the_failed_step():
    sim = Simulation(waiting(duration=600) | {"start": start("wait", "call"), "call": http()})
    assert sim.run.status == "running"
    sim.fails("call")
    sim.now += 100
    sim.retry()
    sim.returns("call", "ok")
    assert (sim.run.status, sim.state.wake_at) == ("waiting", 1600)


def test_the_first_response_counts_and_the_run_goes_on():
    nodes = {
        "start": start("first"),
        "first": {"type": "respond", "status": 201, "body": {"id": "{input}"}, "next": "second"},
        "second": {"type": "respond", "body": "late", "next": "call"},
        "call": http(),
    }
    sim = Simulation(nodes, "A")
    response = sim.state.response
    assert (response.status, json.loads(response.body), sim.awaiting()) == (
        201,
        {"id": "A"},
        ["call"],
    )


def test_a_value_cannot_add_a_header_to_a_response():
    reply = {"type": "respond", "headers": {"X-Name": "{input}"}}
    sim = Simulation({"start": start("reply"), "reply": reply}, "a\r\nSet-Cookie: b")
    assert (sim.run.error.code, sim.state.response) == ("invalid_setting", None)


def test_fail_ends_the_run_with_the_authors_error():
    stop = {"type": "fail", "code": "no_stock", "message": "None of {input} left"}
    error = Simulation({"start": start("stop"), "stop": stop}, "tea").run.error
    assert (error.code, error.message, error.node) == ("no_stock", "None of tea left", "stop")
    assert error.authored
