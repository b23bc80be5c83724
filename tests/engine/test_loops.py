from sabar.contracts.limits import Limits
from tests.engine.simulation import Simulation, collect, http, loop, set_state, split, start, value

POLLING = {
    "start": start("again"),
    "again": loop('{outputs.poll.raw ?? ""} != "ready"', "poll", "after"),
    "poll": http(body="{item.iteration}", next="again"),
    "after": value("{last_output}, {outputs.poll.raw}"),
}


def test_a_loop_repeats_until_its_condition_fails_and_leaves_its_last_outputs():
    sim = Simulation(POLLING)
    sim.returns("poll[0]", "busy")
    sim.returns("poll[1]", "ready")
    assert sim.run.last_output == "ready, ready"
    assert [command.action.settings["body"] for command in sim.sent] == [0, 1]
    assert len({command.call for command in sim.sent}) == 2


def test_a_condition_that_never_holds_runs_nothing():
    nodes = POLLING | {"again": loop("false", "poll", "after"), "after": value("{last_output}")}
    sim = Simulation(nodes, "as it was")
    assert (sim.run.last_output, sim.sent) == ("as it was", [])


def growing(condition="true", **keys):
    return {
        "start": start("again"),
        "again": loop(condition, "grow", **keys),
        "grow": set_state({"text": '{state.text ?? ""}{item.iteration}'}, next="again"),
    }


def test_state_carries_from_one_iteration_to_the_next():
    assert Simulation(growing("{item.iteration} < 5")).run.state == {"text": "01234"}


def test_the_cap_fails_the_loop_unless_it_is_meant_to_end_it():
    error = Simulation(growing()).run.error
    assert (error.code, error.node) == ("max_iterations", "again")
    run = Simulation(growing(on_limit="done")).run
    assert (run.status, run.state) == ("succeeded", {"text": "01234"})


def test_no_error_handling_lifts_the_runs_limit_on_steps():
    nodes = growing(max_iterations=10**9, on_error="continue")
    sim = Simulation(nodes, limits=Limits(max_run_steps=100))
    assert "SABAR_MAX_RUN_STEPS" in sim.run.error.message


def test_a_node_reads_the_previous_iterations_later_node_but_not_one_that_was_skipped_since():
    nodes = {
        "start": start("again"),
        "again": loop("{item.iteration} < 3", "write"),
        "write": value('{outputs.judge.raw ?? "-"}', next="first"),
        "first": {
            "type": "if",
            "condition": "{item.iteration} == 0",
            "next": {"then": "judge", "else": "again"},
        },
        "judge": value("too long", next="again"),
    }
    steps = Simulation(nodes).steps
    assert [steps[f"write[{index}]"].output.raw for index in range(3)] == ["-", "too long", "-"]


def test_an_iteration_that_does_not_lead_back_ends_the_loop():
    more = {"type": "if", "condition": '{last_output} == "more"', "next": {"then": "again"}}
    nodes = POLLING | {"again": loop("true", "poll", "after"), "poll": http(next="if"), "if": more}
    sim = Simulation(nodes)
    sim.returns("poll[0]", "more")
    sim.returns("poll[1]", "enough")
    assert sim.run.last_output == "enough, enough"


def test_an_iteration_waits_for_all_its_branches():
    nodes = POLLING | {"again": loop("{item.iteration} < 2", ["poll", "side"]), "side": http()}
    sim = Simulation(nodes)
    sim.returns("poll[0]", "")
    assert sim.awaiting() == ["side[0]"]
    sim.returns("side[0]", "")
    assert sim.awaiting() == ["poll[1]", "side[1]"]


def test_a_failure_inside_fails_the_run_at_that_step_and_a_retry_stays_in_that_iteration():
    sim = Simulation(POLLING)
    sim.returns("poll[0]", "busy")
    sim.fails("poll[1]")
    assert sim.run.error.node == "poll"
    sim.retry()
    sim.returns("poll[1]", "ready")
    assert sim.run.status == "succeeded"


def test_a_loop_that_continues_on_error_leaves_by_done():
    again = POLLING["again"] | {"on_error": "continue"}
    sim = Simulation(POLLING | {"again": again, "after": value("{last_output_parsed.error.node}")})
    sim.fails("poll[0]")
    assert (sim.run.status, sim.run.last_output) == ("succeeded", "poll")


def test_a_loops_timeout_ends_a_wait_inside_it():
    nodes = POLLING | {
        "again": loop("true", "poll", timeout="1m"),
        "poll": {"type": "wait", "duration": 45, "next": "again"},
    }
    sim = Simulation(nodes)
    assert sim.run.status == "waiting"
    sim.wake()
    sim.wake()
    assert (sim.now, sim.run.error.message) == (
        1060,
        "'again' did not finish within its timeout of 60 s",
    )


def test_loops_and_splits_nest_either_way():
    nodes = {
        "start": start("each"),
        "each": split("again"),
        "again": loop("{item.iteration} < {item.value}", "cells", "all"),
        "cells": split("cell", ["{item.index}", "{item.iteration}"]),
        "cell": value("{input}", next="row"),
        "row": collect(next="again"),
        "all": collect(),
    }
    sim = Simulation(nodes, [3, 0, 9])
    first, second, third = sim.run.last_output_parsed
    assert (first, second, third["error"]["code"]) == ([0, 2], 0, "max_iterations")
    assert "cell[0][2][1]" in sim.steps
