"""The shared layout at the width of a phone, in French, whose words are the longer ones."""

import pytest
from playwright.async_api import expect

from tests.support.approvals import refund_then_report, refunds
from tests.support.browser import PASSWORD
from tests.web.screens import look_on_phone, watched


async def test_titles_filters_tabs_and_rows_fit_a_phone(chromium, author, member, model, shop):
    model.script = refund_then_report
    await author.publish(refunds())
    await author.run("Refund me")
    async with watched(chromium, author.url, locale="fr-FR") as page:
        await page.request.post(
            "/api/v1/auth/sign-in", data={"email": member, "password": PASSWORD}
        )
        for path in ("runs", "overview", "connections", "settings/members", "settings/audit"):
            await page.goto(f"/{path}")
            await expect(page.get_by_role("heading", level=1)).to_be_visible()
            await expect(page.get_by_text("Chargement")).to_have_count(0)
            await look_on_phone(page, path.replace("/", "-"))


@pytest.mark.parametrize(
    ("markup", "fault"),
    [
        ('<p style="white-space: nowrap">' + "wide " * 40, "leaves the screen"),
        ('<p style="overflow: auto">' + "wide" * 40, "wider than its place"),
        ('<p style="display: flex"><b style="width: 9px">Title</b><button>Go', "overlaps"),
    ],
    ids=["outside", "scrolling", "overlapping"],
)
async def test_the_check_finds_a_broken_layout(chromium, markup, fault):
    page = await chromium.new_page()
    await page.set_content(markup)
    with pytest.raises(AssertionError, match=fault):
        await look_on_phone(page, "broken")
