import pytest

from sabar.contracts.connections import DEFAULT_ADDRESSES, Connection
from sabar.contracts.models import Price
from sabar.contracts.transcript import Usage
from sabar.runtime.storage.model_notes import ModelNotes
from sabar_model_gateway.prices import Prices

USAGE = Usage(input_tokens=3000, cached_tokens=1000, output_tokens=500)


def at(address, provider="openai_compatible"):
    return ModelNotes(Connection(name="main", provider=provider, base_url=address), {})


@pytest.mark.parametrize(
    ("address", "model"),
    [
        (DEFAULT_ADDRESSES["openai"], "gpt-5.4-mini"),
        (DEFAULT_ADDRESSES["anthropic"], "claude-sonnet-5-5"),
        (DEFAULT_ADDRESSES["gemini"], "models/gemini-3.1-pro-preview"),
        ("https://openrouter.ai/api/v1", "openai/gpt-5.4-mini"),
    ],
)
async def test_a_call_costs_what_the_list_shows(address, model):
    prices, notes = Prices(), at(address)
    price = await prices.listed(notes.connection, model)
    assert 0 < price.cached_input < price.input < price.output
    assert await prices.cost(notes, model, USAGE) == pytest.approx(price.of(USAGE))


async def test_a_long_prompt_is_charged_at_its_tier():
    prices, notes = Prices(), at(DEFAULT_ADDRESSES["openai"])
    long = Usage(input_tokens=500_000)
    usual = await prices.listed(notes.connection, "gpt-5.4")
    assert await prices.cost(notes, "gpt-5.4", long) > usual.of(long)


@pytest.mark.parametrize(
    ("address", "model"),
    [
        (DEFAULT_ADDRESSES["openai"], "no-such-model"),
        (DEFAULT_ADDRESSES["gemini"], "gemma-3"),
        ("http://127.0.0.1:11434/v1", "gpt-5.4-mini"),
        ("https://llm.example.com/v1", "gpt-5.4-mini"),
        ("https://api.openai.com.example.com/v1", "gpt-5.4-mini"),
    ],
)
async def test_an_unknown_price_is_not_guessed(address, model):
    notes = at(address, "openai")
    assert await Prices().cost(notes, model, USAGE) is None
    assert await Prices().listed(notes.connection, model) is None


async def test_a_call_whose_tokens_were_not_counted_has_no_cost_unless_it_is_free():
    assert await Prices().cost(at(DEFAULT_ADDRESSES["openai"]), "gpt-5.4-mini", Usage()) is None
    assert Price(input=1, output=2).of(Usage()) is None
    assert Price(input=0, output=0).of(Usage()) == 0


def test_cached_input_has_its_own_rate_or_the_usual_one():
    assert Price(input=1, output=4).of(USAGE) == 0.005
    assert Price(input=1, output=4, cached_input=0).of(USAGE) == 0.004
