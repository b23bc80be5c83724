"""The ways in which compatible servers bend the format."""

import json

import pytest

from tests.model_gateway.caller import answered
from tests.model_gateway.test_history import result, said
from tests.support.provider import Fail, Raw, Say, in_order


@pytest.fixture
def wire():
    return "chat_completions"


def stream(*chunks):
    return Raw("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n")


def delta(finish_reason=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish_reason}]}


def call(name=None, arguments=None, **more):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **more}])


@pytest.mark.parametrize(
    "answer",
    [
        stream({"choices": []}, {"choices": None}, delta(content="Hi", tool_calls=None)),
        stream(delta(content="Hi"), {"choices": [{"delta": None, "finish_reason": "stop"}]}),
        stream(delta(content=[{"type": "thinking", "text": "Hm"}, {"type": "text", "text": "Hi"}])),
        stream(delta(content="Hi") | {"error": None, "usage": {"prompt_tokens": None}}),
        Raw(f"data: {json.dumps(delta('stop', content='Hi'))}"),
        Raw(stream(delta(content="Hi")).body, "application/json"),
        Raw("\n\n" + json.dumps({"choices": [{"message": {"content": "Hi"}}]}, indent=2)),
    ],
    ids=[
        "no choices and no finish reason",
        "null delta",
        "content in parts",
        "null error and usage",
        "no end mark",
        "stream labelled as JSON",
        "indented JSON labelled as a stream",
    ],
)
async def test_bent_text_is_read(provider, caller, answer):
    provider.script = in_order(answer)
    assert (await caller.ask()).message.text == caller.streamed == "Hi"


A, B = '{"n": 1}', '{"n": 2}'


@pytest.mark.parametrize(
    "chunks",
    [
        [call("a", {"n": 1}, index=0, id="1"), call("b", {"n": 2}, index=1, id="2")],
        [call("a", A, index=0, id="1"), call("b", B, index=0, id="2")],
        [call("a", A, index=0, id="1"), call("b", B, index=1, id="1")],
        [call("a", A), call("b", B)],
        [call("a", id="1"), call(None, A), call("b", id="2"), call("", B, id="")],
        [call("a", A[:3], id="1"), call("a", A[3:], id="1"), call("b", B, id="2")],
        [call("a", index=0), call("b", index=1), call(None, B, index=1), call(None, A, index=0)],
    ],
    ids=[
        "arguments as objects",
        "one index",
        "one id",
        "no index or id",
        "fragments without index",
        "repeated name and id",
        "interleaved",
    ],
)
async def test_bent_calls_are_read(provider, caller, chunks):
    provider.script = in_order(stream(*chunks, delta("stop")), Say("Done"))
    reply = await caller.ask()
    assert [(c.name, c.arguments) for c in reply.message.tool_calls] == [("a", A), ("b", B)]
    assert (await caller.ask(*answered(reply, "1", "2"))).message.text == "Done"


async def test_reasoning_and_signatures_go_back_where_they_were(provider, caller):
    signature = {"google": {"thought_signature": "c2ln"}}
    chunks = delta(reasoning="H"), delta(reasoning="m"), call("a", A, extra_content=signature)
    provider.script = in_order(stream(*chunks), Say("Done"))
    await caller.ask(*answered(await caller.ask(), "1"))
    replayed = provider.requests[1].body["messages"][1]
    assert (replayed["reasoning"], replayed["tool_calls"][0]["extra_content"]) == ("Hm", signature)
    assert "reasoning_content" not in replayed


@pytest.mark.parametrize(
    ("complaint", "obeys"),
    [
        ("The `reasoning_content` must be passed back", lambda m: m.get("reasoning_content")),
        ("Function call is missing a thought_signature", lambda m: "skip_thought" in str(m)),
        ("Id must be a-z, 0-9, with a length of 9", lambda m: len(m["tool_calls"][0]["id"]) == 9),
    ],
    ids=["DeepSeek", "Gemini", "Mistral"],
)
async def test_a_server_s_own_rule_for_foreign_calls_is_met(provider, caller, complaint, obeys):
    history = said("", "call_1"), result("call_1", "31")
    refusal = Fail(400, message=complaint)
    provider.script = lambda seen: Say("Hot") if obeys(seen.body["messages"][1]) else refusal
    assert (await caller.ask(*history)).message.text == "Hot"
    provider.script = in_order(refusal, refusal)
    assert (await caller.failure(*history)).code == "provider_rejected"


async def test_an_id_of_the_server_s_own_goes_back_as_it_is(provider, caller):
    provider.script = in_order(stream(call("a", A, id="functions.a:0")), Say("Done"))
    await caller.ask(*answered(await caller.ask(), "1"))
    assert provider.requests[1].body["messages"][2]["tool_call_id"] == "functions.a:0"


async def test_a_content_filter_is_a_refusal(provider, caller):
    provider.script = in_order(stream(delta("content_filter")))
    assert (await caller.ask()).stop == "refusal"


@pytest.mark.parametrize("chunks", [[], [{"choices": []}], [delta("error", content="Half")]])
async def test_an_end_mark_alone_does_not_make_an_answer(provider, caller, chunks):
    provider.script = in_order(stream({"choices": []}, *chunks))
    assert (await caller.failure()).code == "provider_unavailable"


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (404, {"object": "error", "message": "The model `x` does not exist."}, "model_not_found"),
        (400, [{"error": {"message": "x is not a valid model ID"}}], "model_not_found"),
        (404, {"detail": "Not Found"}, "provider_rejected"),
        (200, {"error": {"code": 429, "message": "Slow down"}}, "rate_limited"),
    ],
)
async def test_other_error_shapes_are_understood(provider, caller, status, body, code):
    provider.script = in_order(Raw(json.dumps(body), "application/json", status))
    assert (await caller.failure()).code == code
