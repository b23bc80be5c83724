"""Everything that a provider bills is counted."""

import pytest

from sabar.contracts.connections import Connection
from sabar.contracts.models import Price
from sabar.contracts.transcript import Usage
from sabar.runtime.storage.model_notes import ModelNotes
from sabar_model_gateway.prices import Prices
from tests.model_gateway.test_budgets import limit, spent
from tests.model_gateway.test_chat_completions import delta, stream
from tests.support.chats import MODEL, Gate, chat
from tests.support.provider import Cached, Crash, Drop, Fail, Say, Think, Wait, in_order
from tests.support.provider.vendors import CompatibleGemini, OpenRouter
from tests.support.user import ok

compatible = pytest.mark.parametrize("wire", ["chat_completions"])
WRITTEN = Usage(input_tokens=1000, cache_write_tokens=1000)


@pytest.mark.parametrize("wire", ["responses", "chat_completions", "anthropic"])
async def test_tokens_written_to_the_cache_are_counted(provider, caller):
    provider.script = in_order(Say("Hi"), [Cached(3, written=7), Say("Hi")])
    cold, warm = (await caller.ask()).usage, (await caller.ask()).usage
    assert (warm.input_tokens, warm.cached_tokens) == (cold.input_tokens, 3)
    assert (warm.cache_write_tokens, (warm + warm + -warm).cache_write_tokens) == (7, 7)
    assert "cache_write_tokens" not in cold.model_dump()


def test_a_cache_write_costs_a_quarter_more_at_the_user_s_price():
    usage = Usage(input_tokens=1000, cached_tokens=100, cache_write_tokens=400)
    assert Price(input=2, output=9, cached_input=1).of(usage) == (1000 + 100 + 1000) / 1e6


@pytest.mark.parametrize(
    ("address", "model"),
    [
        ("https://api.openai.com/v1", "gpt-5.6-sol"),
        ("https://api.anthropic.com", "claude-haiku-4-5"),
    ],
)
async def test_a_cache_write_costs_a_quarter_more_in_the_catalogue(address, model):
    notes = ModelNotes(Connection(name="main", provider="openai", base_url=address), {})
    plain = await Prices().cost(notes, model, Usage(input_tokens=1000))
    assert await Prices().cost(notes, model, WRITTEN) == pytest.approx(1.25 * plain)
    assert await Prices().cost(notes, model, WRITTEN, stated=0) == 0


@compatible
@pytest.mark.parametrize("streams", [True, False], ids=["stream", "plain"])
async def test_thinking_that_is_only_in_the_total_is_output(provider, caller, streams):
    provider.vendor, provider.streams = CompatibleGemini(), streams
    provider.script = in_order([Think("one two three"), Say("Hi")])
    assert (await caller.ask()).usage.output_tokens == 4


@compatible
async def test_cached_tokens_that_are_only_in_the_total_are_input(provider, caller):
    usage = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 107}
    usage["prompt_tokens_details"] = {"cached_tokens": 100}
    provider.script = in_order(stream(delta("stop", content="Hi") | {"x_groq": {"usage": usage}}))
    assert (await caller.ask()).usage == Usage(input_tokens=105, cached_tokens=100, output_tokens=2)


@compatible
async def test_writes_that_litellm_counts_in_anthropic_s_terms_are_counted(provider, caller):
    usage = {"prompt_tokens": 105, "completion_tokens": 2, "cache_creation_input_tokens": 100}
    provider.script = in_order(stream(delta("stop", content="Hi") | {"usage": usage}))
    assert (await caller.ask()).usage.cache_write_tokens == 100


@compatible
@pytest.mark.parametrize(
    ("billing", "cost"),
    [
        ({"cost": 0.5, "cost_details": {"upstream_inference_cost": 0.25}}, 0.5),
        ({"cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.25}}, 0.75),
        ({"cost": 0, "is_byok": True}, None),
        ({"cost": 0}, 0),
        *(({"cost": odd}, None) for odd in (-1, "1", True, float("nan"), None)),
    ],
)
async def test_a_stated_cost_is_read(provider, caller, billing, cost):
    provider.vendor, provider.script = OpenRouter(**billing), in_order(Say("Hi"))
    assert (await caller.ask()).stated_cost == cost


async def test_a_stated_cost_reaches_the_run_and_its_budget_unless_a_price_is_set(user, model):
    model.vendor, model.script = OpenRouter(cost=0.125), lambda _: Say("Hello")
    await user.connect_model(model, "chat_completions")
    await user.publish(chat())
    await limit(user, "day", tokens=100_000)
    assert (await user.run("Hi"))["usage"]["cost"] == 0.125
    assert (await spent(user))[None, "day"]["cost"] == 0.125
    price = {"input": 0, "output": 1000}
    ok(await user.api.put(f"/connections/openai/prices/{MODEL['model']}", json=price))
    assert (await user.run("Hi"))["usage"]["cost"] == 0.001


@pytest.mark.parametrize("fault", ["dropped", "crashed", "slow", "refused"])
async def test_a_reply_that_breaks_off_has_an_unknown_cost(author, model, fault):
    first = {"dropped": Drop("Hel"), "crashed": Crash("Hel"), "slow": Wait(Gate())}
    model.script = in_order(first.get(fault, Fail(503)), Say("Hello"))
    patience = {"retry": {"times": 3, "delay": 0.01}} | ({"timeout": 1} if fault == "slow" else {})
    await author.publish(chat() | {"mini": MODEL | patience})
    price = {"input": 1, "output": 1}
    ok(await author.api.put(f"/connections/openai/prices/{MODEL['model']}", json=price))
    run = await author.run("Hi")
    assert (run["last_output"], run["usage"]["cost"] is None) == ("Hello", fault != "refused")
