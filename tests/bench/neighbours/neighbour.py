"""A second organisation that chats and writes, from a process that the load cannot delay."""

import asyncio
import multiprocessing
import statistics
import time
from collections import Counter
from contextlib import asynccontextmanager

import httpx
import uvloop

from tests.bench.stage import percentile
from tests.support.chats import chat
from tests.support.flows import one_step
from tests.support.provider import Say, ScriptedProvider
from tests.support.tools import ToolServer
from tests.support.user import User

_CHAT_SECONDS = 0.1
_WRITE_SECONDS = 0.5
"""A write takes this long and one starts as often, so one is always under way."""


async def _attempt(user, value, workflow):
    began = time.perf_counter()
    try:
        run = await user.run(value, workflow)
    except (AssertionError, httpx.HTTPError) as error:
        run = {"status": repr(error), "last_output": None}
    return run, (time.perf_counter() - began) * 1000


async def _regularly(seconds, over, attempt):
    """On the clock, and not after each answer, or a stall would count as one slow call."""
    tasks = []
    while len(tasks) < 2 or not over.done():
        tasks.append(asyncio.create_task(attempt(len(tasks))))
        await asyncio.sleep(seconds)
    return await asyncio.gather(*tasks)


async def _slow_write(_):
    await asyncio.sleep(_WRITE_SECONDS)
    return {}


async def _live(url, admin_key, pipe):
    async with (
        ScriptedProvider(lambda _: Say("Hello"), record=False) as model,
        ToolServer(_slow_write) as shop,
        User(url, admin_key) as user,
    ):
        await user.connect_model(model, "chat_completions")
        await user.connect("shop", "http", base_url=shop.url)
        await user.publish(chat(), "chat")
        write = one_step(type="http", connection="shop", method="POST", url="/{input}")
        await user.publish(write, "write")
        await user.run("Hi", "chat")
        pipe.send("ready")
        over = asyncio.create_task(asyncio.to_thread(pipe.recv))
        chats, writes = await asyncio.gather(
            _regularly(_CHAT_SECONDS, over, lambda _: _attempt(user, "Hi", "chat")),
            _regularly(_WRITE_SECONDS, over, lambda number: _attempt(user, number, "write")),
        )
    made, times = Counter(shop.paths), [milliseconds for _, milliseconds in chats]
    return {
        "chat p50 ms": statistics.median(times),
        "chat p95 ms": percentile(times, 95),
        "chat slowest ms": max(times),
        "chats failed": sum(run["last_output"] != "Hello" for run, _ in chats),
        "writes": len(writes),
        "writes failed": sum(
            run["status"] != "succeeded" or made[f"/{number}"] != 1
            for number, (run, _) in enumerate(writes)
        ),
    }


def _main(url, admin_key, pipe):
    pipe.send(uvloop.run(_live(url, admin_key, pipe)))


@asynccontextmanager
async def neighbour(up):
    """Gives a dictionary, which holds the neighbour's figures once the block has ended."""
    ours, theirs = multiprocessing.Pipe()
    arguments = up.url, up.admin_key, theirs
    process = multiprocessing.get_context("spawn").Process(target=_main, args=arguments)
    process.start()
    theirs.close()
    figures = {}
    try:
        await asyncio.to_thread(ours.recv)
        yield figures
        ours.send("over")
        figures |= await asyncio.to_thread(ours.recv)
    finally:
        process.kill()
        process.join()
