"""The rules and errors of single vendors, each reached at a loopback address."""

import json

import pytest

from sabar.contracts.transcript import ImagePart
from tests.model_gateway.caller import WEATHER, answered, user
from tests.model_gateway.test_chat_completions import call, delta, stream
from tests.model_gateway.test_history import result, said
from tests.support.provider import KEY, Call, Fail, Raw, Say, Think, in_order
from tests.support.provider.vendors import DeepSeek, Gpt56, Groq, Mistral, OpenRouter

COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}}
both_ways = pytest.mark.parametrize("streams", [True, False], ids=["stream", "plain"])
anthropic = pytest.mark.parametrize("wire", ["anthropic"])


@pytest.fixture
def wire():
    return "chat_completions"


def error(status, **fields):
    return Raw(json.dumps({"error": fields}), "application/json", status)


@both_ways
async def test_openrouter_gets_its_signed_reasoning_back(provider, caller, streams):
    provider.vendor, provider.streams = OpenRouter(), streams
    provider.script = in_order([Think("Dakar is hot"), Call("weather")], Say("Hot"))
    first = await caller.ask(tools=[WEATHER])
    assert caller.streamed == ""
    assert (await caller.ask(*answered(first, "31"), tools=[WEATHER])).message.text == "Hot"
    assert provider.rejections == []


async def test_reasoning_blocks_stay_apart_and_go_to_no_other_model(provider, caller):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted"}
    fragments = [text | {"text": "A"}, text | {"text": "b"}, text | {"signature": "s1"}]
    fragments += [text | {"text": "C", "signature": "s2"}, sealed | {"data": "x"}]
    fragments += [sealed | {"data": "y"}]
    chunks = [delta(reasoning_details=[each]) for each in fragments]
    provider.script = in_order(stream(*chunks, call("a", "{}")), Say("Done"), Say("Done"))
    history = answered(await caller.ask(), "1")
    await caller.ask(*history)
    assert provider.requests[1].body["messages"][1]["reasoning_details"] == [
        text | {"text": "Ab", "signature": "s1"},
        *fragments[3:],
    ]
    caller.model = "other"
    await caller.ask(*history)
    assert "reasoning_details" not in provider.requests[2].body["messages"][1]


@pytest.mark.parametrize(
    ("status", "raw", "code", "words"),
    [
        (429, "It is rate-limited upstream", "rate_limited", "Google said: It is rate-limited"),
        (400, '{"error": {"message": "Too long"}}', "provider_rejected", "Google said: Too long"),
        (400, {"detail": "Too long"}, "provider_rejected", "Google said: Too long"),
        (400, f"Refused {KEY}", "provider_rejected", "Refused [secret]"),
        (429, '{"error": {"code": "insufficient_quota"}}', "provider_quota", "insufficient_quota"),
    ],
)
@pytest.mark.parametrize("in_a_stream", [False, True])
async def test_the_error_behind_openrouter_is_told(
    provider, caller, status, raw, code, words, in_a_stream
):
    metadata = {"raw": raw, "provider_name": "Google"}
    fields = {"code": status, "message": "Provider returned error", "metadata": metadata}
    provider.script = in_order(
        stream({"error": fields}) if in_a_stream else error(status, **fields)
    )
    failure = await caller.failure()
    assert failure.code == code
    assert words in failure.message


async def test_a_rule_is_found_behind_openrouter(provider, caller):
    provider.vendor = OpenRouter()
    refusal = Fail(400, message="Unexpected role 'user' after role 'tool'")
    provider.script = in_order(refusal, Say("Hot"))
    assert (await caller.ask(said("", "c1"), result("c1", "31"), user("So?"))).message.text == "Hot"


async def test_deepseek_s_two_rules_are_met_in_one_call_and_then_remembered(provider, caller):
    provider.vendor, provider.script = DeepSeek(), lambda _: Say('{"n": null}')
    for _ in range(2):
        reply = await caller.ask(said("Hi"), user("Count"), output=COUNT)
        assert (reply.message.text, reply.schema_withheld) == ("{}", False)
    assert len(provider.rejections) == 2
    assert '"n"' in provider.requests[0].instructions


async def test_deepseek_s_own_reasoning_is_not_replaced(provider, caller):
    provider.vendor = DeepSeek()
    provider.script = in_order([Think("Hm"), Call("weather")], Say("Hot"))
    earlier = said("Hi"), user("Weather?")
    await caller.ask(*earlier, *answered(await caller.ask(*earlier), "31"))
    messages = provider.requests[1].body["messages"]
    assert [messages[at]["reasoning_content"] for at in (1, 3)] == ["(not recorded)", "Hm"]


async def test_mistral_takes_a_turn_that_ended_on_a_tool_s_result(provider, caller):
    provider.vendor, provider.script = Mistral(), lambda _: Say("At nine")
    history = said("", "call_1"), result("call_1", "Refunded"), user("When do you open?")
    assert (await caller.ask(*history)).message.text == "At nine"
    seen = provider.requests[0]
    assert [role for role, _ in seen.history] == ["user", "assistant", "tool", "assistant", "user"]
    assert (seen.tool_results, seen.user) == (["Refunded"], "When do you open?")


async def test_mistral_is_shown_a_tool_s_image(provider, caller):
    provider.vendor, provider.script = Mistral(), in_order(Say("A dot"))
    drawn = result("call_1", "Drawn", images=(ImagePart(media_type="image/png", data="ZG90"),))
    await caller.ask(said("", "call_1"), drawn)
    assert provider.requests[0].images == [("image/png", b"dot")]


async def test_a_rule_is_kept_when_the_resend_meets_a_rate_limit(provider, caller):
    provider.vendor, provider.script = Mistral(), in_order(Fail(429), Say("Hot"))
    history = said("", "call_1"), result("call_1", "31")
    assert (await caller.failure(*history)).code == "rate_limited"
    assert (await caller.ask(*history)).message.text == "Hot"
    assert len(provider.rejections) == 1


async def test_a_remembered_rule_is_dropped_when_the_server_changes(provider, caller):
    provider.script = lambda _: Say("Fine")
    for provider.vendor in (DeepSeek(), Mistral(), Mistral()):
        assert (await caller.ask(said("Hi"), user("And you?"))).message.text == "Fine"
    assert len(provider.rejections) == 2


async def test_other_servers_get_none_of_it(provider, caller):
    provider.vendor, provider.script = DeepSeek(), lambda _: Say("{}")
    history = said("Hi"), user("Count")
    await caller.ask(*history, output=COUNT)
    provider.vendor, caller.model = None, "other"
    await caller.ask(*history, output=COUNT)
    assert provider.requests[1].output
    assert "reasoning_content" not in str(provider.requests[1].body)


async def test_a_complaint_about_one_schema_is_not_worked_around(provider, caller):
    provider.script = in_order(Fail(400, message="Invalid schema for response_format 'answer'"))
    assert (await caller.failure(output=COUNT)).code == "provider_rejected"


async def test_gpt_5_6_gets_tools_without_reasoning_and_keeps_its_token_limit(provider, caller):
    provider.vendor, provider.script = Gpt56(), lambda _: Say("Hot")
    await caller.ask(tools=[WEATHER], max_tokens=99)
    await caller.ask()
    with_tools, without = (seen.body for seen in provider.requests)
    assert (with_tools["reasoning_effort"], with_tools["max_completion_tokens"]) == ("none", 99)
    assert "reasoning_effort" not in without


async def test_reasoning_that_the_user_set_is_never_turned_off(provider, caller):
    provider.vendor, provider.script = Gpt56(), lambda _: Say("Hot")
    for _ in range(2):
        failure = await caller.failure(tools=[WEATHER], reasoning="high")
        assert "Set the connection's `api` to `responses`" in failure.message
        await caller.ask(tools=[WEATHER])


async def test_a_server_that_refuses_parallel_tool_calls_goes_without(provider, caller):
    refusal = Fail(400, message="Unsupported parameter: 'parallel_tool_calls'")
    provider.script = in_order(refusal, Say("Hot"))
    await caller.ask(tools=[WEATHER])
    assert "parallel_tool_calls" not in provider.requests[1].body


@anthropic
@pytest.mark.parametrize(
    ("settings", "budget"),
    [
        ({"reasoning": "low"}, 1024),
        ({"reasoning": "high"}, 12_288),
        ({"reasoning": "high", "max_tokens": 2000}, 1500),
    ],
)
async def test_haiku_gets_a_thinking_budget(provider, caller, settings, budget):
    caller.model = "claude-haiku-4-5"
    provider.script = in_order([Think("Hm"), Call("weather")], Say("{}"))
    asked = settings | {"tools": [WEATHER], "output": COUNT}
    await caller.ask(*answered(await caller.ask(**asked), "31"), **asked)
    body = provider.requests[1].body
    assert (body["thinking"]["budget_tokens"], list(body["output_config"])) == (budget, ["format"])
    assert body["messages"][1]["content"][0]["type"] == "thinking"
    assert len(provider.rejections) == 1


@anthropic
@pytest.mark.parametrize("setting", [{"temperature": 0}, {"top_p": 0.5}, {"max_tokens": 1024}])
async def test_settings_that_haiku_cannot_combine_are_named(caller, setting):
    caller.model = "claude-haiku-4-5"
    failure = await caller.failure(reasoning="low", **setting)
    assert failure.code == "provider_rejected"
    assert f"`{next(iter(setting))}`" in failure.message


@both_ways
async def test_a_call_that_groq_refuses_reaches_the_engine(provider, caller, streams):
    provider.vendor, provider.streams = Groq(), streams
    provider.script = in_order(Call("weather", {"town": "Dakar"}), Say("Sorry"))
    first = await caller.ask(tools=[WEATHER])
    [made] = first.message.tool_calls
    assert (made.name, made.arguments, first.message.text) == ("weather", '{"town": "Dakar"}', "")
    assert (await caller.ask(*answered(first, "No city"), tools=[WEATHER])).message.text == "Sorry"


@pytest.mark.parametrize(
    ("generation", "name", "arguments"),
    [
        ('<function=weather{"city": "Dakar"}</function>', "weather", {"city": "Dakar"}),
        ('<tool_call>{"name": "now", "arguments": {}}</tool_call>', "now", {}),
        ('{"name": "weather", "arguments": {"city": "Dak', "weather", None),
        ('I could write <function=weather>{"city": "Dakar"}</function>', "weather", None),
        ('<function=weather>{"city": "Dakar"}</function> or not', "weather", None),
        ('{"city": "Dakar"}', "unnamed", None),
    ],
)
async def test_only_one_whole_call_has_readable_arguments(
    provider, caller, generation, name, arguments
):
    provider.script = in_order(error(400, code="tool_use_failed", failed_generation=generation))
    [made] = (await caller.ask(tools=[WEATHER])).message.tool_calls
    assert made.name == name
    if arguments is None:
        with pytest.raises(json.JSONDecodeError):
            json.loads(made.arguments)
    else:
        assert json.loads(made.arguments) == arguments


@pytest.mark.parametrize(("generation", "tools"), [("", [WEATHER]), ('{"name": "weather"}', [])])
async def test_a_slip_with_nothing_to_repair_is_retried(provider, caller, generation, tools):
    provider.script = in_order(error(400, code="tool_use_failed", failed_generation=generation))
    assert (await caller.failure(tools=tools)).retryable


async def test_json_that_groq_refuses_reaches_the_engine(provider, caller):
    provider.script = in_order(error(400, code="json_validate_failed", failed_generation='{"n": x'))
    assert (await caller.ask(output=COUNT)).message.text == '{"n": x'


@pytest.mark.parametrize("wire", ["gemini", "chat_completions"])
@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("Quota exceeded for metric: requests, limit: 0, model: pro", "provider_quota"),
        ("Quota exceeded for metric: requests, limit: 0\nPlease retry in 7s.", "provider_quota"),
        ("Quota exceeded for metric: requests, limit: 10, model: pro", "rate_limited"),
        ("Quota exceeded for metric: requests, limit: 0.5", "rate_limited"),
        ("Request too large for gpt-4o: Limit 30000, Requested 41000", "provider_rejected"),
    ],
)
async def test_a_429_that_waiting_cannot_cure_is_not_retried(provider, caller, message, code):
    provider.script = in_order(Fail(429, retry_after=7, message=message))
    failure = await caller.failure()
    assert (failure.code, failure.retryable) == (code, code == "rate_limited")


@pytest.mark.parametrize("wire", ["gemini"])
async def test_a_retired_model_is_not_found(provider, caller):
    retired = "This model models/gemini-2.0-flash is no longer available to new users."
    provider.script = in_order(Fail(404, message=retired))
    assert (await caller.failure()).code == "model_not_found"
