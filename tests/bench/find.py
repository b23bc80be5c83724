"""Measures searches among many runs, and what indexing adds to the CPU of a small run.

The summaries are written straight into MongoDB: a month of 20 workflows, of which 5% failed.
"""

import asyncio
import random
import statistics
import time
from itertools import accumulate, count, islice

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
_SMALL_RUNS = 10_000
_BATCH = 20


def _zipf(size):
    return list(accumulate(1 / rank for rank in range(1, size + 1)))


def _trace_id(at, chance):
    return f"{int(at):08x}{chance.getrandbits(96):024x}"


def summaries(org, size, now):
    """Ended runs, oldest first. Each has two tags, an order, an address and a few words."""
    chance = random.Random(1)
    of_workflows, of_words = _zipf(len(_WORKFLOWS)), _zipf(len(_WORDS))
    for n in range(size):
        at, customer = now - MONTH * (1 - n / size), chance.randrange(size // 20 + 1)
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
            "version": 1 + n * 10 // size,
            "status": "failed" if error else "cancelled" if n % 500 == 2 else "succeeded",
            "seq": 6,
            "trace_id": _trace_id(at, chance),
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


def seed(runs, org, size):
    pending = summaries(org, size, time.time())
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
        "failures, no period": {},
        "failures, the month": {"since": "31d"},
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


def _write_small_runs(runs, org, usage, numbers=None):
    """Store and advance summaries as small runs do. Give the CPU for each, in microseconds.

    They are indexed if they have order `numbers`.
    """
    admin = runs.database.client.admin
    admin.command("fsync")
    mongo, own = usage.cpu_seconds()["mongodb"], time.thread_time()
    for _ in range(_SMALL_RUNS // _BATCH):
        batch = []
        for _ in range(_BATCH):
            order, trace = in_time_order(), _trace_id(time.time(), random)
            run = {"_id": f"run_{order}", "order": order, "workflow": "orders", "version": 1}
            run |= {"status": "queued", "trace_id": trace, "created_at": time.time()}
            run |= listing({"body": question(f"A-{next(numbers)}")}, {}, {}) if numbers else {}
            batch.append(stamped(org, run))
        runs.insert_many(batch, ordered=False)
        for status in ("running", "succeeded"):
            change = {"$set": {"status": status, "error": None}}
            runs.bulk_write([UpdateOne({"_id": run["_id"]}, change) for run in batch])
    admin.command("fsync")
    spent = usage.cpu_seconds()["mongodb"] - mongo, time.thread_time() - own
    return [seconds * 1e6 / _SMALL_RUNS for seconds in spent]


def added_cpu(runs, org, usage, size):
    """Compare with a copy of the collection that lacks the search's indexes.

    A word that is like no recent one changes a page of the index all by itself, which costs more.
    """
    bare = runs.database["runs_unindexed"]
    runs.aggregate([{"$unset": "terms"}, {"$out": bare.name}])
    others = (
        each for each in runs.list_indexes() if not each["name"].startswith(("find_", "_id_"))
    )
    bare.create_indexes([IndexModel([*each.pop("key").items()], **each) for each in others])
    orders = {
        "in sequence": count(size * 10),
        "at random": iter(lambda: random.randrange(size), -1),
    }
    figures = {}
    for title, numbers in orders.items():
        rounds = []
        for _ in range(3):
            without = _write_small_runs(bare, org, usage)
            with_it = _write_small_runs(runs, org, usage, numbers)
            rounds.append([more - less for more, less in zip(with_it, without, strict=True)])
        mongo, own = map(statistics.median, zip(*rounds, strict=True))
        figures |= {f"CPU µs added, orders {title}": mongo + own}
    return figures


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
            columns["cost"] |= await asyncio.to_thread(
                added_cpu, runs, org, stage.usage, options.runs
            )
    return columns


if __name__ == "__main__":
    parser = options_of(__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    report(benchmark, parser.parse_args())
