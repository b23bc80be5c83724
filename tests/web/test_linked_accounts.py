"""Linking an account in the settings, and the page of a notice that needs signing in."""

import re

from playwright.async_api import expect

from tests.channels.buttons_contract import message_with
from tests.channels.service import FIRST
from tests.channels.telegram import TelegramService, emulator
from tests.support.approvals import BY_MAIL, refund_then_report, refunds
from tests.support.browser import PASSWORD, Browser
from tests.support.channel_accounts import link_directly
from tests.support.user import User, ok
from tests.support.waiting import until
from tests.web.canvas import button
from tests.web.screens import look_on_phone, look_over


async def sign_in(page, email):
    await page.get_by_label("E-mail address").fill(email)
    await page.get_by_label("Password").fill(PASSWORD)
    await button(page, "Sign in").click()


async def test_a_member_links_an_account_with_a_code_and_an_owner_sees_it(
    page, visitor, member, user, deployment, tmp_path
):
    async with Browser(user.url) as browser:
        viewer = (await browser.join(user, "viewer"))["user"]
    [owner] = [e for e in ok(await user.api.get("/members"))["items"] if e["email"] == member]
    await link_directly(deployment, user.org, owner)
    await visitor.goto("/settings/channels")
    await sign_in(visitor, viewer["email"])
    await expect(visitor.get_by_text("No account is linked")).to_be_visible()
    await button(visitor, "Get a code").click()
    code = await visitor.get_by_label("Your code").input_value()

    with emulator(tmp_path) as url:
        async with TelegramService.running(url) as service:
            await service.connect(user)
            ok(await user.api.post("/connections/bot/address/register"))
            await service.say(FIRST, code)
            await message_with(service, FIRST, "now linked")
    await expect(
        visitor.get_by_role("cell", name="First Person (1001)", exact=True)
    ).to_be_visible()
    await expect(visitor.get_by_label("Your code")).to_have_count(0)
    await look_over(visitor, "linked-accounts")
    await look_on_phone(visitor, "linked-accounts")

    await page.goto("/settings/channels")
    await expect(page.get_by_role("row")).to_have_count(3)
    await button(visitor, "Delete First Person (1001)").click()
    await button(visitor.get_by_role("dialog"), "Delete").click()
    await expect(visitor.get_by_text("No account is linked")).to_be_visible()
    await expect(page.get_by_role("row")).to_have_count(2)


async def test_a_mail_s_link_leads_through_signing_in_to_its_request_in_another_organisation(
    visitor, author, model, mailbox, shop, deployment
):
    model.script = refund_then_report
    other = User(author.url, deployment.admin_key, org=f"a-{author.org}")
    async with other, Browser(author.url) as browser:
        email = (await browser.join(other, "owner"))["user"]["email"]
        await browser.join(author, "approver", email)
    await author.publish(refunds(notify=BY_MAIL | {"sign_in": True}))
    run = await author.run("Refund me")
    [letter] = await until(lambda: mailbox.letters)

    await visitor.goto(re.search(r"http\S+", letter.get_content())[0])
    await sign_in(visitor, email)
    await button(visitor, f"Switch to {author.org}").click()
    await expect(button(visitor, "Approve")).to_be_visible()
    await look_over(visitor, "linked-request")
    await button(visitor, "Approve").click()
    await author.ended(run["id"])
    assert shop.paths == ["/refunds/30"]
