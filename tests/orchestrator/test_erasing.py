"""Retention, deleting a run, and erasing a conversation."""

import asyncio
import secrets
import time
from datetime import UTC, datetime, timedelta

import bson
import pytest
from pymongo import MongoClient

from sabar.contracts.messages import CancelRun, RetryRun
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output
from sabar.runtime.storage.summaries import order_at
from sabar.runtime.storage.summaries.erasure import BATCH, ErasableRun
from sabar_orchestrator.main import build_retention_sweeper
from tests.sandbox.agents import analyst, shell, turn, upload
from tests.support.approvals import REFUND, decide, pending
from tests.support.bare import ORG, Crash, crash_once, queue_depth, queued, store_run
from tests.support.chats import chat
from tests.support.flows import one_step
from tests.support.provider import Call, Say, in_order
from tests.support.user import ok, refusal
from tests.support.waiting import until

ECHO = one_step(type="transform", value="{input}")
WAITS = one_step(type="approval", message="{input}")


@pytest.fixture
def database(deployment):
    with MongoClient(deployment.mongo.url) as client:
        yield client.sabar


def holding(database, text):
    """The collections in which the text is found, GridFS's chunks among them."""
    return {
        name
        for name in database.list_collection_names()
        if any(text.encode() in bson.encode(each) for each in database[name].find())
    }


def age(database, org, days):
    """As if all that the organisation has were this many days old."""
    then = time.time() - days * 86400
    for run in database.runs.find({"org": org}):
        order = order_at(then) + secrets.token_hex(9)
        times = {"order": order, "ended_at": run.get("ended_at") and then}
        database.runs.update_one({"_id": run["_id"]}, {"$set": times})
    uploaded = {"uploadDate": datetime.now(UTC) - timedelta(days=days)}
    database["blobs.files"].update_many({"metadata.org": org}, {"$set": uploaded})


async def an_hour_passes(database, org):
    marked = {"org": org, "erase_at": {"$exists": True}}
    database.runs.update_many(marked, {"$set": {"erase_at": 0}})
    await until(lambda: not database.runs.count_documents(marked))


async def swept(user, database, days):
    ok(await user.api.put("/retention", json={"days": days}))
    await until(lambda: database.retention.find_one(user.org)["due"] > time.time() + 100)


async def exists(user, file):
    return (await user.api.get(f"/files/{file}")).is_success


async def test_no_store_holds_a_text_of_an_erased_conversation(author, model, shop, database):
    planted, other = (f"wombat{secrets.token_hex(4)}" for _ in range(2))
    tools = ["shell", "refund", "child", "search"]
    child = {"type": "workflow_tool", "workflow": "child", "description": "Ask.", "effect": "read"}
    nodes = chat(uses={"model": "mini", "memory": "notes", "tools": tools}, next="ask")
    await author.publish(ECHO, "child")
    await author.publish(
        nodes
        | {"notes": {"type": "memory"}, "shell": {"type": "shell"}, "refund": REFUND}
        | {"search": {"type": "file_search"}}
        | {"child": child, "ask": {"type": "chat_respond", "mode": "question"} | {"message": "Ok?"}}
    )
    ok(await author.api.put("/budgets", json={"period": "run", "tokens": 10**9}))
    shop.answer = lambda _: {"note": planted}
    model.script = in_order(
        Say(other),
        shell(f"echo {planted} > {planted}.txt"),
        Call("child", {"input": planted}),
        Call("search", {"query": planted}),
        Call("refund", {"amount": 1}),
        Say(planted),
        Say(planted),
    )
    kept = await author.run(other, conversation="other")
    file = await upload(author, f"{planted}.csv", planted.encode())
    first = await author.run(planted, conversation="c", attachments=[file])
    ok(await decide(author, await pending(author, first["id"]), comment=planted))
    assert (await pending(author, first["id"]))["kind"] == "question"
    assert (await author.run(planted, conversation="c"))["status"] == "succeeded"
    # Too large for a document, and left waiting for an answer.
    second = await author.run(f"{planted} " * 25_000, conversation="c")
    ids = [run["id"] for run in await author.runs() if run["id"] != kept["id"]]
    assert (second["status"], len(ids)) == ("waiting", 3)
    stores = {"runs", "commits", "claims", "approvals", "memories", "conversations", "workspaces"}
    assert holding(database, planted) >= stores | {"blobs.files", "blobs.chunks", "document_parts"}
    others = holding(database, other)

    response = await author.api.delete("/workflows/flow/conversations/c")
    assert (response.status_code, holding(database, planted)) == (204, set())
    assert [run["id"] for run in await author.runs()] == [kept["id"]]
    assert await author.runs(status="cancelled") == []
    for route in (f"/runs/{first['id']}", "/workflows/flow/conversations/c"):
        assert refusal(await author.api.get(route)) == (404, "not_found")
        assert refusal(await author.api.delete(route)) == (404, "not_found")
    model.script = lambda seen: Say("Who are you?")
    await author.run("Me again", conversation="c")
    assert model.requests[-1].history == [("user", "Me again")]
    await an_hour_passes(database, author.org)
    assert {name for run in ids for name in holding(database, run)} == {"audit"}
    assert holding(database, other) == others
    ok(await author.api.get("/workflows/flow/conversations/c"))


@pytest.mark.parametrize("conversation", [None, "c"])
async def test_masked_values_go_with_their_run_or_conversation(user, database, conversation):
    planted = f"wombat{secrets.token_hex(4)}@example.com"
    await user.publish(one_step(type="guardrails", mode="mask", checks={"pii": True}))
    run = await user.run(planted, conversation=conversation)
    assert "masks" in holding(database, planted)
    route = "/workflows/flow/conversations/c" if conversation else f"/runs/{run['id']}"
    ok(await user.api.delete(route))
    assert holding(database, planted) == set()


async def test_a_deleted_turn_takes_its_files_and_the_conversation_goes_on(author, model):
    await author.publish(analyst())
    first, _ = await turn(author, model, shell("echo 1 > old"), conversation="c")
    await turn(author, model, shell("echo 2 > new"), conversation="c")
    ok(await author.api.delete(f"/runs/{first['id']}"))
    assert (await turn(author, model, shell("ls"), conversation="c"))[1] == ["new"]
    assert ok(await author.api.get("/workflows/flow/conversations/c"))["title"] == ""


async def test_a_file_stays_while_a_run_has_it_as_an_attachment(user):
    await user.publish(ECHO)
    file = await upload(user, "a.txt", b"a")
    runs = [await user.run("x", attachments=[file]) for _ in range(2)]
    for run, stays in zip(runs, (True, False), strict=True):
        ok(await user.api.delete(f"/runs/{run['id']}"))
        assert await exists(user, file) == stays


def asking_parent():
    return one_step(type="message_agent", workflow="child", conversation="c", next="wait") | {
        "wait": WAITS["step"]
    }


def echoing_chat():
    return ECHO | {"start": {"type": "chat_trigger", "next": "step"}}


async def test_neither_an_unfinished_run_nor_its_child_can_be_erased(user):
    await user.publish(echoing_chat(), "child")
    await user.publish(asking_parent())
    parent = await user.run("x")
    [child] = await user.runs(workflow="child")
    for route in (f"runs/{parent['id']}", f"runs/{child['id']}", "workflows/child/conversations/c"):
        response = await user.api.delete(f"/{route}")
        assert (refusal(response), parent["id"] in response.text) == ((409, "conflict"), True)
    ok(await decide(user, await pending(user, parent["id"])))
    await user.ended(parent["id"])
    ok(await user.api.delete(f"/runs/{parent['id']}"))
    assert await user.runs() == []


async def test_a_write_in_flight_is_not_repeated_and_leaves_nothing(author, shop, database):
    planted, release = f"wombat{secrets.token_hex(4)}", asyncio.Event()

    async def answer(_):
        await release.wait()
        return {"note": planted * 30_000}

    shop.answer = answer
    await author.publish(one_step(type="http", connection="shop", method="POST", url="/pay"))
    run = await author.start(conversation="c")
    await until(lambda: shop.received)
    assert (await author.api.delete("/workflows/flow/conversations/c")).status_code == 204
    release.set()
    # A later write shows that the executor is past this one.
    shop.answer = lambda _: {}
    await author.run()
    await an_hour_passes(database, author.org)
    assert (holding(database, planted), holding(database, run["id"])) == (set(), set())
    assert shop.paths == ["/pay"] * 2


async def test_retention_takes_only_what_has_ended_and_is_old(user, database):
    assert ok(await user.api.get("/retention")) == {"days": None}
    for bad in ({}, {"days": 0}, {"days": "30d"}):
        assert refusal(await user.api.put("/retention", json=bad)) == (422, "invalid_request")
    await user.publish(ECHO)
    await user.publish(echoing_chat(), "child")
    await user.publish(asking_parent(), "parent")
    files = [await upload(user, name, b"x") for name in ("unused", "attached", "awaited")]
    old = await user.run("x", attachments=[files[1]])
    await user.run("x", "parent", attachments=[files[2]])
    document = await user.api.post("/workflows/flow/documents?file_name=a.txt", content=b"Kept")
    files.append(ok(document)["id"])
    age(database, user.org, 31)
    await user.run("x")
    files.append(await upload(user, "recent", b"x"))
    before = {run["id"] for run in await user.runs()}
    await swept(user, database, 32)
    assert {run["id"] for run in await user.runs()} == before
    await swept(user, database, 30)
    assert {run["id"] for run in await user.runs()} == before - {old["id"]}
    assert [await exists(user, file) for file in files] == [False, False, True, True, True]


@pytest.fixture
def stored(platform, servers):
    with MongoClient(servers.mongo.url) as client:
        yield client[platform.settings.mongo_database]


async def ended(platform, driver, nodes=ECHO):
    start = await store_run(platform, nodes, "wombat")
    await driver.handle(start)
    return start


async def test_replicas_sweep_in_batches_past_a_family_that_is_still_at_work(
    platform, replica, stored
):
    driver = replica()
    held, *_ = await asyncio.gather(*(ended(platform, driver) for _ in range(BATCH + 5)))
    child = await store_run(platform, ECHO)
    stored.runs.update_one({"_id": child.run}, {"$set": {"parent": held.run}})
    age(stored, ORG, 2)
    await platform.retentions.set(ORG, 1)
    await build_retention_sweeper(platform).sweep_expired()
    assert BATCH - 1 <= stored.runs.count_documents({"erased": True}) <= BATCH
    while any(
        await asyncio.gather(*(build_retention_sweeper(platform).sweep_expired() for _ in "ab"))
    ):
        pass
    assert set(stored.runs.distinct("_id", {"erased": None})) == {held.run, child.run}


@pytest.mark.parametrize("store", ["log.blank", "memories.erase_runs", "blobs.erase"])
async def test_a_sweeper_finishes_what_a_crash_left(platform, replica, stored, monkeypatch, store):
    start = await ended(platform, replica())
    owner, method = store.split(".")
    crash_once(monkeypatch, getattr(platform, owner), method, after=True)
    with pytest.raises(Crash):
        await platform.erasure_requests.delete_run(ORG, start.run)
    for _ in ("its lease", "its marker"):
        stored.runs.update_many({"erase_at": {"$exists": True}}, {"$set": {"erase_at": 0}})
        assert await platform.eraser.erase_due()
        assert holding(stored, "wombat") == set()
    assert holding(stored, start.run) == set()


async def test_a_retry_and_an_erasure_have_one_winner(platform, replica, stored):
    fails = one_step(type="fail", message="{input}")
    first, second = [await ended(platform, replica(), fails) for _ in range(2)]
    summaries = list(stored.runs.find())
    await replica().handle(RetryRun(org=ORG, run=first.run, id="1", retries=0))
    assert await platform.eraser.erase(ORG, [*map(ErasableRun.of, summaries)]) == [second.run]
    await replica().handle(RetryRun(org=ORG, run=second.run, id="2", retries=0))
    retried, erased = [await platform.log.load(ORG, each.run) for each in (first, second)]
    assert (retried.retries, erased.retries, erased.origin) == (1, 0, None)


async def test_a_stale_replica_and_a_late_message_revive_nothing(platform, replica, stored):
    fetch = {"type": "http", "url": "https://shop.example/{input}"}
    stale, nodes = replica(), one_step(**fetch, next="again") | {"again": fetch}
    start = await ended(platform, stale, nodes)
    [command] = await queued(platform, Queue.NETWORK)
    await replica().handle(CancelRun(org=ORG, run=start.run, id="1"))
    await platform.erasure_requests.delete_run(ORG, start.run)
    await stale.handle(command.finished(output=Output(raw="wombat")))
    await replica().handle(start)
    assert (holding(stored, "wombat"), await queue_depth(platform, Queue.NETWORK)) == (set(), 1)
