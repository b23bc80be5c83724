"""What a run does with a failure that a worker has marked as its connection's."""

import pytest

from sabar.contracts import messages as m
from sabar.contracts.guardrails import JudgePrompt, ScreeningResult
from sabar.contracts.health import Trouble
from sabar.contracts.limits import Limits
from sabar.contracts.scores import EvaluationTrial
from sabar.engine.agent.unfinished_turns import waits_outside
from sabar.engine.machine.pauses import PauseNews
from sabar.engine.machine.records import replace
from sabar.runtime.storage.summaries.held import held_field
from sabar.runtime.storage.summaries.outages import outage_fields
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

GET = http(connection="crm", url="/leads")
POST = GET | {"method": "POST"}


def down(sim, step="a", name="crm", retry_after=None, **trouble):
    marked = Trouble(connection=name, route="r", **trouble)
    sim.fails(step, retryable=True, retry_after=retry_after, trouble=marked)


def turn(sim, name="crm", calls=1):
    sim.now += 1
    return sim.deliver(m.WakeRun(**RUN, turns={f"{name}/r": calls}))


def test_a_held_run_says_what_it_awaits_and_needs_nobody():
    sim = Simulation({"start": start("a"), "a": GET})
    first = sim.call("a")
    down(sim, sent_at=999)
    (awaited,) = sim.run.awaiting
    assert (sim.run.status, awaited.connection, awaited.code) == (
        "waiting",
        "crm",
        "connection_down",
    )
    assert not sim.state.awaits_outside
    assert not waits_outside(sim.state.steps["a"])
    assert held_field(sim.state) == []
    waits = [{"on": "acme/crm/r", "tried_at": 999, "calls": 1}]
    assert outage_fields(sim.state) == {"outage_backlog": "acme/flow", "outage_waits": waits}
    assert sim.wake(600) == turn(sim, "other") == []
    turn(sim)
    again = sim.call("a")
    assert (again.call, again.patience.held, again.patience.failed_at) == (first.call, True, 999)
    sim.returns("a", "ok")
    assert (sim.run.status, outage_fields(sim.state)) == ("succeeded", {})


def test_after_the_hour_it_fails_with_the_cause_and_a_retry_has_a_new_hour():
    sim = Simulation(agent_flow(pay=tool(effect="write", approval="never", block=POST)), "Pay")
    sim.replies("agent", asks("pay", {"id": "1"}))
    down(sim, "agent")
    sim.now += 3000
    turn(sim)
    down(sim, "agent")
    assert sim.state.wake_at == 1000 + 3600
    sim.wake()
    down(sim, "agent")
    error = sim.run.error
    assert (error.code, sim.run.writes) == ("http_status", ())
    assert error.message.startswith("The connection 'crm' did not recover within 3600 s")
    assert error.message.endswith("It broke")
    sim.retry()
    down(sim, "agent")
    assert sim.state.wake_at == sim.now + 3600
    turn(sim)
    sim.returns("agent", "paid")
    told = [each.text for each in sim.call("agent").request.messages if each.role == "tool"]
    assert told == ["paid"]


def test_the_hour_stands_still_in_a_pause():
    sim = Simulation({"start": start("a"), "a": GET})
    down(sim)
    sim.deliver(PauseNews("flow"))
    assert (turn(sim), outage_fields(sim.state)) == ([], {})
    sim.now = 1000 + 7200
    sim.deliver(PauseNews(None))
    sim.wake(0)
    down(sim)
    assert (sim.run.status, sim.state.wake_at) == ("waiting", sim.now + 3600)


@pytest.mark.parametrize(
    ("keys", "origin"),
    [
        ({"retry": 0}, {}),
        ({"timeout": 5}, {}),
        ({"on_error": "fail"}, {}),
        ({}, {"awaited": True}),
        ({}, {"deadline": 5000}),
        ({}, {"limits": Limits(outage_wait_seconds=0)}),
    ],
)
def test_some_runs_are_not_held_and_their_write_is_known_to_be_unsent(keys, origin):
    sim = Simulation({"start": start("a"), "a": POST | keys}, **origin)
    down(sim)
    assert (sim.run.status, sim.run.writes) == ("failed", ())


def test_a_row_of_an_evaluation_is_not_held():
    trial = EvaluationTrial.model_construct(evaluation="e", input=None)
    sim = Simulation({"start": start("a"), "a": GET})
    sim.state = replace(sim.state, origin=sim.state.origin.model_copy(update={"trial": trial}))
    assert sim.call("a").patience is None


def test_a_webhooks_run_is_held_once_its_caller_has_its_response():
    hook = {"type": "webhook", "path": "in", "auth": "none", "next": "reply"}
    reply = {"type": "respond", "body": "Thanks", "next": "a"}
    sim = Simulation({"start": hook, "reply": reply, "a": GET}, awaited=True)
    down(sim)
    assert sim.run.status == "waiting"


def test_an_idempotent_write_that_was_sent_stays_in_doubt():
    sim = Simulation({"start": start("a"), "a": POST | {"idempotent": True}})
    down(sim, sent_at=999)
    sim.cancel()
    assert [each.outcome for each in sim.run.writes] == ["unknown"]


def test_a_splits_items_go_on_one_turn_at_a_time_and_the_hour_fails_the_whole_run():
    nodes = {"start": start("each"), "each": split("a", concurrency=3), "a": GET | {"next": "all"}}
    sim = Simulation(nodes | {"all": collect()}, list(range(9)))
    for index, sent_at in enumerate((999, None, None)):
        down(sim, f"a[{index}]", sent_at=sent_at)
    turn(sim, calls=2)
    assert sim.awaiting() == ["a[1]", "a[2]"]
    sim.wake()
    down(sim, "a[0]")
    assert sim.run.status == "failed"


def test_a_call_that_fails_while_others_succeed_soon_gives_up():
    sim = Simulation({"start": start("a"), "a": GET})
    down(sim, sent_at=999, next="timer")
    for _ in range(3):
        sim.wake()
        down(sim, sent_at=sim.now, next="give_up")
    assert (sim.run.status, sim.run.error.message, sim.now < 1010) == ("failed", "It broke", True)


FALLBACK = {"fallbacks": [{"connection": "spare", "model": "other"}]}


def test_a_background_run_tries_its_fallback_first_and_then_waits_for_either():
    sim = Simulation(agent_flow(model=FALLBACK), "Hi")
    down(sim, "agent", "openai")
    down(sim, "agent", "spare", limited=True)
    awaited = [(each.connection, each.code) for each in sim.run.awaiting]
    assert awaited == [("openai", "connection_down"), ("spare", "connection_rate_limited")]
    turn(sim, "spare")
    assert sim.call("agent").request.choice.connection == "openai"


@pytest.mark.parametrize(
    ("details", "model", "status"),
    [
        ({"down": True}, {}, "failed"),
        ({"limited": True, "retry_after": 60}, {}, "failed"),
        ({"limited": True, "retry_after": 2}, {}, "running"),
        ({"next": "timer"}, {}, "running"),
        ({"down": True}, {"retry": 2}, "running"),
    ],
)
def test_a_waiting_caller_is_spared_the_retries_that_cannot_help(details, model, status):
    sim = Simulation(agent_flow(model=FALLBACK | model), "Hi", awaited=True)
    down(sim, "agent", "openai", **details)
    down(sim, "agent", "spare", **details)
    assert sim.run.status == status


def test_a_guardrails_question_and_a_list_of_tools_are_held():
    gate = {"type": "guardrails", "checks": {"nsfw": True}, "uses": {"model": "model"}}
    nodes = agent_flow(model=FALLBACK, tools={"type": "mcp_tool", "connection": "crm"})
    sim = Simulation(nodes | {"start": start("gate", "agent"), "gate": gate}, "Hi")
    question = JudgePrompt(id="q", rule=0, instructions="Judge", text="Hi", output={})
    asked = {"screened": ScreeningResult(questions=(question,))}
    sim.deliver(sim.call("gate").finished().model_copy(update=asked))
    down(sim, "gate", "openai")
    down(sim, "gate", "spare")
    down(sim, "agent")
    assert (sim.run.status, set(sim.run.awaited_connections)) == ("waiting", {"spare", "crm"})
    turn(sim, "spare")
    assert sim.call("gate").request.choice.connection == "openai"
