"""What the engine lets through to a tool, and when it asks a person."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sabar.contracts.access import Actor
from sabar.contracts.messages import AskPerson, RunAction
from tests.engine.simulation import Simulation, agent_flow, asks, http, start, tool

AMOUNT = {"properties": {"amount": {"type": "number"}}}


def pay(**settings):
    block = http(method="POST", url="https://shop.example/pay/{args.amount ?? 0}")
    return tool(effect="write", parameters=AMOUNT, block=block, **settings)


def ran(sim):
    return [each.action.settings["url"] for each in sim.sent if isinstance(each, RunAction)]


def told(sim):
    return [each.text for each in sim.call("agent").request.messages if each.role == "tool"]


def test_a_write_waits_and_the_request_shows_its_exact_arguments():
    sim = Simulation(agent_flow(pay=pay()), "Pay")
    sim.replies("agent", asks("pay", {"amount": 5}))
    ask = sim.call("agent").ask
    assert (ask.tool, ask.effect, ask.arguments, ran(sim)) == ("pay", "write", {"amount": 5}, [])
    assert sim.call("agent").timeout == 7 * 86400


def test_edited_arguments_are_what_runs_and_the_model_hears_of_them():
    sim = Simulation(agent_flow(pay=pay()), "Pay")
    sim.replies("agent", asks("pay", {"amount": 5}))
    sim.decides("agent", "approved", edited=True, arguments={"amount": 2}, comment="Less")
    sim.returns("agent", "ok")
    assert ran(sim) == ["https://shop.example/pay/2"]
    assert told(sim) == [
        '[The approver changed the arguments to {"amount":2}. The approver says: Less]\nok'
    ]
    assert [call.kind for call in sim.steps["agent"].calls] == ["model", "person", "tool", "model"]


@pytest.mark.parametrize(
    ("status", "words"), [("rejected", "rejected this call: No"), ("expired", "Nobody approved")]
)
def test_a_call_that_is_not_approved_does_not_run_and_the_model_is_told(status, words):
    sim = Simulation(agent_flow(pay=pay()), "Pay")
    sim.replies("agent", asks("pay", {"amount": 5}))
    sim.decides("agent", status, comment="No")
    assert ran(sim) == []
    assert words in told(sim)[0]


def test_of_two_writes_in_one_reply_the_free_one_runs_once_on_either_side_of_the_pause():
    sim = Simulation(agent_flow(free=pay(approval="never"), gated=pay()), "Pay")
    calls = ("free", 1), ("gated", 2), ("free", 3)
    sim.replies("agent", *(asks(name, {"amount": amount}) for name, amount in calls))
    sim.returns("agent", "ok")
    sim.decides("agent", "approved")
    sim.returns("agent", "ok")
    sim.returns("agent", "ok")
    assert [url[-1] for url in ran(sim)] == ["1", "2", "3"]


def test_an_approval_covers_the_retries_of_its_call_and_no_later_call():
    sim = Simulation(agent_flow(pay=pay(retry=1)), "Pay")
    sim.replies("agent", asks("pay", {"amount": 5}), asks("pay", {"amount": 5}))
    first = sim.call("agent")
    sim.decides("agent", "approved")
    sim.fails("agent", retryable=True)
    sim.wake()
    sim.returns("agent", "ok")
    assert len(ran(sim)) == 2
    assert isinstance(sim.call("agent"), AskPerson)
    assert sim.deliver(sim.verdict(first, "approved")) == []


@pytest.mark.parametrize(
    ("arguments", "waits"), [({"amount": 100}, False), ({"amount": 100.5}, True), ({}, True)]
)
def test_a_condition_decides_and_one_that_cannot_be_evaluated_asks(arguments, waits):
    sim = Simulation(agent_flow(pay=pay(approval={"when": "{args.amount} > 100"})), "Pay")
    sim.replies("agent", asks("pay", arguments))
    assert isinstance(sim.call("agent"), AskPerson) == waits


@pytest.mark.parametrize(
    ("rights", "role", "allowed"),
    [
        ({"role": "owner"}, "owner", True),
        ({"role": "owner"}, "editor", False),
        ({"role": "viewer"}, None, False),
        ({"members": "Lead@Example.com"}, "editor", True),
        ({"members": ["other@example.com"]}, "owner", False),
        ({"when": "{args.amount} < 10"}, None, True),
        ({"when": "{args.amount} < 5"}, "owner", False),
        ({"when": "{state.absent} < 5"}, "owner", False),
    ],
)
def test_a_call_without_the_right_is_refused_before_anyone_is_asked(rights, role, allowed):
    actor = role and Actor(kind="user", id="u", name="Lead", email="lead@example.com", role=role)
    sim = Simulation(agent_flow(pay=pay(rights=rights)), "Pay", actor=actor)
    sim.replies("agent", asks("pay", {"amount": 5}))
    assert isinstance(sim.call("agent"), AskPerson) == allowed
    assert ran(sim) == []


def test_a_step_times_out_on_an_approval_but_never_on_a_write_in_doubt():
    sim = Simulation(agent_flow({"timeout": 60, "retry": 3}, pay=pay()), "Pay")
    sim.replies("agent", asks("pay", {"amount": 5}))
    assert sim.state.wake_at == sim.now + 60
    sim.decides("agent", "approved")
    sim.fails("agent", "outcome_unknown")
    assert (sim.call("agent").ask.kind, sim.state.wake_at) == ("outcome", None)


def test_a_write_that_is_run_again_keeps_its_call_and_needs_no_second_approval():
    sim = Simulation(agent_flow(pay=pay()), "Pay")
    sim.replies("agent", asks("pay", {"amount": 5}))
    sim.decides("agent", "approved", edited=True, arguments={"amount": 2})
    first = sim.call("agent")
    sim.fails("agent", "outcome_unknown")
    sim.decides("agent", "retried")
    again = sim.call("agent")
    assert (again.call, again.attempt, again.action) == (first.call, 2, first.action)


@pytest.mark.parametrize("status", ["failed", "expired"])
def test_retrying_a_run_whose_write_was_not_settled_sends_the_same_call(status):
    sim = Simulation({"start": start("pay"), "pay": http(method="POST")})
    first = sim.call("pay")
    sim.fails("pay", "outcome_unknown")
    sim.decides("pay", status)
    assert (sim.run.error.code, len(ran(sim))) == ("outcome_unknown", 1)
    sim.retry()
    assert (sim.call("pay").call, len(ran(sim))) == (first.call, 2)


def test_a_write_that_is_marked_done_gives_the_persons_result():
    sim = Simulation({"start": start("pay"), "pay": http(method="POST")})
    sim.fails("pay", "outcome_unknown")
    sim.decides("pay", "done", result={"id": 7})
    assert (sim.run.status, sim.run.last_output_parsed, len(ran(sim))) == (
        "succeeded",
        {"id": 7},
        1,
    )


@pytest.mark.parametrize("status", ["approved", "rejected", "expired"])
def test_an_approval_step_takes_the_port_of_its_verdict(status):
    nodes = {"start": start("review"), "review": {"type": "approval", "message": "Send it?"}}
    sim = Simulation(nodes, "The draft")
    assert sim.call("review").ask.arguments == "The draft"
    sim.decides("review", status)
    assert sim.steps["review"].ports == (status,)
    assert sim.run.last_output_parsed["arguments"] == "The draft"


MOVES = ("approved", "rejected", "expired", "ok", "unknown", "fails", "late", "wake", "retry")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(MOVES), max_size=25))
def test_whatever_happens_a_gated_call_is_sent_only_after_its_own_approval(moves):
    sim = Simulation(agent_flow({"retry": 2, "timeout": 50}, pay=pay(retry=1)), "Pay")
    sim.replies("agent", *(asks("pay", {"amount": amount}) for amount in range(4)))
    approved, verdicts = set(), []
    for move in moves:
        call = sim.call("agent") if sim.awaiting() else None
        if isinstance(call, AskPerson) and move in MOVES[:3]:
            settles = {"approved": "retried", "rejected": "done", "expired": "expired"}
            status = settles[move] if call.ask.kind == "outcome" else move
            approved |= {call.ask.arguments["amount"]} if status == "approved" else set()
            verdicts.append(sim.verdict(call, status))
            sim.deliver(verdicts[-1])
        elif isinstance(call, RunAction) and move == "ok":
            sim.returns("agent", "ok")
        elif isinstance(call, RunAction) and move in ("unknown", "fails"):
            sim.fails("agent", "outcome_unknown" if move == "unknown" else move, retryable=True)
        elif move == "late":
            assert [fact for verdict in verdicts for fact in sim.deliver(verdict)] == []
        elif move == "wake":
            sim.wake(60)
        elif move == "retry":
            sim.retry()
        assert {int(url[-1]) for url in ran(sim)} <= approved
    assert sim.run.status == sim.state.shown_status
