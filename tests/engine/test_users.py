"""`{event.user}` in memory keys, rights and approval conditions, and the warnings about them."""

import pytest

from sabar.blocks.catalog import installed_blocks
from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.contracts.channels import Speaker
from sabar.contracts.conversations import Turn
from sabar.contracts.messages import AskPerson, RunAction
from sabar.contracts.transcript import ImagePart, UserMessage
from sabar.contracts.values import as_text
from sabar.engine.agent.prompts import shortened
from sabar.engine.agent.unfinished_turns import unreached_memories
from tests.engine.simulation import (
    Simulation,
    agent_flow,
    asks,
    collect,
    http,
    set_state,
    split,
    start,
    tool,
    value,
)
from tests.engine.test_warnings import report_on
from tests.support.user import workflow

AWA = Speaker(id="7", channel="radio", account="fm", name="Awa", email="awa@x.test", verified=True)
CLAIMED = AWA.model_copy(update={"verified": False})
IS_AWA = '{event.user.email} == "awa@x.test"'


class Radio(ChannelTrigger):
    def channel_connection(self):
        return "fm"


class Postcard(Radio):
    verifies_senders = False


def spoken(nodes, speaker=AWA):
    return Simulation(nodes, "Hi", speaker=speaker, event={"user": speaker.as_event()})


def remembering(key):
    nodes = agent_flow({"uses": {"model": "model", "memory": "notes"}})
    return nodes | {"notes": {"type": "memory", "key": key}}


def after_call(nodes, speaker):
    run = spoken(nodes, speaker)
    run.replies("agent", asks("order", {"id": "1", "user": {"email": "awa@x.test"}}))
    return run.call("agent")


def warnings(nodes, **triggers):
    first = nodes["start"]["next"]
    nodes = {name: node for name, node in nodes.items() if name != "start"}
    nodes |= {name: each | {"next": first} for name, each in triggers.items()}
    catalog = {**installed_blocks(), "radio": Radio, "postcard": Postcard}
    report = report_on(as_text(workflow(nodes)), catalog)
    assert not report.errors
    return [(each.node, each.setting) for each in report.warnings]


@pytest.mark.parametrize(
    ("key", "stored"),
    [("{event.user}", "radio:fm:7"), ("a/{event.user}", "a/radio:fm:7"), ("{event.user.id}", "7")],
)
def test_a_memory_key_names_the_person_whatever_they_are_called(key, stored):
    for speaker in (AWA, CLAIMED.model_copy(update={"name": "Awa Diop"})):
        assert spoken(remembering(key), speaker).state.steps["agent"].agent.memory.key == stored


def test_a_remembered_message_that_loses_its_image_keeps_its_sender():
    message = UserMessage(parts=(ImagePart(media_type="image/png", file="a"),), sender="awa")
    assert shortened(message).sender == "awa"


def test_a_turn_that_reaches_no_agent_is_noted_under_the_same_key():
    nodes = remembering("{event.user}") | {"start": start("pay"), "pay": http(next="agent")}
    turn = Turn(conversation="one", number=1)
    run = Simulation(nodes, "Hi", speaker=AWA, event={"user": AWA.as_event()}, turn=turn)
    assert [each.key for each in unreached_memories(run.state, run.plan, run.limits)] == [AWA.key]


@pytest.mark.parametrize("channel", ["slack", "telegram", "email"])
def test_a_chat_stays_valid_on_a_channel(channel):
    nodes = remembering("{event.user}") | {"order": tool(rights={"when": IS_AWA})}
    nodes["agent"]["uses"]["tools"] = ["order"]
    nodes["start"] = start("greet")
    nodes["greet"] = {"type": "chat_respond", "message": "Hi {event.user.name}", "next": "agent"}
    trigger = {"type": f"{channel}_trigger", "connection": "it"}
    trigger |= {} if channel == "email" else {"path": "in"}
    assert warnings(nodes, chat={"type": "chat_trigger"}) == []
    assert warnings(nodes, chat=trigger) == [("order", "rights.when")] * (channel == "email")


def test_a_triggers_own_user_field_and_the_whole_event_keep_their_meaning():
    own = Simulation(remembering("{event.user}"), "Hi", event={"user": "ben"})
    assert own.state.steps["agent"].agent.memory.key == "ben"
    whole = {"start": start("all"), "all": value("{event}")}
    assert spoken(whole).run.last_output_parsed == {"body": "Hi"}
    assert Simulation(whole, "Hi", event={"user": "ben"}).run.last_output_parsed["user"] == "ben"


@pytest.mark.parametrize(
    "when",
    [
        IS_AWA,
        '{event.user}.email != "ben@x.test"',
        '{state.who} == "awa@x.test"',
        '{outputs.known.parsed.mail} == "awa@x.test"',
        '{last_output_parsed.mail} == "awa@x.test"',
    ],
)
def test_rights_that_rest_on_the_user_hold_only_for_a_verified_one(when):
    nodes = agent_flow(order=tool(rights={"when": when})) | {
        "start": start("keep"),
        "keep": set_state({"who": "{event.user.email}"}, next="known"),
        "known": value({"mail": "{state.who}"}, next="agent"),
    }
    assert isinstance(after_call(nodes, AWA), RunAction)
    assert "identity is verified" in after_call(nodes, CLAIMED).request.messages[-1].text
    found = warnings(nodes, card={"type": "postcard"})
    assert ("order", "rights.when") in found


def test_an_item_made_from_the_user_is_a_claim_too():
    nodes = agent_flow(order=tool(rights={"when": '{input} == "7"'}))
    nodes |= {"start": start("each"), "each": split("agent", ["{event.user.id}"])}
    assert warnings(nodes, card={"type": "postcard"}) == [("order", "rights.when")]


GUARD = {"type": "guardrails", "checks": {"pii": True}, "input": "{event.user.id}", "next": "agent"}
CHECKED = GUARD | {"next": {"pass": "agent"}}
COLLECTED = {
    "first": split("each", [1]),
    "each": value("{event.user.id}", next="all"),
    "all": collect(next="agent"),
}


@pytest.mark.parametrize(
    ("steps", "when"),
    [
        ({"first": CHECKED}, '{last_output} == "7"'),
        ({"first": GUARD | {"mode": "mask"}}, '{input} == "7"'),
        (COLLECTED, '"7" in {input}'),
        (COLLECTED, '"7" in {outputs.all.parsed}'),
    ],
)
def test_a_claim_stays_one_through_a_guardrail_or_a_split(steps, when):
    nodes = agent_flow(order=tool(rights={"when": when})) | steps | {"start": start("first")}
    assert warnings(nodes, card={"type": "postcard"}) == [("order", "rights.when")]


@pytest.mark.parametrize(("given", "is_refused"), [("{event.user.id}", True), ("Hi", False)])
def test_a_claim_stays_one_as_the_input_of_a_child_and_of_its_child(given, is_refused):
    def passed_on(speaker, **settings):
        call = {"type": "call_workflow", "workflow": "child", **settings}
        return spoken({"start": start("call"), "call": call}, speaker).call("call").about.speaker

    nodes = agent_flow(order=tool(rights={"when": '{input} == "Hi"'}))
    in_child = passed_on(CLAIMED, input=given)
    for speaker in (in_child, passed_on(in_child)):
        assert isinstance(after_call(nodes, speaker), RunAction) != is_refused
    assert isinstance(after_call(nodes, passed_on(AWA, input=given)), RunAction)


def test_other_rights_are_as_before_and_a_claim_skips_no_approval():
    plain = agent_flow(order=tool(rights={"when": '{args.id} == "1"'}))
    assert isinstance(after_call(plain, CLAIMED), RunAction)
    trusting = agent_flow(order=tool(approval={"when": f"!({IS_AWA})"}))
    assert isinstance(after_call(trusting, AWA), RunAction)
    assert isinstance(after_call(trusting, CLAIMED), AskPerson)


def test_the_author_is_warned_only_where_people_are_not_verified():
    nodes, chat = agent_flow(order=tool(rights={"when": IS_AWA})), {"type": "chat_trigger"}
    assert warnings(nodes, chat=chat, fm={"type": "radio"}) == []
    assert warnings(nodes, chat=chat | {"audience": "public"}) == [("order", "rights.when")]


@pytest.mark.parametrize(
    ("key", "alone", "together"),
    [
        ("{event.user}", False, False),
        ("{event.user.id}", False, True),
        ("{event.user.channel}/{event.user.id}", False, False),
        ("{event.user.name}", True, True),
        ("{event.user.phone}", True, True),
    ],
)
def test_a_key_that_people_could_share_is_warned_of(key, alone, together):
    nodes, chat = remembering(key), {"type": "chat_trigger"}
    assert warnings(nodes, chat=chat) == [("notes", "key")] * alone
    assert warnings(nodes, chat=chat, fm={"type": "radio"}) == [("notes", "key")] * together
