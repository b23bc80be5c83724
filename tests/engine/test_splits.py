import pytest

from sabar.contracts import facts as f
from sabar.contracts.limits import Limits
from tests.engine.simulation import (
    Simulation,
    agent_flow,
    collect,
    http,
    set_state,
    split,
    start,
    value,
)


def fetching(each=None, call=None, **more):
    return {
        "start": start("each"),
        "each": split("call", **(each or {})),
        "call": http(body="{input}", next="all") | (call or {}),
        "all": collect(),
        **more,
    }


def test_a_split_keeps_to_its_window_and_collect_gives_the_items_in_order():
    sim = Simulation(fetching({"concurrency": 2}), ["a", "b", "c"])
    assert sim.awaiting() == ["call[0]", "call[1]"]
    sim.returns("call[1]", "B")
    assert sim.awaiting() == ["call[0]", "call[2]"]
    assert sim.call("call[2]").action.settings["body"] == "c"
    sim.returns("call[2]", {"c": 3})
    sim.returns("call[0]", "A")
    assert sim.run.last_output_parsed == ["A", "B", {"c": 3}]
    assert (sim.steps["call[2]"].parent, sim.steps["call[2]"].index) == ("each", 2)
    assert len({command.call for command in sim.sent}) == 3


def test_an_agent_makes_one_pass_for_each_item():
    nodes = agent_flow({"instructions": "{item.index} of {item.count}", "next": "all"})
    nodes |= {"start": start("each"), "each": split("agent", "{input.list}"), "all": collect()}
    sim = Simulation(nodes, {"list": ["x", {"y": 1}]})
    requests = [command.request for command in sim.sent]
    assert [(r.instructions, [m.text for m in r.messages]) for r in requests] == [
        ("0 of 2", ["x"]),
        ("1 of 2", ['{"y":1}']),
    ]
    sim.replies("agent[1]", "two")
    sim.replies("agent[0]", "one")
    assert (sim.run.last_output_parsed, sim.run.usage.input_tokens) == (["one", "two"], 20)


def test_collect_fires_for_an_empty_list_and_its_list_is_then_the_input():
    nodes = fetching({"items": "{input.list}"}, all=collect(next="t"), t=value({"got": "{input}"}))
    assert Simulation(nodes, {"list": []}).run.last_output_parsed == {"got": []}


def test_an_empty_item_is_still_the_input():
    nodes = fetching(call={}) | {"call": value(["{input}"], next="all")}
    items = ["", 0, [], None, False]
    assert Simulation(nodes, items).run.last_output_parsed == [[item] for item in items]


def test_skipped_items_are_left_out():
    keep = {"type": "if", "condition": "{input} % 2 == 1", "next": {"then": "all"}}
    assert Simulation(fetching() | {"call": keep}, [1, 2, 3]).run.last_output_parsed == [1, 3]


def test_a_failed_item_is_reported_in_its_place_and_goes_no_further():
    nodes = fetching(call={"next": "after"}, after=value("{last_output}!", next="all"))
    sim = Simulation(nodes, ["a", "b"])
    sim.fails("call[0]")
    sim.returns("call[1]", "B")
    error = {"code": "http_status", "message": "It broke", "node": "call"}
    assert sim.run.last_output_parsed == [{"index": 0, "error": error}, "B!"]
    assert sim.run.outputs["each"].parsed == {"items": 2, "failed": 1}
    assert "after[0]" not in sim.steps


@pytest.mark.parametrize(
    "nodes",
    [fetching({"failed_items": "fail"}), fetching(call={"next": []})],
    ids=["asked for", "nothing would report it"],
)
def test_a_failed_item_can_fail_the_run_and_a_retry_goes_on_from_it(nodes):
    sim = Simulation(nodes, ["a", "b", "c"])
    sim.returns("call[0]", "A")
    sim.fails("call[1]")
    assert (sim.run.status, sim.run.error.node) == ("failed", "call")
    sim.retry()
    assert sim.awaiting() == ["call[1]", "call[2]"]
    sim.returns("call[1]", "B")
    sim.returns("call[2]", "C")
    assert sim.run.status == "succeeded"


def test_a_write_of_unknown_outcome_is_never_just_a_failed_item():
    sim = Simulation(fetching(call={"method": "POST"}), ["a", "b"])
    sim.fails("call[0]", "outcome_unknown")
    sim.decides("call[0]", "failed")
    assert (sim.run.status, sim.run.error.code) == ("failed", "outcome_unknown")


def test_a_splits_error_port_is_taken_once_the_open_items_are_over():
    links = {"out": "call", "error": "sorry"}
    each = {"concurrency": 2, "failed_items": "fail", "on_error": "branch", "next": links}
    sim = Simulation(fetching(each, sorry=value("{last_output_parsed.error.node}")), [1, 2, 3])
    sim.fails("call[0]")
    assert (sim.run.status, sim.awaiting()) == ("running", ["call[1]"])
    sim.returns("call[1]", "B")
    assert (sim.run.last_output, sim.steps["all"].status) == ("call", "skipped")


def test_a_splits_retry_applies_to_the_steps_in_it():
    sim = Simulation(fetching({"retry": 1}), ["a"])
    sim.fails("call[0]", retryable=True)
    sim.wake()
    sim.returns("call[0]", "A")
    assert sim.run.last_output_parsed == ["A"]


def test_a_splits_timeout_covers_all_its_items_and_waits_for_a_write():
    nodes = fetching({"timeout": 30, "concurrency": 1}, {"method": "POST"})
    sim = Simulation(nodes, ["a", "b"])
    assert (sim.wake(31), sim.state.wake_at) == ([], None)
    sim.returns("call[0]", "A")
    assert (sim.run.error.code, sim.run.error.node, len(sim.sent)) == ("timeout", "each", 1)
    sim.retry()
    sim.returns("call[1]", "B")
    assert sim.run.last_output_parsed == ["A", "B"]


def test_a_splits_timeout_cuts_a_read_short():
    sim = Simulation(fetching({"timeout": 30}), ["a"])
    sim.wake()
    assert (sim.now, sim.run.error.code, sim.run.error.node) == (1030, "timeout", "each")
    assert "'each' did not finish" in sim.steps["call[0]"].error.message


def test_items_do_not_see_each_others_state_and_the_last_declared_write_wins():
    nodes = fetching({"concurrency": 2}, {"next": "save"}) | {
        "save": set_state({"saw": '{state.last ?? "nothing"}', "last": "{input}"}, next="all")
    }
    sim = Simulation(nodes, ["a", "b", "c"])
    for step in ("call[1]", "call[2]", "call[0]"):
        sim.returns(step, "")
    assert sim.run.state == {"saw": "nothing", "last": "c"}


def test_splits_nest_and_an_item_reads_its_own_outer_item():
    nodes = {
        "start": start("rows"),
        "rows": split("name"),
        "name": value("row {item.index}", next="cells"),
        "cells": split("cell"),
        "cell": value("{outputs.name.raw}, cell {item.index}: {input}", next="row"),
        "row": collect(next="table"),
        "table": collect(),
    }
    sim = Simulation(nodes, [["a", "b"], [], ["c"]])
    assert sim.run.last_output_parsed == [
        ["row 0, cell 0: a", "row 0, cell 1: b"],
        [],
        ["row 2, cell 0: c"],
    ]
    assert sim.steps["cell[2][0]"].parent == "cells[2]"


@pytest.mark.parametrize(
    ("given", "limits", "cause"),
    [
        ({"a": 1}, {}, "items: Input should be a valid list"),
        ([1, 2, 3], {"max_split_items": 2}, "SABAR_MAX_SPLIT_ITEMS"),
        ([1] * 50, {"max_run_steps": 20}, "SABAR_MAX_RUN_STEPS"),
        ([1] * 50, {"max_value_bytes": 200}, "SABAR_MAX_VALUE_BYTES"),
    ],
)
def test_what_is_no_list_or_too_large_fails_with_its_cause(given, limits, cause):
    nodes = fetching() | {"call": value("ten chars.", next="all")}
    assert cause in Simulation(nodes, given, limits=Limits(**limits)).run.error.message


def test_a_long_split_logs_its_list_once_in_short_commits_and_keeps_only_open_items():
    sim = Simulation(fetching() | {"call": value("{input}", next="all")}, list(range(2000)))
    commits = [len(sim.log)]
    while not sim.state.ended:
        assert (sim.state.wake_at, len(sim.state.steps) < 20) == (sim.now, True)
        commits.append(len(sim.wake()))
    assert sim.run.last_output_parsed == list(range(2000))
    assert max(commits) < 1100
    assert sum(isinstance(fact, f.RepetitionBegan) for fact in sim.log) == 1
