"""Mending failed runs from the list of runs, and from a run's page."""

from playwright.async_api import expect

from tests.bulk.orders import failed_runs, orders
from tests.web.screens import look_on_phone, look_over


async def test_one_run_and_then_all_the_others_go_on_with_the_published_version(page, author, shop):
    first, *_ = await failed_runs(author, shop, 3)
    await author.publish(orders())
    await page.goto(f"/runs/{first}")
    await page.get_by_role("button", name="Retry from the failed step").click()
    await page.get_by_role("button", name="Retry on version 2").click()
    await expect(page.get_by_role("definition").first).to_have_text("Succeeded")
    await page.get_by_role("link", name="See the failed run").click()
    await expect(page.get_by_role("link", name="See the replacement")).to_be_visible()
    await expect(page.get_by_role("button", name="Retry from the failed step")).to_have_count(0)
    await look_on_phone(page, "run-replaced")

    await page.goto("/runs?workflow=flow&status=failed")
    await page.get_by_role("button", name="Retry all…").click()
    dialog = page.get_by_role("dialog")
    await dialog.get_by_role("checkbox", name="Go on with the published version").check()
    await expect(dialog).to_contain_text("3 runs match. “flow” goes on with version 2.")
    await expect(dialog).to_contain_text("1 would be skipped")
    await look_over(page, "bulk-preview")
    await look_on_phone(page, "bulk-preview")
    await dialog.get_by_role("button", name="Retry them").click()
    await expect(page.get_by_role("definition")).to_have_text(["Finished", "3", "2", "1"])
    await expect(page.get_by_text("Succeeded 2")).to_be_visible()
    await expect(page.get_by_role("link", name=first)).to_be_visible()
    await look_over(page, "bulk-job")
    await look_on_phone(page, "bulk-job")
    await page.get_by_role("link", name="Bulk jobs").click()
    await expect(page.get_by_role("row").last).to_contain_text("Retry on the published version")
    await look_on_phone(page, "bulk-jobs")
    assert (shop.paths.count("/charge"), shop.paths.count("/ship")) == (3, 3)
