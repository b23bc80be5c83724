"""Conversations across replicas and restarts."""

import asyncio

import httpx
import openai
import pytest

from tests.support.chats import Gate, TextFollower, chat, chat_with_tool
from tests.support.deployment import start
from tests.support.provider import WIRES, Call, Say, Think, Wait, in_order
from tests.support.user import User, ok
from tests.support.waiting import until
from tests.trigger.test_completions import ask, client_of


async def test_a_restart_of_everything_during_a_stream_replaces_the_partial_text(
    deployment, author, model
):
    never, end = Gate(), Gate()
    model.script = in_order(
        [Say("A first try "), Wait(never), Say("lost")], [Say("Another "), Wait(end), Say("try")]
    )
    await author.publish(chat())
    screen = TextFollower(author, (await author.start("Hello", conversation="c1"))["id"]).connect()
    await screen.shows("A first try ")
    queued = await author.start("And then?", conversation="c1")

    deployment.kill()
    with pytest.raises(httpx.TransportError):
        await screen.connection
    await asyncio.to_thread(start, deployment.nats, deployment.mongo, *deployment.services)
    await screen.connect().shows("Another ")
    model.script = lambda seen: Say(seen.history[1][1])
    end.set()
    await screen.connection
    assert screen.text == "Another try"
    assert (await author.ended(queued["id"]))["last_output"] == "Another try"


async def test_a_reader_elsewhere_is_told_when_the_gateway_dies_and_another_starts_over(
    deployment, author, model
):
    never, end = Gate(), Gate()
    model.script = in_order(
        [Say("A first try "), Wait(never), Say("lost")], [Say("Another "), Wait(end), Say("try")]
    )
    first, api = deployment.services[0], deployment.service("api")
    await author.publish(chat())
    run_id = (await author.start("Hello"))["id"]
    await asyncio.to_thread(api.start)
    async with User(api.url, deployment.admin_key, org=author.org) as elsewhere:
        screen = TextFollower(elsewhere, run_id).connect()
        await screen.shows("A first try ")
        first.kill()
        await asyncio.to_thread(first.start)
        await screen.shows("Another ")
        end.set()
        await screen.connection
    assert screen.text == "Another try"
    assert {data["attempt"] for kind, data in screen.events if kind == "text"} == {1}


async def test_messages_sent_at_once_to_two_replicas_run_one_after_another(
    deployment, author, model
):
    model.script = lambda seen: Say(f"Heard {seen.user}")
    second = deployment.all_in_one()
    await asyncio.to_thread(second.start)
    await author.publish(chat())
    async with User(second.url, deployment.admin_key, org=author.org) as elsewhere:
        senders = (author, elsewhere) * 6
        await asyncio.gather(
            *(user.run(f"m{n}", conversation="c1") for n, user in enumerate(senders))
        )
    turns = ok(await author.api.get("/workflows/flow/conversations/c1/turns"))["items"][::-1]
    assert [turn["turn"] for turn in turns] == list(range(1, 13))
    said = [pair for t in turns for pair in (("user", t["message"]), ("assistant", t["reply"]))]
    assert [seen.history for seen in model.requests] == [said[: 2 * n + 1] for n in range(12)]


async def test_an_openai_client_whose_stream_died_gets_the_answer_under_the_same_key(
    deployment, author, model
):
    model.script = in_order([Say("A first "), Wait(Gate()), Say("try")], Say("Another try"))
    await author.publish(chat())
    asked = {"stream": True, "extra_headers": {"Idempotency-Key": "k1"}}
    async with client_of(author) as client:
        with pytest.raises((httpx.TransportError, openai.APIConnectionError)):  # noqa: PT012
            async for chunk in await ask(client, **asked):
                if chunk.choices[0].delta.content:
                    deployment.services[0].kill()
        await asyncio.to_thread(deployment.services[0].start)
        said = [chunk.choices[0].delta.content or "" async for chunk in await ask(client, **asked)]
    assert ("".join(said), len(await author.runs())) == ("Another try", 1)


async def test_reasoning_goes_back_after_a_restart_on_every_wire(deployment, author, model, shop):
    restarted = asyncio.Event()

    async def slow_shop(_):
        await restarted.wait()
        return {"status": "shipped"}

    thinking = [Think("A private thought"), Call("lookup", {"id": "A-1"})]
    model.script = lambda seen: Say("Shipped") if seen.tool_results else thinking
    shop.answer = slow_shop
    for wire in WIRES:
        await author.connect_model(model, wire, wire)
        nodes = chat_with_tool()
        await author.publish(nodes | {"mini": nodes["mini"] | {"connection": wire}}, wire)
    runs = [await author.start("Where is it?", wire) for wire in WIRES]
    await until(lambda: len(shop.received) == len(WIRES))

    deployment.kill()
    restarted.set()
    await asyncio.to_thread(start, deployment.nats, deployment.mongo, *deployment.services)
    assert {(await author.ended(run["id"]))["last_output"] for run in runs} == {"Shipped"}
    replayed = {seen.wire for seen in model.requests if "A private thought" in str(seen.body)}
    assert (replayed, model.rejections) == (set(WIRES), [])
