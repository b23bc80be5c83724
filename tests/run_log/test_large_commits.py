"""Races, crashes, limits and old logs, against a real MongoDB and NATS."""

import asyncio
import math
import secrets
import tracemalloc

import pytest
from pymongo.errors import AutoReconnect

from sabar.contracts import facts as f
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.limits import MB
from sabar.contracts.messages import CancelRun, WakeRun
from sabar.contracts.subjects import Queue
from sabar.engine.machine import step_page, transition
from sabar.engine.machine.state import RunState
from sabar.engine.machine.step_page import StepPage
from sabar.runtime.runs.weights import Scale
from sabar.runtime.storage import shared_values
from sabar.runtime.storage.commits import codec, pages
from sabar.runtime.storage.run_log import Head
from sabar_api import wiring
from sabar_orchestrator.main import build_driver
from tests.engine.simulation import Simulation, http, start
from tests.support.bare import ORG, Crash, bare_platform, crash_once, queue_depth, store_run
from tests.support.large_values import STEPS, appending_lines, chain

BODY = secrets.token_hex(200_000)


@pytest.fixture
async def platform(platform):
    await platform.prepare()
    return platform


async def count(platform, name):
    return await platform.database.table(name).unscoped.count_documents({})


async def run_inline(platform, nodes, value=None, commits=1000):
    """Wake a run until it ends. Each commit is made by a replica with nothing in its cache."""
    begin = await store_run(platform, nodes, value)
    await build_driver(platform).handle(begin)
    for _ in range(commits - 1):
        if (await platform.summaries.get(ORG, begin.run)).ended_at:
            break
        await build_driver(platform).handle(WakeRun(org=ORG, run=begin.run))
    return begin.run


async def facts_of(platform, run, after=0):
    return [fact async for each in platform.log.read(ORG, run, after) for fact in each.facts]


async def test_the_log_gives_what_the_engine_recorded_from_wherever_it_is_read(
    platform, monkeypatch
):
    monkeypatch.setattr(transition, "COMMIT_BYTES", 400_000)
    monkeypatch.setattr(codec, "PAGE_BYTES", 200_000)
    nodes = appending_lines(60, "x" * 1000)
    run, alone = await run_inline(platform, nodes), Simulation(nodes)
    while not alone.state.ended:
        alone.wake()
    ends = [fact.output for fact in await facts_of(platform, run) if fact.kind == "step_ended"]
    assert ends == [fact.output for fact in alone.log if fact.kind == "step_ended"]
    commits = [commit async for commit in platform.log.read(ORG, run)]
    assert len(commits) > commits[-1].seq > 3
    for seq in range(commits[-1].seq):
        later = [fact for commit in commits if commit.seq > seq for fact in commit.facts]
        assert await facts_of(platform, run, seq) == later


async def test_a_folded_state_holds_one_copy_of_a_repeated_value(platform):
    state = await platform.log.load(
        ORG, await run_inline(platform, chain(STEPS["passed on"]), BODY)
    )
    assert state.status == "succeeded"
    assert len(BODY) < Scale(100 * MB).add([state]) < 1.2 * len(BODY)


async def test_two_writers_that_race_leave_one_log_and_no_value_without_an_owner(platform):
    begin = await store_run(platform, chain(STEPS["in a map"], 3), BODY)
    await asyncio.gather(*(build_driver(platform).handle(begin) for _ in range(2)))
    state = await platform.log.load(ORG, begin.run)
    assert state.steps["s2"].context.last.parsed == {"step": 2, "body": BODY}
    assert (await count(platform, "commits"), await count(platform, "blobs.files")) == (1, 0)
    await platform.log.blank(ORG, [begin.run])
    assert (
        await count(platform, "shared_values") == await count(platform, "shared_value_parts") == 0
    )


async def test_a_crash_between_a_value_and_its_commit_stores_the_value_once(platform, monkeypatch):
    begin = await store_run(platform, chain(STEPS["passed on"], 2), BODY)
    crash_once(monkeypatch, platform.log._inserts, "submit")
    with pytest.raises(Crash):
        await build_driver(platform).handle(begin)
    await build_driver(platform).handle(begin)
    assert (await platform.log.load(ORG, begin.run)).steps["s1"].context.last.raw == BODY
    assert await count(platform, "shared_values") == 1


async def test_a_writer_that_loses_to_an_eraser_leaves_no_value(platform):
    begin = await store_run(platform, chain(STEPS["passed on"], 1), BODY)
    await build_driver(platform).handle(begin)
    await platform.erasure_requests.delete_run(ORG, begin.run)
    await build_driver(platform).handle(begin)
    assert await count(platform, "shared_value_parts") == 0


async def test_a_value_that_was_cut_off_is_never_shared_and_goes_with_its_run(
    platform, monkeypatch
):
    values, content = platform.log.values, BODY.encode()
    with monkeypatch.context() as patch:
        patch.setattr(shared_values, "_PART_BYTES", 0)
        with pytest.raises(ValueError, match="must not be zero"):
            await values.hold(ORG, "cut", content)
    whole = await values.hold(ORG, "whole", content)
    await values.release(ORG, ["cut"])
    assert (await values.read(ORG, whole), await count(platform, "shared_values")) == (content, 1)


async def test_a_run_that_takes_a_value_while_its_last_holder_is_erased_keeps_it(platform):
    values = platform.log.values
    for number in range(10):
        content = b"%d %s" % (number, BODY.encode())
        await values.hold(ORG, "old", content)
        id_, _ = await asyncio.gather(
            values.hold(ORG, "new", content), values.release(ORG, ["old"])
        )
        assert await values.read(ORG, id_) == content


async def test_organisations_share_no_value(platform):
    values = platform.log.values
    ours, theirs = [await values.hold(org, "run", BODY.encode()) for org in (ORG, "other")]
    assert ours != theirs
    with pytest.raises(SabarError, match="no value"):
        await values.read("other", ours)


async def test_a_message_leaves_out_a_value_that_its_run_has_stored(platform):
    nodes = {"start": start("a"), "a": http(method="POST", body={"text": "See {input}."})}
    await run_inline(platform, nodes, BODY, commits=1)
    [blob] = await platform.database.table("blobs.files").unscoped.find().to_list(None)
    assert blob["length"] < 2000
    sent = await platform.bus._bodies.get(ORG, blob["_id"])
    assert (f"See {BODY}.".encode() in sent, await queue_depth(platform, Queue.NETWORK)) == (
        True,
        1,
    )


async def test_nothing_is_shared_while_the_first_release_may_run(platform, monkeypatch):
    monkeypatch.setattr(platform.first_release, "_gone_at", math.inf)
    nodes = {"start": start("a"), "a": http(method="POST", body="{input}")}
    await run_inline(platform, nodes, BODY, commits=1)
    blobs = await platform.database.table("blobs.files").unscoped.find().to_list(None)
    assert [blob["length"] > len(BODY) for blob in blobs] == [True, True]
    assert await count(platform, "shared_values") == 0


async def test_a_form_of_a_later_release_is_left_to_it(platform):
    run = await run_inline(platform, chain(STEPS["passed on"], 1), BODY)
    later = {"$set": {"facts": '[{"kind":"zipped","data":""}]'}}
    await platform.database.table("commits").unscoped.update_one({}, later)
    with pytest.raises(TooNew):
        await platform.log.load(ORG, run)


@pytest.mark.parametrize(
    ("limit", "nodes"),
    [
        ("max_run_bytes", appending_lines(5000)),
        ("max_state_bytes", chain(STEPS["in a text"], 100)),
    ],
)
async def test_a_run_past_a_limit_fails_and_can_be_shown_but_not_retried(
    servers, limit, nodes, monkeypatch
):
    monkeypatch.setattr(transition, "COMMIT_BYTES", 500_000)
    async with bare_platform(servers, **{limit: MB if "state" in limit else 300_000}) as platform:
        await platform.prepare()
        run = await run_inline(platform, nodes, BODY if "state" in limit else None)
        view = await wiring.run_reader(platform).view(ORG, run)
        assert (view.status, view.error.code) == ("failed", "too_large")
        assert f"SABAR_{limit.upper()}" in view.error.message
        assert (await wiring.run_reader(platform).steps(ORG, run, 0, 2)).next == "2"
        with pytest.raises(SabarError, match=limit.upper()):
            await wiring.run_control(platform).retry(ORG, run)


async def test_a_log_that_would_not_fit_in_memory_is_not_read_whole(servers):
    async with bare_platform(servers, max_state_bytes=2 * MB) as platform:
        await platform.prepare()
        reader = wiring.run_reader(platform)
        assert await reader.facts(ORG, await run_inline(platform, chain(STEPS["passed on"]), BODY))
        with pytest.raises(SabarError, match="a fork or a comparison"):
            await reader.facts(ORG, await run_inline(platform, appending_lines(60, "x" * 1000)))


@pytest.fixture
async def bloated(platform, monkeypatch):
    """A run with one commit of over 64 MB, as the first release wrote it. Pages are made small."""
    with monkeypatch.context() as patch:
        patch.setattr(platform.first_release, "_gone_at", math.inf)
        patch.setattr(transition, "COMMIT_BYTES", math.inf)
        run = await run_inline(platform, appending_lines(1000, "x" * 1000), commits=1)
    monkeypatch.setattr(codec, "PAGE_BYTES", MB)
    monkeypatch.setattr(step_page, "PAGE_BYTES", MB)
    return run


async def test_a_bloated_log_is_cancelled_and_shown_in_a_part_of_its_size(platform, bloated):
    driver, page = build_driver(platform), StepPage(RunState(ORG, bloated))
    tracemalloc.start()
    try:
        await driver.handle(CancelRun(org=ORG, run=bloated, id="1"))
        head = await platform.log.catch_up(Head(RunState(ORG, bloated)))
        async for commit in platform.log.read(ORG, bloated):
            for fact in commit.facts:
                page.read(fact)
        events = [each.event.type async for each in platform.watchers.open(ORG, bloated).watch()]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    steps = page.page()
    assert (head.state.status, events[-1]) == ("cancelled", "run.ended")
    assert [step.status for step in steps.items[:3]] == ["succeeded", "succeeded", "cancelled"]
    assert steps.next == str(len(steps.items))
    assert peak < 16 * MB < head.size / 4


async def test_a_watcher_gives_each_event_once_across_an_outage_within_a_commit(
    platform, bloated, monkeypatch
):
    await build_driver(platform).handle(CancelRun(org=ORG, run=bloated, id="1"))
    places, fact_of = [], codec._fact_of

    def fail_once(_):
        monkeypatch.setattr(codec, "_fact_of", fact_of)
        raise AutoReconnect

    async for each in platform.watchers.open(ORG, bloated).watch():
        places.append(each.place)
        if len(places) == 200:
            monkeypatch.setattr(codec, "_fact_of", fail_once)
    assert places == [(1, index) for index in range(len(places) - 1)] + [(2, 0)]


async def test_a_long_log_is_read_in_pages_of_bytes_and_lets_other_work_run(platform, monkeypatch):
    head, sizes, turns = Head(RunState(ORG, "run")), [], 0
    posts = [f.Posted(at=1, step="a", role="user", text="x" * 100)] * 100
    for _ in range(80):
        head = await platform.log.append(head, posts, head.state)
    monkeypatch.setattr(pages, "PAGE_BYTES", 100_000)
    monkeypatch.setattr(pages, "_SURE_TO_FIT", 4)
    commits = platform.database.table("commits").of(ORG)
    find = commits.find

    async def measured(*query, **options):
        found = await find(*query, **options)
        sizes.append(sum(len(each.get("facts", "")) for each in found))
        return found

    monkeypatch.setattr(commits, "find", measured)
    assert [pages.seq_of(each) async for each in pages.documents_after(commits, "run", 0)] == [
        *range(1, 81)
    ]
    assert 50_000 < max(sizes) <= 100_000
    monkeypatch.undo()

    async def other_work():
        nonlocal turns
        while True:
            await asyncio.sleep(0)
            turns += 1

    monkeypatch.setattr("sabar.runtime.hosting.pacing._STRETCH_SECONDS", 0)
    work = asyncio.create_task(other_work())
    seen = {turns async for _ in platform.log.read(ORG, "run")}
    work.cancel()
    assert len(seen) > 20
