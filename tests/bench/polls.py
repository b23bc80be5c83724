"""Measures what published polls cost while nothing is new.

Each is a workflow of its own, whose `poll` gets the same 20 items from an HTTP server on loopback.
CPU is measured with no poll, with polls that are not due, and with polls at the default interval,
spread over it. It fails if they add 5% of a core to the worker, MongoDB and NATS together.
"""

import argparse
import asyncio
import os
import tempfile
import time
from pathlib import Path

import uvloop
from pymongo import MongoClient

from tests.bench.stage import each_of
from tests.bench.usage import Usage
from tests.support.deployment import Deployment
from tests.support.tools import ToolServer
from tests.support.user import User
from tests.support.waiting import until

_EVERY = 60
_BUDGET_PERCENT = 5
_ITEMS = [{"id": number, "customer": "Ada", "total": 12.5} for number in range(20)]
_TOTAL = "% of a core, in all"


def nodes(connection):
    block = {"type": "http", "connection": connection, "url": "/orders"}
    return {
        "new": {"type": "poll", "block": block, "next": "keep"},
        "keep": {"type": "set_state", "values": {"order": "{input.id}"}},
    }


def schedule(workflows, first):
    """Spread the polls over one interval, as publishing at different times does."""
    ids = workflows.distinct("_id")
    for number, id_ in enumerate(ids):
        due = first + _EVERY * number / len(ids)
        workflows.update_one({"_id": id_}, {"$set": {"published.polls.0.due": due}})


async def measured(deployment, requests, seconds):
    await asyncio.sleep(3)
    parts = {"worker": deployment.services[0], "mongodb": deployment.mongo, "nats": deployment.nats}
    usages = {name: Usage(process.pid) for name, process in parts.items()}
    before, made = {name: each.cpu_seconds().total() for name, each in usages.items()}, requests()
    await asyncio.sleep(seconds)
    shares = {
        f"% of a core, {name}": 100 * (each.cpu_seconds().total() - before[name]) / seconds
        for name, each in usages.items()
    }
    rest = {"polls made": requests() - made, "load average": os.getloadavg()[0]}
    return shares | {_TOTAL: sum(shares.values())} | rest


async def benchmark(options, deployment, database):
    worker, made = deployment.all_in_one(), 0

    def answer(_):
        nonlocal made
        made += 1
        return _ITEMS

    await asyncio.to_thread(worker.start)
    async with (
        asyncio.timeout(900),
        ToolServer(answer, record=False) as shop,
        User(worker.url, deployment.admin_key) as user,
    ):
        names = [f"shop{number}" for number in range(options.connections)]
        await each_of(names, lambda name: user.connect(name, "http", base_url=shop.url), 8)
        figures = {"no poll": await measured(deployment, lambda: made, options.idle)}

        def publish(number):
            return user.publish(nodes(names[number % len(names)]), f"flow{number}")

        await each_of(range(options.polls), publish, 8)
        begun = {"published.polls.since": {"$gt": 0}}
        await until(lambda: database.workflows.count_documents(begun) == options.polls)
        await asyncio.to_thread(schedule, database.workflows, time.time() + 3600)
        figures["between"] = await measured(deployment, lambda: made, options.idle)
        await asyncio.to_thread(schedule, database.workflows, time.time() + 2)
        figures[f"every {_EVERY} s"] = last = await measured(deployment, lambda: made, _EVERY)
        if last["polls made"] < 0.95 * options.polls or await user.runs():
            raise SystemExit(f"The polls fell behind, or started runs: {figures}")
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--polls", type=int, default=1000)
    parser.add_argument("--connections", type=int, default=100)
    parser.add_argument("--idle", type=float, default=15, help="seconds measured without polls")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(Path(folder), SABAR_LEASE_SECONDS="10") as deployment,
        MongoClient(deployment.mongo.url) as client,
    ):
        figures = uvloop.run(benchmark(options, deployment, client.sabar))
    print(f"{'':<24}" + "".join(f"{moment:>12}" for moment in figures))
    for name in figures["no poll"]:
        print(f"{name:<24}" + "".join(f"{each[name]:>12,.1f}" for each in figures.values()))
    added = max(each[_TOTAL] for each in figures.values()) - figures["no poll"][_TOTAL]
    if added >= _BUDGET_PERCENT:
        raise SystemExit(f"The polls add {added:.1f}% of a core")


if __name__ == "__main__":
    main()
