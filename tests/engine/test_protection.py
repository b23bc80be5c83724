"""Where masks and guards apply, and what they cost in calls."""

import pytest

from sabar.blocks.catalog import installed_blocks
from sabar.blocks.tools import CalledTool
from sabar.contracts.guardrails import JudgePrompt, PassageResult, ScreeningResult
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import HostedTool
from sabar.engine.definition.plan import Plan
from tests.engine import simulation
from tests.engine.simulation import Simulation, agent_flow, asks, loop, start, tool, value
from tests.guardrail.flows import mask
from tests.support.user import workflow


class Search(CalledTool):
    def offer(self):
        return self.offering({})

    def served_by(self):
        return Queue.HOSTED

    def hosted(self):
        return HostedTool(kind="web_search")


def clears(run, step):
    command = run.call(step)
    screened = ScreeningResult(passages=(PassageResult(),) * len(command.screen.passages))
    run.deliver(command.finished().model_copy(update={"screened": screened}))


def test_a_run_with_no_mask_or_guard_makes_no_other_call():
    run = Simulation(agent_flow(lookup=tool(unmask=["email"])), "<EMAIL_1>")
    run.replies("agent", asks("lookup", {"id": "<EMAIL_1>"}))
    run.returns("agent", "a@x.fr")
    run.replies("agent", "Done")
    assert [command.kind for command in run.sent] == ["call_model", "run_action", "call_model"]
    assert run.run.status == "succeeded"


def test_a_mask_covers_the_next_iteration_and_not_a_branch_beside_it():
    nodes = {
        "start": start("again", "beside"),
        "again": loop("true", "first", "after"),
        "first": value(1, next="hide"),
        "hide": mask(next="again"),
        "after": value(1),
        "beside": value(1),
    }
    protections = Plan.load(workflow(nodes), installed_blocks()).protections
    assert {id_ for id_, each in protections.items() if each.masks} == {"first", "after"}


@pytest.mark.parametrize("guard", [None, {"pii": True}])
def test_a_hosted_tool_is_an_ordinary_one_under_a_guard(monkeypatch, guard):
    monkeypatch.setattr(simulation, "installed_blocks", lambda: {**installed_blocks(), "s": Search})
    search = {"type": "s", "description": "Search.", "effect": "read"}
    run = Simulation(agent_flow({"guard": guard}, search=search), "News?")
    request = run.call("agent").request
    assert (len(request.tools), len(request.hosted)) == ((1, 0) if guard else (0, 1))
    if guard:
        run.replies("agent", asks("search", {}))
        assert run.state.steps["agent"].queue == Queue.HOSTED
        run.returns("agent", "Found")
        assert [passage.text for passage in run.call("agent").screen.passages] == ["Found"]


def test_a_masked_message_keeps_its_attachments():
    nodes = agent_flow() | {"start": start("hide"), "hide": mask(next="agent")}
    file = {"file": "f", "name": "a@x.fr.pdf", "content_type": "application/pdf", "size": 1}
    run = Simulation(nodes, "Read it", event={"attachments": [file]})
    clears(run, "hide")
    [passage] = run.call("agent").screen.passages
    assert passage.text == "Read it\n[Attached file: a@x.fr.pdf]"


def test_a_lost_screening_is_sent_again():
    run = Simulation({"start": start("hide"), "hide": mask()}, "Hello")
    run.wake(60, guardrails=run.now + 30)
    assert [command.screen for command in run.sent] == [run.sent[0].screen] * 2
    clears(run, "hide")
    assert run.run.last_output == "Hello"


def test_a_used_up_budget_fails_a_check_so_that_it_can_be_retried():
    gate = {"type": "guardrails", "checks": {"nsfw": True}, "uses": {"model": "model"}}
    model = agent_flow(model={"fallbacks": ["spare"]})["model"]
    run = Simulation({"start": start("gate"), "gate": gate, "model": model}, "Hello")
    asked = ScreeningResult(
        questions=(JudgePrompt(id="q", rule=0, instructions="", text="Hi", output={}),)
    )
    run.deliver(run.call("gate").finished().model_copy(update={"screened": asked}))
    run.fails("gate", "budget_exceeded")
    assert run.run.error.code == "budget_exceeded"
    run.retry()
    clears(run, "gate")
    assert run.steps["gate"].ports == ("pass",)
