"""What a pause does to one run: it logs results, advances no step, and its timeouts stand still."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from sabar.contracts import facts as f
from sabar.contracts.messages import RetryRun, WakeRun
from sabar.contracts.pauses import HELD_FOR_PAUSE, joined
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output
from sabar.engine.machine.fold import fold
from sabar.engine.machine.handlers import handle_message
from sabar.engine.machine.pauses import PauseNews
from sabar.engine.machine.state import RunState
from tests.engine.simulation import (
    RUN,
    Simulation,
    agent_flow,
    asks,
    collect,
    http,
    split,
    start,
    tool,
)
from tests.engine.test_any_order import answer, in_order, outcome, workflows

HOUR = 3600
CHILD = {"type": "call_workflow", "workflow": "child"}


def pause(sim):
    return sim.deliver(PauseNews("flow"))


def resume(sim, after=HOUR):
    sim.now += after
    return sim.deliver(PauseNews(None))


def child_returns(sim, step, *spans):
    result = sim.call(step).finished(output=Output())
    return sim.deliver(result.model_copy(update={"paused_spans": spans}))


def test_a_result_is_logged_and_the_next_call_waits_for_the_resume():
    sim = Simulation({"start": start("a"), "a": http(next="b"), "b": http(method="POST")})
    pause(sim)
    assert (sim.run.status, sim.run.paused) == ("running", "workflow")
    sim.returns("a", 1)
    assert (sim.steps["a"].status, sim.awaiting(), sim.run.status) == ("succeeded", [], "waiting")
    assert pause(sim) == []
    resume(sim)
    assert (sim.awaiting(), sim.run.paused) == (["b"], None)


def test_a_write_that_was_approved_during_the_pause_waits_and_is_not_asked_about_again():
    refund = tool(effect="write", approval="always", block=http(method="POST"))
    sim = Simulation(agent_flow(refund=refund), "hello")
    sim.replies("agent", asks("refund", {"id": "1"}))
    pause(sim)
    sim.decides("agent", "approved")
    assert sim.awaiting() == []
    resume(sim)
    sim.deliver(sim.call("agent").finished(failure=HELD_FOR_PAUSE))
    sim.wake()
    assert sim.call("agent").action.writes


def test_a_call_that_a_worker_held_back_uses_no_retry_and_counts_as_no_write():
    sim = Simulation({"start": start("a"), "a": http(method="POST", on_error="continue")})
    first = sim.call("a")
    sim.deliver(first.finished(failure=HELD_FOR_PAUSE))
    assert not sim.state.writes
    assert sim.steps["a"].calls[0].error.code == "workflow_paused"
    sim.wake()
    assert (sim.call("a").call, sim.call("a").attempt) == (first.call, 2)


def test_a_paused_run_has_no_timer_and_a_wait_keeps_its_time():
    nodes = {"start": start("short", "long", "flaky"), "flaky": http(retry=1)}
    nodes |= {"short": {"type": "wait", "duration": 60}, "long": {"type": "wait", "duration": "2h"}}
    sim, began = Simulation(nodes), 1000
    sim.fails("flaky", retryable=True)
    pause(sim)
    assert (sim.state.wake_at, sim.wake(120)) == (None, [])
    resume(sim)
    sim.wake(0)
    assert (sim.steps["short"].status, sim.awaiting()) == ("succeeded", ["flaky"])
    assert sim.state.wake_at == began + 2 * HOUR


def test_the_timeouts_of_a_run_a_step_and_a_function_go_on_with_the_time_that_they_had_left():
    function = {"type": "function_tool", "description": "Asks.", "effect": "read", "timeout": 20}
    sim = Simulation(agent_flow({"timeout": 30}, ask=function), "hello", deadline=1040)
    sim.replies("agent", asks("ask", {}))
    sim.now += 10
    pause(sim)
    resume(sim)
    step = sim.state.steps["agent"]
    ends = (step.asks_until, step.deadline, sim.state.deadline)
    assert [end - sim.now for end in ends] == [10, 20, 30]
    sim.wake(21)
    assert "its timeout of 30 s" in sim.run.error.message


def test_a_pause_that_a_run_slept_through_counts_once_and_only_for_what_had_begun():
    sim = Simulation(agent_flow({"timeout": 30}), "hello")
    sim.now += 500
    news = PauseNews(None, [(900, 1100), (1050, 1200), (1210, 1490)])
    sim.deliver(news)
    assert (sim.state.wake_at, sim.deliver(news)) == (1030 + 200 + 280, [])


def test_a_childs_pause_extends_its_parents_timeouts_once_however_many_children_had_it():
    nodes = {"start": start("each"), "each": split("call", timeout=30, concurrency=2)}
    nodes |= {"call": CHILD | {"next": "all"}, "all": collect()}
    sim = Simulation(nodes, [1, 2, 3])
    for step in sim.awaiting():
        sim.deliver(sim.call(step).deferred("child").model_copy(update={"paused": True}))
    assert (sim.run.status, sim.run.paused, sim.state.wake_at) == ("waiting", "child", None)
    sim.now += HOUR + 5
    child_returns(sim, "call[0]", (1000, 1000 + HOUR))
    child_returns(sim, "call[1]", (1000, 1000 + HOUR))
    assert sim.call("call[2]").action.deadline == sim.now + 25


def test_a_run_that_is_retried_while_paused_sends_nothing():
    sim = Simulation({"start": start("a"), "a": http(method="POST")})
    pause(sim)
    sim.fails("a")
    assert (sim.run.status, sim.run.paused) == ("failed", None)
    retry = RetryRun(**RUN, id="", retries=0)
    _, state = handle_message(sim.state, retry, sim.plan, sim.limits, sim.now, PauseNews("flow"))
    assert (state.shown_status, state.waits) == ("waiting", {})


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30))))
def test_joined_spans_cover_the_same_time_and_never_touch(spans):
    whole = joined(spans)
    assert [at for a, b in whole for at in range(a, b)] == sorted(
        {at for a, b in spans for at in range(a, b)}
    )
    assert all(one[1] < other[0] for one, other in pairwise(whole))


@settings(max_examples=40)
@given(workflows(["continue", "branch"]), st.randoms(use_true_random=True))
def test_however_often_a_run_is_paused_it_sends_no_action_meanwhile_and_ends_the_same(
    nodes, random
):
    """Each pause is longer than every timeout, and none of them may run out."""
    timed = {"agent", "split", "while"}
    nodes = {id_: n | {"timeout": HOUR} if n["type"] in timed else n for id_, n in nodes.items()}
    sim, queue, answered = Simulation(nodes, "hello", deadline=1000 + HOUR), [], 0
    while not sim.state.ended:
        queue += map(answer, sim.sent[answered:])
        answered, paused = len(sim.sent), sim.state.pause
        move = random.choice(["deliver"] * 4 + ["lose", "wake", "switch"])
        if paused:
            sim.now += 2 * HOUR
            pause(sim)
        if move == "switch":
            facts = resume(sim) if paused else pause(sim)
        elif move == "wake" or not queue:
            sim.now += 1
            facts = sim.deliver(WakeRun(**RUN, drained=dict.fromkeys(Queue, sim.now)))
        else:
            result = queue.pop(random.randrange(len(queue)))
            facts = sim.deliver(result) if move == "deliver" else []
        if sim.state.pause:
            assert not any(isinstance(fact, f.CallSent) and fact.action for fact in facts)
    assert outcome(sim) == outcome(in_order(nodes))
    assert fold(RunState(**RUN), sim.stored) == sim.state
