"""Schedules' turns and last success, with the clock and each run's end moved by hand."""

import json
import random

import pytest

from sabar.contracts.failures import Failure
from sabar.contracts.messages import CancelRun, FailRun, RetryRun
from sabar.engine.machine.state import RunState
from sabar.runtime.runs.start import RunStarter
from sabar.runtime.storage.run_log import Head
from sabar.runtime.storage.schedule_states import ScheduleStates, statuses_in
from sabar_api.wiring import drafts, schedule_runs
from sabar_orchestrator.main import build_driver
from sabar_trigger import schedule_overlap, wiring
from sabar_trigger.scheduler import due_query
from tests.support.bare import ORG, Crash, crash_once
from tests.support.user import workflow
from tests.trigger.test_scheduler import DAY, on_two_replicas, seconds

WINDOW = {"since": "{event.last_success_at}", "until": "{event.scheduled_at}"}


class Daily:
    """A daily schedule, whose first planned time is day 1."""

    def __init__(self, platform):
        self.platform = platform
        self.driver = build_driver(platform)
        self.zero = None
        self.starts = {}

    async def publish(self, overlap, node="clock", **settings):
        clock = {"type": "schedule", "cron": "@daily", "overlap": overlap, "next": "keep"}
        nodes = {node: clock | settings, "keep": {"type": "set_state", "values": WINDOW}}
        await drafts(self.platform).save(ORG, "flow", json.dumps(workflow(nodes)))
        document, _ = await drafts(self.platform).publish(ORG, "flow")
        self.zero = self.zero or document["schedules"][0]["next_at"] - DAY

    async def tick(self, *days):
        """Gives the windows of the runs that this stored."""
        for day in days:
            await on_two_replicas(self.platform, self.zero + int(day * DAY))
        summaries, known = self.platform.summaries, [start.run for start in self.starts.values()]
        new = (
            await self.platform.database.table("runs")
            .of(ORG)
            .find({"_id": {"$nin": known}}, sort=[("order", 1)])
        )
        starts = [await summaries.start_of(run) for run in new]
        windows = [
            tuple(self.day(start.origin.event[key]) for key in ("last_success_at", "scheduled_at"))
            for start in starts
        ]
        self.starts |= {until: start for (_, until), start in zip(windows, starts, strict=True)}
        return windows

    def day(self, text):
        return (seconds(str(text)) - self.zero) / DAY

    async def succeed(self, day):
        await self.driver.handle(self.starts[day])

    async def fail(self, day):
        failure = Failure(code="failed", message="The shop is down")
        await self.driver.handle(FailRun(org=ORG, run=self.starts[day].run, failure=failure))

    async def status(self, node="clock"):
        return statuses_in(await drafts(self.platform).get(ORG, "flow"))[node]

    async def skipped(self):
        return [
            (self.day(s.first), self.day(s.last), s.reason) for s in (await self.status()).skipped
        ]


@pytest.fixture
def daily(platform):
    return Daily(platform)


@pytest.mark.parametrize("overlap", ["allow", "skip", "queue"])
async def test_a_window_starts_at_the_last_success_or_where_the_first_began(daily, overlap):
    await daily.publish(overlap)
    assert await daily.tick(1) == [(0, 1)]
    await daily.fail(1)
    assert await daily.tick(2) == [(0, 2)]
    await daily.succeed(2)
    assert await daily.tick(3) == [(2, 3)]
    await daily.driver.handle(CancelRun(org=ORG, run=daily.starts[3].run, id="stop"))
    assert await daily.tick(4) == [(2, 4)]
    assert daily.day(daily.starts[4].origin.event["previous_at"]) == 3


async def test_by_default_runs_overlap_and_a_late_success_moves_nothing_back(daily):
    await daily.publish("allow")
    assert await daily.tick(1, 2) == [(0, 1), (0, 2)]
    await daily.succeed(2)
    await daily.succeed(1)
    assert await daily.tick(3) == [(2, 3)]


async def test_queued_times_run_in_order_and_each_sees_the_one_before(daily):
    await daily.publish("queue")
    assert await daily.tick(1, 2, 3, 4) == [(0, 1)]
    assert [daily.day(at) for at in (await daily.status()).queued] == [2, 3, 4]
    await daily.succeed(1)
    assert await daily.tick(4.1, 4.2) == [(1, 2)]
    await daily.fail(2)
    assert await daily.tick(4.3) == [(1, 3)]
    await daily.succeed(3)
    assert await daily.tick(4.4) == [(3, 4)]
    assert ((await daily.status()).queued, await daily.skipped()) == ([], [])


async def test_skipped_times_are_listed_with_the_run_that_held_them_up(daily):
    await daily.publish("skip")
    assert await daily.tick(1, 2, 3) == [(0, 1)]
    await daily.succeed(1)
    assert await daily.tick(3.5, 4) == [(1, 4)]
    assert await daily.skipped() == [(2, 3, "overlap")]
    assert (await daily.status()).skipped[0].run == daily.starts[1].run
    assert daily.day(daily.starts[4].origin.event["previous_at"]) == 1


@pytest.mark.parametrize("overlap", ["allow", "skip", "queue"])
@pytest.mark.parametrize(("missed", "runs", "last"), [("latest", [(0, 3)], 2), ("skip", [], 3)])
async def test_times_missed_in_downtime_are_listed(daily, overlap, missed, runs, last):
    await daily.publish(overlap, missed=missed)
    assert await daily.tick(3.5, 3.6) == runs
    assert await daily.skipped() == [(1, last, "missed")]


async def test_a_full_queue_skips_older_times_and_leaves_no_gap(daily, monkeypatch):
    monkeypatch.setattr(schedule_overlap, "MAX_QUEUED", 2)
    await daily.publish("queue")
    await daily.tick(1, 2, 3, 4, 5)
    await daily.succeed(1)
    assert await daily.tick(5.1) == [(1, 2)]
    await daily.succeed(2)
    assert await daily.tick(5.2) == [(2, 5)]
    assert await daily.skipped() == [(3, 4, "queue_full")]


async def test_a_success_just_before_the_turn_is_taken_is_seen(daily, monkeypatch):
    await daily.publish("queue")
    await daily.tick(1, 2)
    real = ScheduleStates.holder

    async def late(*arguments):
        await daily.succeed(1)
        return await real(*arguments)

    monkeypatch.setattr(ScheduleStates, "holder", late)
    assert await daily.tick(2.1, 2.2) == [(1, 2)]


async def test_a_replica_that_finds_the_turn_free_too_late_starts_nothing(daily, monkeypatch):
    await daily.publish("skip")
    await daily.tick(1)
    real = ScheduleStates.holder

    async def overtaken(*arguments):
        monkeypatch.setattr(ScheduleStates, "holder", real)
        await daily.tick(2)
        await daily.fail(1)
        return await real(*arguments)

    monkeypatch.setattr(ScheduleStates, "holder", overtaken)
    await wiring.scheduler(daily.platform).fire_due(daily.zero + 2 * DAY)
    assert (await daily.tick(), await daily.skipped()) == ([], [(2, 2, "overlap")])


async def test_a_success_is_recorded_before_the_run_shows_as_ended(daily, monkeypatch):
    await daily.publish("queue")
    await daily.tick(1, 2)
    crash_once(monkeypatch, ScheduleStates, "id_for")
    with pytest.raises(Crash):
        await daily.succeed(1)
    assert await daily.tick(2.1) == []
    await daily.succeed(1)
    assert await daily.tick(2.2) == [(1, 2)]


@pytest.mark.parametrize("is_stored", [True, False], ids=["stored", "its request died"])
async def test_a_retry_holds_the_turn_for_as_long_as_it_may_still_come(daily, is_stored):
    await daily.publish("queue")
    await daily.tick(1)
    await daily.fail(1)
    run, platform = daily.starts[1].run, daily.platform
    head = await platform.log.catch_up(Head(RunState(ORG, run)))
    await schedule_runs(platform).claim_for_retry(head)
    if is_stored:
        await platform.signals.keep(RetryRun(org=ORG, run=run, id="again", retries=0))
    assert await daily.tick(2) == ([] if is_stored else [(0, 2)])


async def test_erasing_the_last_successful_run_changes_nothing(daily):
    await daily.publish("queue")
    await daily.tick(1)
    await daily.succeed(1)
    await daily.platform.erasure_requests.delete_run(ORG, daily.starts[1].run)
    await daily.platform.database.table("runs").of(ORG).delete({})
    assert await daily.tick(2) == [(1, 2)]


async def test_a_new_version_keeps_the_queue_and_a_new_rule_drops_it(daily):
    await daily.publish("queue")
    await daily.tick(1, 2, 3)
    await daily.publish("queue", payload="new")
    await daily.succeed(1)
    assert await daily.tick(3.1) == [(1, 2)]
    assert daily.starts[2].origin.version == 2
    await daily.publish("skip")
    await daily.succeed(2)
    assert await daily.tick(3.2, 4) == [(2, 4)]
    assert await daily.skipped() == [(3, 3, "republished")]


async def test_turning_queue_on_waits_for_every_run_under_way(daily):
    await daily.publish("allow")
    await daily.tick(1, 2)
    await daily.publish("queue")
    await daily.fail(2)
    assert await daily.tick(3) == []
    await daily.succeed(1)
    assert await daily.tick(3.1) == [(1, 3)]


async def test_a_renamed_node_keeps_its_turn_and_last_success(daily):
    await daily.publish("queue")
    await daily.tick(1)
    await daily.publish("queue", node="morning")
    assert await daily.tick(1.5, 2) == []
    await daily.succeed(1)
    assert await daily.tick(2.1) == [(1, 2)]


async def test_a_removed_node_drops_its_queue(daily):
    await daily.publish("queue")
    await daily.tick(1, 2)
    await daily.publish("queue", node="other", cron="0 0 * 2 1#5")
    await daily.succeed(1)
    assert await daily.tick(2.1) == []
    assert await daily.platform.workflows.table.of(ORG).count(due_query(daily.zero)) == 0


async def test_a_new_workflow_inherits_nothing_from_a_deleted_one(daily):
    await daily.publish("queue")
    await daily.tick(1, 2)
    old = daily.starts[1]
    await drafts(daily.platform).delete(ORG, "flow")
    await daily.publish("queue")
    assert await daily.tick(3.5) == [(0, 3)]
    await daily.driver.handle(old)
    assert (await daily.status()).last_success_at is None


async def test_a_schedule_stored_by_the_release_learns_from_its_runs(daily):
    await daily.publish("allow")
    await daily.tick(1, 2, 3)
    await daily.succeed(1)
    await daily.fail(2)
    await daily.platform.database.table("runs").of(ORG).update_all({}, {"$unset": {"schedule": ""}})
    workflows = daily.platform.workflows.table.of(ORG)
    await workflows.update_all({}, {"$unset": {"schedule_states": ""}})
    await daily.publish("queue")
    assert await daily.tick(4) == []
    await daily.fail(3)
    assert await daily.tick(4.1) == [(1, 4)]


@pytest.mark.parametrize("overlap", ["queue", "skip"])
async def test_through_crashes_and_failures_windows_neither_gap_nor_overlap(
    daily, monkeypatch, overlap
):
    rng, covered, open_ = random.Random(overlap), [], []
    await daily.publish(overlap)
    for step in range(3, 39):
        with monkeypatch.context() as patch:
            if rng.random() < 0.5:
                place = rng.choice([(RunStarter, "start"), (ScheduleStates, "replace")])
                crash_once(patch, *place, after=rng.random() < 0.5)
            await wiring.scheduler(daily.platform).fire_due(daily.zero + step * DAY // 3)
        open_ += await daily.tick(*[step / 3] * rng.randrange(2))
        assert len(open_) <= 1
        if open_ and rng.random() < 0.5:
            window = open_.pop()
            succeeds = rng.random() < 0.7
            await (daily.succeed if succeeds else daily.fail)(window[1])
            covered += [window] * succeeds
    assert len(covered) > 2
    assert [since for since, _ in covered] == [0, *(until for _, until in covered[:-1])]


async def test_queued_times_are_found_through_an_index(daily):
    await wiring.scheduler(daily.platform).prepare()
    await daily.publish("queue")
    await daily.tick(1)
    due = daily.platform.workflows.table.unjournaled.find(due_query(daily.zero))
    assert (await due.explain())["executionStats"]["totalDocsExamined"] == 0
