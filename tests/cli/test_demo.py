import asyncio
import json
import re
from types import SimpleNamespace

import httpx
import pytest

from sabar.cli.common.client import Client
from sabar.cli.hosting.demo import model as choosing
from sabar.cli.hosting.demo import run_example
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.engine.definition import source
from tests.support.flows import EXAMPLES
from tests.support.provider import PROVIDER_OF, Call, Fail, Say
from tests.support.tools import ToolServer
from tests.support.up import SabarUp
from tests.support.user import ok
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
    with SabarUp(tmp_path, command="demo", env=environment) as demo:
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


def order_of(prices, unable=()):
    listed = [
        {
            "id": id,
            "price": price and {"input": price, "output": 4 * price},
            "capabilities": {"tools": "unsupported" if id in unable else "unverified"},
        }
        for id, price in prices.items()
    ]
    client = SimpleNamespace(items=lambda *_, **__: listed)
    return list(choosing.candidates(client, "main", choosing.ModelChoice(None, {})))


def test_without_a_name_the_cheapest_listed_model_that_may_call_tools_is_first():
    assert order_of({"a": None, "b": 3, "c": 1, "d": 0.5}, unable="d") == ["c", "b", "a"]


def test_geminis_aliases_go_before_its_cheaper_models():
    wanted = {
        "gemini-flash-lite-latest": 0.3,
        "gemini-flash-latest": 0.5,
        "gemini-2.0-flash-lite": 0.07,
        "gemini-3.1-flash-lite": 0.25,
        "gemini-3-flash-preview": 0.1,
    }
    others = ("gemma-3-1b-it", "gemini-2.5-flash-preview-tts", "gemini-flash-native-audio-latest")
    assert order_of(dict(sorted(wanted.items())) | dict.fromkeys(others, 0.01)) == list(wanted)


RETIRED = Fail(404, message="This model models/x is no longer available to new users.")
NO_QUOTA = Fail(429, message="Quota exceeded for metric: free_tier_requests, limit: 0")
LISTED = ("gemini-2.0-flash", "gemini-flash-latest", "gemini-flash-lite-latest")


@pytest.mark.parametrize(
    ("wire", "name", "is_guess", "failures", "tried", "status"),
    [
        ("gemini", None, False, [], [2], "succeeded"),
        ("gemini", None, False, [RETIRED, Fail(404)], [2, 1, 0], "succeeded"),
        ("gemini", None, False, [NO_QUOTA], [2, 1], "succeeded"),
        ("gemini", None, False, [RETIRED] * 3, [2, 1, 0], "failed"),
        ("gemini", None, False, [Fail(400)], [2], "failed"),
        ("gemini", LISTED[0], False, [RETIRED], [0], "failed"),
        ("chat_completions", LISTED[0], True, [Fail(404)], [0, 2], "succeeded"),
    ],
    ids=["alias", "retired", "no quota", "all retired", "other fault", "asked for", "guessed"],
)
async def test_a_model_that_the_key_cannot_use_gives_way_to_the_next(
    deployment, user, model, shop, capsys, wire, name, is_guess, failures, tried, status
):
    names = [LISTED[index] for index in tried]
    failing = dict(zip(names, failures, strict=False))
    model.models = {id: {} for id in LISTED}
    model.script = lambda seen: failing.get(seen.model) or Say("Friday")
    connection = {"provider": PROVIDER_OF[wire], "base_url": model.base_url(wire)}
    chosen = choosing.ModelChoice(name, connection | {"secret": model.key}, is_guess)
    example = source.read((EXAMPLES / "order-help.yaml").read_text(), Limits()).data
    client = Client(user.url, deployment.admin_key, user.org)

    await asyncio.to_thread(run_example, client, example, chosen, shop.url)
    assert list(dict.fromkeys(seen.model for seen in model.requests)) == names
    assert re.findall(r"^Run \S+ (\w+)", capsys.readouterr().out, re.M) == [status]
    published = json.loads(ok(await user.api.get("/workflows/demo-order-help"))["source"])
    assert published["nodes"]["mini"]["model"] == names[-1]


async def test_a_model_that_nothing_offers_is_refused(choose):
    with pytest.raises(SabarError, match="No running Ollama has a model 'plain'"):
        await choose("plain", "", ["plain"])
