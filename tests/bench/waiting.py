"""Measures what runs that wait for approval cost: messages, slots, idle CPU and memory.

Each run is an agent whose refund tool needs approval. The platform is measured at rest before the
runs exist, while they wait, and after its worker is restarted. Some are then approved, and each of
those must make its one refund. It fails if a waiting run holds a message or a slot.
"""

import argparse
import asyncio
import os
import tempfile
from pathlib import Path

import nats
import uvloop
from pymongo import MongoClient

from sabar.contracts.subjects import Queue
from tests.bench.stage import each_of
from tests.bench.usage import Usage
from tests.support.approvals import decide, pending, refund_then_report, refunds
from tests.support.deployment import Deployment
from tests.support.provider import ScriptedProvider
from tests.support.tools import ToolServer
from tests.support.user import User, ok

_IN_FLIGHT = 32
_LONGEST_SECONDS = 1800
_MESSAGES, _HELD = "messages in streams", "messages held (slots)"


async def start(user, count):
    async def one(_):
        run = await user.at_rest((await user.run("Refund me"))["id"])
        if run["status"] != "waiting":
            raise SystemExit(f"A run does not wait: {run}")
        return run["id"]

    return await each_of(range(count), one, _IN_FLIGHT)


async def approve(user, shop, runs):
    async def one(run):
        ok(await decide(user, await pending(user, run)))
        return (await user.ended(run))["status"]

    before, statuses = len(shop.received), await each_of(runs, one, _IN_FLIGHT)
    if (made := len(shop.received) - before) != len(runs) or set(statuses) != {"succeeded"}:
        raise SystemExit(f"{len(runs)} approvals made {made} refunds, and ended {set(statuses)}")


async def queues(url):
    client = await nats.connect(url)
    try:
        jetstream = client.jetstream()
        streams = [await jetstream.stream_info(queue.stream) for queue in Queue]
        consumers = [c for queue in Queue for c in await jetstream.consumers_info(queue.stream)]
    finally:
        await client.close()
    return {
        "streams": len(streams),
        "consumers": len(consumers),
        _MESSAGES: sum(stream.state.messages for stream in streams),
        _HELD: sum(consumer.num_ack_pending for consumer in consumers),
    }


async def at_rest(deployment, seconds):
    await asyncio.sleep(3)
    parts = {"worker": deployment.services[0], "mongodb": deployment.mongo, "nats": deployment.nats}
    usages = {name: Usage(process.pid) for name, process in parts.items()}
    before = {name: usage.cpu_seconds().total() for name, usage in usages.items()}
    await asyncio.sleep(seconds)
    spent = {name: usage.cpu_seconds().total() - before[name] for name, usage in usages.items()}
    with MongoClient(deployment.mongo.url) as client:
        waiting = client.sabar.runs.count_documents({"status": "waiting"})
    return {
        "runs waiting": waiting,
        **await queues(deployment.nats.url),
        **{f"idle % of a core, {name}": 100 * each / seconds for name, each in spent.items()},
        **{f"RSS MB, {name}": usage.megabytes().total() for name, usage in usages.items()},
        "load average": os.getloadavg()[0],
    }


async def benchmark(options, deployment):
    worker = deployment.all_in_one()
    await asyncio.to_thread(worker.start)
    async with (
        asyncio.timeout(_LONGEST_SECONDS),
        ScriptedProvider(refund_then_report, record=False) as model,
        ToolServer() as shop,
        User(worker.url, deployment.admin_key) as user,
    ):
        await user.connect_model(model)
        await user.connect("shop", "http", base_url=shop.url)
        await user.publish(refunds())
        await approve(user, shop, await start(user, 2 * _IN_FLIGHT))  # The warm-up.
        figures = {"before": await at_rest(deployment, options.idle)}
        runs = await start(user, options.runs)
        figures["waiting"] = await at_rest(deployment, options.idle)
        await asyncio.to_thread(worker.stop)
        await asyncio.to_thread(worker.start)
        await approve(user, shop, await start(user, 2 * _IN_FLIGHT))
        figures["restarted"] = await at_rest(deployment, options.idle)
        await approve(user, shop, runs[:: max(1, len(runs) // 100)])
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--idle", type=float, default=30, help="seconds over which CPU is measured")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(Path(folder), SABAR_LEASE_SECONDS="10") as deployment,
    ):
        figures = uvloop.run(benchmark(options, deployment))
    print(f"{'':<26}" + "".join(f"{moment:>11}" for moment in figures))
    for name, first in figures["before"].items():
        digits = int(isinstance(first, float))
        print(f"{name:<26}" + "".join(f"{each[name]:>11,.{digits}f}" for each in figures.values()))
    if any(each[_MESSAGES] or each[_HELD] for each in figures.values()):
        raise SystemExit("Messages remain although every run waits")


if __name__ == "__main__":
    main()
