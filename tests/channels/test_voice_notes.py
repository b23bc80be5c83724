"""A channel's voice notes, which are the same in every channel."""

import asyncio

import pytest

from tests.channels.contract import echo, ended_runs, publish, texts
from tests.channels.service import FIRST
from tests.channels.whatsapp_server import WhatsAppServer
from tests.support.chats import chat
from tests.support.deployment import Deployment
from tests.support.provider import Fail, Say, Wait
from tests.support.provider.audio import OGG
from tests.support.user import User, ok

OPTION = {"connection": "openai", "model": "gpt-4o-transcribe", "language": "fr"}


@pytest.fixture
async def service():
    async with WhatsAppServer() as server:
        server.trigger["transcribe"] = OPTION
        yield server


async def test_the_transcript_is_the_message_and_its_history(author, model, service):
    model.script = echo
    await publish(author, service, chat())
    price = {"input": 10, "output": 100}
    ok(await author.api.put("/connections/openai/prices/gpt-4o-transcribe", json=price))
    await service.speak(FIRST, OGG)
    await service.say(FIRST, "more")

    assert await texts(service, FIRST, 2) == ["You said there", "You said more"]
    assert model.requests[0].user == "Hello there"
    assert model.requests[1].history[0] == ("user", "Hello there")
    assert [(form["file"][1], form["language"]) for form in model.heard] == [(OGG, "fr")]
    spoken, _ = await ended_runs(author, 2)
    step = ok(await author.api.get(f"/runs/{spoken['id']}/steps"))["items"][0]
    assert (step["usage"]["input_tokens"], step["usage"]["cost"]) == (300, 0.005)


async def test_a_transcript_answers_a_question_and_a_failure_does_not(author, model, service):
    ask = {"type": "chat_respond", "message": "Which size?", "mode": "question", "next": "helper"}
    model.script = echo
    nodes = chat(instructions="Size: {outputs.ask.raw}") | {"chat": {"next": "ask"}, "ask": ask}
    await publish(author, service, nodes)
    await service.say(FIRST, "A drum")
    await texts(service, FIRST, 1)
    model.hear = lambda _: Fail(400)
    await service.speak(FIRST, OGG)
    assert await texts(service, FIRST, 2) == ["Which size?"] * 2

    model.hear = lambda _: "Large"
    await service.speak(FIRST, OGG)
    assert (await texts(service, FIRST, 3))[-1] == "You said drum"
    assert "Size: Large" in model.requests[0].instructions


@pytest.mark.parametrize(
    ("option", "audio", "heard", "told"),
    [
        (None, OGG, "", "cannot listen"),
        (OPTION, OGG, Fail(401), "could not be understood"),
        (OPTION, OGG, " ", "could not be understood"),
        (OPTION, b"no audio", "", "could not be understood"),
    ],
    ids=["off", "refused", "silent", "damaged"],
)
async def test_without_a_transcript_the_agent_is_told_and_answers(
    author, model, service, option, audio, heard, told
):
    model.script, model.hear = lambda _: Say("Please write"), lambda _: heard
    service.trigger["transcribe"] = option
    await publish(author, service, chat())
    await service.speak(FIRST, audio)

    assert await texts(service, FIRST, 1) == ["Please write"]
    assert told in model.requests[0].user


async def test_publishing_checks_the_options_connection(author, service):
    await service.connect(author)
    trigger = service.trigger | {"transcribe": OPTION | {"connection": "shop"}, "next": "helper"}
    await author.save(chat() | {"chat": trigger})
    assert "transcribe.connection" in (await author.api.post("/workflows/flow/publish")).text


async def test_a_crash_neither_loses_nor_repeats_its_cost(tmp_path, model, service):
    asked = asyncio.Event()

    def stall(_):
        asked.set()
        return [Wait(asyncio.Event())]

    model.script = stall
    with Deployment(tmp_path) as deployment:
        sabar = deployment.all_in_one()
        sabar.start()
        async with User(sabar.url, deployment.admin_key) as author:
            await author.connect_model(model)
            await publish(author, service, chat())
            await service.speak(FIRST, OGG)
            await asked.wait()
            sabar.kill()
            model.script = echo
            sabar.start()
            [run] = await ended_runs(author, 1)
            step = ok(await author.api.get(f"/runs/{run['id']}/steps"))["items"][0]

    assert (run["status"], len(model.heard), step["usage"]["input_tokens"]) == ("succeeded", 1, 300)
