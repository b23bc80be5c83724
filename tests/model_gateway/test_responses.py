import json

import pytest

from tests.model_gateway.caller import WEATHER, answered
from tests.support.provider import Call, Raw, Say, Think, in_order


@pytest.fixture
def wire():
    return "responses"


def stream(*events):
    return Raw("".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))


def done(**item):
    return {"type": "response.output_item.done", "item": item}


def message(text, **more):
    return {"type": "message", "content": [{"type": "output_text", "text": text}], **more}


COMPLETED = {"type": "response.completed", "response": {"output": []}}
CALL = {"type": "function_call", "id": "fc_1", "name": "weather", "arguments": "{}"}


async def test_a_compatible_connection_can_choose_this_wire(provider, caller):
    caller.change(provider="openai_compatible", api="responses")
    provider.script = lambda seen: Say(seen.wire)
    assert (await caller.ask()).message.text == "responses"


async def test_output_items_go_back_whole_and_in_order(provider, caller):
    provider.script = in_order([Think("Hm"), Say("Looking"), Call("weather")], Say("Hot"))
    await caller.ask(*answered(await caller.ask(), "31"))
    _, thought, said, call, result = provider.requests[1].body["input"]
    assert thought["summary"] == [{"type": "summary_text", "text": "Hm"}]
    assert (said["phase"], said["id"][:4]) == ("commentary", "msg_")
    assert (call["id"][:3], call["call_id"]) == ("fc_", result["call_id"])


async def test_a_phase_alone_is_worth_keeping(provider, caller):
    item = message("Hi", role="assistant", phase="final_answer")
    provider.script = in_order(stream(done(**item), COMPLETED), Say("Bye"))
    first = await caller.ask()
    assert first.message.text == caller.streamed == "Hi"
    await caller.ask(*answered(first))
    assert provider.requests[1].body["input"][1] == item


async def test_reasoning_that_is_only_an_id_is_left_out(provider, caller):
    bare = done(type="reasoning", id="rs_1", summary=[])
    provider.script = in_order(stream(bare, done(**CALL), COMPLETED), Say("Hot"))
    first = await caller.ask()
    assert first.message.native is None
    assert (await caller.ask(*answered(first, "31"))).message.text == "Hot"


async def test_two_messages_are_two_paragraphs(provider, caller):
    events = []
    for text in ("Looking", "Found"):
        events += [
            {"type": "response.output_item.added", "item": message("")},
            {"type": "response.output_text.delta", "delta": text},
            done(**message(text)),
        ]
    provider.script = in_order(stream(*events, COMPLETED))
    assert (await caller.ask()).message.text == caller.streamed == "Looking\n\nFound"


async def test_a_content_filter_is_a_refusal(provider, caller):
    response = {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
    provider.script = in_order(stream({"type": "response.incomplete", "response": response}))
    assert (await caller.ask()).stop == "refusal"


@pytest.mark.parametrize(("used", "stop"), [(15, "end"), (16, "length")])
async def test_using_every_token_is_truncation_whatever_the_status(provider, caller, used, stop):
    response = {"status": "completed", "max_output_tokens": 16, "usage": {"output_tokens": used}}
    provider.script = in_order(stream(COMPLETED | {"response": response}))
    assert (await caller.ask(max_tokens=16)).stop == stop


async def test_an_error_event_is_a_failure(provider, caller):
    provider.script = in_order(stream({"type": "error", "code": "invalid_prompt", "message": "No"}))
    failure = await caller.failure()
    assert failure.code == "provider_rejected"
    assert ": No." in failure.message


async def test_a_tool_is_strict_only_if_its_schema_already_is(provider, caller):
    closed = WEATHER.parameters | {"additionalProperties": False}
    provider.script = in_order(Say("Hi"))
    await caller.ask(tools=[WEATHER, WEATHER.model_copy(update={"parameters": closed})])
    tools = provider.requests[0].body["tools"]
    assert [(tool["strict"], tool["parameters"]) for tool in tools] == [
        (False, WEATHER.parameters),
        (True, closed),
    ]
