from playwright.async_api import expect

from tests.api.test_schedules import hold, reading, skipped_by
from tests.support.user import ok
from tests.web.screens import look_over


async def test_a_skipped_time_shows_on_the_list_and_leads_to_the_run_before(page, author, shop):
    released = hold(shop)
    await author.publish(reading("skip", "* * * * * *"))
    try:
        [skip] = await skipped_by(author)
        await page.goto("/workflows")
        await page.get_by_role("button", name="Skipped").click()
        await expect(page.get_by_role("dialog")).to_contain_text("the run before had not ended")
        await look_over(page, "skipped")
        await page.get_by_role("link", name="Open that run").click()
        await page.wait_for_url(f"**/runs/{skip['run']}")
    finally:
        ok(await author.api.delete("/workflows/flow"))
        released.set()
