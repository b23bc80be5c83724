from datetime import datetime
from itertools import islice

import pytest

from sabar.blocks.schedule import Schedule


def at(text):
    return int(datetime.fromisoformat(text).timestamp())


@pytest.mark.parametrize("cron", ["30 2 * * *", "0 30 2 * * *"])
@pytest.mark.parametrize(
    "times",
    [
        ("2027-03-27T02:30+01:00", "2027-03-28T03:00+02:00", "2027-03-29T02:30+02:00"),
        ("2027-10-30T02:30+02:00", "2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"),
    ],
    ids=["skipped hour", "repeated hour"],
)
def test_a_time_that_a_clock_change_skips_or_repeats_comes_once_that_day(cron, times):
    schedule = Schedule(cron=cron, timezone="europe/PARIS")
    before, day, after = map(at, times)
    assert list(islice(schedule.times_after(before - 1), 3)) == [before, day, after]
    for moment in range(day - 4 * 3600, day + 4 * 3600, 300):
        latest, following = (before, day) if moment < day else (day, after)
        assert (schedule.latest_by(moment), next(schedule.times_after(moment))) == (
            latest,
            following,
        )


@pytest.mark.parametrize("start", ["2027-03-28T00:00+01:00", "2027-10-31T00:00+02:00"])
def test_an_hourly_line_keeps_its_pace_through_a_clock_change(start):
    times = Schedule(cron="@Hourly", timezone="Europe/Paris").times_after(at(start))
    assert list(islice(times, 6)) == [at(start) + hours * 3600 for hours in range(1, 7)]


def test_several_skipped_times_come_as_one():
    times = Schedule(cron="0,30 2,3 * * *", timezone="Europe/Paris").times_after(
        at("2027-03-28T00:00+01:00")
    )
    assert list(islice(times, 2)) == [at("2027-03-28T03:00+02:00"), at("2027-03-28T03:30+02:00")]


@pytest.mark.parametrize(
    ("missed", "now", "due"),
    [
        ("skip", "04T09:01:00", ["04T09:00"]),
        ("skip", "04T09:01:01", []),
        ("skip", "07T09:00:05", ["07T09:00"]),
        ("latest", "04T09:01:01", ["04T09:00"]),
        ("latest", "07T08:00:00", ["06T09:00"]),
    ],
)
def test_of_the_times_missed_by_over_a_minute_the_latest_runs_or_none(missed, now, due):
    schedule = Schedule(cron="0 9 * * *", missed=missed)
    found = schedule.due(at("2027-01-04T09:00Z"), at(f"2027-01-{now}Z"))
    assert found == [at(f"2027-01-{each}Z") for each in due]
