"""An owner confirms a bot that an editor has connected."""

from playwright.async_api import expect

from tests.support.user import ok
from tests.web.canvas import button
from tests.web.screens import look_over


async def test_an_owner_is_warned_and_confirms_an_editor_s_bot(page, user):
    key = ok(await user.api.post("/keys", json={"name": "editor", "role": "editor"}))["key"]
    bot = {"name": "bot", "provider": "telegram", "secret": "1:dummy-token"}
    bot["base_url"] = "http://127.0.0.1:9"
    ok(await user.api.post("/connections", json=bot, headers={"authorization": f"Bearer {key}"}))
    await page.goto("/connections")
    warning = page.get_by_text("An editor set up 'bot'")
    await expect(warning).to_be_visible()

    await button(page, "Confirm").click()
    dialog = page.get_by_role("dialog")
    await expect(dialog).to_contain_text("Its address: http://127.0.0.1:9")
    await look_over(page, "confirm-connection")
    await button(dialog, "Confirm").click()
    await expect(warning).to_be_hidden()
    assert ok(await user.api.get("/connections/bot"))["vouches_for_people"]
