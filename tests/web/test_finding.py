"""Tagging a trigger in the editor, and finding its runs in the list."""

import asyncio
import re

from playwright.async_api import expect

from tests.finding.test_routes import settled
from tests.support.user import ok
from tests.support.waiting import until
from tests.web.canvas import node
from tests.web.screens import look_on_phone, look_over

NODES = {
    "start": {"type": "manual", "next": "known"},
    "known": {"type": "transform", "value": "{input.customer}"},
}


async def test_a_run_is_found_and_the_list_keeps_its_place(page, user):
    ok(await user.save(NODES))
    await page.goto("/workflows/flow")
    await node(page, "start").click()
    await page.get_by_role("button", name="Add: Tags").click()
    await page.get_by_label("Tags 1: name").fill("customer")
    await page.keyboard.press("Tab")
    await page.get_by_role("textbox", name="Tags 1: value").fill("{input.customer}")

    async def is_saved():
        return (await user.api.get("/workflows/flow")).text.count("{input.customer}") == 2

    await until(is_saved)
    ok(await user.api.post("/workflows/flow/publish"))
    first = await user.start({"customer": "Zoé", "order": "A-1042", "text": "<b>Où</b> " * 2000})
    orders = [{"order": f"B-{n}"} | ({"customer": n} if n > 2 else {}) for n in range(54)]
    await asyncio.gather(*map(user.start, orders))
    await settled(user, 55)

    await page.goto("/runs")
    rows, box = page.get_by_role("row"), page.get_by_role("searchbox")
    await page.get_by_role("button", name="Show more").click()
    oldest = rows.filter(has_text="A-1042").get_by_role("link").first
    await oldest.click()
    await expect(page.get_by_role("region", name="Graph")).to_be_visible()
    await page.reload()
    await page.go_back()
    await expect(oldest).to_be_in_viewport()
    await expect(oldest).to_be_focused()

    await box.fill("zoe a-1042")
    await box.press("Enter")
    await expect(rows).to_have_count(2)
    await expect(rows.last).to_contain_text("<b>Où</b>")
    await expect(page.get_by_role("status")).to_contain_text("searched only in part")
    await page.goto(f"/runs/{first['id']}")
    await page.get_by_role("link", name="customer:Zoé").click()
    await expect(rows).to_have_count(2)
    await page.get_by_role("button", name="Remove the filter Tag: customer:Zoé").click()

    causes = page.get_by_role("region", name="Failures by cause")
    await expect(rows).to_have_count(51)
    await look_over(page, "finding")
    await causes.get_by_role("link", name=re.compile("3 flow missing_value at “known”")).click()
    await expect(rows).to_have_count(4)
    await expect(page).to_have_url(re.compile("error=missing_value&node=known"))
    await page.get_by_role("button", name="More filters").click()
    await look_over(page, "finding-filters")
    await look_on_phone(page, "finding")
    await page.get_by_label("Before").fill("2020-01-01T09:30")
    await page.get_by_role("button", name="Apply").click()
    await expect(page.get_by_text("No run matches")).to_be_visible()
    await page.go_back()
    await expect(rows).to_have_count(4)

    await page.goto("/runs?since=03/04/2026")
    await expect(page.get_by_role("alert")).to_contain_text("write a date such as")
