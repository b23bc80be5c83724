import random
from datetime import UTC, datetime
from itertools import islice

import pytest
from cronsim import CronSim, CronSimError
from pydantic import ValidationError

from sabar.blocks.catalog import installed_blocks
from sabar.blocks.schedule import Schedule
from sabar.contracts.limits import Limits
from sabar.engine.definition import source
from sabar.engine.validation import validate

START = datetime(2027, 1, 1, tzinfo=UTC)


def planned(line, count=40):
    return list(islice(Schedule(cron=line).times_after(int(START.timestamp())), count))


def by_cronsim(line, count=40):
    return [int(at.timestamp()) for at in islice(CronSim(line, START), count)]


def warning(line, **settings):
    return " ".join(Schedule(cron=line, **settings).setting_warnings().values())


@pytest.mark.parametrize(
    ("line", "plain"),
    [
        ("0 8 * * FRI-MON", "0 8 * * 5,6,0,1"),
        ("0 22-2 * * *", "0 22,23,0,1,2 * * *"),
        ("0 21-5/2 * * *", "0 21,23,1,3,5 * * *"),
        ("50-10/7 8 * * *", "50,57,4 8 * * *"),
        ("0 8 * * fri-tue/2", "0 8 * * 5,0,2"),
        ("0 8 * * MON-SUN", "0 8 * * *"),
        ("0 8 * * SAT-SUN", "0 8 * * 6,0"),
        ("0 8 * * 7-2", "0 8 * * 0-2"),
        ("0 8 * * 7-0", "0 8 * * 0"),
        ("0 8 * * 5-7", "0 8 * * 5,6,0"),
        ("0 8 29-2 * *", "0 8 29,30,31,1,2 * *"),
        ("0 8 1 nov-feb *", "0 8 1 11,12,1,2 *"),
        ("0 8 * * Monday-Wednesday,thurs", "0 8 * * 1-4"),
        ("0 8 1 January,Sept *", "0 8 1 1,9 *"),
        ("0 8 ? * MON", "0 8 * * 1"),
        ("0 0 8 15 * ?", "0 8 15 * *"),
        ("0 30 8 ? * MON-FRI *", "30 8 * * 1-5"),
        ("30 8 ? * MON-FRI *", "30 8 * * 1-5"),
        ("cron(30 8 1 * ? *)", "30 8 1 * *"),
        ("0 8 * * FRIL", "0 8 * * 5L"),
        ("0 8 * * monday#2", "0 8 * * 1#2"),
        ("/15 * * * *", "*/15 * * * *"),
        ("0\u00a08\t* * *\n", "0 8 * * *"),
        ("@Daily", "0 0 * * *"),
        ("@minutely", "* * * * *"),
    ],
)
def test_other_schedulers_spellings_plan_the_same_times(line, plain):
    assert (planned(line), warning(line)) == (by_cronsim(plain), "")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 24-2 * * *", "'24-2' is a bad hour"),
        ("0 22-2/0 * * *", "bad hour"),
        ("0 8 5-0 * *", "bad day of the month"),
        ("0 8 15W * *", "'15W' is a bad day of the month"),
        ("H 8 * * *", "'H' is a bad minute"),
        ("0 8 * * MONTAG", "bad day of the week"),
        ("0 8 * * * /bin/report now", "wrong number of fields"),
        ("0 8 31 2,4 *", "matches no date"),
        ("@every 5m", "every five minutes"),
        ("@reboot", "not one of"),
        ("CRON_TZ=Europe/Paris 0 8 * * *", "`timezone`"),
        ("0 0 8 * * ? 2027", "some years"),
        ("0 8 ? * 2-6 *", "as names"),
    ],
)
def test_a_line_that_cannot_be_followed_is_refused_with_its_cause(line, cause):
    with pytest.raises(ValidationError, match=cause):
        Schedule(cron=line)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("*/90 * * * *", "not mean every 90 minutes: it starts again each hour, and gives only"),
        ("*/45 * * * *", "only minute 0, 45."),
        ("0-59/45 * * * *", "only minute 0, 45."),
        ("*/7 * * * * *", "every 7 seconds"),
        ("0 */5 * * *", "only hour 0, 5, 10, 15, 20."),
        ("0 */48 * * *", "only hour 0."),
        ("0 9-17/12 * * *", "only hour 9."),
        ("0 0 */14 * *", "only day 1, 15, 29."),
        ("0 0 1 */5 *", "only January, June, November."),
        ("0 0 * * MON/2", "only Sunday, Monday, Wednesday, Friday."),
        ("0 0 31 * *", "no day 31 in February, April, June, September, November,"),
        ("0 0 15,30 1-3 *", "no day 30 in February,"),
        ("0 0 29 2 *", "except in leap years"),
        ("0 9 1-7 * MON", "and also on every MON"),
        ("* 9 * * *", "60 times in each planned hour"),
        ("* */5 * * * *", "60 times in each planned minute"),
        ("0 0 8 ? * 2", "Sunday in Quartz"),
    ],
)
def test_a_line_that_means_something_else_is_kept_with_a_warning(line, said):
    assert said in warning(line)
    assert planned(line) == by_cronsim(line.replace("?", "*"))


@pytest.mark.parametrize(
    "line",
    [
        *("*/15 * * * *", "5/15 * * * *", "*/60 */24 * * *", "0 9-17/3 * * *", "0 0 1 */3 *"),
        *("0 0 */1 * */1", "0 0 L * *", "0 0 28-31 * *", "0 0 31 12 *", "* 9-17 * * *"),
        *("* * * * * *", "0 9 * * MON#1", "0,45 * * * *"),
    ],
)
def test_a_plain_line_has_no_warning(line):
    assert warning(line) == ""


@pytest.mark.parametrize(
    ("zone", "said"),
    [("etc/gmt+2", "2 h behind UTC"), ("Etc/GMT-3", "3 h ahead of UTC"), ("EST", "no summer time")],
)
def test_a_zone_that_means_something_else_has_a_warning(zone, said):
    assert said in warning("@daily", timezone=zone)


def test_validation_reports_the_warning_at_its_setting():
    text = "format: 1\nname: a\nnodes:\n  clock: {type: schedule, cron: '*/90 * * * *'}\n"
    report = validate(source.read(text, Limits()), installed_blocks(), Limits())
    [found] = [each for each in report.warnings if each.setting == "cron"]
    assert (report.errors, found.node) == ([], "clock")


def test_any_line_is_refused_cleanly_or_plans_what_cronsim_plans():
    rng, compared = random.Random(10), 0
    values = ["0", "1", "2", "5", "7", "12", "30", "31", "90", "MON", "sun", "JUL", "L", "*", "?"]

    def field():
        text = rng.choice(values)
        while rng.random() < 0.45:
            text += rng.choice("--//,,#") + rng.choice(values)
        return text

    for _ in range(2500):
        parts = [field() if rng.random() < 0.3 else "*" for _ in range(rng.choice((5, 6)))]
        line = " ".join(parts)
        try:
            expected = by_cronsim(line, 3)
        except (CronSimError, TypeError, AssertionError):
            expected = []
        try:
            found = planned(line, 3)
        except ValidationError:
            found = []
        else:
            warning(line)
        assert found == expected or not expected, line
        compared += bool(expected)
    assert compared > 500
