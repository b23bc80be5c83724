import pytest

from sabar.contracts.failures import Failure
from sabar.contracts.limits import Limits
from sabar.contracts.messages import FailRun, RetryRun
from sabar.contracts.values import Output
from tests.engine.simulation import RUN, Simulation, http, set_state, start


def diamond(left, right, join=None):
    return {
        "start": start("first"),
        "first": set_state({"x": "first", "y": "first"}, next=["left", "right"]),
        "left": left | {"next": "join"},
        "right": right | {"next": "join"},
        "join": join or set_state({"saw": "{state}", "last": "{last_output}"}),
    }


def test_a_trigger_alone_gives_its_input():
    run = Simulation({"start": start()}, {"a": 1}).run
    assert (run.status, run.last_output, run.last_output_parsed) == (
        "succeeded",
        '{"a":1}',
        {"a": 1},
    )


def test_each_root_of_a_placeholder_has_its_value():
    values = {
        "input": "{input.items.1}",
        "header": "{event.headers.X-Shop}",
        "query": "{event.query.page}",
        "raw": "{outputs.get.raw}",
        "parsed": "{outputs.get.parsed.n}",
        "last": "{last_output} {last_output_parsed.n}",
        "run": "{run.id} {run.started_at} {run.usage.input_tokens}",
        "default": '{state.absent ?? "none"}',
    }
    nodes = {"start": start("get"), "get": http(next="set"), "set": set_state(values)}
    event = {"headers": {"x-shop": "Acme"}, "query": {"page": "2"}}
    sim = Simulation(nodes, {"items": [1, 2]}, event=event)
    sim.returns("get", {"n": 7})
    assert sim.run.state == {
        "input": 2,
        "header": "Acme",
        "query": "2",
        "raw": '{"n":7}',
        "parsed": 7,
        "last": '{"n":7} 7',
        "run": "run_1 1970-01-01T00:16:40.000+00:00 0",
        "default": "none",
    }


@pytest.mark.parametrize("empty", [None, "", {}, []])
def test_an_empty_payload_gives_way_to_the_last_output(empty):
    nodes = {"start": start("get"), "get": http(next="set"), "set": set_state({"x": "{input}"})}
    sim = Simulation(nodes, empty)
    sim.returns("get", "from the step")
    assert sim.run.state == {"x": "from the step"}


def test_a_missing_value_fails_the_step_and_names_the_path():
    error = Simulation(
        {"start": start("set"), "set": set_state({"x": "{input.nope}"})}, {}
    ).run.error
    assert (error.code, error.node) == ("missing_value", "set")
    assert "{input.nope}" in error.message


def test_a_value_of_the_wrong_type_fails_the_step():
    error = Simulation({"start": start("set"), "set": set_state("{input}")}, "text").run.error
    assert (error.code, error.node) == ("invalid_setting", "set")


def test_values_that_double_at_each_step_stop_at_the_size_limit():
    nodes = {"start": start("0")}
    for n in range(60):
        nodes[str(n)] = set_state({"x": ["{last_output}", "{last_output}"]}, next=str(n + 1))
    nodes["60"] = set_state({})
    error = Simulation(nodes, "x", limits=Limits(max_value_bytes=10_000)).run.error
    assert error.code == "too_large"
    assert "SABAR_MAX_VALUE_BYTES" in error.message


@pytest.mark.parametrize("order", [("left", "right"), ("right", "left")])
def test_a_join_waits_for_every_branch_and_merges_in_declared_order(order):
    sim = Simulation(diamond(http(), http()))
    assert sim.awaiting() == ["left", "right"]
    sim.returns(order[0], order[0])
    assert "join" not in sim.steps
    sim.returns(order[1], order[1])
    assert sim.run.state["last"] == "right"


def test_a_branch_that_wrote_nothing_does_not_undo_its_sibling():
    sim = Simulation(diamond(set_state({"x": "left", "y": "left"}), set_state({"y": "right"})))
    assert sim.run.state["saw"] == {"x": "left", "y": "right"}


def test_a_branch_does_not_see_its_siblings_state():
    sim = Simulation(diamond(set_state({"x": "left"}), set_state({"seen": "{state.x}"})))
    assert sim.run.state["seen"] == "first"


def test_a_trigger_that_did_not_fire_is_skipped_with_what_only_it_leads_to():
    nodes = {
        "start": start("both"),
        "other": start("only"),
        "only": http(next="both"),
        "both": set_state({"x": 1}),
    }
    sim = Simulation(nodes)
    statuses = {step.id: step.status for step in sim.steps.values()}
    assert statuses == {
        "start": "succeeded",
        "other": "skipped",
        "only": "skipped",
        "both": "succeeded",
    }
    assert sim.sent == []


def test_a_node_that_no_trigger_reaches_does_not_hold_up_a_join():
    sim = Simulation({"start": start("set"), "stray": http(next="set"), "set": set_state({})})
    assert sim.run.status == "succeeded"


@pytest.mark.parametrize(
    ("settings", "writes"),
    [
        ({}, False),
        ({"method": "HEAD"}, False),
        ({"method": "POST"}, True),
        ({"method": "{input}"}, True),
        ({"method": "POST", "effect": "read"}, False),
        ({"effect": "write"}, True),
    ],
)
def test_an_action_is_a_write_unless_it_is_known_to_read(settings, writes):
    sim = Simulation({"start": start("call"), "call": http(**settings)}, "GET")
    assert sim.call("call").action.writes is writes


def test_a_retry_waits_twice_as_long_each_time_and_keeps_the_calls_id():
    sim = Simulation({"start": start("call"), "call": http(retry={"times": 2, "delay": "10s"})})
    waits = []
    for _ in range(2):
        sim.fails("call", retryable=True)
        assert sim.wake(1) == []
        waits.append(sim.state.wake_at - sim.now + 1)
        sim.wake()
    sim.fails("call", retryable=True)
    assert 10 <= waits[0] <= 12.5
    assert 20 <= waits[1] <= 25
    assert [(c.call, c.attempt) for c in sim.sent] == [(sim.sent[0].call, n) for n in (1, 2, 3)]
    assert sim.run.error.code == "http_status"


def test_a_failure_that_would_only_repeat_is_not_retried():
    sim = Simulation({"start": start("call"), "call": http(retry=3)})
    sim.fails("call", retryable=False)
    assert sim.run.status == "failed"


@pytest.mark.parametrize(
    ("on_error", "links", "taken", "skipped"),
    [
        ("continue", ["good"], "good", None),
        ("branch", {"out": "good", "error": "bad"}, "bad", "good"),
    ],
)
def test_on_error_passes_the_error_on(on_error, links, taken, skipped):
    report = set_state({"code": "{last_output_parsed.error.code}"})
    nodes = {"start": start("call"), "call": http(on_error=on_error, next=links)}
    sim = Simulation(nodes | {"good": report, "bad": report})
    sim.fails("call")
    assert (sim.run.status, sim.run.state) == ("succeeded", {"code": "http_status"})
    assert (sim.steps["call"].status, sim.steps[taken].status) == ("failed", "succeeded")
    assert skipped is None or sim.steps[skipped].status == "skipped"


def test_an_unknown_outcome_bypasses_retry_and_on_error():
    sim = Simulation(
        {"start": start("pay"), "pay": http(method="POST", retry=3, on_error="continue")}
    )
    sim.fails("pay", "outcome_unknown", retryable=True)
    sim.decides("pay", "expired")
    assert (sim.run.status, sim.run.error.code) == ("failed", "outcome_unknown")
    assert [command.kind for command in sim.sent] == ["run_action", "ask_person"]


def test_a_result_that_is_no_longer_awaited_changes_nothing():
    sim = Simulation({"start": start("call"), "call": http(retry=1)})
    first = sim.call("call")
    sim.fails("call", retryable=True)
    sim.wake()
    assert sim.deliver(first.finished(output=Output(raw="late"))) == []
    assert sim.deliver(sim.start) == []
    assert sim.awaiting() == ["call"]


def test_a_call_is_resent_only_when_its_queue_holds_nothing_as_old():
    sim = Simulation({"start": start("call"), "call": http()})
    assert sim.wake(60, network=999, models=1050) == []
    sim.wake(0, network=1050)
    assert sim.wake(60, network=1050) == []
    assert [(c.call, c.attempt) for c in sim.sent] == [(sim.sent[0].call, 1)] * 2


def test_a_cancelled_run_takes_no_more_results_and_no_retry():
    sim = Simulation({"start": start("call"), "call": http()})
    result = sim.call("call").finished(output=Output())
    sim.cancel()
    assert sim.deliver(result) == sim.retry() == sim.cancel() == []
    assert (sim.run.status, sim.steps["call"].status) == ("cancelled", "cancelled")


def test_a_retried_run_goes_on_from_its_failed_step_and_keeps_its_other_calls():
    sim = Simulation(diamond(http(), http(method="POST")))
    sim.fails("left")
    sim.retry()
    assert [(c.step, c.attempt) for c in sim.sent[2:]] == [("left", 2), ("right", 1)]
    sim.returns("left", "left")
    sim.returns("right", "right")
    assert (sim.run.status, sim.run.error, sim.steps["left"].error) == ("succeeded", None, None)


def test_a_run_failed_by_a_dead_letter_resends_its_calls_when_retried():
    sim = Simulation(diamond(http(), http()))
    sim.deliver(FailRun(**RUN, failure=Failure(code="dead_letter", message="")))
    sim.retry()
    assert [c.step for c in sim.sent[2:]] == ["left", "right"]


def test_a_late_copy_of_a_retry_does_not_retry_the_next_failure():
    sim = Simulation({"start": start("call"), "call": http()})
    sim.fails("call")
    sim.retry()
    sim.fails("call")
    assert sim.deliver(RetryRun(**RUN, id="", retries=0)) == []
