"""The scripted provider is only worth testing against if it is as particular as a real one."""

import aiohttp
import openai
import pytest

from tests.support.provider import KEY, Call, Say, ScriptedProvider, Think, in_order

USER = {"role": "user", "content": "Hi"}
OPEN = {"type": "object", "properties": {}}
TOOL = {"type": "function", "name": "find", "parameters": OPEN, "strict": False}
CALL = {"type": "function_call", "call_id": "c1", "name": "find", "arguments": "{}"}
RESULT = {"type": "function_call_output", "call_id": "c1", "output": "found"}
RESPONSES, CHAT, OLLAMA = "/v1/responses", "/v1/chat/completions", "/api/chat"


def calling(arguments, id="c1"):
    function = {"name": "find", "arguments": arguments}
    return {
        "role": "assistant",
        "tool_calls": [{"id": id, "type": "function", "function": function}],
    }


def answering(id="c1"):
    return {"role": "tool", "tool_call_id": id, "content": "found"}


async def post(provider, path, body, key=KEY):
    headers = {"Authorization": f"Bearer {key}"}
    async with (
        aiohttp.ClientSession(headers=headers) as session,
        session.post(provider.url + path, json={"model": "m", "stream": False} | body) as response,
    ):
        return response.status, await response.json()


@pytest.mark.parametrize(
    ("path", "body", "complaint"),
    [
        (RESPONSES, {"input": "Hi", "max_tokens": 50}, "Unknown parameter: 'max_tokens'"),
        (RESPONSES, {"input": "Hi", "tools": [TOOL | {"name": "créer"}]}, "pattern"),
        (RESPONSES, {"input": "Hi", "tools": [TOOL | {"strict": None}]}, "tools[0].strict"),
        (RESPONSES, {"input": "Hi", "tools": [TOOL | {"strict": True}]}, "additionalProperties"),
        (RESPONSES, {"input": [USER, CALL]}, "No tool output found"),
        (RESPONSES, {"input": [USER, RESULT]}, "No tool call found"),
        (CHAT, {"messages": [USER], "instructions": "x"}, "Unknown parameter: 'instructions'"),
        (CHAT, {"messages": [USER], "parallel_tool_calls": False}, "only allowed with 'tools'"),
        (CHAT, {"messages": [USER, calling("{}"), USER]}, "must be followed by tool messages"),
        (CHAT, {"messages": [USER, answering()]}, "must be a response to a preceding"),
        (CHAT, {"messages": [USER, calling("{"), answering()]}, "invalid tool call arguments"),
        (CHAT, {"messages": [USER, calling("{}", "c_t"), answering("c_t")]}, "reasoning_content"),
        (OLLAMA, {"messages": [USER], "temperature": 0}, "Unknown parameter: 'temperature'"),
        (OLLAMA, {"messages": [USER, calling("{}")]}, "cannot unmarshal"),
        (OLLAMA, {"messages": [USER, calling({})]}, "has no result"),
    ],
)
async def test_a_bad_request_is_rejected(path, body, complaint):
    async with ScriptedProvider(in_order()) as provider:
        status, reply = await post(provider, path, body)
    assert status == 400
    assert complaint in (reply["error"] if path == OLLAMA else reply["error"]["message"])
    assert provider.requests == []


async def test_a_wrong_key_is_rejected_and_partly_echoed():
    async with ScriptedProvider(in_order()) as provider:
        status, reply = await post(provider, RESPONSES, {"input": "Hi"}, key="sk-wrong-key-1234")
    assert (status, reply["error"]["code"]) == (401, "invalid_api_key")
    assert "sk-wrong" in reply["error"]["message"]


async def test_reasoning_must_come_back_whole_and_in_place():
    async with ScriptedProvider(in_order([Think("Hm"), Call("find")], Say("Done"))) as provider:
        _, reply = await post(provider, RESPONSES, {"input": "Hi", "store": False})
        thought, call = reply["output"]
        result = RESULT | {"call_id": call["call_id"]}

        async def replay(*items):
            body = {"input": [USER, *items, result], "store": False}
            return (await post(provider, RESPONSES, body))[0]

        assert await replay(call) == 400
        assert await replay(call, thought) == 400
        assert await replay(thought | {"encrypted_content": "gAAAAAB"}, call) == 400
        assert await replay(thought | {"encrypted_content": None}, call) == 404
        assert await replay(thought, call) == 200


async def test_a_call_that_the_script_did_not_expect_fails_the_test():
    with pytest.raises(AssertionError, match="one more call"):
        async with ScriptedProvider(in_order()) as provider:
            await post(provider, RESPONSES, {"input": "Hi"})


async def test_the_sdk_s_own_stream_helpers_follow_the_streams():
    answer = [Think("Hm"), Say("Let me look"), Call("find", {"id": 7})]
    async with (
        ScriptedProvider(lambda seen: answer, record=False) as provider,
        openai.AsyncOpenAI(api_key=KEY, base_url=provider.base_url("responses")) as client,
    ):
        async with client.responses.stream(model="m", input="Hi") as stream:
            response = await stream.get_final_response()
        async with client.chat.completions.stream(model="m", messages=[USER]) as stream:
            message = (await stream.get_final_completion()).choices[0].message
    assert response.output_text == message.content == "Let me look"
    assert response.output[-1].arguments == message.tool_calls[0].function.arguments == '{"id": 7}'
    assert provider.requests == []
