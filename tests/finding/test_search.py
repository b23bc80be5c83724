"""The queries against MongoDB, and the indexing of runs that were stored without terms."""

import random
from collections import Counter

from sabar.contracts.facts import RunStarted
from sabar.contracts.run_filters import RunFilter
from sabar.engine.machine.fold import fold
from sabar.engine.machine.state import RunState
from sabar.runtime.finding.backfill import Backfill
from sabar.runtime.finding.listings import listing
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.summaries import order_at, search, search_scans
from tests.support.bare import ORG, store_run

BEGAN = 1_800_000_000
NODES = {
    "start": {"type": "manual", "next": "keep"},
    "keep": {"type": "set_state", "values": {}},
}
CHOICES = {
    "workflow": ["a", "b", "c"],
    "status": ["succeeded", "failed", "failed", "waiting"],
    "version": [1, 2],
    "error": ["timeout", "refused"],
    "node": ["ask", "send"],
    "conversation": ["red", "c2"],
    "tag": ["plan:free", "plan:pro"],
    "q": ["red", "blue", "red blue", "green red", "nowhere", "plan:pro", "0" * 31 + "7"],
    "replaced": [True, False],
    "since": [BEGAN + 40],
    "until": [BEGAN + 110],
}


def summary(n, chance):
    pick = {name: chance.choice(values) for name, values in CHOICES.items()}
    words = " ".join(chance.sample(["red", "blue", "green", "grey"], 2))
    run = {name: pick[name] for name in ("workflow", "status", "version")}
    run |= {"_id": f"run_{n:032x}", "org": ORG, "order": f"{order_at(BEGAN + n)}0"}
    run |= {"created_at": BEGAN + n, "trace_id": f"{n % 20:032x}", "generation": n % 2}
    run |= listing({"body": words}, {"plan": pick["tag"][5:]}, {})
    if pick["status"] == "failed":
        run["error"] = {"code": pick["error"], "node": pick["node"], "message": f"Run {n}"}
        run |= {"replaced_by": "run_x"} if pick["replaced"] else {}
    return run | ({"conversation": pick["conversation"], "turn": n} if n % 3 == 0 else {})


def matches(run, asked):
    """What a filter means, said again without an index."""
    error = run.get("error", {})
    has = run | {"error": error.get("code"), "node": error.get("node")}
    has |= {"replaced": "replaced_by" in run, "tag": f"plan:{run['tags']['plan']}"}
    checks = {
        "since": lambda at: run["created_at"] >= at,
        "until": lambda at: run["created_at"] < at,
        "q": lambda q: (
            q in (run.get("conversation"), run["trace_id"], has["tag"])
            or set(q.split()) <= set(run["input_start"].split())
        ),
    }
    return all(checks[k](v) if k in checks else has.get(k) == v for k, v in asked.items())


async def all_ids(finder, wanted, first):
    ids, cursor = [], None
    while True:
        page = await finder.page(ORG, wanted, cursor, 15, first)
        ids += [run.id for run in page.items]
        if not (cursor := page.next):
            return ids


async def test_any_filter_gives_what_it_means_however_the_work_is_cut(platform, monkeypatch):
    chance, finder = random.Random(1), platform.summaries.search
    runs = [summary(n, chance) for n in reversed(range(150))]
    strangers = [run | {"_id": f"x{run['_id']}", "org": "other"} for run in runs[:20]]
    await platform.summaries.prepare()
    await platform.conversations.prepare()
    await platform.database.table("runs").unjournaled.insert_many([*runs, *strangers])
    await platform.summaries.erasure.leave_markers(ORG, [runs.pop(3)["_id"]])
    monkeypatch.setattr(search_scans, "_SAMPLE", 3)
    monkeypatch.setattr(search_scans, "_MOST_MERGED", 2)

    for turn in range(70):
        if turn == 15:  # Until here, the indexes are not built.
            assert await finder.gaps(ORG, RunFilter(q="red")) == ["unindexed"]
            await platform.summaries.index.build()
        monkeypatch.setattr(search, "_PAGE_SECONDS", turn % 2 * 60)
        names = {*chance.sample(list(CHOICES), chance.randint(0, 3)), *["q"][: turn % 3]}
        asked, first = {name: chance.choice(CHOICES[name]) for name in sorted(names)}, turn % 5 // 4
        expected = [run for run in runs if matches(run, asked) and run["generation"] >= first]
        wanted = RunFilter(**asked)
        assert await all_ids(finder, wanted, first) == [run["_id"] for run in expected], asked
        assert await finder.count(ORG, wanted, first) == len(expected), asked

        causes = {
            run["error"]["message"]: (run["workflow"], run["error"]["code"], run["error"]["node"])
            for run in expected
            if "error" in run
        }
        groups = (await finder.failures(ORG, wanted, first)).items
        assert {causes[g.error.message]: g.count for g in groups} == Counter(causes.values()), asked
    assert await finder.gaps(ORG, RunFilter(q="red")) == []
    monkeypatch.setattr(search, "_ENOUGH_FAILURES", 10)
    monkeypatch.setattr(search_scans, "_LONGEST_STRETCH", 12)
    failed = [run["created_at"] for run in runs if "error" in run]
    latest, whole = [await finder.failures(ORG, RunFilter(since=at)) for at in (None, BEGAN)]
    assert 10 <= latest.total < len(failed)
    assert latest.counted_since.timestamp() == failed[latest.total - 1]
    assert (whole.total, whole.counted_since) == (len(failed), None)
    assert await all_ids(finder, RunFilter(q=f"https://x.test/runs/{runs[9]['_id']}"), 0) == [
        runs[9]["_id"]
    ]


async def test_no_search_sorts_or_reads_runs_that_it_could_have_skipped(platform):
    chance, finder = random.Random(2), platform.summaries.search
    await platform.summaries.prepare()
    await platform.summaries.index.build()
    runs = platform.database.table("runs").unjournaled
    await runs.insert_many([summary(n, chance) for n in range(150)])
    await runs.database.command("profile", 2)

    async def runs_read(search):
        profile = runs.database["system.profile"].with_options(read_concern=runs.read_concern)
        before = await profile.count_documents({"ns": runs.full_name})
        await search
        done = [each async for each in profile.find({"ns": runs.full_name}, skip=before)]
        assert done
        assert not [each["planSummary"] for each in done if each.get("hasSortStage")]
        return sum(each["docsExamined"] for each in done if "aggregate" in each["command"])

    failed = {"status": "failed", "replaced": False}
    for asked in ({"tag": "plan:pro"}, {"version": 1}, {"error": "timeout", "node": "ask"}, failed):
        assert await runs_read(finder.page(ORG, RunFilter(**asked), None, 2)) == 3, asked
    for asked in ({}, {"tag": "plan:pro", "error": "timeout"}, {"node": "ask", "workflow": "a"}):
        assert await runs_read(finder.failures(ORG, RunFilter(**asked | failed))) == 0, asked


async def test_runs_without_terms_are_announced_and_then_indexed(platform, monkeypatch):
    summaries, table = platform.summaries, platform.database.table("runs").unjournaled
    await summaries.prepare()
    await platform.conversations.prepare()
    await summaries.index.build()
    hidden = NODES | {"keep": {"type": "guardrails", "mode": "mask", "checks": {"pii": True}}}
    queued = await store_run(platform, hidden, "kiwi for awa@example.org")
    begun, erased = [await store_run(platform, NODES, "kiwi") for _ in range(2)]
    unknown = await store_run(platform, {"start": {"type": "plug_in"}}, "kiwi")
    assert "terms" not in await table.find_one({"_id": unknown.run})
    head, facts = (
        Head(RunState(ORG, begun.run)),
        [RunStarted(at=1, type="manual", origin=begun.origin)],
    )
    await summaries.advance(await platform.log.append(head, facts, fold(head.state, facts)))
    await table.update_many({}, {"$unset": {"terms": "", "input_start": ""}})
    kiwi = RunFilter(q="kiwi")
    assert await summaries.search.gaps(ORG, kiwi) == ["unindexed"]
    assert await summaries.search.gaps(ORG, RunFilter(q="kiwi", workflow="other")) == []

    async def erased_meanwhile(fields, fill=summaries.index.fill):
        await summaries.erasure.leave_markers(ORG, [erased.run])
        assert not await backfill.index_batch()
        await fill(fields)

    monkeypatch.setattr(summaries.index, "fill", erased_meanwhile)
    backfill = Backfill(platform.database, summaries, platform.log, platform.listings)
    await platform.database.table("installation").unscoped.insert_one({"_id": "format"})
    assert (await backfill.index_batch(), await backfill.index_batch()) == (True, False)

    found = (await summaries.search.page(ORG, kiwi, None, 10)).items
    assert [(run.id, run.input_start) for run in found] == [
        (begun.run, "kiwi"),
        (queued.run, "kiwi for •••"),
    ]
    assert "kiwi" not in str(await table.find_one({"_id": erased.run}))
    assert await summaries.search.gaps(ORG, kiwi) == ["withheld", "masked"]
