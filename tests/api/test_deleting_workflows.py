"""Deleting a workflow: what stops, and what the next workflow of that name starts with."""

import asyncio
import json

import pytest
from pymongo import MongoClient

from tests.sandbox.agents import analyst, shell, turn
from tests.support import evaluations
from tests.support.approvals import decide, pending, request
from tests.support.chats import Gate, chat
from tests.support.flows import one_step
from tests.support.provider import Say
from tests.support.user import ok, refusal, workflow
from tests.support.waiting import until

ECHO = one_step(type="transform", value="{input}")
WAITS = one_step(type="approval", message="Go?", next={"approved": "pay"})
PAY = {"type": "http", "connection": "shop", "method": "POST", "url": "/pay"}
REMEMBERS = chat(uses={"model": "mini", "memory": "notes"}) | {"notes": {"type": "memory"}}


@pytest.fixture
def database(deployment):
    with MongoClient(deployment.mongo.url) as client:
        yield client.sabar


async def delete(user, name="flow"):
    ok(await user.api.delete(f"/workflows/{name}"))


def delete_as_the_first_release_did(database, user):
    assert database.workflows.delete_one({"_id": f"{user.org}/flow"}).deleted_count


@pytest.mark.parametrize("nodes", [REMEMBERS, chat()], ids=["memory", "no memory"])
@pytest.mark.parametrize("released", [False, True])
async def test_a_new_workflow_has_no_history_of_a_deleted_one(
    author, model, database, nodes, released
):
    model.script = lambda _: Say("Noted")
    await author.publish(nodes)
    old = await author.run("My salary is 90,000", conversation="c")
    if released:
        delete_as_the_first_release_did(database, author)
    else:
        await delete(author)
        assert database.memories.count_documents({"org": author.org}) == 0
    await author.publish(nodes)
    assert ok(await author.api.get("/workflows/flow/conversations"))["items"] == []
    for text in ("Hello", "Again"):
        await author.run(text, conversation="c")
    sent = [("user", "Hello"), ("assistant", "Noted"), ("user", "Again")]
    assert model.requests[-1].history == sent
    turns = ok(await author.api.get("/workflows/flow/conversations/c/turns"))["items"]
    assert [(each["turn"], each["message"]) for each in turns] == [(2, "Again"), (1, "Hello")]
    remembered = ok(await author.api.get("/workflows/flow/memories/notes"))["items"]
    assert len(remembered) == (2 if "notes" in nodes else 0)
    assert (await author.get(old["id"]))["last_output"] == "Noted"

    # Whoever asks to be forgotten is forgotten by the deleted workflow too.
    ok(await author.api.delete("/workflows/flow/conversations/c"))
    assert await author.runs() == []


async def test_a_turn_that_the_deletion_cuts_short_is_not_remembered_either(author, model):
    gate = Gate()

    async def held(seen):
        await gate.wait()
        return Say("Too late")

    model.script = held
    await author.publish(REMEMBERS)
    old = await author.start("My salary is 90,000", conversation="c")
    await until(lambda: gate.reached)
    await delete(author)
    model.script = lambda _: Say("Hello")
    await author.publish(REMEMBERS)
    assert (await author.ended(old["id"]))["status"] == "cancelled"
    await author.run("Hi", conversation="c")
    assert model.requests[-1].history == [("user", "Hi")]


async def test_a_new_workflow_has_no_files_or_masked_values_of_a_deleted_one(
    author, model, database
):
    masking = {"type": "guardrails", "mode": "mask", "checks": {"pii": True}}
    await author.publish(analyst())
    await turn(author, model, shell("echo 1 > salaries"), conversation="c")
    await author.publish(one_step(**masking))
    await author.run("awa@example.com", conversation="c")
    await delete(author)
    await author.publish(one_step(**masking))
    assert (await author.run("bob@example.com", conversation="c"))["last_output"] == "<EMAIL_1>"
    await author.publish(analyst())
    assert (await turn(author, model, shell("ls | wc -l"), conversation="c"))[1] == ["0"]


async def test_a_repeat_that_the_deleted_workflow_took_is_new_to_the_next(user):
    hook = {"hook": {"type": "webhook", "path": "in", "auth": "none", "next": "step"}}
    key, runs = {"Idempotency-Key": "order-1"}, []
    for _ in range(3):
        await user.publish(ECHO | hook)
        for _ in range(2):
            started = await user.api.post(
                "/workflows/flow/runs", json={"trigger": "start"}, headers=key
            )
            runs += [ok(started)["id"], ok(await user.hook(json={}, headers=key))["run_id"]]
        await delete(user)
    assert len(set(runs)) == 6


async def test_queued_and_waiting_runs_are_cancelled_and_write_nothing(author, shop, database):
    sleeps = one_step(type="wait", duration="1h", next="pay")
    await author.publish(sleeps | {"pay": PAY})
    sleeping = await author.start()
    await author.publish(WAITS | {"pay": PAY})
    asked = await pending(author, (await author.start())["id"])
    # As many as may run at once, so that the next ones queue.
    filler = {"org": author.org, "workflow": "flow", "status": "running", "generation": 9}
    filled = database.runs.insert_many([dict(filler) for _ in range(256)]).inserted_ids
    try:
        await author.publish(one_step(**PAY))
        queued = await asyncio.gather(*(author.start() for _ in range(20)))
        assert {run["status"] for run in queued} == {"queued"}
        await delete(author)
    finally:
        database.runs.delete_many({"_id": {"$in": filled}})
    for run_id in (sleeping["id"], asked["run_id"], *(run["id"] for run in queued)):
        assert (await author.ended(run_id))["status"] == "cancelled"
    assert (await request(author, asked["id"]))["status"] == "withdrawn"
    assert refusal(await decide(author, asked)) == (409, "conflict")
    assert shop.received == []


async def test_a_run_at_work_is_cancelled_before_its_next_write(author, shop):
    release = asyncio.Event()
    shop.answer = lambda _: release.wait()
    read = one_step(type="http", connection="shop", url="/order", next="pay")
    await author.publish(read | {"pay": PAY})
    run = await author.start()
    await until(lambda: shop.received)
    await delete(author)
    release.set()
    assert ((await author.ended(run["id"]))["status"], shop.paths) == ("cancelled", ["/order"])


async def test_its_children_stop_and_its_parents_are_told_why(author):
    question = one_step(type="approval", message="Go?")
    await author.publish(question | {"start": {"type": "chat_trigger", "next": "step"}}, "child")
    await author.publish(one_step(type="message_agent", workflow="child"))
    await author.publish(one_step(type="message_agent", workflow="child"), "other")
    ours, others = [await author.run("x", name) for name in ("flow", "other")]
    await delete(author)
    for run_id in (ours["id"], ours["awaiting"][0]["run_id"]):
        assert (await author.ended(run_id))["status"] == "cancelled"
    assert (await author.get(others["id"]))["status"] == "waiting"

    await delete(author, "child")
    message = (await author.ended(others["id"]))["error"]["message"]
    assert message.endswith("Its workflow, 'child', has been deleted")


async def test_a_running_evaluation_is_cancelled_and_the_next_workflow_s_runs(author, model):
    gate = Gate()

    async def held(seen):
        await gate.wait()
        return Say("A")

    model.script = held
    await evaluations.put_table(author, [{"text": "a", "expected": "A"}] * 4)
    await author.publish(evaluations.echoing({"concurrency": 1}))
    evaluation = await evaluations.start_evaluation(author)
    await until(lambda: gate.reached)
    response = await author.api.delete("/workflows/flow")
    assert "Evaluations that will be cancelled: 1" in response.headers["sabar-warning"]
    assert (await evaluations.ended(author, evaluation))["status"] == "cancelled"
    assert len(model.requests) == 1

    gate.set()
    await author.publish(evaluations.echoing())
    assert (await evaluations.evaluated(author))["totals"]["succeeded"] == 4


async def test_its_runs_can_be_neither_retried_nor_forked_but_the_next_one_s_can(author, shop):
    nodes = one_step(**PAY, next="stop") | {"stop": {"type": "fail", "message": "No"}}
    await author.publish(nodes)
    old = await author.run()
    await delete(author)
    assert refusal(await author.api.post(f"/runs/{old['id']}/retry")) == (409, "conflict")
    await author.publish(nodes)
    new, body = await author.run(), {"from_node": "step", "wait": True}
    for action in ("retry", "fork"):
        response = await author.api.post(f"/runs/{old['id']}/{action}", json=body)
        assert response.json()["detail"].endswith("its workflow, 'flow', has been deleted")
        ok(await author.api.post(f"/runs/{new['id']}/{action}", json=body))
    assert shop.paths == ["/pay"] * 3


async def test_a_parent_s_retry_does_not_revive_a_deleted_workflow_s_run(author, shop):
    fails = one_step(type="http", connection="shop", url="/{event.body.missing}")
    await author.publish(fails | {"start": {"type": "chat_trigger", "next": "step"}}, "child")
    await author.publish(one_step(type="message_agent", workflow="child"))
    parent = await author.run("x")
    await delete(author, "child")
    ok(await author.api.post(f"/runs/{parent['id']}/retry"))
    message = (await author.ended(parent["id"]))["error"]["message"]
    assert message.endswith("Its workflow, 'child', has been deleted")


async def test_a_limited_key_goes_on_with_a_warning_and_sees_no_run_of_the_deleted_one(user):
    await user.publish(ECHO)
    old = await user.run("secret")
    key = ok(await user.api.post("/keys", json={"name": "partner", "workflows": ["flow"]}))
    limited = {"Authorization": f"Bearer {key['key']}"}
    await delete(user)
    ok(await user.api.get(f"/runs/{old['id']}", headers=limited))
    [warning] = (await user.publish(ECHO))["warnings"]
    assert warning["message"].startswith("1 API key made for a deleted workflow")
    assert (await user.publish(ECHO))["warnings"] == []
    new = ok(await user.api.post("/workflows/flow/runs", headers=limited))
    assert refusal(await user.api.get(f"/runs/{old['id']}", headers=limited)) == (403, "forbidden")
    listed = ok(await user.api.get("/runs?workflow=flow", headers=limited))["items"]
    assert [run["id"] for run in listed] == [new["id"]]


async def test_an_editor_left_open_cannot_replace_the_next_workflow_s_draft(user):
    stale = ok(await user.save(ECHO))["revision"]
    await delete(user)
    ok(await user.api.put("/workflows/flow?revision=0", json=workflow(WAITS)))
    response = await user.api.put(f"/workflows/flow?revision={stale}", json=workflow(ECHO))
    assert refusal(response) == (409, "conflict")


async def test_deletes_and_saves_at_once_leave_a_workflow_that_works(user):
    await user.publish(ECHO)
    for _ in range(3):
        save = [user.save(ECHO) for _ in range(3)]
        others = [user.api.delete("/workflows/flow"), user.api.post("/workflows/flow/publish")]
        replies = await asyncio.gather(*save, *others, user.api.delete("/workflows/flow"))
        assert {reply.status_code for reply in replies[:3]} == {200}
        assert {reply.status_code for reply in replies[3:]} <= {200, 204, 404, 409}
        await user.publish(ECHO)
        assert (await user.run("x"))["status"] == "succeeded"


async def test_evaluating_a_file_does_not_count_as_a_deleted_workflow(author, model, database):
    model.script = lambda _: Say("A")
    await evaluations.put_table(author, [{"text": "a", "expected": "A"}])
    source = json.dumps(workflow(evaluations.echoing()))
    await evaluations.evaluated(author, source=source)
    await author.publish(ECHO)
    assert database.tombstones.count_documents({"org": author.org}) == 0


async def test_a_deletion_at_a_revision_spares_the_next_workflow_of_that_name(user):
    blank = "format: 1\nnodes: {}\n"
    first = {"revision": ok(await user.api.put("/workflows/flow", content=blank))["revision"]}
    ok(await user.api.delete("/workflows/flow", params=first))
    ok(await user.api.put("/workflows/flow", content=blank))
    assert (await user.api.delete("/workflows/flow", params=first)).status_code == 409
    ok(await user.api.get("/workflows/flow"))
