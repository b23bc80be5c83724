"""Warnings in the editor."""

from playwright.async_api import expect

from tests.support.user import ok
from tests.web.canvas import button, field, saved_source, show

FILE = """\
format: 1
name: flow
nodes:
  start: {type: manual, next: keep}
  keep:
    type: set_state
    values:
      phone: +221770000001
      count: 1
"""


async def test_a_doubtful_number_is_shown_and_outlasts_edits_until_it_is_quoted(page, user):
    headers = {"Content-Type": "application/yaml"}
    [warning] = ok(await user.api.put("/workflows/flow", content=FILE, headers=headers))["warnings"]
    assert (warning["line"], warning["setting"]) == (8, "values.phone")
    await page.goto("/workflows/flow")
    await button(page, "1 warning").click()
    await expect(page.get_by_role("dialog")).to_contain_text('"+221770000001"')
    await expect(page.get_by_role("dialog")).to_contain_text("line 8")
    await page.keyboard.press("Escape")

    await show(page, "keep")
    phone, count = (field(page, f"Values {number}: Value") for number in (1, 2))
    await expect(phone).to_have_text("+221770000001")
    await count.fill("Order #42")
    await expect(page.get_by_role("alert")).to_contain_text("This is no number")
    await count.fill("007")
    await expect(button(page, "2 warnings")).to_be_visible()
    assert "phone: +221770000001\n      count: 007\n" in await saved_source(page, user)

    await field(page, "Type of Values 1: Value").select_option("text")
    await expect(button(page, "1 warning")).to_be_visible()
    assert 'phone: "+221770000001"' in await saved_source(page, user)
    await button(page, "Publish").click()
    await expect(page.get_by_text("Published with 1 warning")).to_be_visible()
