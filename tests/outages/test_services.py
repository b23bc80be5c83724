"""Outages through a whole Sabar, against servers that go away and come back."""

import asyncio
from collections import Counter

from aiohttp import web
from yarl import URL

from tests.support.flows import agent_with, one_step
from tests.support.mail import ACCOUNT, Mailbox
from tests.support.mcp_peers import ScriptedMcp
from tests.support.provider import Fail, Say
from tests.support.provider.audio import OGG
from tests.support.tools import ToolServer, order
from tests.support.user import ok
from tests.support.waiting import until

READ = {"type": "http", "connection": "shop", "url": "/orders/{input}"}
WRITE = READ | {"method": "POST"}
MAIL = {"type": "send_email", "connection": "mail", "to": "jo@example.com", "subject": "Hi"}


async def outage_of(user, name):
    return ok(await user.api.get(f"/connections/{name}")).get("outage") or {}


async def is_down(user, name, waiting):
    outage = await outage_of(user, name)
    return (outage.get("state"), outage.get("waiting_runs")) == ("down", waiting) and outage


async def held(user, run):
    run = await user.at_rest(run["id"])
    assert run["status"] == "waiting", run["error"]
    return run


async def statuses(user, runs):
    return Counter([(await user.ended(run["id"]))["status"] for run in runs])


async def test_a_provider_goes_down_and_comes_back(author, model):
    is_back = False
    model.script = lambda seen: (
        Say(seen.model) if is_back or seen.model == "spare" else Fail(503, message=f"{seen.user}!")
    )
    nodes = agent_with()
    await author.publish(nodes)
    await author.publish(one_step(type="call_workflow", workflow="flow", input="Jo"), "parent")
    runs = [await author.start("Jo") for _ in range(5)] + [await author.start(name="parent")]
    outage = await until(lambda: is_down(author, "openai", 6))
    assert (outage["cause"], outage["message"]) == (
        "provider_unavailable",
        "The service answered HTTP 503",
    )
    [awaited] = (await held(author, runs[-1]))["awaiting"]
    assert (awaited["connection"], awaited["code"]) == ("openai", "connection_down")
    assert ["openai"] in [run.get("awaited_connections") for run in await author.runs()]
    metrics = (await author.anonymous.get("/metrics")).text
    assert (
        f'sabar_connection_state{{connection="openai",org="{author.org}",state="down"}} 1'
        in metrics
    )

    answers = [await author.run("Al") for _ in range(4)]
    assert {each["error"]["code"] for each in answers} == {"provider_unavailable"}
    assert "held back" in answers[-1]["error"]["message"]
    assert "Jo" not in str(answers)
    await author.publish(nodes | {"llm": nodes["llm"] | {"fallbacks": ["spare"]}})
    assert (await author.run("Al"))["last_output"] == "spare"
    assert len(model.requests) < 20

    is_back = True
    ok(await author.api.post("/connections/openai/test"))
    assert await statuses(author, runs) == {"succeeded": 6}
    recovering = await outage_of(author, "openai")
    assert (recovering["state"], recovering["since"]) == ("recovering", outage["since"])


async def test_no_write_that_was_sent_is_sent_again_and_the_test_probes_for_them(author, shop):
    shop.answer = lambda _: web.Response(status=503)
    await author.publish(one_step(**WRITE))
    await author.publish(one_step(**WRITE, idempotent=True), "safe")
    lost = [await author.ended((await author.start(n))["id"]) for n in range(2)]
    assert [each["writes"][0]["outcome"] for each in lost] == ["unknown"] * 2
    runs = [await author.start(n) for n in range(2, 5)]
    await until(lambda: is_down(author, "shop", 3))
    runs.append(await author.start("again", "safe"))
    await held(author, runs[-1])
    assert "HEAD" in {each.method for each in shop.received}

    shop.answer = order
    ok(await author.api.patch("/connections/shop", json={"secret": "a new secret"}))
    assert await statuses(author, runs) == {"succeeded": 4}
    posts = [each for each in shop.received if each.method == "POST"]
    again = [each.headers["idempotency-key"] for each in posts if "again" in each.path]
    assert (len(again) > 1, len(set(again))) == (True, 1)
    assert sorted(each.path for each in posts if "again" not in each.path) == [
        f"/orders/{n}" for n in range(5)
    ]


async def test_calls_that_never_left_are_held_whatever_the_kind(user):
    async with ToolServer() as shop, ScriptedMcp("find") as mcp, Mailbox() as mailbox:
        await user.connect("shop", "http", base_url=shop.url)
        await user.connect("mcp", "mcp", base_url=mcp.url)
        await user.connect("mail", "smtp", base_url=mailbox.url, secret="password", **ACCOUNT)
    address = f"postgres://127.0.0.1:{shop.port}/shop"
    await user.connect("db", "postgres", base_url=address, username="shop", secret="password")
    steps = {
        "shop": WRITE,
        "mcp": {"type": "mcp_call", "connection": "mcp", "tool": "find"},
        "mail": MAIL | {"text": "Hello"},
        "db": {"type": "sql", "connection": "db", "query": "DELETE FROM t", "effect": "write"},
    }
    runs = {}
    for name, step in steps.items():
        await user.publish(one_step(**step), name)
        runs[name] = await user.start("1", name)
    for name, run in runs.items():
        assert (await held(user, run))["awaited_connections"] == [name]

    ok(await user.api.delete("/connections/db"))
    async with shop, mcp, Mailbox(port=URL(mailbox.url).port) as mailbox:
        ended = {name: await user.ended(run["id"]) for name, run in runs.items()}
    gone = ended.pop("db")
    assert (gone["error"]["code"], gone["writes"]) == ("not_found", [])
    assert {run["status"] for run in ended.values()} == {"succeeded"}
    assert (len(shop.received), len(mcp.calls), len(mailbox.letters)) == (1, 1, 1)


async def test_an_mcp_write_is_held_only_if_its_session_did_not_open(user):
    async with ScriptedMcp("pay") as mcp:
        await user.connect("mcp", "mcp", base_url=mcp.url)
        await user.publish(one_step(type="mcp_call", connection="mcp", tool="pay"))
        answer, mcp.answer = mcp.answer, lambda _: web.Response(status=503)
        run = await held(user, await user.start())
        mcp.answer, mcp.call = answer, lambda *_: web.Response(status=503)
        assert ((await user.ended(run["id"]))["status"], len(mcp.calls)) == ("failed", 1)


async def test_a_poll_reports_and_a_transcription_is_held(author, model, shop):
    shop.answer, model.hear = (
        lambda _: web.Response(status=429, headers={"Retry-After": "60"}),
        lambda _: Fail(503),
    )
    block = READ | {"url": "/orders"}
    note = {"type": "set_state", "values": {"order": "{input}"}}
    await author.publish({"new": {"type": "poll", "block": block, "next": "a"}, "a": note}, "poll")
    await author.publish(one_step(type="transcribe", connection="openai", model="gpt-transcribe"))
    file = ok(await author.api.post("/files", params={"name": "note.opus"}, content=OGG))
    run = await held(author, await author.start(attachments=[file["file"]]))
    model.hear = lambda _: "Hello"
    assert (await author.ended(run["id"]))["last_output"] == "Hello"
    assert (await until(lambda: outage_of(author, "shop")))["state"] == "rate_limited"


async def test_a_poisonous_request_fails_and_a_429_is_waited_out(author, shop):
    limited, loop = [], asyncio.get_running_loop()

    def answer(received):
        if "limited" in received.path:
            limited.append(loop.time())
        if "limited" in received.path and len(limited) == 1:
            return web.Response(status=429, headers={"Retry-After": "2"})
        return web.Response(status=500) if "poison" in received.path else order(received)

    shop.answer = answer
    for name in ("flow", "other"):
        await author.publish(one_step(**READ), name)
    poison, slowed = await author.start("poison"), await author.start("limited", "other")
    await held(author, poison)
    assert (await author.run("fine"))["status"] == "succeeded"
    error = (await author.ended(poison["id"]))["error"]
    assert error["message"].startswith("The server answered 500")
    assert await statuses(author, [slowed]) == {"succeeded": 1}
    assert (limited[1] - limited[0] >= 2, await outage_of(author, "shop")) == (True, {})
