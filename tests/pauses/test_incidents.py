"""Pausing and resuming on a running Sabar. A pause takes a second, so each test does much."""

import asyncio
import re
import time

from tests.channels.contract import ended_runs, texts
from tests.channels.service import FIRST
from tests.channels.whatsapp_server import WhatsAppServer
from tests.cli.terminal import Terminal
from tests.engine.simulation import start
from tests.mcp_blocks.flows import served
from tests.mcp_blocks.test_mcp_server import LOOKUP, call, said
from tests.support import evaluations
from tests.support.approvals import decide, pending
from tests.support.chats import Gate, chat
from tests.support.flows import one_step
from tests.support.provider import Say, Wait
from tests.support.user import ok, refusal
from tests.support.waiting import until
from tests.trigger.test_completions import HELLO, client_of
from tests.trigger.test_hosted_forms import KEEP, NAME

HOOK = {"type": "webhook", "path": "in", "auth": "none", "respond": "result", "next": "first"}


def post(path, **keys):
    return {"type": "http", "connection": "shop", "method": "POST", "url": path, **keys}


def calling(workflow, **keys):
    return {"type": "call_workflow", "workflow": workflow, "input": "{input}", **keys}


async def pause(user, *names, **body):
    asked = (user.api.post(f"/workflows/{name}/pause", json=body) for name in names or ["flow"])
    return [ok(each)["paused"] for each in await asyncio.gather(*asked)]


async def resume(user, *names):
    for name in names or ["flow"]:
        assert ok(await user.api.post(f"/workflows/{name}/resume"))["paused"] is None


async def in_status(user, status, count, **filters):
    async def read():
        runs = await user.runs(status=status, **filters)
        return len(runs) == count and runs

    return await until(read)


def holding(shop, *paths):
    """Have the shop answer these paths only once the event that this gives is set."""
    released = asyncio.Event()

    async def answer(received):
        return received.path in paths and await released.wait()

    shop.answer = answer
    return released


async def test_pause_mend_publish_resume(author, shop, tmp_path):
    sabar = Terminal(tmp_path, SABAR_URL=author.url, SABAR_API_KEY=author.key)
    released = holding(shop, "/first/early")
    nodes = {"hook": HOOK, "first": post("/first/{input.id}", next="second")}
    await author.publish(nodes | {"second": post("/wrong/{input.id}")})
    early = asyncio.create_task(author.hook(json={"id": "early"}))
    await until(lambda: shop.received)

    shown = (await sabar("pause", "flow", "--reason", "Wrong prices")).out
    assert "by test: Wrong prices\n  Runs that wait: 0 queued, 1 begun" in shown
    released.set()
    late = await author.hook(json={"id": "late"})
    assert ((await early).status_code, late.status_code) == (202, 202)
    dropped = await author.run({"id": "dropped"})
    assert (dropped["status"], dropped["paused"]) == ("queued", "workflow")
    assert ok(await author.api.post(f"/runs/{dropped['id']}/cancel"))["status"] == "cancelled"
    ok(await author.api.delete(f"/runs/{dropped['id']}"))
    [begun] = await in_status(author, "waiting", 1)
    assert (await author.steps(begun["id"]))["first"]["status"] == "succeeded"
    fork = await author.api.post(f"/runs/{begun['id']}/fork", json={"from_node": "first"})

    ok(await author.save(nodes | {"second": post("/right/{input.id}")}))
    assert (await author.run({"id": "test"}, draft=True))["status"] == "succeeded"
    paused = ok(await author.api.post("/workflows/flow/publish"))["paused"]
    assert (paused["reason"], paused["queued_runs"], paused["begun_runs"]) == ("Wrong prices", 2, 1)
    assert shop.paths == ["/first/early", "/first/test", "/right/test"]

    assert "Queued runs start on version 2: 2" in (await sabar("resume", "flow")).out
    await resume(author)
    runs = begun["id"], late.json()["run_id"], ok(fork)["id"]
    assert [(await author.ended(run))["version"] for run in runs] == [1, 2, 1]
    assert {"/wrong/early", "/first/late", "/right/late"} <= set(shop.paths[3:])
    entries = ok(await author.api.get("/audit", params={"action": "workflow"}))["items"]
    assert [(each["action"], each["details"]) for each in entries[:3]] == [
        ("workflow.resumed", {"latest": True, "version": 2}),
        ("workflow.published", {"version": 2}),
        ("workflow.paused", {"reason": "Wrong prices"}),
    ]


async def test_descendants_pause_and_a_paused_childs_caller_waits_and_no_time_runs_out(
    author, shop
):
    released = holding(shop, "/first/top")
    leaf = {"start": start("first"), "first": post("/first/{input}", next="second")}
    await author.publish(leaf | {"second": post("/second/{input}")}, "leaf")
    await author.publish(one_step(**calling("leaf")), "middle")
    ask = {"type": "approval", "message": "Go on?", "expires": 4, "next": {"approved": "write"}}
    await author.publish(one_step(**ask) | {"write": post("/approved")}, "asks")
    each = {"type": "split", "items": ["{input}"], "timeout": 4, "next": "call"}
    for name, child in (("top", "middle"), ("caller", "stopped")):
        nodes = {"call": calling(child, next="after"), "after": post(f"/after/{name}", next="all")}
        await author.publish(one_step(**each) | nodes | {"all": {"type": "collect"}}, name)
    await author.publish(one_step(**post("/stopped")), "stopped")

    top, asked = await author.start("top", "top"), await author.start(None, "asks")
    request, _ = await asyncio.gather(pending(author, asked["id"]), until(lambda: shop.received))
    once, twice, *_ = await pause(author, "top", "top", "stopped", "asks")
    assert once["at"] == twice["at"]
    released.set()
    caller, began = await author.run("caller", "caller"), time.time()
    assert (caller["status"], caller["paused"]) == ("waiting", "child")
    [grandchild] = await in_status(author, "waiting", 1, workflow="leaf")
    assert (await author.get(grandchild["id"]))["paused"] == "parent"
    assert (await author.run("other", "leaf"))["status"] == "succeeded"
    await until(lambda: time.time() > began + 4)
    assert ok(await decide(author, request))["status"] == "approved"
    await in_status(author, "waiting", 1, workflow="asks")
    assert shop.paths == ["/first/top", "/first/other", "/second/other"]

    await resume(author, "top", "stopped", "asks")
    for run in (top, caller, asked):
        assert (await author.ended(run["id"]))["status"] == "succeeded"
    wanted = ["/after/caller", "/after/top", "/approved", "/second/top", "/stopped"]
    assert sorted(shop.paths[3:]) == wanted


async def test_every_entrance_accepts_and_answers_at_once(author, model, shop):
    gate = Gate()
    model.script = lambda seen: [Wait(gate), Say("Hi")] if seen.user != "Hello" else Say("Hi")
    page = {"type": "form_trigger", "path": "form", "title": "Join", "fields": [NAME]}
    await author.publish({"form": page | {"shows": "answer", "next": "then"}, "then": KEEP})
    blank = await author.anonymous.get(f"/hooks/{author.org}/form")
    form = dict(re.findall(r'name="(_\w+)" value="([^"]*)"', blank.text))
    await author.publish(chat(), "talk")
    await author.publish(served({"lookup": LOOKUP}), "tools")
    await evaluations.put_table(author, [{"text": "Hello", "expected": "Hi"}])
    await author.publish(evaluations.echoing(), "scored")
    async with WhatsAppServer() as service, client_of(author) as client:
        await service.connect(author)
        await author.publish(chat() | {"chat": service.trigger | {"next": "helper"}}, "bot")
        await service.say(FIRST, "early")
        await until(lambda: gate.reached)
        ask = client.chat.completions.with_raw_response.create
        early = asyncio.create_task(ask(model="talk", messages=[{"role": "user", "content": "a"}]))
        await until(lambda: len(model.requests) == 2)

        names = "flow", "talk", "tools", "scored", "bot"
        await pause(author, *names)
        gate.set()
        await service.say(FIRST, "late")
        sent = await author.hook("form", data=form | {"name": "Awa"}, follow_redirects=True)
        assert "not ready yet" in sent.text
        assert "workflow_paused" in said(await call(author, "lookup", {"id": "A-1"}))
        whole = await ask(model="talk", messages=HELLO)
        assert whole.status_code == 202
        assert "is paused" in whole.parse().choices[0].message.content
        chunks = await client.chat.completions.create(model="talk", messages=HELLO, stream=True)
        assert "is paused" in "".join([c.choices[0].delta.content or "" async for c in chunks])
        await early
        refused = await author.api.post("/workflows/scored/evaluations")
        assert refusal(refused) == (409, "conflict")
        assert (await evaluations.evaluated(author, "scored", draft=True))["done"] == 1
        assert (await service.read(FIRST), shop.received) == ([], [])

        await resume(author, *names)
        assert await texts(service, FIRST, 2) == ["Hi", "Hi"]
        assert {run["status"] for run in await ended_runs(author, 8)} == {"succeeded"}


async def test_deleting_a_paused_workflow_ends_its_runs_and_the_next_is_not_paused(author, shop):
    released = holding(shop, "/first")
    leaf = {"start": start("first"), "first": post("/first", next="second")}
    await author.publish(leaf | {"second": post("/second")}, "leaf")
    ok(await author.save(one_step(**calling("leaf"))))
    assert refusal(await author.api.post("/workflows/flow/pause")) == (409, "not_published")
    ok(await author.api.post("/workflows/flow/publish"))
    too_long = await author.api.post("/workflows/flow/pause", json={"reason": "x" * 501})
    assert too_long.status_code == 422
    await author.start()
    await until(lambda: shop.received)
    await pause(author)
    released.set()
    await in_status(author, "waiting", 2)
    await author.start()
    ok(await author.api.delete("/workflows/flow"))
    await in_status(author, "cancelled", 3)
    assert (await author.publish(one_step(type="transform", value=1)))["paused"] is None
    assert ((await author.run())["status"], shop.paths) == ("succeeded", ["/first"])
