"""Running a schedule by hand and retrying its runs, and what the API and the CLI show of it."""

import asyncio

import pytest
from aiohttp import web

from tests.cli.terminal import Terminal
from tests.support.user import ok, refusal
from tests.support.waiting import until

WINDOW = {"since": "{event.last_success_at}", "until": "{event.scheduled_at}"}


def reading(overlap, cron="@yearly", query=WINDOW):
    return {
        "clock": {"type": "schedule", "cron": cron, "overlap": overlap, "next": "read"},
        "read": {"type": "http", "connection": "shop", "url": "/", "query": query, "retry": 0},
    }


def down(_):
    return web.Response(status=400)


def hold(shop):
    """The shop answers once the returned event is set."""
    released = asyncio.Event()

    async def answer(_):
        await released.wait()
        return {}

    shop.answer = answer
    return released


async def status_of(user):
    return ok(await user.api.get("/workflows/flow"))["schedule_status"].get("clock")


async def skipped_by(user):
    """The times that a run holds up. On a busy machine, others may have been missed."""

    async def read():
        skipped = (await status_of(user) or {}).get("skipped", ())
        return [each for each in skipped if each["run"]][:1]

    return await until(read)


async def test_a_run_by_hand_counts_but_a_trial_does_not(author, shop):
    shop.answer = lambda _: {}
    await author.publish(reading("queue"))
    await author.run(draft=True)
    await author.run("another input")
    assert await status_of(author) is None
    await author.run()
    await author.run()
    draft, trial, first, second = (each.request.query for each in shop.received)
    assert draft["since"] == trial["since"] == first["since"]
    assert first["since"].endswith("-01-01T00:00:00+00:00")
    assert second["since"] == first["until"]


@pytest.mark.parametrize("overlap", ["queue", "skip"])
async def test_of_runs_by_hand_at_once_one_starts(author, shop, overlap):
    released = hold(shop)
    await author.publish(reading(overlap))

    def start(key):
        return author.api.post("/workflows/flow/runs", headers={"Idempotency-Key": key})

    answers = dict(zip("abcd", await asyncio.gather(*map(start, "abcd")), strict=True))
    [key] = [key for key, answer in answers.items() if answer.is_success]
    run = answers.pop(key).json()["id"]
    assert {(refusal(each), run in each.text) for each in answers.values()} == {
        ((409, "conflict"), True)
    }
    assert ok(await start(key))["id"] == run
    released.set()
    await author.ended(run)


async def test_a_retry_takes_its_turn_and_its_success_counts(author, shop):
    shop.answer = down
    await author.publish(reading("queue"))
    first, second = await author.run(), await author.run()
    released = hold(shop)
    ok(await author.api.post(f"/runs/{second['id']}/retry"))
    for route in (f"/runs/{first['id']}/retry", "/workflows/flow/runs"):
        assert second["id"] in (await author.api.post(route)).json()["detail"]
    released.set()

    async def last_success():
        # It is written just after the run's log says that it has ended.
        return (await status_of(author))["last_success_at"]

    assert (await until(last_success))[:19] == shop.received[-1].request.query["until"][:19]
    assert (await author.get(second["id"]))["status"] == "succeeded"


@pytest.mark.parametrize(
    ("overlap", "query", "refused"),
    [("queue", WINDOW, True), ("queue", {"day": WINDOW["until"]}, False), ("allow", WINDOW, False)],
)
async def test_a_retry_is_refused_if_its_window_has_been_covered(
    author, shop, overlap, query, refused
):
    shop.answer = down
    await author.publish(reading(overlap, query=query))
    failed = await author.run()
    shop.answer = lambda _: {}
    await author.run()
    answer = await author.api.post(f"/runs/{failed['id']}/retry")
    assert (answer.status_code == 409, "has succeeded since" in answer.text) == (refused, refused)


async def test_the_command_line_shows_a_skipped_time_and_its_cause(author, shop, tmp_path):
    released = hold(shop)
    await author.publish(reading("skip", "* * * * * *"))

    try:
        [skip] = await skipped_by(author)
        sabar = Terminal(tmp_path, SABAR_URL=author.url, SABAR_API_KEY=author.key)
        shown = (await sabar("schedules")).out
    finally:
        ok(await author.api.delete("/workflows/flow"))
        released.set()
    assert "flow: 'clock' skipped 20" in shown
    assert f"the run before had not ended ({skip['run']})" in shown
