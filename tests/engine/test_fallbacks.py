"""Fallback models, a connection's limits, and what calls cost."""

import pytest

from sabar.contracts.transcript import Usage
from tests.engine.simulation import Simulation, agent_flow, asks, reply, tool, value

FALLBACKS = ["medium", {"connection": "local", "model": "tiny", "temperature": 0}]


def falling_back(**model):
    model = {"fallbacks": FALLBACKS, "reasoning": "low", **model}
    return Simulation(agent_flow(model=model, lookup=tool()), "Hello")


def models(sim):
    return [call.model for call in sim.steps["agent"].calls if call.kind == "model"]


def test_each_fallback_is_tried_at_once_with_its_own_settings():
    sim = falling_back()
    sim.fails("agent", "provider_unavailable", retryable=True)
    sim.fails("agent", "provider_auth")
    assert [c.request.choice.model_dump(exclude_none=True) for c in sim.sent] == [
        {"connection": "openai", "model": "small", "reasoning": "low"},
        {"connection": "openai", "model": "medium"},
        {"connection": "local", "model": "tiny", "temperature": 0},
    ]


def test_a_pass_stays_with_the_model_that_answered():
    sim = falling_back()
    sim.fails("agent")
    sim.replies("agent", asks("lookup", {"id": "1"}))
    sim.returns("agent", "found")
    sim.replies("agent", "Done")
    assert (sim.run.last_output, models(sim)) == ("Done", ["small", "medium", "medium"])


def test_when_all_fail_the_run_backs_off_and_begins_again_with_the_first():
    sim = falling_back(retry=1)
    for _ in range(2):
        sim.fails("agent", "rate_limited", retryable=True, retry_after=20)
        sim.fails("agent", "provider_auth")
        sim.fails("agent", "provider_auth")
        if not sim.state.ended:
            sim.wake()
    assert (sim.now, models(sim)) == (1020, ["small", "medium", "tiny"] * 2)
    assert (sim.run.error.code, sim.run.error.message.count("It broke")) == ("rate_limited", 3)


def test_a_call_that_a_limit_holds_back_uses_no_retry_and_no_fallback():
    sim = falling_back(retry=0)
    for _ in range(8):
        sim.fails("agent", "throttled", retryable=True, retry_after=2)
        sim.wake()
    sim.replies("agent", "Done")
    assert (sim.now, sim.run.last_output, set(models(sim))) == (1016, "Done", {"small"})


@pytest.mark.parametrize(("second", "total"), [(0.2, 0.3), (None, None)])
def test_cost_adds_up_and_one_unknown_price_makes_the_total_unknown(second, total):
    nodes = agent_flow({"next": "after"}, lookup=tool()) | {"after": value("{run.usage}")}
    sim = Simulation(nodes, "Hello")

    def answers(part, cost):
        priced = reply(part).model_copy(update={"usage": Usage(input_tokens=5, cost=cost)})
        sim.deliver(sim.call("agent").finished(reply=priced))

    answers(asks("lookup", {"id": "1"}), 0.1)
    sim.returns("agent", "found")
    answers("Done", second)
    expected = Usage(input_tokens=10, cost=total)
    assert sim.run.usage == sim.steps["agent"].usage == expected
    assert sim.run.last_output_parsed == expected.model_dump()
