"""A failure is reported once, wherever its orchestrator dies. Against a real MongoDB and NATS."""

import asyncio

import pytest

from sabar.contracts.failures import Failure
from sabar.contracts.messages import FailRun, RetryRun, WakeRun
from sabar.runtime.storage.summaries.erasure import ErasableRun
from sabar_orchestrator.main import build_driver
from tests.support.bare import ORG, Crash, crash_once, store_run
from tests.support.flows import one_step
from tests.support.user import workflow

FAILS = one_step(type="fail")


async def watch(platform, name, step=None, **settings):
    nodes = {"failed": {"type": "run_failed", **settings}}
    if step:
        nodes = {"failed": nodes["failed"] | {"next": "step"}, "step": step}
    definition = await platform.workflows.define(ORG, workflow(nodes, name))
    published = {"version": 1, "definition": definition, "failure_triggers": ["failed"]}
    await platform.workflows.table.of(ORG).insert({"name": name, "published": published})


async def reported(platform, name="handler"):
    runs = await platform.database.table("runs").latest(ORG).find({"workflow": name})
    bodies = [(await platform.summaries.start_of(each)).origin.event["body"] for each in runs]
    return sorted((each["run"], each["retries"], each["code"]) for each in bodies)


async def test_no_crash_loses_a_report_and_no_redelivery_repeats_one(platform, monkeypatch):
    await watch(platform, "handler")
    await watch(platform, "periodic", once_per="1h")
    await watch(platform, "needs-a-plug-in", {"type": "not_installed_here"})
    points = [
        (platform.failure_reports, "take_period"),
        (platform.log, "append"),
        (platform.starter, "start"),
        (platform.summaries, "advance"),
    ]
    expected = []
    for owner, method in points:
        for after in (True, False):
            begin = await store_run(platform, FAILS)
            crash_once(monkeypatch, owner, method, after=after)
            with pytest.raises(Crash):
                await build_driver(platform).handle(begin)
            await asyncio.gather(*(build_driver(platform).handle(begin) for _ in range(2)))
            expected.append((begin.run, 0, "failed"))

    assert await reported(platform) == await reported(platform, "needs-a-plug-in") == expected
    assert await reported(platform, "periodic") == expected[:1]
    await watch(platform, "later")
    await build_driver(platform).handle(WakeRun(org=ORG, run=begin.run))
    assert await reported(platform, "later") == []


async def test_a_retry_hides_no_failure_and_erasing_a_run_takes_its_report(platform, monkeypatch):
    await watch(platform, "handler")
    unbegun, retried = await store_run(platform, FAILS), await store_run(platform, FAILS)
    failure = Failure(code="too_large", message="It could not be read")
    await build_driver(platform).handle(FailRun(org=ORG, run=unbegun.run, failure=failure))
    crash_once(monkeypatch, platform.log, "append", after=True)
    with pytest.raises(Crash):
        await build_driver(platform).handle(retried)
    await build_driver(platform).handle(RetryRun(org=ORG, run=retried.run, id="r", retries=0))

    assert await reported(platform) == [
        (unbegun.run, 0, "too_large"),
        (retried.run, 0, "failed"),
        (retried.run, 1, "failed"),
    ]
    runs = platform.database.table("runs").latest(ORG)
    await platform.eraser.erase(ORG, [ErasableRun.of(await runs.get({"_id": retried.run}))])
    assert await runs.count({"workflow": "handler", "erase_at": {"$ne": None}}) == 2


async def test_a_period_is_counted_from_the_failure_that_began_it(platform):
    async def takes(report, at, seconds=600):
        return await platform.failure_reports.take_period(ORG, "cause", report, 2e9 + at, seconds)

    assert sorted(await asyncio.gather(takes("a", 0), takes("b", 0))) == [False, True]
    assert [await takes("c", 599), await takes("d", 600), await takes("d", 600)] == [
        False,
        True,
        True,
    ]
    assert [await takes("c", 599), await takes("e", 700, seconds=60)] == [False, True]
