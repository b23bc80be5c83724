"""Measures searches among many runs, and what indexing adds to the CPU of a small run.

The summaries are written straight into MongoDB: a month of 20 workflows, of which 5% failed.
"""

import asyncio
import random
import statistics
import time
from itertools import accumulate, islice

from pymongo import IndexModel, MongoClient, UpdateOne

from sabar.runtime.finding.listings import listing
from sabar.runtime.storage.database import stamped
from sabar.runtime.storage.summaries import in_time_order, order_at
from tests.bench.stage import options_of, report, staged
from tests.support.flows import question
from tests.support.user import ok

MONTH = 30 * 86400
_WORKFLOWS = [f"flow-{n}" for n in range(20)]
_WORDS = [f"w{a}{b}{c}" for a in "bcdfgklmnprstvz" for b in "aeiou" for c in "bcdfgklmnprstvz"]
_TAGS = {"customer": "{input.customer}", "plan": "{input.plan}"}
_CODES = ["http_error", "timeout", "provider_error", "missing_value"]
_TRIES = 5
_SMALL_RUNS = 20_000
_BATCH = 20


def _zipf(count):
    return list(accumulate(1 / rank for rank in range(1, count + 1)))


def summaries(org, count, now):
    """Ended runs, oldest first. Each has two tags, an order, an address and a few words."""
    chance = random.Random(1)
    of_workflows, of_words = _zipf(len(_WORKFLOWS)), _zipf(len(_WORDS))
    for n in range(count):
        at, customer = now - MONTH * (1 - n / count), chance.randrange(count // 20 + 1)
        [workflow] = chance.choices(_WORKFLOWS, cum_weights=of_workflows)
        said = chance.choices(_WORDS, cum_weights=of_words, k=6)
        said += {"flow-0": ["refund"], "flow-1": ["invoice"]}.get(workflow, [])
        body = {"order": f"A-{n}", "customer": customer, "email": f"c{customer}@example.org"}
        body |= {"plan": "pro" if customer % 10 == 0 else "free", "message": " ".join(said)}
        order, error = f"{order_at(at)}{chance.getrandbits(72):018x}", None
        if n == 1 or chance.random() < 0.05:
            code = "rate_limited" if n == 1 else chance.choice(_CODES)
            error = {"code": code, "message": "It failed", "node": chance.choice(["ask", "send"])}
        run = {
            "_id": f"run_{order}",
            "order": order,
            "workflow": workflow,
            "version": 1 + n * 10 // count,
            "status": "failed" if error else "cancelled" if n % 500 == 2 else "succeeded",
            "seq": 6,
            "trace_id": f"{chance.getrandbits(128):032x}",
            "created_at": at,
            "ended_at": at + chance.random() * 3,
            "usage": {"input_tokens": 300, "output_tokens": 40, "cost": 0.001},
            "error": error,
            "waits": {},
            "wake_at": None,
        }
        if n % 10 == 0:
            run |= {"conversation": f"chat-{n // 100}", "turn": n // 10 % 10 + 1}
        yield stamped(org, run | listing({"body": body}, _TAGS, {}))


def seed(runs, org, count):
    pending = summaries(org, count, time.time())
    while batch := list(islice(pending, 5000)):
        runs.insert_many(batch, ordered=False)


def searches(oldest):
    """By title: the route, the query, and whether it must find something."""
    customer, common = oldest["tags"]["customer"], _WORDS[0]
    listed = {
        "no filter": {},
        "run's id": {"q": oldest["_id"]},
        "trace's id": {"q": oldest["trace_id"]},
        "conversation": {"q": "chat-0"},
        "order number": {"q": "A-0"},
        "e-mail address": {"q": f"c{customer}@example.org"},
        "rare tag": {"tag": f"customer:{customer}"},
        "common tag": {"tag": "plan:free"},
        "common word": {"q": common},
        "common and rare words": {"q": f"{common} example A-0"},
        "three common words": {"q": " ".join(_WORDS[:3])},
        "two words of 1% each": {"q": f"{_WORDS[75]} {_WORDS[76]}"},
        "a day, weeks ago": {"since": "21d", "until": "20d", "q": common},
        "old version": {"version": 1},
        "old version and word": {"version": 1, "workflow": "flow-1", "q": common},
        "old version, failed": {"version": 1, "status": "failed"},
        "rare error": {"error": "rate_limited"},
        "error, node, tag, word": {
            "error": "timeout",
            "node": "ask",
            "tag": "plan:pro",
            "q": common,
        },
        "cancelled and word": {"status": "cancelled", "q": _WORDS[1]},
    }
    missing = {
        "no such word": {"q": "nowhere"},
        "no such version": {"version": 99},
        "no such node": {"node": "nowhere"},
        "none replaced": {"replaced": True},
        "another workflow's word": {"workflow": "flow-0", "q": "invoice"},
        "words of two workflows": {"q": "refund invoice"},
        "words that never meet": {"q": "free pro"},
    }
    grouped = {
        "failures, all": {},
        "failures, a day": {"since": "1d"},
        "failures, a workflow": {"workflow": "flow-0"},
        "failures, a tag": {"tag": "plan:free"},
        "failures, tag and word": {"tag": "plan:pro", "q": common},
        "failures, two common terms": {"tag": "plan:free", "q": common},
    }
    return (
        {title: ("/runs", query, True) for title, query in listed.items()}
        | {title: ("/runs", query, False) for title, query in missing.items()}
        | {t: ("/runs/failures", query | {"replaced": False}, True) for t, query in grouped.items()}
    )


def _examined(client):
    counts = client.admin.command("serverStatus")["metrics"]["queryExecutor"]
    return counts["scanned"], counts["scannedObjects"]


async def timed_search(api, client, route, query, finds):
    took = []
    for _ in range(_TRIES):
        before, began = _examined(client), time.perf_counter()
        answer = ok(await api.get(route, params=query))
        took.append((time.perf_counter() - began) * 1000)
        is_whole = len(answer["items"]) == 50 or not answer.get("next")
        assert (bool(answer["items"]), is_whole) == (finds, True), (query, answer)
    keys, documents = (now - then for now, then in zip(_examined(client), before, strict=True))
    times = {"first ms": took[0], "median ms": statistics.median(took)}
    return times | {"keys read": keys, "runs read": documents}


def _write_small_runs(runs, org, usage, *, indexed):
    """Store and advance summaries as small runs do. Give the CPU for each, in microseconds."""
    chance, admin = random.Random(2), runs.database.client.admin
    admin.command("fsync")
    mongo, own = usage.cpu_seconds()["mongodb"], time.thread_time()
    for first in range(0, _SMALL_RUNS, _BATCH):
        batch = []
        for n in range(first, first + _BATCH):
            order, trace = in_time_order(), f"{chance.getrandbits(128):032x}"
            run = {"_id": f"run_{order}", "order": order, "workflow": "orders", "version": 1}
            run |= {"status": "queued", "trace_id": trace, "created_at": time.time()}
            run |= listing({"body": question(f"A-{n}")}, {}, {}) if indexed else {}
            batch.append(stamped(org, run))
        runs.insert_many(batch, ordered=False)
        for status in ("running", "succeeded"):
            change = {"$set": {"status": status, "error": None}}
            runs.bulk_write([UpdateOne({"_id": run["_id"]}, change) for run in batch])
    admin.command("fsync")
    spent = usage.cpu_seconds()["mongodb"] - mongo, time.thread_time() - own
    return [seconds * 1e6 / _SMALL_RUNS for seconds in spent]


def added_cpu(runs, org, usage):
    """Compare with an empty collection without those indexes, which can only overstate."""
    bare, rounds = runs.database["runs_unindexed"], []
    for index in runs.list_indexes():
        if not index["name"].startswith(("find_", "_id_")):
            options = {key: value for key, value in index.items() if key not in ("v", "key")}
            bare.create_indexes([IndexModel(list(index["key"].items()), **options)])
    for _ in range(3):
        without = _write_small_runs(bare, org, usage, indexed=False)
        with_it = _write_small_runs(runs, org, usage, indexed=True)
        rounds.append([more - less for more, less in zip(with_it, without, strict=True)])
    mongo, own = map(statistics.median, zip(*rounds, strict=True))
    return {"CPU µs added, mongodb": mongo, "CPU µs added, sabar": own}


async def benchmark(options):
    columns = {}
    async with staged(options) as stage:
        with MongoClient(stage.usage.mongo_url()) as client:
            runs, org = client["sabar"].runs, stage.user.org
            await asyncio.to_thread(seed, runs, org, options.runs)
            client.admin.command("fsync")
            oldest = runs.find_one({"org": org}, sort=[("order", 1)])
            for title, search in searches(oldest).items():
                for name, figure in (await timed_search(stage.user.api, client, *search)).items():
                    columns.setdefault(name, {})[title] = figure
            sizes = client["sabar"].command("collStats", "runs")["indexSizes"]
            size = sum(size for name, size in sizes.items() if name.startswith("find_"))
            columns["cost"] = {"index bytes a run": size / options.runs}
            columns["cost"] |= await asyncio.to_thread(added_cpu, runs, org, stage.usage)
    return columns


if __name__ == "__main__":
    parser = options_of(__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    report(benchmark, parser.parse_args())
