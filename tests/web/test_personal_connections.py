"""People connect their own accounts from the chat page and the widget, in a real browser."""

import pytest
from playwright.async_api import expect

from tests.oauth.personal import calls_then_repeats, who_am_i
from tests.support.browser import PASSWORD
from tests.support.oauth import App
from tests.support.tools import ToolServer
from tests.support.widget import publish_embedded, signed
from tests.web.canvas import button
from tests.web.screens import look_over, say, watched
from tests.web.test_widget import NO_STORAGE, Site


@pytest.fixture(autouse=True)
async def crm(author, model, oidc):
    app = await App.register(oidc, author.url)
    await author.connect("crm", "http", per_user=True, **app.fields())
    model.script = calls_then_repeats


async def open_link(page, chat):
    async with page.context.expect_page() as opened:
        await chat.get_by_role("link", name="Allow or decline").click()
    return await opened.value


async def connect(page, chat, login):
    await say(chat, "Who am I?")
    window = await open_link(page, chat)
    await window.get_by_role("link", name="Sign in and allow").click()
    await window.locator("[name=login]").fill(login)
    await window.locator("[name=password]").fill("any")
    await button(window, "Sign-in").click()
    await button(window, "Continue").click()
    await expect(window.get_by_role("heading")).to_have_text("One more step")
    await chat.get_by_label("Code").fill(await window.locator("pre").inner_text())
    await window.close()
    await button(chat, "Confirm").click()
    await expect(chat.get_by_role("log")).to_contain_text(f'"{login}"')


async def test_a_member_connects_on_the_chat_page_and_an_editor_revokes(
    chromium, author, member, oidc
):
    await author.publish(who_am_i())
    async with watched(chromium, author.url, others=[oidc]) as page:
        account = {"email": member, "password": PASSWORD}
        await page.request.post("/api/v1/auth/sign-in", data=account)
        await page.goto(chat := f"/chat/{author.org}/flow")
        await connect(page, page, "ada")

        await page.goto("/connections")
        revoke = page.get_by_role("button", name="Revoke the access of")
        await expect(revoke).to_be_visible()
        await look_over(page, "personal-grants")
        await revoke.click()
        await button(page.get_by_role("dialog"), "Revoke").click()
        await expect(page.get_by_text("Nobody has connected their account")).to_be_visible()

        await page.goto(chat)
        await say(page, "Again")
        await page.get_by_label("Code").fill("SABAR-2AAA-2AAA-2AAA")
        await button(page, "Confirm").click()
        await expect(page.get_by_text("This code is wrong")).to_be_visible()
        await look_over(page, "own-consent")
        await button(await open_link(page, page), "Decline the request").click()
        await expect(page.get_by_role("log")).to_contain_text("consent_refused")


async def test_a_site_s_user_connects_and_disconnects_in_the_widget(chromium, author, oidc):
    site = Site(author)
    site.attributes, site.identity = 'data-identity-url="/identity"', signed
    async with ToolServer(site.answer) as server:
        url = f"http://shop.site.test:{server.port}"
        await publish_embedded(author, who_am_i(), url)
        async with watched(chromium, url, [author.url, oidc]) as page:
            await page.add_init_script(NO_STORAGE)
            await page.goto("/")
            await button(page, "Open the chat").click()
            await connect(page, panel := page.frame_locator("iframe"), "awa")

            await button(panel, "Your connected accounts").click()
            await button(panel, "Disconnect crm").click()
            await expect(button(panel, "Your connected accounts")).to_have_count(0)
