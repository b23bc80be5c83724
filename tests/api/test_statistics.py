"""The overview's figures come from rollups, and are those of the runs as they are now."""

import asyncio
import math
import random
import time
from collections import Counter
from types import SimpleNamespace

import pytest
from pymongo import MongoClient

from sabar.contracts.failures import SabarError
from sabar.runtime.storage.summaries import order_at, statistics
from sabar.runtime.storage.summaries.rollups import store
from sabar_api.statistics import _SPANS, get_statistics
from tests.support.bare import ORG
from tests.support.flows import one_step
from tests.support.user import ok
from tests.support.waiting import until


@pytest.fixture
async def platform(platform):
    await platform.summaries.prepare()
    await platform.summaries.rollups.prepare()
    return platform


def some_runs(dice, count):
    now = time.time()
    for number in range(count):
        at = now - dice.random() * dice.choice([100, 4000, 90_000, 4 * 86400])
        ended = dice.random() < 0.8
        yield {
            "_id": f"run_{number}",
            "org": ORG,
            "workflow": dice.choice("ab"),
            "order": f"{order_at(at + dice.random())}{number:018x}",
            "created_at": at,
            "changed_at": at,
            "ended_at": at + dice.expovariate(0.1) if ended else None,
            "status": dice.choice(["succeeded", "failed"]) if ended else "waiting",
            "usage": {"input_tokens": 3, "output_tokens": 1, "cost": dice.choice([None, 0.25])},
        } | ({"parent": "run_0"} if dice.random() < 0.2 else {})


async def read(platform, period="month", workflow=None):
    return await get_statistics(platform.summaries, SimpleNamespace(org=ORG), period, workflow)


async def check(platform, runs, period, workflow):
    shown, size = await read(platform, period, workflow), _SPANS[period][1]
    first = shown.items[0].start.timestamp()
    own = [r for r in runs if (r["workflow"] == workflow if workflow else "parent" not in r)]
    own = [r for r in own if r["created_at"] >= first]
    for span in shown.items:
        inside = [r for r in own if 0 <= r["created_at"] - span.start.timestamp() < size]
        costs = Counter(r["usage"]["cost"] for r in inside)
        failed = sum(r["status"] == "failed" for r in inside)
        expected = len(inside), failed, 4 * len(inside), costs[0.25] / 4, costs[None]
        assert (span.runs, span.failed, span.tokens, span.cost, span.unpriced) == expected
    took = sorted(r["ended_at"] - r["created_at"] for r in own if r["ended_at"])
    for share, seconds in ((0.5, shown.median_seconds), (0.95, shown.p95_seconds)):
        assert seconds == pytest.approx(took[math.ceil(share * len(took)) - 1], rel=0.011)


async def test_the_figures_follow_runs_that_end_late_or_are_erased(platform, monkeypatch):
    monkeypatch.setattr(store, "_RUNS_AT_ONCE", 70)
    dice, table = random.Random(1), platform.database.table("runs").unjournaled
    runs = list(some_runs(dice, 300))
    await table.insert_many(runs)
    for _ in range(2):
        views = [(period, workflow) for period in _SPANS for workflow in (None, "a")]
        await asyncio.gather(*(check(platform, runs, *view) for view in views[:3]))
        for view in views:
            await check(platform, runs, *view)
        for run in dice.sample(runs, 8):
            run |= {"status": "failed", "ended_at": time.time() + 1, "changed_at": time.time()}
            await table.replace_one({"_id": run["_id"]}, run)
        erased = [runs.pop(dice.randrange(len(runs)))["_id"] for _ in range(8)]
        await platform.summaries.rollups.changes.note_erasing(ORG, erased)
        await platform.summaries.erasure.leave_markers(ORG, erased)


async def test_old_runs_are_read_once_and_again_only_after_an_upgrade(platform, monkeypatch):
    table, rollups = platform.database.table("runs").unjournaled, platform.summaries.rollups
    await table.insert_many(some_runs(random.Random(2), 40))
    monkeypatch.setattr(platform.first_release, "_gone_at", math.inf)
    assert len(await rollups.unknown_subjects()) == 3
    before = await read(platform)
    assert len(await rollups.unknown_subjects()) == 2
    # As the first release would, it sets no `changed_at`.
    await table.update_many({"created_at": {"$lt": time.time() - 600}}, {"$set": {"usage": {}}})
    assert await read(platform) == before
    monkeypatch.setattr(platform.first_release, "_gone_at", 0)
    tokens = [sum(span.tokens for span in each.items) for each in (await read(platform), before)]
    assert tokens[0] < tokens[1]


async def test_figures_that_are_far_behind_are_refused_and_not_shown_in_part(platform, monkeypatch):
    await platform.database.table("runs").unjournaled.insert_many(some_runs(random.Random(3), 9))
    monkeypatch.setattr(statistics, "_PATIENCE_SECONDS", 0)
    with pytest.raises(SabarError, match="still being added up") as refusal:
        await read(platform)
    assert refusal.value.failure.code == "limit_exceeded"


async def test_a_run_counts_at_once_and_no_longer_once_it_is_erased(user, deployment):
    async def failed():
        return sum(span["failed"] for span in ok(await user.api.get("/statistics"))["items"])

    await user.publish(one_step(type="fail", message="No"))
    run = await user.run()
    await until(failed)
    with MongoClient(deployment.mongo.url) as client:
        assert client.sabar.runs.find_one({"_id": run["id"]})["changed_at"] > time.time() - 60
        ok(await user.api.delete(f"/runs/{run['id']}"))
        assert client.sabar.erased_slices.count_documents({"org": user.org}) == 1
    assert await failed() == 0
