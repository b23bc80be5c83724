"""Measures what ten times the stored runs, the steps of a run and the payload cost.

The stored runs are copies of a real run's summary and commits, written straight to MongoDB and
spread over a month. It fails if a list of runs reads more documents than it shows.
"""

import asyncio
import statistics
import time

from dotenv import dotenv_values
from pymongo import MongoClient

from sabar.runtime.storage.summaries import order_at
from tests.bench.stage import load, options_of, report, staged
from tests.support.user import ok

_MONTH = 29 * 86400
_PAGE = 50
_FILTERS = ({}, {"workflow": "orders"}, {"status": "failed"})
_HOOK = {"type": "webhook", "auth": "none", "respond": "result", "timeout": 600}


def store_copies(database, first, last):
    summary = database.runs.find_one({"workflow": "orders", "status": "succeeded"})
    commit = database.commits.find_one(sort=[("_id", 1)])
    now = time.time()
    for batch in range(first, last, 10_000):
        runs = []
        for number in range(batch, min(batch + 10_000, last)):
            at = now - _MONTH * (last - number) / (last - first)
            order = f"{order_at(at)}{number:018x}"
            status = "succeeded" if number % 1000 else "failed"
            copy = {"_id": f"run_{order}", "order": order, "status": status}
            runs.append(summary | copy | {"created_at": at, "ended_at": at + 1})
        database.runs.insert_many(runs)
        database.commits.insert_many(commit | {"_id": f"{run['_id']}/000000001"} for run in runs)


async def timed(request, times=5):
    latencies = []
    for _ in range(times):
        began = time.perf_counter()
        ok(await request())
        latencies.append((time.perf_counter() - began) * 1000)
    return statistics.median(latencies)


async def with_stored(stage, database):
    api, figures = stage.user.api, {"stored runs": database.runs.estimated_document_count()}
    database.command("profile", 2)
    for filters in _FILTERS:
        params = filters | {"limit": _PAGE}
        name = f"list ms, {' '.join(filters) or 'all'}"
        figures[name] = await timed(lambda params=params: api.get("/runs", params=params))
    database.command("profile", 0)
    lists = database.system.profile.find({"command.find": "runs", "command.limit": _PAGE + 1})
    figures["most documents read for a list"] = most = max(each["docsExamined"] for each in lists)
    if most > _PAGE + 1:
        raise SystemExit(f"A list of {_PAGE} runs read {most:,} documents")
    figures["a day's statistics ms"] = await timed(lambda: api.get("/statistics"))
    cpu = stage.usage.cpu_seconds()
    await load(stage.hook("orders"), 500, 64)
    return figures | {"agent run CPU ms": (stage.usage.cpu_seconds() - cpu).total() * 2}


async def with_steps(stage, steps):
    again = {"type": "while", "condition": "true", "max_iterations": steps, "on_limit": "done"}
    nodes = {
        "hook": _HOOK | {"path": "loop", "next": "again"},
        "again": again | {"next": {"loop": "call"}},
        "call": {"type": "http", "connection": "shop", "url": "/orders/1", "next": "again"},
    }
    await stage.user.publish(nodes, "loop")
    took = await timed(lambda: stage.user.hook("loop", timeout=600), 1)
    return {"calls in a run": steps, "ms a call": took / steps}


async def with_payload(stage, size):
    keep = {"type": "set_state", "values": {"text": "{event.body.text}"}}
    await stage.user.publish({"hook": _HOOK | {"path": "big", "next": "keep"}, "keep": keep}, "big")
    took = await timed(lambda: stage.user.hook("big", json={"text": "word " * (size // 5)}))
    return {"payload kB": size / 1000, "ms a payload": took}


async def benchmark(options):
    async with staged(options) as stage:
        await load(stage.hook("orders"), 200, 16)
        columns, stored = {}, 0
        with MongoClient(dotenv_values(stage.up.data / "services.env")["SABAR_MONGO_URL"]) as mongo:
            for title, scale in (("a tenth", 0.1), ("whole", 1)):
                wanted = int(options.stored * scale)
                await asyncio.to_thread(store_copies, mongo.sabar, stored, wanted)
                stored = wanted
                columns[title] = {
                    **await with_stored(stage, mongo.sabar),
                    **await with_steps(stage, int(options.steps * scale)),
                    **await with_payload(stage, int(options.payload * scale)),
                }
    return columns


if __name__ == "__main__":
    parser = options_of(__doc__)
    parser.add_argument("--stored", type=int, default=1_000_000)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--payload", type=int, default=5_000_000, help="bytes")
    report(benchmark, parser.parse_args())
