"""Workflows that ask for more slots or CPU than there is."""

import asyncio
import time

from tests.bench.burst import drained
from tests.bench.stage import is_accepted, load, outcome_of
from tests.support.flows import one_step, order_help
from tests.support.waiting import until

_SLOW_SECONDS = 5


async def split_on_a_slow_server(stage):
    begun = []

    async def answer(received):
        if received.path == "/slow":
            begun.append(1)
            await asyncio.sleep(_SLOW_SECONDS)
        return {}

    stage.shop.answer = answer
    get = {"type": "http", "connection": "shop"}
    split = one_step(type="split", items="{input}", concurrency=1000, next="get")
    await stage.user.publish(split | {"get": get | {"url": "/slow"}})
    await stage.user.publish(one_step(**get, url="/quick"), "other")
    run = await stage.user.start(list(range(2000)))
    await until(lambda: len(begun) >= 256)
    await asyncio.sleep(1)
    began = time.perf_counter()
    assert (await stage.user.run(name="other"))["status"] == "succeeded"
    waited = time.perf_counter() - began
    assert (await outcome_of(stage.user, run))["status"] == "succeeded"
    assert waited < 1, f"Another workflow's GET waited {waited:.1f} s"
    return {"another workflow's GET, ms": waited * 1000}


async def queued_agent_runs(stage):
    await stage.user.publish(order_help(hook={"path": "agents", "respond": "accepted"}), "agents")
    await load(stage.hook("agents"), 3000, 64, is_accepted)
    await drained(stage, "agents")
    assert not await stage.user.runs(status="failed")


async def awaited_agent_runs(stage):
    # On a slow machine, a caller's turn comes after the usual 30 seconds.
    await stage.user.publish(order_help(hook={"path": "agents", "timeout": 300}), "agents")
    await load(stage.hook("agents"), 3000, 1500)
