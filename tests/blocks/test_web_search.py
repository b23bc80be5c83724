import json

import pytest
from aiohttp import web

from tests.support.approvals import decide, pending
from tests.support.flows import agent_with
from tests.support.provider import Call, Say, Search, Think, in_order
from tests.support.user import ok

SOURCES = {"https://example.org/sabar": "Le sabar", "https://example.net/": "Tambours"}
CITED = [(title, url) for url, title in SOURCES.items()]
ORDER = {"type": "http", "connection": "shop", "url": "/orders/1"}
LOOKUP = {"type": "tool", "description": "An order", "effect": "read", "block": ORDER}


def search(**settings):
    return {"type": "web_search", **settings}


def cited(run):
    return [(each["title"], each["url"]) for each in run["outputs"]["helper"].get("citations", ())]


def page(*urls, **more):
    results = [{"url": url, "title": f"On {url}", "content": "Peau de chèvre"} for url in urls]
    return {"query": "q", "results": results, "answers": [], "unresponsive_engines": []} | more


@pytest.fixture
async def searcher(user, model, shop):
    """Its model is not OpenAI's, and `shop` plays SearXNG."""
    await user.connect_model(model, "anthropic")
    await user.connect("searx", "searxng", base_url=shop.url)
    return user


async def test_openai_searches_within_the_call_and_the_answer_cites(author, model):
    model.script = in_order([Think("Hm"), Search("sabar", SOURCES), Say("A drum.")])
    settings = {"allowed_domains": ["https://Example.org/"], "country": "sn", "context_size": "low"}
    await author.publish(agent_with(web=search(**settings)))
    run = await author.run("What is a sabar?")
    assert (run["last_output"], cited(run), run["usage"]["cost"]) == ("A drum.", CITED, None)
    assert model.requests[0].hosted["web_search"] == {
        "type": "web_search",
        "filters": {"allowed_domains": ["example.org"]},
        "user_location": {"type": "approximate", "country": "SN"},
        "search_context_size": "low",
    }
    call = (await author.steps(run["id"]))["helper"]["calls"][-1]
    assert (call["name"], call["input"]["queries"]) == ("web", ["sabar"])
    assert call["output"]["parsed"] == {"sources": list(SOURCES)}


async def test_max_calls_holds_over_a_pass_and_searches_are_replayed(author, model):
    model.script = in_order(
        [Think("Hm"), Search("one"), Call("lookup")],
        [Search("two"), Search("three"), Search("ignored"), Call("lookup")],
        Say("Done"),
    )
    await author.publish(agent_with(web=search(max_calls=3), lookup=LOOKUP))
    assert (await author.run("Go"))["last_output"] == "Done"
    assert [seen.body.get("max_tool_calls") for seen in model.requests] == [3, 2, None]
    assert model.requests[-1].hosted == {}
    replayed = [item["type"] for item in model.requests[-1].body["input"]]
    assert (replayed.count("web_search_call"), replayed[1]) == (3, "reasoning")


async def test_a_second_search_is_an_ordinary_tool_served_by_a_separate_call(author, model):
    model.script = in_order(
        Call("docs", {"query": "sabar"}), [Search("sabar", SOURCES), Say("A drum.")], Say("Done")
    )
    await author.publish(agent_with(web=search(), docs=search(allowed_domains=["example.org"])))
    ok(await author.api.patch("/connections/openai", json={"max_concurrency": 1}))
    run = await author.run("A private question")
    first, apart, last = model.requests
    assert (first.tools, list(first.hosted)) == (["docs"], ["web_search"])
    assert (apart.history, apart.body["tool_choice"]) == ([("user", "sabar")], "required")
    assert apart.hosted["web_search"]["filters"] == {"allowed_domains": ["example.org"]}
    assert last.tool_results[0].startswith("A drum.\n\nSources:\n- Le sabar: https://example.org/")
    calls = (await author.steps(run["id"]))["helper"]["calls"]
    tokens = [call["usage"]["input_tokens"] for call in calls]
    assert (len(tokens), sum(tokens), cited(run)) == (3, run["usage"]["input_tokens"], CITED)


async def test_a_search_that_needs_approval_is_made_only_as_approved(author, model):
    model.script = in_order(
        Call("web", {"query": "Awa Diop sabar"}), [Search("sabar", SOURCES), Say("…")], Say("Done")
    )
    await author.publish(agent_with(web=search(approval="always")))
    run = await author.start("Go")
    asked = await pending(author, run["id"])
    assert [(seen.tools, seen.hosted) for seen in model.requests] == [(["web"], {})]
    ok(await decide(author, asked, arguments={"query": "sabar"}))
    assert (cited(await author.ended(run["id"])), model.requests[1].user) == (CITED, "sabar")


async def test_another_provider_needs_a_connection(searcher, model):
    ok(await searcher.save(agent_with(web=search())))
    refused = await searcher.api.post("/workflows/flow/publish")
    assert "node 'web', setting 'connection': is required" in refused.json()["detail"]
    await searcher.connect_model(model, "chat_completions", name="local")
    nodes = agent_with(web=search())
    nodes["llm"]["connection"] = "local"
    await searcher.publish(nodes)
    assert (await searcher.run("Go"))["error"]["code"] == "unsupported_capability"
    assert model.requests == []


async def test_searxng_gives_any_model_the_allowed_results(searcher, model, shop):
    kept = ["https://fr.example.org/a", "https://example.org/b"]
    others = [
        "https://badexample.org/",
        "https://example.org@else.test/",
        "javascript:x",
        "http://[",
    ]
    shop.answer = lambda _: page(*others, kept[0], *kept, "https://example.org/c")
    model.script = in_order(Call("web", {"query": "!!g thé & café!"}), Say("Done"))
    settings = {"allowed_domains": ["example.org"], "max_results": 2, "language": "fr"}
    await searcher.publish(agent_with(web=search(connection="searx", **settings)))
    run = await searcher.run("Go")
    asked = shop.received[0].request
    assert (asked.path, dict(asked.query)) == (
        "/search",
        {"q": "g thé & café! site:example.org", "format": "json", "language": "fr"},
    )
    found = json.loads(model.requests[-1].tool_results[0])["results"]
    assert [(each["url"], each["excerpt"]) for each in found] == [
        (u, "Peau de chèvre") for u in kept
    ]
    assert cited(run) == [(f"On {url}", url) for url in kept]


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (lambda _: web.Response(status=403), "Add `json` to `search.formats`"),
        (lambda _: web.Response(text="<html>"), "not SearXNG's JSON"),
        (lambda _: page(unresponsive_engines=[["brave", "timeout"]]), "brave: timeout"),
        (lambda _: page(), '{"results":[]}'),
    ],
)
async def test_the_model_is_told_why_there_is_no_result(searcher, model, shop, answer, told):
    shop.answer = answer
    model.script = in_order(Call("web", {"query": "sabar"}), Say("Sorry"))
    await searcher.publish(agent_with(web=search(connection="searx")))
    assert (await searcher.run("Go"))["last_output"] == "Sorry"
    assert told in model.requests[-1].tool_results[0]
