"""Measures one run that splits a list through an agent, at several lengths of list.

The model is scripted and instant, and every item's answer and place are checked. Stored bytes are
those of the run's documents and blobs in MongoDB, before compression. Each run is then forked
from its last node, which reuses every item.
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path

import uvloop
from pymongo import MongoClient

from tests.engine.simulation import agent_flow, collect, split, start
from tests.support.deployment import Deployment
from tests.support.provider import Say, ScriptedProvider
from tests.support.user import User, ok


def stored_bytes(url):
    with MongoClient(url) as client:
        return client["sabar"].command("dbStats")["dataSize"]


async def measure(user, deployment, length):
    items = [f"item {number:06d}" for number in range(length)]
    before, began = stored_bytes(deployment.mongo.url), time.perf_counter()
    result = (await user.hook(json=items, timeout=900)).json()
    seconds = time.perf_counter() - began
    if result.get("last_output_parsed") != [item.upper() for item in items]:
        raise SystemExit(f"Wrong result: {str(result)[:500]}")
    megabytes = (stored_bytes(deployment.mongo.url) - before) / 1e6
    began, body = time.perf_counter(), {"from_node": "all", "wait": 900}
    fork = ok(await user.api.post(f"/runs/{result['run_id']}/fork", json=body, timeout=900))
    if fork["last_output"] != result["last_output"] or fork["usage"]["input_tokens"]:
        raise SystemExit(f"Wrong fork: {str(fork)[:500]}")
    return seconds, megabytes, time.perf_counter() - began


async def benchmark(options, deployment):
    hook = {"type": "webhook", "path": "in", "auth": "none", "respond": "result", "timeout": 900}
    nodes = agent_flow({"next": "all"}) | {
        "start": start("each") | hook,
        "each": split("agent", concurrency=options.concurrency),
        "all": collect(),
    }
    await asyncio.to_thread(deployment.all_in_one().start)
    async with (
        ScriptedProvider(lambda seen: Say(seen.user.upper()), record=False) as model,
        User(deployment.services[0].url, deployment.admin_key) as user,
    ):
        await user.connect_model(model)
        await user.publish(nodes)
        await measure(user, deployment, 100)
        for length in options.items:
            seconds, megabytes, forked = await measure(user, deployment, length)
            print(f"{length:>7,} items {seconds:>8.1f} s {megabytes:>8.1f} MB stored", end=" ")
            print(f"{forked:>8.1f} s for a fork")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--concurrency", type=int, default=64)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(Path(folder), SABAR_LEASE_SECONDS="10") as deployment,
    ):
        uvloop.run(benchmark(options, deployment))


if __name__ == "__main__":
    main()
