"""Measures a chat's latency while other workflows flood the platform or wait on a dead provider.

First comes a burst of webhooks, which is accepted and drained while memory is sampled. The chat is
one caller's messages, one after another, to an instant model.
"""

import asyncio
import statistics
import time
from contextlib import asynccontextmanager

from tests.bench.stage import is_accepted, load, options_of, percentile, report, staged
from tests.support.chats import chat
from tests.support.flows import look_up_then_answer, order_help
from tests.support.provider import Say, ScriptedProvider
from tests.support.user import ok

_FLOOD_SECONDS = 15


@asynccontextmanager
async def chatting(stage, figures):
    """For as long as the block lasts."""
    latencies, sizes, over = [], [], asyncio.Event()

    async def talk():
        while not over.is_set():
            began = time.perf_counter()
            run = await stage.user.run("Hi", "chat")
            latencies.append((time.perf_counter() - began) * 1000)
            if run["last_output"] != "Hello":
                raise SystemExit(f"The chat failed: {run}")
            sizes.append(stage.usage.megabytes())
            await asyncio.sleep(0.25)

    async with asyncio.TaskGroup() as group:
        group.create_task(talk())
        yield
        over.set()
    early = sizes[: len(sizes) // 10 + 1]
    figures["chat p50 ms"] = statistics.median(latencies)
    figures["chat p95 ms"] = percentile(latencies, 95)
    for part in sorted(sizes[0]):
        figures[f"peak MB, {part}, first tenth"] = max(each[part] for each in early)
        figures[f"peak MB, {part}"] = max(each[part] for each in sizes)


async def drained(stage, workflow):
    for status in ("queued", "running"):
        while await stage.user.runs(workflow=workflow, status=status, limit=1):  # noqa: ASYNC110
            await asyncio.sleep(0.5)


async def burst(stage, workflow, runs):
    figures, began = {}, time.perf_counter()
    async with chatting(stage, figures):
        await load(stage.hook(workflow), runs, 64, is_accepted)
        figures["accepted in s"] = time.perf_counter() - began
        await drained(stage, workflow)
        figures["drained in s"] = time.perf_counter() - began
    week = {"workflow": workflow, "period": "week"}
    spans = ok(await stage.user.api.get("/statistics", params=week))["items"]
    if sum(span["runs"] - span["failed"] for span in spans) != runs:
        raise SystemExit(f"Not all of {runs:,} runs succeeded: {spans[-1]}")
    return figures


async def dead_provider(stage, runs):
    figures = {}
    async with ScriptedProvider(lambda _: asyncio.sleep(3600), record=False) as dead:
        await stage.user.connect_model(dead, name="dead")
        # Three workflows, so that together they could take every slot of the gateway.
        for path in ("dead-1", "dead-2", "dead-3"):
            hook = {"path": path, "respond": "accepted"}
            await stage.user.publish(order_help(hook=hook, mini={"connection": "dead"}), path)
            await load(stage.hook(path), runs // 3, 64, is_accepted)
        async with chatting(stage, figures):
            await asyncio.sleep(_FLOOD_SECONDS)
    return figures


async def benchmark(options):
    async with staged(options) as stage:
        stage.model.script = lambda seen: (
            Say("Hello") if seen.user == "Hi" else look_up_then_answer(seen)
        )
        await stage.user.publish(chat(), "chat")
        flood = order_help(hook={"path": "agents", "respond": "accepted"})
        await stage.user.publish(flood, "agents")
        await load(stage.hook("orders"), 200, 16)
        return {
            "burst": await burst(stage, "intake", options.hooks),
            "agent flood": await burst(stage, "agents", options.runs),
            "dead provider": await dead_provider(stage, options.runs),
        }


if __name__ == "__main__":
    parser = options_of(__doc__)
    parser.add_argument("--hooks", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=1500, help="of an agent, in each flood")
    report(benchmark, parser.parse_args())
