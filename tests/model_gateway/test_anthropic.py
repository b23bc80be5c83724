import json

import pytest

from sabar_model_gateway.providers.wires.anthropic import WIRE
from tests.model_gateway.caller import WEATHER, answered
from tests.support.provider import KEY, Call, Fail, Raw, Say, Think, in_order

CALL = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {}}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}


@pytest.fixture
def wire():
    return "anthropic"


def message(stop_reason, *content, **more):
    usage = {"input_tokens": 10, "cache_creation_input_tokens": 5, "output_tokens": 2}
    body = {"type": "message", "content": content, "stop_reason": stop_reason, "usage": usage}
    return Raw(json.dumps(body | more), "application/json")


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize("base", ["https://host", "https://host/v1"])
def test_an_address_may_be_typed_with_its_version(base):
    assert WIRE.url(base, "small-1") == "https://host/v1/messages"


async def test_signed_thinking_goes_back_in_order_without_the_empty_text(provider, caller):
    step = [Think("Hm"), Say(""), Call("weather")]
    provider.script = in_order(step, step, Say("Hot"))
    history = []
    for _ in range(2):
        history += answered(await caller.ask(*history, tools=[WEATHER]), "31")
    await caller.ask(*history, tools=[WEATHER], answer_only=True)
    for turn in provider.requests[2].body["messages"][1::2]:
        assert [block["type"] for block in turn["content"]] == ["thinking", "tool_use"]


async def test_thinking_is_left_out_once_what_came_before_it_has_changed(provider, caller):
    provider.script = in_order([Think("Hm"), Call("weather")], Say("Hot"))
    first = await caller.ask(tools=[WEATHER], instructions="Be brief")
    await caller.ask(*answered(first, "31"), tools=[WEATHER], instructions="Be kind")
    assert [b["type"] for b in provider.requests[1].body["messages"][1]["content"]] == ["tool_use"]


async def test_sampling_settings_use_the_version_that_has_them(provider, caller):
    provider.script = lambda seen: Say(seen.headers["anthropic-version"])
    assert (await caller.ask()).message.text == "2026-10-21"
    assert (await caller.ask(temperature=0)).message.text == "2023-06-01"


async def test_a_paused_turn_is_continued(provider, caller):
    provider.script = in_order(
        message("pause_turn", text("One"), SEARCH), message("end_turn", text(" two"))
    )
    reply = await caller.ask()
    assert (reply.message.text, caller.streamed) == ("One two", "One two")
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (30, 4)
    assert provider.requests[1].history[-1] == ("assistant", "One")


async def test_a_turn_that_never_stops_pausing_fails(provider, caller):
    provider.script = lambda seen: message("pause_turn", text("More"), SEARCH)
    assert ((await caller.failure()).code, len(provider.requests)) == ("provider_unavailable", 6)


@pytest.mark.parametrize(
    ("answer", "stop", "words"),
    [
        (message("schema_enforcement_failed", text("{"), CALL), "end", "{"),
        (message("refusal", CALL, stop_details={"explanation": "Unsafe"}), "refusal", "Unsafe"),
        (message("model_context_window_exceeded", text("Once")), "length", "Once"),
    ],
)
async def test_a_reply_that_went_wrong_has_no_calls(provider, caller, answer, stop, words):
    provider.script = in_order(answer)
    reply = await caller.ask(tools=[WEATHER])
    assert (reply.stop, reply.message.text, reply.message.tool_calls) == (stop, words, ())


async def test_an_empty_account_is_not_a_bad_request(provider, caller):
    provider.script = in_order(Fail(400, message="Your credit balance is too low"))
    assert (await caller.failure()).code == "provider_quota"


async def test_the_sdk_s_own_stream_helper_follows_the_scripted_stream(provider):
    from anthropic import AsyncAnthropic

    provider.script = in_order([Think("Hm"), Say("Let me look"), Call("find", {"id": 7})])
    asked = {"model": "m", "max_tokens": 99, "messages": [{"role": "user", "content": "Hi"}]}
    async with (
        AsyncAnthropic(api_key=KEY, base_url=provider.base_url("anthropic")) as client,
        client.messages.stream(**asked) as stream,
    ):
        thought, said, call = (await stream.get_final_message()).content
    assert (thought.thinking, said.text, call.input) == ("Hm", "Let me look", {"id": 7})
