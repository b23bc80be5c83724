"""A flood in one workflow, on a platform that runs 2 of its runs at once and queues 3."""

import asyncio

import pytest

from tests.support.deployment import Deployment
from tests.support.user import ok, refusal
from tests.support.waiting import until
from tests.trigger.hooks import echo


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    small = {"SABAR_MAX_BACKLOG_RUNS": "3", "SABAR_WORKFLOW_CONCURRENCY": "2"}
    with Deployment(tmp_path_factory.mktemp("small"), **small) as own:
        own.all_in_one().start()
        yield own


@pytest.mark.parametrize("respond", ["accepted", "result"])
async def test_past_the_backlog_callers_get_429_and_other_workflows_go_on(author, shop, respond):
    release = asyncio.Event()
    shop.answer = lambda _: release.wait()
    held = {"keep": {"type": "http", "connection": "shop", "url": "/"}}
    await author.publish(echo(respond=respond) | held)
    await author.publish(echo(path="other"), "other")
    taken = [asyncio.create_task(author.hook(json=n)) for n in range(2)]
    await until(lambda: len(shop.received) == 2)

    async def fill():
        """A count is a second old at most, so a caller may be refused early."""
        queued = len(await author.runs(status="queued"))
        if queued < 3 and sum(not _is_refused(each) for each in taken) == queued + 2:
            taken.append(asyncio.create_task(author.hook(json=0)))
        return queued == 3

    await until(fill)
    refused = await author.hook(json=0)
    assert refusal(refused) == (429, "backlog_full")
    assert int(refused.headers["retry-after"]) >= 1
    assert "SABAR_MAX_BACKLOG_RUNS" in refused.text
    assert ok(await author.hook("other", json=0))["status"] == "succeeded"
    assert len(shop.received) == 2

    release.set()
    runs = [each.json()["run_id"] for each in await asyncio.gather(*taken) if each.is_success]
    assert [(await author.ended(run))["status"] for run in runs] == ["succeeded"] * 5

    async def accepted():
        return (await author.hook(json=0)).is_success

    await until(accepted)


async def test_callers_who_gave_up_do_not_start_runs_without_end(author, shop):
    shop.answer = lambda _: asyncio.Future()
    held = {"keep": {"type": "http", "connection": "shop", "url": "/"}}
    await author.publish(echo(timeout=0.6) | held)

    async def refused():
        return (await author.hook(json=0)).status_code == 429

    await until(refused)
    assert 4 <= len(shop.received) <= 6


def _is_refused(call):
    return call.done() and call.result().status_code == 429
