"""Each provider is asked to cache as it documents, and a call's prefix is the earlier call's."""

from itertools import pairwise

import pytest

from sabar.contracts.connections import Connection
from sabar.contracts.models import Price
from sabar.contracts.transcript import AssistantMessage, HostedTool, Usage
from sabar.runtime.storage.model_notes import ModelNotes, field_of
from sabar_model_gateway.prices import Prices
from tests.model_gateway.caller import WEATHER, Caller, answered, user
from tests.model_gateway.test_clouds import azure, google  # noqa: F401
from tests.support.provider import Call, Fail, Say, Think, vendors
from tests.support.provider.prefix_cache import PrefixCache, blocks_of

RULES = "Answer about the weather, and nothing else. " * 200
REPORT = "Sunny, with a light wind. " * 300
AGENT = {"instructions": RULES, "tools": (WEATHER,)}
ASK = Call("weather", {"city": "Dakar"})

CHARGING = [
    ("anthropic", "claude-sonnet-5"),
    ("converse", "eu.anthropic.claude-sonnet-5"),
    ("chat_completions", "anthropic/claude-sonnet-5"),
    ("responses", "gpt-5.6"),
    ("chat_completions", "gpt-6"),
]
FREE = [("responses", "gpt-5.4"), ("chat_completions", "small-1"), ("gemini", "gemini-3-pro")]


@pytest.fixture
def caller_of(egress, provider):
    def caller_of(wire, model):
        provider.script, provider.cache = lambda _: Say("Hi"), PrefixCache()
        provider.vendor = vendors.OpenRouter() if model.startswith("anthropic/") else None
        return Caller(egress, wire, provider.base_url(wire), provider.key, model)

    return caller_of


async def loop(caller, calls, *history, **options):
    """Make a pass's calls. Return their usages and the messages that they added."""
    usages, messages = [], list(history)
    for _ in range(calls):
        reply = await caller.ask(*messages, **AGENT | options)
        usages.append(reply.usage)
        messages += answered(reply, *[REPORT] * len(reply.message.tool_calls))
    return usages, messages


def reads_all_of_the_last(usages):
    return all(later.cached_tokens == earlier.input_tokens for earlier, later in pairwise(usages))


@pytest.mark.parametrize(("format_", "name"), [*CHARGING, *FREE, ("ollama", "llama")])
@pytest.mark.parametrize("calls", [1, 25])
async def test_each_call_of_a_pass_reads_all_of_the_last(provider, caller_of, format_, name, calls):
    caller = caller_of(format_, name)
    provider.script = lambda _: [Think("Which city?"), *[ASK] * calls]
    usages, _ = await loop(caller, 4, output={"type": "object"})
    prompts = [[text for text, _ in blocks_of(seen.sent)] for seen in provider.requests]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(prompts))
    assert format_ == "ollama" or reads_all_of_the_last(usages)
    assert provider.rejections == []


@pytest.mark.parametrize(("format_", "name"), CHARGING + FREE)
async def test_a_turn_reads_up_to_the_last_question_though_its_results_were_cut(
    provider, caller_of, format_, name
):
    caller = caller_of(format_, name)
    provider.script = lambda seen: (
        [Think("Hm"), *[ASK] * 12] if not seen.tool_results else Say("Ok")
    )
    usages, turn = await loop(caller, 2, opening=REPORT)
    remembered = [m.cut(100) if m.role == "tool" else AssistantMessage(parts=m.parts) for m in turn]
    reply = await caller.ask(*remembered, user("And tomorrow?"), opening=REPORT, **AGENT)
    assert reply.usage.cached_tokens >= usages[0].input_tokens


@pytest.mark.parametrize(("format_", "name"), CHARGING)
async def test_lone_calls_cache_their_instructions_once_these_recur(caller_of, format_, name):
    caller = caller_of(format_, name)
    first, second, third = [
        (await caller.ask(opening=f"{city}: {REPORT}", instructions=RULES)).usage for city in "ABC"
    ]
    assert first.cache_write_tokens == 0
    assert len(RULES) / 4 < second.cache_write_tokens < len(RULES) / 4 + 50
    assert (third.cached_tokens, third.cache_write_tokens) == (second.cache_write_tokens, 0)


@pytest.mark.parametrize(("format_", "name"), CHARGING[:3])
async def test_a_full_window_of_turns_is_not_written_at_each_turn(caller_of, format_, name):
    caller, turns = caller_of(format_, name), []
    for number in range(4):
        question = user(f"{number}: {REPORT}")
        reply = await caller.ask(*turns[-2:], question, opening=None, continued=True)
        turns += question, reply.message
        assert number < 2 or reply.usage.cache_write_tokens == 0


async def test_what_another_account_sent_does_not_count_as_sent(provider, caller_of):
    caller = caller_of(*CHARGING[0])
    await caller.ask(instructions=RULES, templated=True)
    caller.secret = provider.key = "sk-of-another-organisation"
    assert (await caller.ask(instructions=RULES, templated=True)).usage.cache_write_tokens == 0


@pytest.mark.parametrize(("format_", "name"), CHARGING)
async def test_instructions_with_a_run_s_values_are_cached_once_they_recur(
    caller_of, format_, name
):
    caller = caller_of(format_, name)
    asked = [await caller.ask(instructions=city + RULES, templated=True) for city in "ABAA"]
    counts = [
        (bool(each.usage.cache_write_tokens), bool(each.usage.cached_tokens)) for each in asked
    ]
    assert counts == [(False, False), (False, False), (True, False), (False, True)]


@pytest.mark.parametrize(("format_", "name"), CHARGING)
async def test_nothing_is_cached_when_it_is_turned_off(provider, caller_of, format_, name):
    caller = caller_of(format_, name)
    provider.script = lambda _: ASK
    usages, _ = await loop(caller, 2, prompt_cache=False)
    assert {(each.cached_tokens, each.cache_write_tokens) for each in usages} == {(0, 0)}
    assert "prompt_cache_key" not in provider.requests[0].sent


async def test_a_repair_at_anthropic_does_not_write_the_messages_again(provider, caller_of):
    caller = caller_of(*CHARGING[0])
    provider.script = lambda seen: ASK if seen.tools else Say("{}")
    _, messages = await loop(caller, 2)
    usage = (await caller.ask(*messages, **AGENT, answer_only=True)).usage
    assert (usage.cached_tokens > len(RULES) / 4, usage.cache_write_tokens) == (True, 0)


async def test_nova_gets_cache_points_only_where_it_takes_them(provider, caller_of):
    caller = caller_of("converse", "us.amazon.nova-pro-v1:0")
    provider.script = lambda _: ASK
    usages, _ = await loop(caller, 3)
    assert (usages[2].cached_tokens, provider.rejections) == (usages[0].input_tokens, [])


@pytest.mark.parametrize("name", ["mistral.large", "anthropic.claude-3-haiku-20240307-v1:0"])
async def test_bedrock_s_other_models_get_no_cache_point(provider, caller_of, name):
    await caller_of("converse", name).ask(**AGENT)
    assert provider.rejections == []


@pytest.mark.parametrize(
    ("format_", "name"),
    [("converse", "arn:application-inference-profile/a1"), ("chat_completions", "my-claude")],
)
async def test_a_server_that_refuses_markers_is_asked_once(provider, caller_of, format_, name):
    caller = caller_of(format_, name)
    for _ in range(2):
        assert (await caller.ask(**AGENT)).message.text == "Hi"
    assert len(provider.rejections) == 1


@pytest.mark.parametrize(("format_", "name"), CHARGING)
async def test_a_refusal_in_unknown_words_earns_a_try_without_caching(
    provider, caller_of, format_, name
):
    caller, refusal = caller_of(format_, name), Fail(400, message="invalid params")
    provider.script = lambda seen: refusal if "cache" in str(seen.sent) else Say("Hi")
    for _ in range(2):
        assert (await caller.ask(**AGENT)).message.text == "Hi"
    assert len(provider.requests) == 3


@pytest.mark.parametrize(("said", "tries"), [("invalid params", 2), ("prompt is too long", 1)])
async def test_a_refusal_with_another_cause_leaves_caching_on(provider, caller_of, said, tries):
    caller = caller_of(*CHARGING[0])
    provider.script = lambda _: Fail(400, message=said)
    assert said in (await caller.failure(**AGENT)).message
    assert len(provider.requests) == tries
    provider.script = lambda _: Say("Hi")
    await caller.ask(**AGENT)
    assert "cache_control" in str(provider.requests[-1].sent)


async def test_a_server_that_refuses_the_key_gets_none(provider, caller_of):
    caller = caller_of("chat_completions", "gpt-4o")
    refusal = Fail(400, message="Unrecognized request argument supplied: prompt_cache_key")
    provider.script = lambda seen: refusal if "prompt_cache_key" in seen.sent else Say("Hi")
    assert ((await caller.ask()).message.text, len(provider.requests)) == ("Hi", 2)


async def test_the_key_depends_on_nothing_of_a_run_s(provider, caller_of):
    caller = caller_of("responses", "gpt-5.4")
    for name in ("Awa", "Modou"):
        await caller.ask(opening=name, instructions=f"Help {name}", templated=True)
    await caller.ask(**AGENT)
    awa, modou, other = (seen.sent["prompt_cache_key"] for seen in provider.requests)
    assert awa == modou != other


@pytest.mark.parametrize("api", ["responses", "chat_completions"])
async def test_an_older_azure_deployment_keeps_the_key_without_breakpoints(azure, api):  # noqa: F811
    azure.caller.change(api=api)
    for _ in range(2):
        await azure.caller.ask(instructions=RULES)
    assert len(azure.rejections) == 1
    assert all(seen.sent["prompt_cache_key"] for seen in azure.requests)


@pytest.mark.parametrize("name", ["claude-sonnet-4-6", "gemini-2.5-pro"])
async def test_vertex_caches_a_pass(google, name):  # noqa: F811
    google.caller.model, google.cache, google.script = name, PrefixCache(), lambda _: ASK
    usages, _ = await loop(google.caller, 3)
    assert reads_all_of_the_last(usages)


@pytest.mark.parametrize("tools", [(WEATHER,), ()])
async def test_a_used_up_hosted_tool_stays_declared_and_is_forbidden(provider, caller_of, tools):
    caller, search = caller_of("responses", "gpt-5.4"), HostedTool(kind="web_search", max_calls=1)
    first = await caller.ask(instructions=RULES, tools=tools, hosted=(search,))
    later = await caller.ask(instructions=RULES, tools=tools, spent=(search,))
    assert later.usage.cached_tokens == first.usage.input_tokens
    assert (provider.requests[1].hosted, len(provider.requests[1].tools)) == ({}, len(tools))


async def test_nova_s_writes_cost_as_other_input_unless_the_connection_has_a_price():
    name, usage = "us.amazon.nova-pro-v1:0", Usage(input_tokens=1000, cache_write_tokens=1000)
    connection, price = Connection(name="aws", provider="bedrock"), Price(input=1, output=4)
    listed = ModelNotes(connection, {})
    plain = await Prices().cost(listed, name, Usage(input_tokens=1000))
    assert await Prices().cost(listed, name, usage) == plain > 0
    own = ModelNotes(connection, {"prices": {field_of(connection, name): price.model_dump()}})
    assert await Prices().cost(own, name, usage) == price.of(usage)
