"""Prompt caching as a run sees it."""

from types import SimpleNamespace

import pytest

from sabar.contracts.transcript import AssistantMessage, ImagePart, ToolMessage
from sabar_model_gateway.images import _places
from tests.support.flows import agent_with
from tests.support.provider import WIRES, Say
from tests.support.provider.prefix_cache import PrefixCache

RULES = "Answer about orders, and nothing else. " * 200
QUESTION = "Where is my order? " * 300


async def runs(user, model, wire, count, *, remembers, instructions=RULES, **settings):
    await user.connect_model(model, wire)
    model.script, model.cache = lambda _: Say("On its way"), PrefixCache()
    nodes = agent_with()
    nodes["helper"]["instructions"] = instructions
    nodes["llm"] |= settings
    if remembers:
        nodes["helper"]["uses"]["memory"] = "notes"
        nodes["notes"] = {"type": "memory", "key": "awa"}
    await user.publish(nodes)
    return [(await user.run(f"{n}. {QUESTION}"))["usage"] for n in range(count)]


@pytest.mark.parametrize("format_", [wire for wire in WIRES if wire != "ollama"])
async def test_a_turn_reads_the_whole_of_the_last(user, model, format_):
    _, second, third = await runs(user, model, format_, 3, remembers=True)
    assert third["cached_tokens"] == second["input_tokens"]


async def test_runs_share_their_instructions_and_pay_for_no_other_write(user, model):
    first, second, third = await runs(user, model, "anthropic", 3, remembers=False)
    assert third["cached_tokens"] == second["cache_write_tokens"] < len(RULES) / 4 + 50
    assert "cache_write_tokens" not in first | third


@pytest.mark.parametrize("change", [{"instructions": RULES + "{input}"}, {"prompt_cache": False}])
async def test_nothing_is_written_that_would_not_be_read(user, model, change):
    usages = await runs(user, model, "anthropic", 2, remembers=False, **change)
    assert [each.get("cache_write_tokens") for each in usages] == [None, None]


def test_old_images_of_tools_go_in_batches():
    image = ImagePart(media_type="image/png", file="f")
    turn = AssistantMessage(parts=()), ToolMessage(call_id="c", name="n", text="", images=(image,))
    shown = [_places(SimpleNamespace(messages=turn * calls)) for calls in range(9, 19)]
    assert shown == [9, 10, 5, 6, 7, 8, 9, 10, 5, 6]
