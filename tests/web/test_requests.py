"""What the app's client does for every screen: one effect, in this window's organisation."""

from playwright.async_api import expect

from tests.api.conftest import neighbour
from tests.support.browser import Browser
from tests.support.user import ok
from tests.web.screens import lose_reply

__all__ = ["neighbour"]


async def test_a_double_click_or_a_lost_reply_makes_one_key_and_shows_it(page, user):
    await page.goto("/settings/keys")
    dialog = page.get_by_role("dialog")
    create, secret = dialog.get_by_role("button", name="New key"), dialog.get_by_label("Copy the")

    async def begin(name):
        await page.get_by_role("button", name="New key").dblclick()
        await dialog.get_by_label("Name").fill(name)

    await begin("slow")
    await page.keyboard.press("Escape")
    await expect(dialog.get_by_role("status")).to_contain_text("Press Escape again")
    box = await create.bounding_box()
    await page.mouse.click(box["x"] + 5, box["y"] + 5)
    await expect(secret).to_be_visible()
    # The second click of the pair, once the dialog has changed under the pointer.
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)
    await expect(secret).to_be_visible()
    await page.keyboard.press("Escape")

    await begin("quick")
    await create.dblclick()
    await expect(secret).to_be_visible()
    await page.keyboard.press("Escape")

    await begin("lost")
    await lose_reply(page, "**/api/v1/keys")
    await create.click()
    await expect(dialog.get_by_role("alert")).to_contain_text("Sabar cannot be reached")
    await create.click()
    headers = {"Authorization": f"Bearer {await secret.input_value()}"}
    assert ok(await user.anonymous.get("/api/v1/me", headers=headers))["name"] == "lost"
    made = [key["name"] for key in ok(await user.api.get("/keys"))["items"]]
    assert [made.count(name) for name in ("slow", "quick", "lost")] == [1, 1, 1]


async def test_each_window_stays_in_its_own_organisation(page, user, neighbour, member):
    async with Browser(user.url) as browser:
        await browser.join(neighbour, "owner", member)
    for owner, text in ((user, "ours"), (neighbour, "theirs")):
        ok(await owner.api.put("/tables/prices", json={"columns": ["a"]}))
        ok(await owner.api.post("/tables/prices/rows", json={"rows": [{"a": text}]}))
    await page.goto("/workflows")
    await expect(page.get_by_role("button", name="Account")).to_contain_text(user.org)
    second = await page.context.new_page()
    await second.goto("/workflows")
    await second.get_by_role("button", name="Account").click()
    await second.get_by_role("menuitemradio", name=neighbour.org).click()
    await expect(second.get_by_role("button", name="Account")).to_contain_text(neighbour.org)

    await page.goto("/tables/prices")
    await expect(page.get_by_role("button", name="Account")).to_contain_text(user.org)
    await expect(page.get_by_role("gridcell", name="ours")).to_be_visible()
    await page.get_by_role("button", name="Export").click()
    async with page.expect_download() as download:
        await page.get_by_role("menuitem", name="CSV").click()
    saved = (await (await download.value).path()).read_text("utf-8-sig")
    assert saved.split() == ['"a"', '"ours"']
    await page.get_by_role("button", name="Add a row").click()
    await expect(page.get_by_role("row")).to_have_count(3)
    assert len(ok(await neighbour.api.get("/tables/prices/rows"))["items"]) == 1
