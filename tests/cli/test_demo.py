import asyncio
import json
from types import SimpleNamespace

import httpx
import pytest

from sabar.cli.demo import model as choosing
from sabar.contracts.failures import SabarError
from tests.support.provider import Call, Say
from tests.support.tools import ToolServer
from tests.support.up import Up
from tests.support.waiting import until


def ask_the_shop(seen):
    if seen.tool_results:
        return Say(f"It comes by {json.loads(seen.tool_results[0])['carrier']}.")
    return Call("lookup", {"id": "A-1002" if "A-1002" in seen.user else "A-1001"})


async def test_demo_answers_with_a_key_from_the_environment_and_stays_up(tmp_path, model, shop):
    model.script = ask_the_shop
    environment = {
        "OPENAI_API_KEY": model.key,
        "OPENAI_BASE_URL": model.base_url("chat_completions"),
        "OLLAMA_HOST": shop.url,
    }
    with Up(tmp_path, command="demo", env=environment) as demo:
        await until(lambda: "curl" in demo.log.read_text() or not demo.alive)
        shown = demo.log.read_text()
        assert 'lookup {"id": "A-1001"}' in shown
        assert "It comes by DHL." in shown
        assert model.key not in shown

        url, _, body = shown.partition("curl ")[2].splitlines()[0].partition(" -d ")
        form = {"Content-Type": "application/x-www-form-urlencoded"}  # As `curl -d` sends it.
        async with httpx.AsyncClient(trust_env=False, timeout=60) as client:
            answer = await client.post(url, content=body.strip("'"), headers=form)
        assert answer.json()["last_output"] == "It comes by UPS."


@pytest.fixture
async def choose(monkeypatch):
    """Chooses beside an Ollama that has `models`, of which only `plain` calls no tools."""
    private = SimpleNamespace(url="private")
    monkeypatch.setattr(choosing, "OllamaServer", lambda _: private)
    monkeypatch.setattr(choosing, "ensure_model", lambda _, repo: repo)
    stack = SimpleNamespace(folder=None, supervisor=SimpleNamespace(start=lambda _: None))

    async def choose(asked, key, models):
        def ollama(received):
            abilities = [] if b"plain" in received.body else ["tools"]
            listed = [{"name": name} for name in models]
            return {"version": "1", "models": listed, "capabilities": abilities}

        async with ToolServer(ollama) as server:
            monkeypatch.setenv("OLLAMA_HOST", server.url)
            monkeypatch.setenv("OPENAI_API_KEY", key)
            chosen = await asyncio.to_thread(choosing.choose_model, stack, asked, usual="usual")
        places = {
            server.url: "ollama",
            private.url: "download",
            None: chosen.connection["provider"],
        }
        return places[chosen.connection.get("base_url")], chosen.name

    return choose


@pytest.mark.parametrize(
    ("asked", "key", "models", "expected"),
    [
        (None, "key", ["able"], ("openai", "usual")),
        ("gpt", "key", ["able"], ("openai", "gpt")),
        ("able", "key", ["able:latest"], ("ollama", "able")),
        (None, "", ["plain", "able"], ("ollama", "able")),
        (None, "", ["plain"], ("download", choosing.DEMO_MODEL)),
        ("owner/model", "key", ["able"], ("download", "owner/model")),
    ],
)
async def test_the_model_comes_from_a_key_else_ollama_else_a_download(
    choose, asked, key, models, expected
):
    assert await choose(asked, key, models) == expected


@pytest.mark.parametrize(
    ("asked", "key", "others", "expected"),
    [
        (None, "", ["ANTHROPIC", "GEMINI"], ("anthropic", None)),
        (None, "", ["GEMINI"], ("gemini", None)),
        (None, "key", ["ANTHROPIC"], ("openai", "usual")),
        ("gemini-x", "key", ["ANTHROPIC", "GEMINI"], ("gemini", "gemini-x")),
        ("able", "", ["ANTHROPIC"], ("ollama", "able")),
    ],
)
async def test_other_providers_keys_are_used(choose, monkeypatch, asked, key, others, expected):
    for provider in others:
        monkeypatch.setenv(f"{provider}_API_KEY", "other key")
    assert await choose(asked, key, ["able"]) == expected


def test_without_a_name_the_cheapest_listed_model_is_taken():
    prices = {"a": None, "b": {"input": 3, "output": 15}, "c": {"input": 1, "output": 5}}
    listed = [{"id": id, "price": price} for id, price in prices.items()]
    assert choosing.cheapest_model(SimpleNamespace(items=lambda *_, **__: listed), "main") == "c"


async def test_a_model_that_nothing_offers_is_refused(choose):
    with pytest.raises(SabarError, match="No running Ollama has a model 'plain'"):
        await choose("plain", "", ["plain"])
