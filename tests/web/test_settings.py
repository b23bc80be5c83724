"""Members, keys and budgets: nothing is saved unasked, and nothing is lost unseen."""

import asyncio

from playwright.async_api import expect

from tests.support.browser import Browser
from tests.support.user import ok
from tests.web.canvas import button
from tests.web.screens import come_back, look_on_phone, look_over, lose_reply


async def add_member(user, role):
    async with Browser(user.url) as browser:
        return (await browser.join(user, role))["user"]


async def roles(user):
    return {each["email"]: each["role"] for each in ok(await user.api.get("/members"))["items"]}


async def test_an_invitation_is_made_once_and_its_link_outlasts_escape(page, user):
    await page.goto("/settings/members")
    dialog = page.get_by_role("dialog")
    invite, link = button(dialog, "Invite"), dialog.get_by_label("Send them this link")

    async def begin(name):
        await button(page, "Invite").dblclick()
        await dialog.get_by_label("E-mail address").fill(f"{name}@example.com")

    async def copy_and_close():
        await link.focus()
        await page.keyboard.press("ControlOrMeta+c")
        await page.keyboard.press("Escape")
        await expect(dialog).to_have_count(0)
        await expect(button(page, "Show it again")).to_have_count(0)

    await begin("twice")
    await invite.dblclick()
    made = await link.input_value()
    await page.keyboard.press("Escape")
    await look_on_phone(page, "uncopied-link")
    await page.get_by_role("link", name="Budgets").click()
    await expect(dialog).to_contain_text("You have not copied what was made for twice@")
    await button(dialog, "Cancel").click()
    await button(page, "Show it again").click()
    await expect(link).to_have_value(made)
    await copy_and_close()

    await begin("lost")
    await lose_reply(page, "**/api/v1/invitations")
    await invite.click()
    await expect(dialog.get_by_role("alert")).to_contain_text("Sabar cannot be reached")
    await invite.click()
    await copy_and_close()

    await begin("escaped")
    held = asyncio.Queue()
    await page.route("**/api/v1/invitations", held.put_nowait, times=1)
    await invite.click()
    request = await held.get()
    await page.keyboard.press("Escape")
    await page.get_by_role("link", name="Budgets").click()
    await button(page.get_by_role("dialog", name="Leave without saving?"), "Cancel").click()
    await request.continue_()
    await expect(link).to_be_visible()

    log = ok(await user.api.get("/audit"))["items"]
    invited = [each["subject"] for each in log if each["action"] == "member.invited"]
    assert [invited.count(f"{name}@example.com") for name in ("twice", "lost", "escaped")] == [
        1
    ] * 3


async def test_a_role_waits_for_save_and_stepping_down_asks(page, user, member):
    other, administrator = await add_member(user, "viewer"), await add_member(user, "viewer")
    ok(await user.admin.patch(f"/users/{administrator['id']}", json={"platform_admin": True}))
    await page.goto("/settings/members")
    dialog = page.get_by_role("dialog")

    def row(email):
        return page.get_by_role("row").filter(has_text=email)

    await button(row(administrator["email"]), f"Delete {administrator['name']}").click()
    await expect(dialog).to_contain_text("keeps its access")
    await page.keyboard.press("Escape")
    ok(await user.admin.patch(f"/users/{administrator['id']}", json={"platform_admin": False}))

    for _ in range(3):
        await row(other["email"]).get_by_role("combobox").press("ArrowDown")
    await look_over(page, "role-chosen")
    await look_on_phone(page, "role-chosen")
    assert (await roles(user))[other["email"]] == "viewer"
    await row(other["email"]).get_by_role("button", name="Save").click()
    await expect(page.get_by_text(f"Role of {other['name']}: Owner")).to_be_visible()
    log = ok(await user.api.get("/audit"))["items"]
    changes = [each["details"] for each in log if each["action"] == "member.changed"]
    assert changes == [{"from": "viewer", "to": "owner"}]

    await row(member).get_by_role("combobox").press("ArrowUp")
    await row(member).get_by_role("button", name="Save").click()
    await expect(dialog).to_contain_text("only another owner can undo this")
    assert (await roles(user))[member] == "owner"
    await button(dialog, "Lower your own role").click()
    await expect(dialog).to_have_count(0)
    await expect(page.get_by_role("link", name="API keys")).to_have_count(0)
    assert (await roles(user))[member] == "editor"


async def test_a_dollar_limit_keeps_the_token_limit_and_a_demoted_owner_no_button(
    page, user, member
):
    await add_member(user, "owner")
    ok(await user.api.put("/budgets", json={"period": "day", "tokens": 5000}))
    await page.goto("/settings/audit")
    await expect(page.get_by_text("budget.set")).to_be_visible()
    await look_on_phone(page, "audit")
    await page.get_by_role("link", name="Budgets").click()
    dialog = page.get_by_role("dialog")
    await button(page, "Set a budget").click()
    await expect(dialog.get_by_label("Tokens")).to_have_value("5000")
    await dialog.get_by_label("US dollars").press_sequentially("20,00")
    await expect(dialog.get_by_text("a model with no known price is not called")).to_be_visible()
    ok(await user.api.put("/budgets", json={"period": "day", "tokens": 7000}))
    await button(dialog, "Set a budget").click()
    await expect(page.get_by_text("$0.00 / $20.00")).to_be_visible()
    await expect(page.get_by_text("0 / 7,000")).to_be_visible()
    await look_on_phone(page, "budgets")

    await button(page, "Edit All workflows, Each day").click()
    await dialog.get_by_label("Tokens").fill("")
    await button(dialog, "Set a budget").click()
    await expect(dialog).to_have_count(0)
    [budget] = ok(await user.api.get("/budgets"))["items"]
    assert (budget["tokens"], budget["cost"]) == (None, 20)

    ok(await user.api.patch(f"/members/{member}", json={"role": "viewer"}))
    await come_back(page)
    await expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
