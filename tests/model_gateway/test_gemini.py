import json

import pytest

from sabar_model_gateway.providers.wires.gemini import WIRE
from tests.model_gateway.caller import WEATHER, answered
from tests.model_gateway.test_history import result, said
from tests.support.provider import KEY, Call, Fail, Raw, Say, Think, in_order


@pytest.fixture
def wire():
    return "gemini"


def event(**fields):
    return Raw(f"data: {json.dumps(fields)}\r\n\r\n")


def ending(reason, *parts):
    return event(candidates=[{"content": {"parts": parts}, "finishReason": reason}])


@pytest.mark.parametrize(
    ("base", "model", "path"),
    [
        ("https://host", "models/small-1", "v1beta/models/small-1"),
        ("https://host/v1", "../files?x", "v1/models/..%2Ffiles%3Fx"),
    ],
)
def test_the_model_s_name_stays_one_step_of_the_path(base, model, path):
    assert WIRE.url(base, model) == f"https://host/{path}:streamGenerateContent?alt=sse"


async def test_signatures_go_back_on_their_own_parts(provider, caller):
    calls = [Call("weather"), Call("weather")]
    provider.script = in_order([Think("Hm"), *calls], [Think("So"), Say("Very hot")], Say("Bye"))
    history = answered(await caller.ask(tools=[WEATHER]), "31", "38")
    history += answered(await caller.ask(*history, tools=[WEATHER]))
    await caller.ask(*history, tools=[WEATHER])
    _, called, _, answer, _ = provider.requests[2].body["contents"]
    assert ["thoughtSignature" in part for part in called["parts"]] == [False, True, False]
    assert [(part["text"], "thoughtSignature" in part) for part in answer["parts"][1:]] == [
        ("Very hot", False),
        ("", True),
    ]


async def test_another_model_s_call_gets_the_stand_in_signature(provider, caller):
    provider.script = in_order(Say("Sorry"))
    await caller.ask(said("", "call_1"), result("call_1", "Down", is_error=True), tools=[WEATHER])
    _, called, told = provider.requests[0].body["contents"]
    assert called["parts"][0]["thoughtSignature"] == "skip_thought_signature_validator"
    assert told["parts"] == [
        {"functionResponse": {"name": "weather", "response": {"error": "Down"}}}
    ]


async def test_a_call_without_id_or_arguments_is_read(provider, caller):
    provider.script = in_order(ending("STOP", {"functionCall": {"name": "weather"}}), Say("Hot"))
    first = await caller.ask(tools=[WEATHER])
    assert [(call.name, call.arguments) for call in first.message.tool_calls] == [("weather", "{}")]
    assert (await caller.ask(*answered(first, "31"), tools=[WEATHER])).message.text == "Hot"


@pytest.mark.parametrize(
    "answer", [event(promptFeedback={"blockReason": "OTHER"}), ending("RECITATION")]
)
async def test_a_block_is_a_refusal(provider, caller, answer):
    provider.script = in_order(answer)
    assert (await caller.ask()).stop == "refusal"


async def test_a_model_that_takes_no_thinking_level_gets_a_budget(provider, caller):
    refusal = Fail(400, message="Thinking level is not supported for this model.")
    provider.script = in_order(refusal, Say("Hi"))
    assert (await caller.ask(reasoning="low")).message.text == "Hi"
    config = provider.requests[1].body["generationConfig"]
    assert config == {"thinkingConfig": {"thinkingBudget": 1024}}


async def test_a_malformed_call_is_tried_again(provider, caller):
    provider.script = in_order(ending("MALFORMED_FUNCTION_CALL"))
    failure = await caller.failure()
    assert failure.retryable
    assert "MALFORMED_FUNCTION_CALL" in failure.message


async def test_the_sdk_s_own_client_follows_the_scripted_stream(provider):
    from google.genai import Client

    provider.script = in_order([Think("Hm"), Say("Let me look"), Call("find", {"id": 7})])
    options = {"base_url": provider.base_url("gemini")}
    async with Client(api_key=KEY, http_options=options).aio as client:
        stream = await client.models.generate_content_stream(model="m", contents="Hi")
        parts = [part async for chunk in stream for part in chunk.parts]
    assert "".join(part.text or "" for part in parts if not part.thought) == "Let me look"
    assert (parts[-2].function_call.args, bool(parts[-2].thought_signature)) == ({"id": 7}, True)
