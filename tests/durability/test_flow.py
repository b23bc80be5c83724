"""SIGKILL of every process, and the loss of NATS's store, in a wait, a loop, a split and a chat."""

import asyncio
import json
import shutil
from collections import Counter
from datetime import datetime

from tests.engine.simulation import collect, loop, set_state, split, start, value
from tests.support import deployment as processes
from tests.support.flows import example
from tests.support.provider import Say
from tests.support.waiting import until

ITEMS = [f"item {number}" for number in range(30)]
FLOWS = {
    "wait": {
        "start": start("wait"),
        "wait": {"type": "wait", "duration": 4, "next": "after"},
        "after": value("awake"),
    },
    "loop": {
        "start": start("again"),
        "again": loop("{item.iteration} < 4", "call"),
        "call": {"type": "http", "connection": "shop", "url": "/{item.iteration}", "next": "add"},
        "add": set_state({"ids": '{state.ids ?? ""}{last_output_parsed.id}'}, next="again"),
    },
    "split": {
        "start": start("each"),
        "each": split("agent", concurrency=4),
        "agent": {"type": "agent", "uses": {"model": "mini"}, "next": "all"},
        "all": collect(),
        "mini": example("assistant")["mini"],
    },
    "chat": example("assistant"),
}
HELD = {"/2", "second", *ITEMS[12:16]}


async def test_each_goes_on_from_where_it_was(deployment, author, model, shop):
    calls, restarted = Counter(), asyncio.Event()

    async def arrive(name):
        calls[name] += 1
        if name in HELD:
            await restarted.wait()

    async def answer_model(seen):
        await arrive(seen.user)
        return Say(json.dumps([text for role, text in seen.history if role == "user"]))

    async def answer_shop(received):
        await arrive(received.path)
        return {"id": received.path[1:]}

    model.script, shop.answer = answer_model, answer_shop
    for name, nodes in FLOWS.items():
        await author.publish(nodes, name)
    runs = {name: await author.start(ITEMS, name) for name in ("loop", "split")}
    for message in ("first", "second", "third"):
        runs[message] = await author.start(message, "chat", conversation="c1")
    await until(lambda: calls.keys() >= HELD)
    runs["wait"] = await author.start(None, "wait")
    await until(lambda: author.runs(status="waiting"))

    deployment.kill()
    shutil.rmtree(deployment.nats.store)
    restarted.set()
    await asyncio.to_thread(
        processes.start, deployment.nats, deployment.mongo, *deployment.services
    )
    ended = {name: await author.ended(run["id"]) for name, run in runs.items()}

    assert ended["loop"]["state"] == {"ids": "0123"}
    assert ended["split"]["last_output_parsed"] == [json.dumps([item]) for item in ITEMS]
    assert json.loads(ended["third"]["last_output"]) == ["first", "second", "third"]
    everything = (*ITEMS, "/0", "/1", "/2", "/3", "first", "second", "third")
    assert calls == {name: 2 if name in HELD else 1 for name in everything}
    wait = (await author.steps(runs["wait"]["id"]))["wait"]
    began, over = (datetime.fromisoformat(wait[key]) for key in ("started_at", "ended_at"))
    assert (ended["wait"]["last_output"], (over - began).total_seconds() >= 4) == ("awake", True)
