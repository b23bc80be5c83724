import asyncio
import json
import time
from datetime import datetime
from itertools import count
from types import SimpleNamespace

import pytest

from sabar.runtime.runs.start import RunStarter
from sabar.sdk import TimedTrigger
from sabar_api.wiring import drafts
from sabar_trigger import wiring
from tests.support.bare import ORG, Crash, crash_once
from tests.support.user import ok, workflow
from tests.support.waiting import until

DAY = 86400
TIMES = {"at": "{event.scheduled_at}", "before": "{event.previous_at}", "input": "{input}"}


def timed(cron, **settings):
    return {
        "clock": {"type": "schedule", "cron": cron, "next": "keep", **settings},
        "keep": {"type": "set_state", "values": TIMES},
    }


async def publish(platform, nodes):
    """Gives the next planned time."""
    await drafts(platform).save(ORG, "flow", json.dumps(workflow(nodes)))
    document, _ = await drafts(platform).publish(ORG, "flow")
    return document["schedules"][0]["next_at"]


async def fired(platform):
    """The version, planned time and previous time of each run."""
    runs = await platform.database.table("runs").of(ORG).find({})
    origins = [(await platform.summaries.start_of(run)).origin for run in runs]
    return sorted(
        (origin.version, *(seconds(origin.event[key]) for key in ("scheduled_at", "previous_at")))
        for origin in origins
    )


def seconds(text):
    return int(datetime.fromisoformat(text).timestamp())


async def on_two_replicas(platform, now):
    await asyncio.gather(
        wiring.scheduler(platform).fire_due(now), wiring.scheduler(platform).fire_due(now)
    )


async def test_a_plug_in_s_timed_trigger_fires_like_a_schedule(platform, monkeypatch):
    class Interval(TimedTrigger):
        seconds: int

        def timetable(self):
            return str(self.seconds)

        def times_after(self, moment):
            return count(self.latest_by(moment) + self.seconds, self.seconds)

        def latest_by(self, moment):
            return moment - moment % self.seconds

    monkeypatch.setitem(platform.catalog, "interval", Interval)
    first = await publish(platform, {"clock": {"type": "interval", "seconds": 5400}})
    for now in (first - 1, first, first + 5400):
        await on_two_replicas(platform, now)
    assert await fired(platform) == [(1, first, first - 5400), (1, first + 5400, first)]


async def test_a_schedule_fires_by_itself_with_its_payload_until_it_is_deleted(user):
    await user.publish(timed("* * * * * *", timezone="asia/tokyo", payload={"team": "a"}))

    async def two_runs():
        runs = await user.runs()
        return len(runs) > 1 and runs[::-1][:2]

    first, second = [(await user.ended(run["id"]))["state"] for run in await until(two_runs)]
    ok(await user.api.delete("/workflows/flow"))
    assert seconds(second["at"]) == seconds(first["at"]) + 1
    assert (second["before"], second["input"]) == (first["at"], {"team": "a"})
    assert second["at"].endswith("+09:00")


async def test_started_by_hand_it_has_its_payload_and_both_times(user):
    published = await user.publish(timed("@yearly", payload="digest"))
    state = (await user.run())["state"]
    year = int(state["at"][:4])
    assert (state["input"], state["before"]) == ("digest", f"{year}-01-01T00:00:00+00:00")
    assert published["schedules"] == {"clock": f"{year + 1}-01-01T00:00:00Z"}
    assert (await user.run("other"))["state"]["input"] == "other"


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        *(("cron", line) for line in ("61 * * * *", "* * *", "0 0 30 2 *", "0 0 */31 2 1#5", "")),
        *(("timezone", zone) for zone in ("Europe/Pariss", "../UTC", "localtime", "+02:00")),
    ],
)
async def test_publishing_refuses_a_bad_line_or_zone_and_names_the_node(user, setting, value):
    ok(await user.save(timed(**{"cron": "@daily", setting: value})))
    [error] = (await user.api.post("/workflows/flow/publish")).json()["errors"]
    assert (error["node"], error["setting"]) == ("clock", setting)


@pytest.mark.parametrize("planned", ["2027-03-28T03:00+02:00", "2027-10-31T02:30+02:00"])
async def test_two_replicas_fire_once_on_a_day_that_the_clocks_change(
    platform, monkeypatch, planned
):
    eve = seconds(planned) - DAY // 2
    monkeypatch.setattr("sabar_api.drafts.time", SimpleNamespace(time=lambda: eve))
    await publish(platform, timed("30 2 * * *", timezone="Europe/Paris"))
    for now in range(eve, eve + DAY, 1800):
        await on_two_replicas(platform, now)
    assert [at for _, at, _ in await fired(platform)] == [seconds(planned)]


async def test_republishing_stops_the_old_schedule_on_every_replica(platform):
    later = time.gmtime(time.time() + 100 * DAY).tm_mon
    nine = await publish(platform, timed(f"0 9 1 {later} *"))
    await on_two_replicas(platform, nine)
    await publish(platform, timed(f"0 10 1 {later} *"))
    for now in (nine + 3600, nine + 7200):
        await on_two_replicas(platform, now)
    assert [run[:2] for run in await fired(platform)] == [(1, nine), (2, nine + 3600)]
    await drafts(platform).delete(ORG, "flow")
    await on_two_replicas(platform, nine + 800 * DAY)
    assert len(await fired(platform)) == 2


async def test_a_replica_that_read_the_old_schedule_does_not_bring_it_back(platform, monkeypatch):
    old = await publish(platform, timed("0 9 * * *"))
    real = RunStarter.start

    async def republishing(*arguments):
        monkeypatch.setattr(RunStarter, "start", real)
        await publish(platform, timed("0 0 * 2 1#5"))
        return await real(*arguments)

    monkeypatch.setattr(RunStarter, "start", republishing)
    for now in (old, old + DAY):
        await wiring.scheduler(platform).fire_due(now)
    assert await fired(platform) == [(1, old, old - DAY)]


@pytest.mark.parametrize("after", [False, True], ids=["before storing", "after storing"])
async def test_a_crash_while_firing_neither_loses_nor_doubles_the_run(platform, monkeypatch, after):
    planned = await publish(platform, timed("@daily"))
    crash_once(monkeypatch, RunStarter, "start", after=after, error=Crash)
    await wiring.scheduler(platform).fire_due(planned)
    assert len(await fired(platform)) == after
    await wiring.scheduler(platform).fire_due(planned + 5)
    assert await fired(platform) == [(1, planned, planned - DAY)]


async def test_after_downtime_one_run_covers_the_gap_even_across_a_new_version(platform):
    planned = await publish(platform, timed("@daily"))
    await wiring.scheduler(platform).fire_due(planned)
    assert await publish(platform, timed("@daily", payload="new")) == planned + DAY
    await wiring.scheduler(platform).fire_due(planned + 5 * DAY + 3600)
    assert (await fired(platform))[1:] == [(2, planned + 5 * DAY, planned)]


async def test_due_schedules_are_found_through_an_index(platform):
    await wiring.scheduler(platform).prepare()
    await publish(platform, timed("@daily"))
    due = platform.workflows.table.unjournaled.find({"schedules.next_at": {"$lte": time.time()}})
    assert (await due.explain())["executionStats"]["totalDocsExamined"] == 0
