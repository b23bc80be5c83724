"""Turning audio into text, and what that costs."""

import pytest

from sabar.contracts.connections import Connection
from sabar.contracts.failures import SabarError
from sabar.contracts.transcript import Usage
from sabar.runtime.storage.model_notes import ModelNotes
from sabar_model_gateway.audio_files import MOST_BYTES, as_audio
from sabar_model_gateway.prices import Prices
from sabar_model_gateway.providers.audio_api import Audio
from tests.support.flows import agent_with
from tests.support.provider import Call, Fail, Raw, Say, in_order
from tests.support.provider.audio import OGG
from tests.support.user import ok


def flow(**settings):
    hear = {"type": "transcribe", "connection": "openai", "model": "gpt-transcribe"}
    return {"start": {"type": "manual", "next": "hear"}, "hear": hear | settings}


async def run_with(user, content=OGG, name="note.opus"):
    file = ok(await user.api.post("/files", params={"name": name}, content=content))
    return await user.run("Listen", attachments=[file["file"]])


async def set_price(user, model, **price):
    route = f"/connections/openai/prices/{model}"
    ok(await user.api.put(route, json={"input": 0, "output": 0} | price))


@pytest.mark.parametrize(
    ("name", "language", "price", "usage"),
    [
        ("gpt-transcribe", "languages[]", {"audio_minute": 0.01}, (0, 0.005)),
        ("whisper-large", "language", {"audio_minute": 0.02}, (0, 0.01)),
        ("my-deployment", "languages[]", {"input": 10, "output": 100}, (300, 0.005)),
        ("distil-whisper", "language", None, (300, None)),
    ],
)
async def test_speech_becomes_text_at_its_models_price(author, model, name, language, price, usage):
    await author.publish(flow(model=name, language="fr", hint="Thiéboudienne"))
    if price:
        await set_price(author, name, **price)
    run = await run_with(author)

    [form] = model.heard
    assert run["last_output"] == "Hello there"
    assert (form["file"], form[language]) == (("audio.ogg", OGG), "fr")
    assert form["prompt"] == "Thiéboudienne"
    assert (run["usage"]["input_tokens"], run["usage"]["cost"]) == usage


async def test_azure_is_asked_at_the_deployments_route(user, model):
    address = {"base_url": model.url, "secret": model.key, "auth": {"type": "bearer"}}
    await user.connect("openai", "azure_openai", **address)
    await user.publish(flow())
    assert (await run_with(user))["last_output"] == "Hello there"
    assert model.heard[0]["path"] == "/openai/deployments/gpt-transcribe/audio/transcriptions"


async def test_an_agent_transcribes_a_file_by_its_name(author, model):
    model.script = in_order(Call("hear", {"name": "note.opus"}), Say("Done"))
    tool = {
        "type": "tool",
        "description": "Listen.",
        "effect": "read",
        "parameters": {"type": "object", "properties": {"name": {"type": "string"}}},
        "block": flow(file="{args.name}")["hear"],
    }
    await author.publish(agent_with(hear=tool))
    await run_with(author)
    assert model.requests[-1].tool_results == ["Hello there"]


async def test_a_budget_in_money_needs_a_price_and_counts_the_minutes(author, model):
    await author.publish(flow())
    ok(await author.api.put("/budgets", json={"period": "day", "cost": 0.005}))
    assert (await run_with(author))["error"]["code"] == "price_unknown"
    await set_price(author, "gpt-transcribe", audio_minute=0.01)
    assert (await run_with(author))["status"] == "succeeded"
    assert (await run_with(author))["error"]["code"] == "budget_exceeded"
    assert len(model.heard) == 1


async def test_a_wrong_file_or_reply_fails_clearly(author, model):
    await author.publish(flow())
    assert (await run_with(author, b"%PDF-1.4", "note.mp3"))["error"]["code"] == "not_audio"
    assert model.heard == []
    for answer, code in ((Fail(401), "provider_auth"), (Raw(body=b"{}"), "provider_bad_reply")):
        model.hear = lambda _, answer=answer: answer
        assert (await run_with(author))["error"]["code"] == code


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "not_audio"),
        (b"\xff\xd8\xff\xe0", "not_audio"),
        (b"\xff\xfeH\x00i\x00", "not_audio"),
        (b"\x00\x00\x00\x18ftypheic", "not_audio"),
        (b"RIFF\x00\x00\x00\x00WEBP", "not_audio"),
        (None, "too_large"),
    ],
)
def test_what_cannot_be_transcribed_is_refused(content, code):
    with pytest.raises(SabarError) as refused:
        as_audio("note.ogg", b"OggS" + bytes(MOST_BYTES) if content is None else content)
    assert refused.value.failure.code == code


async def test_the_catalogue_prices_by_length_or_by_tokens():
    connection = Connection(name="a", provider="openai", base_url="https://api.openai.com/v1")
    notes, price = ModelNotes(connection, {}), Prices().of_audio
    assert await price(notes, "whisper-1", Usage(), Audio(seconds=60)) == 0.006
    assert await price(notes, "whisper-1", Usage(), Audio()) is None
    counted = Usage(input_tokens=1100, output_tokens=100)
    assert await price(notes, "gpt-4o-transcribe", counted, Audio(tokens=1000)) == 0.00725
