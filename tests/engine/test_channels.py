"""A channel's run: its message is completed first, and its answer is sent last."""

import pytest

from sabar.blocks.catalog import installed_blocks
from sabar.contracts.channels import RECEIVE, REPLY, Destination, Incoming, Received, Speaker
from sabar.contracts.failures import THROTTLED
from sabar.contracts.tools import Ancestor
from sabar.engine.forks.source_run import SourceRun
from sabar.engine.machine.state import RunState
from sabar.sdk import ChannelTrigger
from tests.engine.simulation import RUN, Simulation, http

PLACE = Destination(connection="bot", address=7)
SPEAKER = Speaker(id="7", channel="radio", verified=True)


class Radio(ChannelTrigger):
    def channel_connection(self):
        return "bot"


@pytest.fixture(autouse=True)
def _radio(monkeypatch):
    monkeypatch.setitem(installed_blocks(), "radio", Radio)


def heard(nodes, *, reply_to=PLACE, **received):
    """A run whose message is complete."""
    nodes = {"start": {"type": "radio", "next": next(iter(nodes))}} | nodes
    incoming = Incoming(source=PLACE, received_at=0)
    run = Simulation(nodes, "Hello", speaker=SPEAKER, reply_to=reply_to, incoming=incoming)
    assert (run.awaiting(), run.call("start").action.type) == (["start"], RECEIVE)
    run.returns("start", Received(speaker=SPEAKER, **received).model_dump())
    return run


def said(run):
    actions = (each.action for each in run.sent if each.kind == "run_action")
    return [each.settings["text"] for each in actions if each.type == REPLY]


def test_steps_read_the_completed_message_and_the_answer_is_sent_before_the_end():
    changes = {"body": "Spoken", "user": {"name": "Full name"}}
    run = heard({"get": http(url="https://x.example/{input}/{event.user.name}")}, changes=changes)
    assert run.call("get").action.settings["url"].endswith("/Spoken/Full%20name")

    run.returns("get", "Found")
    assert (run.state.status, said(run)) == ("running", ["Found"])
    run.returns("start/reply", {"messages": [1]})
    assert (run.run.status, run.run.last_output) == ("succeeded", "Found")
    assert run.run.outputs["start"].raw == run.steps["start"].input["body"] == "Spoken"
    assert list(SourceRun(RunState(**RUN), run.stored).steps) == ["start", "get"]


def test_a_reply_outlasts_a_429_and_an_outage_and_is_no_write_of_the_run():
    run = heard({"get": http()})
    run.returns("get", "Found")
    first = run.call("start/reply").call
    run.fails("start/reply", THROTTLED, retry_after=30)
    run.wake()
    run.fails("start/reply", "timeout", retryable=True, may_have_written=True)
    run.wake()
    assert run.call("start/reply").call == first

    run.fails("start/reply", "blocked")
    assert (run.run.status, run.run.writes) == ("failed", ())
    run.retry()
    run.returns("start/reply", None)
    assert (run.run.status, run.awaiting()) == ("succeeded", [])


def test_a_post_is_sent_before_the_next_step_and_not_again_as_the_answer():
    post = {"type": "chat_respond", "message": "One moment"}
    run = heard({"first": post | {"next": "last"}, "last": post | {"message": "Done"}})
    assert run.awaiting() == ["first"]
    run.returns("first", None)
    run.returns("last", None)
    assert (run.state.status, said(run)) == ("succeeded", ["One moment", "Done"])


@pytest.mark.parametrize(
    ("options", "output"), [({"reply_to": None}, "Found"), ({}, " "), ({"answered": "run_0"}, None)]
)
def test_nothing_is_sent_without_an_answer_or_a_place_for_it(options, output):
    run = heard({"get": http()}, **options)
    if output:
        run.returns("get", output)
    assert (run.state.status, said(run)) == ("succeeded", [])


def test_the_persons_own_message_is_sent_back_only_if_a_step_says_it():
    passed_on = heard({"keep": {"type": "if", "condition": "true"}})
    assert (passed_on.state.status, said(passed_on)) == ("succeeded", [])
    assert said(heard({"echo": {"type": "transform", "value": "{input}"}})) == ["Hello"]


def test_a_child_run_leaves_the_answer_to_its_parent():
    nodes = {"start": {"type": "manual", "next": "get"}, "get": http()}
    parent = Ancestor(run="run_0", call="c", workflow="other")
    run = Simulation(nodes, speaker=SPEAKER, reply_to=PLACE, ancestors=(parent,))
    run.returns("get", "Found")
    assert (run.state.status, said(run)) == ("succeeded", [])


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("rejected", "That was not approved."),
        ("expired", "No reply came in time, so I stopped there."),
        ("approved", "That was approved."),
    ],
)
def test_an_approval_that_leads_nowhere_shows_neither_its_draft_nor_its_approver(ending, words):
    run = heard({"get": http(next="check"), "check": {"type": "approval"}})
    run.returns("get", "A draft")
    run.decides("check", ending)
    assert said(run) == [words]


def test_an_error_that_no_step_puts_into_words_is_told_without_its_cause():
    keep = {"type": "if", "condition": "true"}
    run = heard({"get": http(on_error="continue", next="keep"), "keep": keep})
    run.fails("get")
    assert said(run) == ["Sorry, something went wrong, and I could not answer."]
