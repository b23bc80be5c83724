"""A failed run's page, and the overview of runs."""

import re
from datetime import datetime, timedelta

from aiohttp import web
from playwright.async_api import expect
from yarl import URL

from tests.api.test_forks import post
from tests.support.approvals import decide, pending
from tests.support.flows import one_step
from tests.support.user import ok
from tests.support.waiting import until
from tests.web.screens import look_on_phone, look_over


async def test_a_write_of_unknown_outcome_is_sent_again_only_once_confirmed(page, author, shop):
    shop.answer = lambda got: {} if shop.received[1:] else got.request.transport.abort()
    await author.publish(one_step(**post("/pay")))
    run = await author.run()
    ok(await decide(author, await pending(author, run["id"]), "fail"))
    await author.ended(run["id"])
    french = ok(await author.api.get(f"/runs/{run['id']}", headers={"Accept-Language": "fr"}))
    assert french["error"]["message"].count("Une personne a fait échouer") == 1
    await page.goto(f"/runs/{run['id']}")
    await page.get_by_role("button", name="Retry from the failed step").click()
    dialog = page.get_by_role("dialog")
    await expect(dialog).to_contain_text("could do it a second time")
    assert ((await author.get(run["id"]))["status"], shop.paths) == ("failed", ["/pay"])
    await dialog.get_by_role("button", name="Send it again").click()
    await expect(page.get_by_role("definition").first).to_have_text("Succeeded")
    assert shop.paths == ["/pay"] * 2


async def test_a_run_opens_on_what_failed_it_and_a_retry_tells_of_a_fix(page, author, shop):
    shop.answer = lambda got: {} if got.request.path == "/fixed" else web.Response(status=404)
    nodes = {
        "start": {"type": "manual", "next": "handled"},
        "handled": post("/missing", on_error="continue", next="fatal"),
        "fatal": post("/missing"),
    }
    await author.publish(nodes)
    await page.goto(f"/runs/{(await author.run())['id']}")
    await expect(page.get_by_role("region", name="fatal")).to_be_visible()
    await look_on_phone(page, "run-failed")

    await author.publish(nodes | {"fatal": post("/fixed")})
    await page.get_by_role("button", name="Retry from the failed step").click()
    await expect(page.get_by_role("dialog")).to_contain_text("version 1, without those changes")
    await look_over(page, "retry")
    await look_on_phone(page, "retry")
    await page.get_by_role("button", name="Fork with the current draft").click()
    await page.get_by_role("button", name="Start the fork").click()
    await expect(page.get_by_role("definition").first).to_have_text("Succeeded")
    assert shop.paths == ["/missing", "/missing", "/fixed"]
    await page.get_by_role("link", name="Runs").click()
    await expect(page.get_by_role("row")).to_have_count(3)
    await look_on_phone(page, "runs")


async def test_a_large_run_adds_pages_of_steps_in_place_and_reads_each_once(page, author):
    await author.publish(
        {
            "start": {"type": "manual", "next": "middle"},
            "middle": {"type": "transform", "value": "x", "next": "fatal"},
            "fatal": {"type": "fail", "message": "No"},
        }
    )
    run = await author.run()
    cursors = []

    async def one_step_a_page(route):
        url = URL(route.request.url)
        cursors.append(url.query.get("cursor"))
        await route.continue_(url=str(url.update_query(limit=1)))

    await page.route(re.compile("/steps"), one_step_a_page)
    await page.goto(f"/runs/{run['id']}")
    notice = page.get_by_role("status").filter(has_text="This run is large")
    await expect(notice).to_contain_text("(1 so far). It failed at a later step, “fatal”.")
    await look_on_phone(page, "run-large")
    heading = await page.get_by_role("heading", level=1).element_handle()
    await page.get_by_role("button", name="Show more steps").click()
    await expect(notice).to_contain_text("(2 so far)")
    await page.get_by_role("button", name="Show more steps").click()
    await expect(page.get_by_role("region", name="fatal")).to_be_visible()
    await expect(notice).to_have_count(0)
    assert await heading.evaluate("element => element.isConnected")
    assert cursors == [None, "1", "2"]


async def test_durations_are_in_the_overview_and_in_whole_units(page, author):
    await author.publish(one_step(type="approval", message="Go?"))
    run = await author.run()
    began = datetime.fromisoformat(run["created_at"])
    await page.clock.set_fixed_time(began + timedelta(hours=2, minutes=21, seconds=20))
    await page.goto(f"/runs/{run['id']}")
    await expect(page.get_by_role("definition").nth(1)).to_have_text("2 hr 21 min")
    await expect(page.get_by_role("button", name="Approve")).to_be_visible()

    ok(await decide(author, await pending(author, run["id"])))
    await expect(page.get_by_text("Approved by")).to_be_visible()
    await until(lambda: author.runs(status="succeeded"))
    await page.get_by_role("link", name="Overview").click()
    median = page.locator("dl > div", has_text="Median duration").get_by_role("definition")
    await expect(median).to_have_text(re.compile(r"^[\d.]+ (ms|sec)$"))
    await look_over(page, "overview-durations")
    await look_on_phone(page, "overview")
