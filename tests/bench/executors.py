"""Measures how a slow tool's throughput grows with tool executors, when nothing else is scaled."""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path

from tests.bench.stage import load, report
from tests.support.deployment import Deployment, start
from tests.support.flows import look_up_then_answer, order_help
from tests.support.provider import ScriptedProvider
from tests.support.tools import ToolServer, order
from tests.support.user import User

_WAVES = 15


async def measure(options, url, executors):
    slots = options.slots * executors
    await load(url, slots, slots)
    began = time.perf_counter()
    await load(url, _WAVES * slots, 3 * slots)
    return {"runs/s": _WAVES * slots / (time.perf_counter() - began)}


async def benchmark(options):
    async def slowly(received):
        await asyncio.sleep(options.seconds)
        return order(received)

    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(Path(folder), SABAR_LEASE_SECONDS="10") as deployment,
    ):
        others = [*map(deployment.service, ("api", "trigger", "orchestrator", "model-gateway"))]
        await asyncio.to_thread(start, *others)
        deployment.environment["SABAR_SLOTS"] = str(options.slots)
        pool = [deployment.service("tool-executor", pool="network") for _ in range(4)]
        async with (
            ScriptedProvider(look_up_then_answer, record=False) as model,
            ToolServer(slowly, record=False) as shop,
            User(others[0].url, deployment.admin_key) as user,
        ):
            await user.connect_model(model, "chat_completions")
            await user.connect("shop", "http", base_url=shop.url)
            await user.publish(order_help())
            url, columns = f"{others[1].url}/hooks/{user.org}/orders", {}
            for executors in (1, 2, 4):
                await asyncio.to_thread(start, *pool[:executors])
                columns[str(executors)] = await measure(options, url, executors)
    one = columns["1"]["runs/s"]
    return {name: each | {"times one": each["runs/s"] / one} for name, each in columns.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=8, help="of each executor")
    parser.add_argument("--seconds", type=float, default=1, help="that the tool takes")
    parser.add_argument("--json", action="store_true")
    report(benchmark, parser.parse_args())
