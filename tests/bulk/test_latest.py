"""A replacement is the run now: its keys, chat, memory, masks, files and children carry on."""

import asyncio

from aiohttp import web

from tests.bulk.orders import (
    bulk,
    failed_runs,
    mended,
    orders,
    post,
    refuse_broken,
    retry_latest,
    settled,
    writes,
)
from tests.channels.contract import ended_runs, publish, texts
from tests.channels.service import FIRST
from tests.channels.whatsapp_server import WhatsAppServer
from tests.support.chats import chat
from tests.support.provider import Call, Fail, Say
from tests.support.user import ok, refusal
from tests.support.waiting import until

REFUND = {
    "type": "tool",
    "description": "Refund.",
    "effect": "write",
    "approval": "never",
    "unmask": ["email"],
    "parameters": {"type": "object", "properties": {"to": {"type": "string"}}},
    "block": post("/refund", body="{args.to}"),
}


async def test_the_runs_of_a_line_link_to_each_other_and_are_erased_together(author, shop):
    tagged = orders("/broken") | {"start": orders()["start"] | {"tags": {"order": "{input}"}}}
    [first] = await failed_runs(author, shop, 1, tagged)
    second = await mended(author, first)
    await author.publish(orders())
    third = await mended(author, second["id"])

    assert (second["status"], second["replaces"]) == ("failed", first)
    assert (third["status"], third["version"], third["replaces"]) == ("succeeded", 2, second["id"])
    assert (await author.get(first))["replaced_by"] == second["id"]
    assert len(await author.runs(tag="order:o0")) == 3
    assert shop.paths == ["/charge", "/broken", "/broken", "/ship"]
    keys = [each.headers["idempotency-key"] for each in shop.received[1:]]
    assert keys[0] == keys[1] != keys[2], "A refused write takes a new key once it has changed"
    events = [kind async for _, kind, _ in author.events(third["id"])]
    assert (events.count("run.ended"), events[-1]) == (1, "run.ended")

    route = f"/runs/{first}"
    for refused in (
        await author.api.post(f"{route}/retry"),
        await retry_latest(author, first),
        await author.api.delete(route),
    ):
        assert refusal(refused) == (409, "conflict")
        assert second["id"] in refused.text
    fork = {"from_node": "ship", "wait": True}
    forked = ok(await author.api.post(f"/runs/{third['id']}/fork", json=fork))
    assert (forked["status"], "replaces" in forked) == ("succeeded", False)
    assert shop.received[-1].headers["idempotency-key"].startswith(forked["id"])
    ok(await author.api.delete(f"/runs/{third['id']}"))
    assert [run["id"] for run in await author.runs()] == [forked["id"]]


async def test_a_chat_turn_goes_on_with_its_memory_and_masks_and_is_erased_with_it(
    author, model, shop
):
    def flow(instructions):
        uses = {"model": "mini", "memory": "notes", "tools": ["refund"]}
        return chat(instructions=instructions, uses=uses) | {
            "chat": {"type": "chat_trigger", "next": "mask"},
            "mask": {
                "type": "guardrails",
                "mode": "mask",
                "checks": {"pii": True},
                "next": "helper",
            },
            "notes": {"type": "memory"},
            "refund": REFUND,
        }

    def script(seen):
        if "Refund" not in seen.user:
            return Say("Hello")
        if not seen.tool_results:
            return Call("refund", {"to": "<EMAIL_1>"})
        return Fail(400) if "Old" in seen.instructions else Say("Refunded")

    model.script = script
    await author.publish(flow("Old"))
    await author.run("Hi", conversation="talk")
    failed = await author.run("Refund ana@example.com", conversation="talk")
    await author.publish(flow("New, for {event.body}"))
    new = await mended(author, failed["id"])

    assert (new["last_output"], new["conversation"]) == ("Refunded", "talk")
    assert model.requests[-1].instructions == "New, for Refund <EMAIL_1>"
    assert writes(shop) == {("/refund", "ana@example.com"): 1}
    last = await author.run("Thanks", conversation="talk")
    said = [text for role, text in model.requests[-1].history if role != "tool" and text]
    assert said == ["Hi", "Hello", "Refund <EMAIL_1>", "Refunded", "Thanks"]
    route = "/workflows/flow/conversations/talk"
    turns = ok(await author.api.get(f"{route}/turns"))["items"]
    assert [each["run_id"] for each in turns[:2]] == [last["id"], new["id"]]
    assert [each["reply"] for each in turns] == ["Hello", "Refunded", "Hello"]

    ok(await author.api.delete(route))
    assert await author.runs() == []


async def test_a_failed_child_goes_on_with_its_parent_and_never_alone(author, shop):
    shop.answer = refuse_broken
    await author.publish(orders("/broken"), "child")
    call = {"type": "call_workflow", "workflow": "child", "input": "{input}"}
    parent = {"start": {"type": "manual", "next": "call"}, "call": call}
    [run] = await failed_runs(author, shop, 1, parent)
    [child] = await author.runs(workflow="child")
    assert "with its parent" in (await retry_latest(author, child["id"])).text
    preview = ok(await bulk(author, filter={"status": "failed"}, dry_run=True))
    assert [each["code"] for each in preview["reasons"]] == ["child_run"]

    again = await mended(author, run)
    assert (again["status"], shop.paths.count("/broken")) == ("failed", 2)
    await author.publish(orders(), "child")
    await author.publish(parent | {"call": call | {"input": "other"}})
    assert "would repeat its writes" in (await retry_latest(author, again["id"])).text
    await author.publish(parent)
    new = await mended(author, again["id"])

    assert new["status"] == "succeeded"
    assert writes(shop) == {("/charge", "o0"): 1, ("/ship", "o0"): 1}
    children = await author.runs(workflow="child")
    assert [each["parent"] for each in children] == [new["id"], again["id"], run]
    ok(await author.api.delete(f"/runs/{new['id']}"))
    assert await author.runs() == []


async def test_a_write_that_was_cut_off_is_waited_for_and_its_result_is_used(author, shop):
    charging, released = asyncio.Event(), asyncio.Event()

    async def answer(received):
        if received.path == "/charge":
            charging.set()
            await released.wait()
        await charging.wait()
        return web.Response(status=404) if received.path == "/broken" else {"receipt": 7}

    def flow(path):
        nodes = orders(body="{outputs.charge.parsed.receipt}") | {"check": post(path)}
        return nodes | {"start": {"type": "manual", "next": ["charge", "check"]}}

    shop.answer = answer
    await author.publish(flow("/broken"))
    run = (await author.run("o"))["id"]
    await author.publish(flow("/check"))
    assert "has no result yet" in (await retry_latest(author, run)).text
    released.set()

    async def accepted():
        response = await retry_latest(author, run)
        return response.is_success and response.json()

    assert (await author.ended((await until(accepted))["id"]))["status"] == "succeeded"
    assert writes(shop) == {("/charge", "o"): 1, ("/check", "o"): 1, ("/ship", "7"): 1}


async def test_a_file_that_the_failed_run_made_can_still_be_sent(author, shop):
    def flow(path):
        return {
            "start": {"type": "manual", "next": "get"},
            "get": {"type": "http", "connection": "shop", "url": "/file", "next": "ship"},
            "ship": post(path, body="{outputs.get.files.0}"),
        }

    def answer(received):
        if received.path == "/file":
            return web.Response(body=b"\x00\x01", content_type="application/octet-stream")
        return refuse_broken(received)

    shop.answer = answer
    await author.publish(flow("/broken"))
    run = await author.run()
    await author.publish(flow("/ship"))
    assert (await mended(author, run["id"]))["status"] == "succeeded"
    assert (shop.paths.count("/file"), shop.received[-1].body) == (1, b"\x00\x01")


async def test_the_workspace_is_as_the_failed_run_left_it(author):
    def flow(name):
        code = {"type": "code", "workspace": True}
        return {
            "start": {"type": "manual", "next": "save"},
            "save": code | {"code": "def main(_): open('note', 'a').write('kept')", "next": "read"},
            "read": code | {"code": f"def main(_): return open('{name}').read()"},
        }

    await author.publish(flow("typo"))
    run = await author.run()
    assert run["error"]["node"] == "read", run["error"]
    await author.publish(flow("note"))
    assert (await mended(author, run["id"]))["last_output"] == "kept"


async def test_the_answer_reaches_the_channel_of_the_failed_run(author, model):
    model.script = lambda seen: Fail(400) if "Old" in seen.instructions else Say(seen.instructions)
    async with WhatsAppServer() as service:
        await publish(author, service, chat(instructions="Old"))
        await service.say(FIRST, "Hello")
        [failed] = await ended_runs(author, 1)
        await texts(service, FIRST, 1)
        nodes = chat(instructions="Hello {event.user.name}")
        await author.publish(nodes | {"chat": service.trigger | {"next": "helper"}})
        assert (await mended(author, failed["id"]))["status"] == "succeeded"
        assert (await texts(service, FIRST, 2))[1:] == [f"Hello {FIRST.name}"]


async def test_a_schedule_s_runs_take_turns_and_cover_no_time_twice(author, shop):
    def flow(path):
        every = {"type": "schedule", "cron": "0 0 1 1 *", "overlap": "queue", "next": "send"}
        return {"every": every, "send": post(path, body="{event.last_success_at}")}

    shop.answer = refuse_broken
    await author.publish(flow("/broken"))
    runs = [(await author.ended((await author.start())["id"]))["id"]]
    runs.append((await author.ended((await author.start())["id"]))["id"])
    await author.publish(flow("/send"))
    job = await settled(author, ok(await bulk(author, latest=True)))
    assert (job["outcomes"], shop.paths.count("/send")) == ({"succeeded": 1}, 1)
    assert [(each["code"], each["example"]) for each in job["reasons"]] == [("schedule", runs[1])]


async def test_a_write_that_a_server_s_error_answered_keeps_its_key(author, shop):
    shop.answer = lambda got: web.Response(status=500) if got.path == "/broken" else {}
    await author.publish(orders("/broken"))
    run = await author.run("o")
    await author.publish(orders())
    assert (await mended(author, run["id"]))["status"] == "succeeded"
    keys = {each.path: each.headers.get("idempotency-key") for each in shop.received}
    assert keys["/charge"] != keys["/broken"] == keys["/ship"]
