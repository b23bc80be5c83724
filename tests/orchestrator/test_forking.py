"""A fork is stored before it has its masks, and its source can go at any moment."""

import pytest

from sabar.contracts.failures import SabarError
from sabar.contracts.messages import WakeRun
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output
from sabar.engine.forks.cut import Cut
from sabar.engine.forks.inheritance import fork_at
from sabar.engine.forks.source_run import SourceRun
from sabar.engine.machine.state import RunState
from sabar.runtime.runs.forks import ForkRequest
from sabar.runtime.storage.masks import MaskedValue
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.workflows import Release
from tests.engine.simulation import http, start
from tests.support.bare import ORG, Crash, crash_once, purge_queue, queued, store_run

ANA, BO = (MaskedValue("email", text, text) for text in ("ana@example.com", "bo@example.com"))


@pytest.fixture
async def request_(platform, replica):
    """To fork a run that has ended, with one token, from the second of its two steps."""
    source = await store_run(platform, {"start": start("a"), "a": http(next="b"), "b": http()})
    await replica().handle(source)
    for _ in "ab":
        [command] = await queued(platform, Queue.NETWORK)
        await purge_queue(platform, Queue.NETWORK)
        await replica().handle(command.finished(output=Output()))
    await platform.masks.tokens(ORG, source.run, [ANA])
    facts = [fact async for each in platform.log.read(ORG, source.run) for fact in each.facts]
    plan = await platform.workflows.plan(ORG, source.origin.definition)
    fork = fork_at(Cut(SourceRun(RunState(ORG, source.run), facts), plan, plan, "b"), {})
    release = Release(ORG, "flow", 1, source.origin.definition, plan)
    return ForkRequest(release, new_run_id(), source.origin, fork, None, None)


async def goes_on_with_its_masks(platform, replica, run):
    await replica().handle(WakeRun(org=ORG, run=run))
    assert [command.step for command in await queued(platform, Queue.NETWORK)] == ["b"]
    assert await platform.masks.tokens(ORG, run, [BO, ANA]) == ["<EMAIL_2>", "<EMAIL_1>"]


async def test_a_wake_finishes_the_copy_that_a_crash_cut_short(
    platform, replica, request_, monkeypatch
):
    crash_once(monkeypatch, platform.masks, "copy")
    with pytest.raises(Crash):
        await platform.forks.start(request_)
    await goes_on_with_its_masks(platform, replica, request_.run)


async def test_an_accepted_fork_needs_neither_its_message_nor_its_source(
    platform, replica, request_
):
    await platform.forks.start(request_)
    await purge_queue(platform, Queue.STARTS)
    await platform.erasure_requests.delete_run(ORG, request_.fork.point.run)
    await goes_on_with_its_masks(platform, replica, request_.run)


async def test_a_fork_of_a_run_that_is_erased_meanwhile_never_begins(platform, replica, request_):
    await platform.erasure_requests.delete_run(ORG, request_.fork.point.run)
    with pytest.raises(SabarError, match="just been erased"):
        await platform.forks.start(request_)
    await replica().handle(WakeRun(org=ORG, run=request_.run))
    assert await queued(platform, Queue.NETWORK) == await queued(platform, Queue.STARTS) == []
    assert await platform.database.table("runs").of(ORG).count({"erase_at": None}) == 0
