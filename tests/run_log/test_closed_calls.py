"""One query tells, for the calls of many runs, which are still awaited."""

import asyncio

from sabar.contracts.failures import Failure
from sabar.contracts.messages import CancelRun, RetryRun
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output
from sabar.runtime.storage.commits.closed_calls import which_are_closed
from sabar_orchestrator.main import build_driver
from tests.engine.simulation import http, start
from tests.support.bare import ORG, queued, store_run

BOTH = {"start": start("a", "b"), "a": http(), "b": http()}


async def test_each_call_of_a_batch_gets_the_answer_that_it_would_alone(platform):
    driver, runs = build_driver(platform), {}
    for name in ("untouched", "answered", "cancelled", "retried"):
        await driver.handle(begin := await store_run(platform, BOTH))
        runs[name] = begin.run

    async def latest(name):
        sent = await queued(platform, Queue.NETWORK)
        return [{c.step: c for c in sent if c.run == runs[name]}[step] for step in "ab"]

    untouched, answered, cancelled, failed = [await latest(name) for name in runs]
    await driver.handle(answered[0].finished(output=Output(raw="")))
    await driver.handle(CancelRun(org=ORG, run=runs["cancelled"], id="1"))
    await driver.handle(failed[0].finished(failure=Failure(code="x", message="")))
    await driver.handle(RetryRun(org=ORG, run=runs["retried"], id="1", retries=0))
    retried, call = await latest("retried"), untouched[0]
    expected = [
        *((each, False) for each in (*untouched, answered[1], *retried)),
        *((each, True) for each in (answered[0], *cancelled, *failed)),
        # Only a commit after the one that sent it closes a call.
        (answered[0].model_copy(update={"seq": 2}), False),
        (call.model_copy(update={"run": "run_erased"}), True),
        (call.model_copy(update={"org": "other"}), True),
        (call.model_copy(update={"sent_at": call.sent_at - 3600}), True),
    ]
    calls, closed = map(list, zip(*expected, strict=True))

    assert await which_are_closed(platform.database.table("commits"), calls) == closed
    assert await asyncio.gather(*map(platform.log.is_closed, calls[::-1])) == closed[::-1]
    assert [await platform.log.is_closed(each) for each in calls] == closed
