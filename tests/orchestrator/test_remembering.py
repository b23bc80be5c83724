"""Memory and transcripts, from the API to what the provider receives."""

import asyncio

import pytest

from tests.support.flows import example
from tests.support.provider import Call, Fail, Say, Think, in_order
from tests.support.user import User, ok
from tests.support.waiting import until

MEMORY = "/workflows/flow/memories/recent"


def looks_up(seen):
    if seen.history[-1][0] == "user":
        return [Think("Private thoughts"), Call("lookup", {"id": seen.user})]
    return Say(f"Found {seen.user}")


def echoes(seen):
    return Say(f"re {seen.user}")


def asked(seen):
    return [text for role, text in seen.history if role == "user"]


async def say(author, *messages, conversation="c1"):
    for message in messages:
        run = await author.run(message, conversation=conversation)
    return run


def keyed():
    hook = {"type": "manual"}
    return example(
        "assistant", chat=hook, recent={"key": "{input.who}"}, helper={"message": "{input.text}"}
    )


async def test_the_window_counts_whole_turns_with_their_tool_calls(author, model):
    model.script = looks_up
    await author.publish(example("assistant", recent={"window": 2}))
    run = await say(author, "A", "B", "C", "D")
    last = model.requests[-2]
    assert [role for role, _ in last.history] == ["user", "assistant", "tool", "assistant"] * 2 + [
        "user"
    ]
    assert (asked(last), run["last_output"]) == (["B", "C", "D"], "Found D")
    assert model.rejections == []


async def test_an_earlier_result_is_capped(author, model, shop):
    model.script, shop.answer = looks_up, lambda _: {"notes": "x" * 15_000}
    await author.publish(example("assistant"))
    await say(author, "A", "B")
    earlier, current = model.requests[-1].tool_results
    assert (len(earlier) < 4100, len(current) > 15_000) == (True, True)


@pytest.mark.parametrize("wire", ["chat_completions", "ollama"])
async def test_history_goes_to_another_provider_without_the_firsts_reasoning(author, model, wire):
    model.script = looks_up
    await author.connect_model(model, wire, "other")
    await author.publish(example("assistant"))
    await say(author, "A")
    await author.publish(example("assistant", mini={"connection": "other"}))
    run = await say(author, "B")
    first = model.requests[2]
    assert (first.wire, asked(first), len(first.tool_results)) == (wire, ["A", "B"], 1)
    assert "reasoning" not in str(first.body["messages"])
    assert (run["last_output"], model.rejections) == ("Found B", [])


async def test_without_a_memory_the_chats_transcript_is_the_history(author, model):
    model.script = looks_up
    await author.publish(
        example("assistant", helper={"uses": {"model": "mini", "tools": "lookup"}})
    )
    await say(author, "other", conversation="c2")
    await say(author, "A", "B")
    assert model.requests[-2].history == [("user", "A"), ("assistant", "Found A"), ("user", "B")]


async def test_each_key_has_its_own_history_which_can_be_read_and_erased(author, model, deployment):
    model.script = echoes
    await author.publish(keyed())
    for who, text in (("awa", "1"), ("omar", "2"), ("awa", "3")):
        await author.run({"who": who, "text": text})
    assert asked(model.requests[-1]) == ["1", "3"]
    page = ok(await author.api.get(MEMORY, params={"key": "awa", "limit": 1}))
    assert [m["parts"][0]["text"] for m in page["items"][0]["messages"]] == ["3", "re 3"]
    rest = ok(await author.api.get(MEMORY, params={"cursor": page["next"]}))["items"]
    assert [turn["key"] for turn in rest] == ["omar", "awa"]

    async with User(author.url, deployment.admin_key) as stranger:
        assert ok(await stranger.api.get(MEMORY))["items"] == []
        ok(await stranger.api.delete(MEMORY))
    ok(await author.api.delete(MEMORY, params={"key": "awa"}))
    await author.run({"who": "awa", "text": "4"})
    await author.run({"who": "omar", "text": "5"})
    assert [asked(seen) for seen in model.requests[-2:]] == [["4"], ["2", "5"]]


async def test_a_later_pass_of_the_same_run_sees_the_earlier_ones(author, model):
    model.script = echoes
    nodes = example("assistant", chat={"next": "each"})
    each = {"type": "split", "items": ["a", "b", "c"], "concurrency": 1, "next": "helper"}
    await author.publish(nodes | {"each": each})
    await say(author, "Go")
    assert asked(model.requests[-1]) == ["a", "b", "c"]


@pytest.mark.parametrize("uses", [{"memory": "recent"}, {}], ids=["memory", "transcript"])
async def test_the_oldest_turns_give_way_when_the_history_is_too_long(author, model, uses):
    model.script = lambda _: Say("ok")
    await author.publish(example("assistant", helper={"uses": {"model": "mini", **uses}}))
    await say(author, "a" * 300_000, "b" * 300_000, "c")
    assert [text[0] for text in asked(model.requests[-1])] == ["b", "c"]


async def test_a_turn_stopped_during_a_tool_call_is_remembered_and_repaired(author, model, shop):
    model.script = in_order(Call("lookup", {"id": "A"}), Say("Sorry"))
    shop.answer = lambda _: asyncio.Event().wait()
    await author.publish(example("assistant"))
    run = await author.start("Where is A?", conversation="c1")
    await until(lambda: shop.received)
    ok(await author.api.post(f"/runs/{run['id']}/cancel"))
    await say(author, "Never mind")
    roles = [role for role, _ in model.requests[-1].history]
    assert roles == ["user", "assistant", "tool", "assistant", "user"]
    assert "may or may not have run" in model.requests[-1].tool_results[0]


async def test_a_failed_turn_is_remembered_only_if_it_did_something_and_once_when_retried(
    author, model
):
    model.script = in_order(Fail(400), Call("lookup", {"id": "B"}), Fail(400), Say("Done"))
    await author.publish(example("assistant"))
    run = await say(author, "A", "B")

    async def remembered():
        turns = ok(await author.api.get(MEMORY))["items"]
        return [[message["role"] for message in turn["messages"]] for turn in turns]

    assert await until(remembered) == [["user", "assistant", "tool"]]
    ok(await author.api.post(f"/runs/{run['id']}/retry"))
    await author.ended(run["id"])
    assert await remembered() == [["user", "assistant", "tool", "assistant"]]
