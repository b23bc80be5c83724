"""What a pass is given: its message, its images and its history."""

import pytest

from sabar.contracts.conversations import Turn
from sabar.contracts.transcript import ImagePart, Native, TextPart, ToolMessage, UserMessage
from tests.engine.simulation import Simulation, agent_flow, asks, reply, split, start, tool, value

ALONE = "Analyze the provided image input and respond to the user."
URL = "data:image/png;base64,iVBORw0KGgo="
INLINE = ImagePart(media_type="image/png", data="iVBORw0KGgo=")
FILE = {"file": "f1", "name": "a.jpg", "content_type": "image/jpeg", "size": 3}
STORED = ImagePart(media_type="image/jpeg", file="f1")
SECOND = {"turn": Turn(conversation="c1", number=2)}


def said(text, *images):
    return UserMessage(parts=(TextPart(text=text), *images))


EARLIER = (said("I am Awa"), reply("Hello Awa").message)


def messages(sim, step="agent"):
    return sim.call(step).request.messages


def remembering(agent=None, memory=None, **tools):
    nodes = agent_flow(agent, **tools)
    nodes["agent"]["uses"]["memory"] = "memory"
    return nodes | {"memory": {"type": "memory", **(memory or {})}}


@pytest.mark.parametrize(
    ("given", "attachments", "expected"),
    [
        ("What is it?", [FILE], said("What is it?", STORED)),
        (" ", [FILE], said(ALONE, STORED)),
        (None, [FILE], said(ALONE, STORED)),
        (URL, [], said(ALONE, INLINE)),
        ({"photos": [URL, FILE]}, [], said(ALONE, INLINE, STORED)),
        ({"q": "Total?", "n": None, "scan": URL}, [], said('{"q":"Total?","n":null}', INLINE)),
        ("No image", [], said("No image")),
        (None, [], said(ALONE)),
        ("", [FILE | {"content_type": "text/csv"}], said("[Attached file: a.jpg]")),
    ],
)
def test_images_go_as_images_and_never_as_text(given, attachments, expected):
    sim = Simulation(agent_flow({"allow_images": True}), given, event={"attachments": attachments})
    assert messages(sim) == (expected,)


def test_a_message_setting_keeps_the_inputs_images():
    nodes = agent_flow({"allow_images": True, "message": "Read {input.scan} for {input.who}"})
    sim = Simulation(nodes, {"scan": URL, "who": "Awa"})
    assert messages(sim) == (said("Read  for Awa", INLINE),)


def test_an_image_in_the_instructions_goes_once_and_as_an_image():
    nodes = agent_flow(
        {"allow_images": True, "instructions": "They sent {input} {event.query.logo}"}
    )
    logo = ImagePart(media_type="image/gif", data="R0lG")
    event = {"query": {"logo": "data:image/gif;base64,R0lG"}}
    sim = Simulation(nodes, {"scan": URL}, event=event)
    assert sim.call("agent").request.instructions == 'They sent {"scan":""} '
    assert messages(sim) == (said(ALONE, INLINE, logo),)


def test_without_allow_images_the_model_sees_none_and_is_told_of_attachments():
    event = {"attachments": [FILE]}
    sim = Simulation(agent_flow(), "See", event=event, recalled=(said("Old", STORED),), **SECOND)
    old, new = messages(sim)
    assert (old.images, new) == ((), said("See\n[Attached file: a.jpg]"))


def test_an_item_has_only_its_own_image():
    nodes = agent_flow({"allow_images": True})
    nodes |= {"start": start("each"), "each": split("agent", "{event.attachments}")}
    sim = Simulation(nodes, event={"attachments": [FILE, FILE | {"file": "f2"}]})
    assert [image.file for image in messages(sim, "agent[1]")[0].images] == ["f2"]


@pytest.mark.parametrize(("given", "expected"), [("Hi", "Hi"), ({"a": 1}, '{"a":1}'), ({}, "last")])
def test_the_message_is_the_payload_or_else_the_last_output(given, expected):
    nodes = agent_flow() | {"start": start("before"), "before": value("last", next="agent")}
    assert messages(Simulation(nodes, given)) == (said(expected),)


def test_instructions_read_the_input_the_event_earlier_outputs_and_state():
    text = (
        "{state.tenant}|{input}|{event.body.id}|{event.headers.X-Shop}|"
        "{outputs.step-1.raw}|{outputs.step-1.parsed.tenant}"
    )
    before = {"type": "set_state", "values": {"tenant": "Acme"}, "next": "agent"}
    nodes = agent_flow({"instructions": text}) | {"start": start("step-1"), "step-1": before}
    sim = Simulation(nodes, {"id": 7}, event={"headers": {"x-shop": "Dakar"}})
    assert sim.call("agent").request.instructions == 'Acme|{"id":7}|7|Dakar|{"tenant":"Acme"}|Acme'


@pytest.mark.parametrize("flow", [agent_flow, remembering])
@pytest.mark.parametrize(("mode", "history"), [("conversation", EARLIER), ("input", ())])
@pytest.mark.parametrize("key", ["context_mode", "contextMode"])
def test_context_mode_decides_whether_the_history_is_sent(flow, key, mode, history):
    sim = Simulation(flow({key: mode}), "Who am I?", recalled=EARLIER, **SECOND)
    assert messages(sim) == (*history, said("Who am I?"))


def test_a_callers_own_history_replaces_the_memory():
    sim = Simulation(remembering(), "Who am I?", recalled=(said("Stored"),), history=EARLIER)
    assert messages(sim)[:-1] == EARLIER
    sim.replies("agent", "Awa")
    assert sim.run.status == "succeeded"


def test_a_call_without_a_result_gets_one_and_a_result_without_a_call_is_dropped():
    stray = ToolMessage(call_id="gone", name="lookup", text="?")
    asked = reply(asks("lookup", {})).message
    history = (stray, said("One"), asked, said("Two"), reply("").message, asked)
    sent = messages(Simulation(agent_flow(), "Three", history=history))
    assert [m.role for m in sent] == ["user", "assistant", "tool"] * 2 + ["user"]
    assert (sent[2].call_id, sent[2].is_error) == ("call_lookup", True)


def test_a_turn_is_stored_before_its_step_ends_with_capped_results_and_no_private_reasoning():
    nodes = remembering({"allow_images": True}, {"key": "{input.who}", "window": 3}, lookup=tool())
    sim = Simulation(nodes, {"who": 42, "images": [URL, FILE]}, recalled=EARLIER)
    asked = reply(asks("lookup", {"id": "1"}))
    signed = asked.message.model_copy(update={"native": Native(wire="w", data="private")})
    sim.deliver(sim.call("agent").finished(reply=asked.model_copy(update={"message": signed})))
    sim.returns("agent", "x" * 10_000)
    sim.replies("agent", "Done")
    command = sim.call("agent")
    assert command.recall.model_dump() == {"memory": "memory", "key": "42", "window": 3}
    user, call, result, answer = command.messages
    assert (user.images, call, answer.text) == ((STORED,), asked.message, "Done")
    assert result.text.endswith("[Cut: these are the first 4,000 of 10,000 characters.]")
    assert sim.run.status == "running"
    sim.deliver(command.finished())
    assert (sim.run.last_output, len(sim.steps["agent"].calls)) == ("Done", 3)


def test_repairs_are_not_remembered():
    nodes = remembering() | {"shape": {"type": "output_format", "schema": {"type": "array"}}}
    nodes["agent"]["uses"]["output"] = "shape"
    sim = Simulation(nodes, "List", **SECOND)
    sim.replies("agent", "No")
    sim.replies("agent", "[1]")
    assert [message.text for message in sim.call("agent").messages] == ["List", "[1]"]
    sim.deliver(sim.call("agent").finished())
    assert sim.run.last_output_parsed == [1]


@pytest.mark.parametrize("who", ["", None, "x" * 501])
def test_an_empty_key_never_falls_back_to_a_shared_history(who):
    sim = Simulation(remembering(memory={"key": "{input.who}"}), {"who": who}, **SECOND)
    assert "needs a `key` of 1 to 500 characters" in sim.run.error.message
