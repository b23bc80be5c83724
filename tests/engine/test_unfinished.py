"""What is known, and what a model is told, of a run that did not come to its answer."""

import pytest

from sabar.contracts.conversations import Turn
from sabar.contracts.transcript import ToolMessage
from sabar.engine.agent.unfinished_turns import note_on, tool_writes, unfinished_pass
from sabar.engine.machine.handlers import Queued, Recalled, handle_message
from sabar.engine.machine.writes import with_what_was_done
from tests.engine.simulation import Simulation, agent_flow, asks, http, split, start, tool
from tests.engine.test_prompts import remembering

REFUND = tool(effect="write", approval="never")
TURN = Turn(conversation="c", number=1)


def writes(sim):
    return [(each.name, each.outcome, each.count) for each in sim.run.writes]


def paying(**settings):
    nodes = {"start": start("pay"), "pay": http(method="POST", next="read", **settings)}
    return Simulation(nodes | {"read": http()})


@pytest.mark.parametrize(
    ("code", "retryable", "expected"),
    [
        ("http_status", False, []),
        ("unreachable", True, []),
        ("http_status", True, [("pay", "unknown", 1)]),
        ("timeout", True, [("pay", "unknown", 1)]),
        ("limit_exceeded", False, [("pay", "unknown", 1)]),
    ],
)
def test_a_failed_write_is_in_doubt_unless_it_was_refused_or_never_left(code, retryable, expected):
    sim = paying()
    sim.fails("pay", code, retryable=retryable)
    assert (sim.run.status, writes(sim)) == ("failed", expected)


def test_a_refusal_does_not_clear_the_doubt_about_an_earlier_try_and_a_success_does():
    sim = paying(retry=1)
    sim.fails("pay", retryable=True)
    sim.wake()
    sim.fails("pay")
    assert writes(sim) == [("pay", "unknown", 1)]
    sim.retry()
    sim.returns("pay", "Paid")
    sim.fails("read")
    assert writes(sim) == [("pay", "done", 1)]


@pytest.mark.parametrize(("verdict", "outcome"), [("expired", "unknown"), ("done", "done")])
def test_a_write_of_unknown_outcome_is_as_a_person_settled_it(verdict, outcome):
    sim = paying()
    sim.fails("pay", "outcome_unknown")
    sim.decides("pay", verdict)
    sim.cancel()
    assert writes(sim) == [("pay", outcome, 1)]


def test_a_splits_writes_are_counted_after_their_items_have_closed():
    nodes = {"start": start("each"), "each": split("pay"), "pay": http(method="POST")}
    sim = Simulation(nodes, [1, 2, 3])
    sim.returns("pay[0]", "Paid")
    sim.returns("pay[1]", "Paid")
    sim.cancel()
    assert writes(sim) == [("pay", "done", 2), ("pay", "unknown", 1)]
    assert "done again: pay (2 times)." in note_on(sim.state)
    told = with_what_was_done("Stopped.", sim.run.writes)
    assert told == "Stopped. Already done: pay (2 times). May have been done: pay"


def test_a_call_whose_approval_expired_is_no_write():
    sim = Simulation(agent_flow(refund=tool(effect="write")), "Refund", turn=TURN)
    sim.replies("agent", asks("refund", {"id": "1"}))
    sim.decides("agent", "expired")
    sim.cancel()
    assert writes(sim) == []
    assert note_on(sim.state).endswith("It changed nothing.]")


def test_only_the_agent_that_made_a_call_is_given_its_result():
    sim = Simulation(agent_flow(refund=REFUND), "Refund", turn=TURN)
    sim.replies("agent", asks("refund", {"id": "1"}))
    sim.returns("agent", "Refund R-7")
    sim.fails("agent", "invalid_request")
    call, result = tool_writes(sim.state, "agent")
    assert (call.tool_calls[0].arguments, result.text) == ('{"id": "1"}', "Refund R-7")
    assert list(tool_writes(sim.state, "other")) == []


def test_of_a_stopped_passs_calls_only_the_one_that_was_sent_is_in_doubt():
    sim = Simulation(remembering(memory={"key": "k"}, a=REFUND, b=REFUND), "Refund")
    sim.replies("agent", asks("a", {"id": "1"}), asks("b", {"id": "2"}))
    sim.cancel()
    turn = unfinished_pass(sim.state, sim.state.steps["agent"])
    first, second = (each.text for each in turn if isinstance(each, ToolMessage))
    assert "may or may not have run" in first
    assert "did not run" in second


@pytest.mark.parametrize("end", ["stop", "timeout", "other branch"])
def test_a_model_call_that_is_cut_off_has_an_unknown_cost(end):
    nodes = agent_flow({"timeout": 5}) | {"start": start("agent", "read"), "read": http()}
    sim = Simulation(nodes, "Hello")
    {
        "stop": sim.cancel,
        "timeout": sim.wake,
        "other branch": lambda: sim.fails("read"),
    }[end]()
    assert (sim.run.usage.cost, sim.steps["agent"].calls[0].usage.cost) == (None, None)


def test_a_run_that_is_stopped_during_a_tool_call_keeps_its_cost():
    sim = Simulation(agent_flow(refund=REFUND), "Refund")
    sim.replies("agent", asks("refund", {"id": "1"}))
    sim.cancel()
    assert sim.run.usage.cost == 0


@pytest.mark.parametrize("mode", ["conversation", "input"])
def test_the_wait_for_a_key_needs_no_timer_and_does_not_count_towards_the_timeout(mode):
    sim = Simulation(remembering({"timeout": 5, "context_mode": mode}, {"key": "k"}), "Hello")
    state = type(sim.state)(sim.state.org, sim.state.run)
    for message in (sim.start, Queued("agent")):
        _, state = handle_message(state, message, sim.plan, sim.limits, 1000)
    assert (state.shown_status, state.wake_at, state.waits) == ("waiting", None, {})
    _, state = handle_message(state, Recalled("agent", ()), sim.plan, sim.limits, 2000)
    assert (state.shown_status, state.wake_at) == ("running", 2005)
