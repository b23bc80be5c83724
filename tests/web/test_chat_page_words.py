"""What the chat page says and keeps: at a wrong address, around a tool call, and in French."""

from playwright.async_api import expect

from tests.api.test_chat_page import public
from tests.support.approvals import REFUND
from tests.support.browser import PASSWORD, Browser
from tests.support.chats import Gate, chat
from tests.support.provider import Call, Say, Wait, in_order
from tests.support.user import User
from tests.web.screens import look_on_phone, look_over, lose_reply, say, watched


async def test_a_wrong_address_is_called_one_and_asks_for_no_password(visitor, author):
    await author.publish(public(chat()))
    for path in ("/chat", f"/chat/{author.org}", "/chat/nobody/flow", f"/chat/{author.org}/flo"):
        await visitor.goto(path)
        await expect(visitor.get_by_role("heading")).to_contain_text("chat at this address")
        await expect(visitor.get_by_label("Password")).to_have_count(0)
    await look_over(visitor, "chat-wrong-address")
    await look_on_phone(visitor, "chat-wrong-address")


async def test_in_french_text_before_a_tool_call_stays_and_errors_lose_nothing(
    chromium, author, model
):
    tool = REFUND | {"approval": "never"}
    nodes = chat(uses={"model": "mini", "tools": ["refund"]}) | {"refund": tool}
    await author.publish(public(nodes, rate_limit={"per_caller": 2, "window": "1h"}))
    before, halfway = "Je regarde votre commande.", Gate()
    model.script = in_order(
        [Say(before), Call("refund", {"amount": 30})], [Say("C'est "), Wait(halfway), Say("fait.")]
    )
    async with watched(chromium, author.url, locale="fr-FR") as page:
        await page.goto(f"/chat/{author.org}/flow")
        thread, field = page.get_by_role("log"), page.get_by_role("textbox")
        await field.fill("Remboursez-moi")
        await page.reload()
        await expect(field).to_have_value("Remboursez-moi")
        await lose_reply(page, "**/messages")
        await field.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("Sabar est injoignable")
        await field.press("Enter")

        await expect(thread).to_contain_text(f"{before}A utilisé refundC'est")
        halfway.set()
        await expect(thread).to_contain_text(f"{before}A utilisé refundC'est fait.")
        await page.reload()
        await expect(thread).to_contain_text(f"{before}A utilisé refundC'est fait.")
        await expect(thread.get_by_text(before)).to_have_count(1)
        assert len(await author.runs()) == 1

        scan = {"name": "scan.bin", "mimeType": "application/pdf", "buffer": b"x"}
        await page.route("**/files", lambda route: route.continue_(post_data="no file"), times=1)
        await page.locator("input[type=file]").set_input_files(scan)
        await field.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("avant son délimiteur final")
        await field.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("Trop de messages")
        await expect(page.get_by_text("scan.bin")).to_be_visible()
        await look_on_phone(page, "chat-french")


async def test_a_member_of_two_organisations_chats_in_one_and_stays_in_the_other(
    page, member, author, model, deployment
):
    model.script = in_order(Say("Hello"))
    await author.publish(chat())
    async with User(author.url, deployment.admin_key) as other, Browser(author.url) as browser:
        await browser.join(other, "viewer", member)
    given = {"email": member, "password": PASSWORD, "org": other.org}
    assert (await page.request.post("/api/v1/auth/sign-in", data=given)).ok
    await page.goto(f"/chat/{author.org}/flow")
    await say(page, "Hi")
    await expect(page.get_by_role("log")).to_contain_text("Hello")
    assert (await (await page.request.get("/api/v1/auth/session")).json())["org"] == other.org
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_role("button", name="Sign in as a member")).to_be_visible()
