"""From the sign-in form to a published agent's run, with nothing but the pages."""

import re

from playwright.async_api import expect

from tests.support.browser import PASSWORD
from tests.support.chats import Gate
from tests.support.provider import Call, Say, Wait, in_order
from tests.support.user import ok
from tests.web.canvas import button, field, node, show
from tests.web.screens import look_over, say


async def connect(page, provider, name, address, secret=""):
    await button(page, "New connection").click()
    dialog = page.get_by_role("dialog")
    await dialog.get_by_label("Provider").select_option(provider)
    for label, text in (("Name", name), ("Address", address), ("Secret", secret)):
        await dialog.get_by_label(label, exact=True).fill(text)
    await dialog.get_by_label("Private address").check()
    await dialog.get_by_label("Unencrypted traffic").check()
    await button(dialog, "Save").click()
    await expect(page.get_by_role("region", name=name)).to_be_visible()


async def build_agent(page):
    await page.get_by_role("link", name="Workflows").click()
    await page.get_by_role("button", name="New agent").first.click()
    await page.get_by_label("Name").fill("refunds")
    await page.keyboard.press("Enter")
    await show(page, "agent")
    await field(page, "Instructions").fill("You refund orders that arrived broken.")
    await expect(field(page, "Model")).to_have_value("gpt-5.4-mini")
    await expect(page.get_by_role("switch", name="Memory")).to_be_checked()

    await button(page, "Add a tool").click()
    await page.get_by_role("menuitem", name=re.compile("^Tool")).click()
    await field(page, "Description").fill("Refund an order.")
    await button(page, "Add a field").click()
    await page.keyboard.type("order")
    await field(page, "Action").select_option("http")
    await field(page, "Connection").select_option("shop")
    await field(page, "Method").select_option("POST")
    await field(page, "URL").fill("/refunds/{args.order}")
    await field(page, "Effect").select_option("write")
    await button(page, "Back to agent").click()

    await field(page, "Output format").select_option("json")
    await button(page, "Add a field").click()
    await page.keyboard.type("reply")
    await button(page, "Done").click()

    await button(page, "Fit to the screen").click()
    await node(page, "tool").click()
    await page.keyboard.press("F2")
    await page.get_by_label("Node id").fill("refund")
    await page.keyboard.press("Enter")
    await show(page, "agent")


async def test_an_agent_is_built_tried_published_talked_to_and_inspected(
    visitor, user, member, model, shop
):
    page, halfway = visitor, Gate()
    [account] = ok(await user.api.get("/members"))["items"]
    ok(await user.admin.patch(f"/users/{account['id']}", json={"platform_admin": True}))
    model.models["gpt-5.4-mini"] = {}
    model.script = in_order(
        Call("refund", {"order": "A-1001"}),
        [Say('{"reply": "Order A-1001 '), Wait(halfway), Say('is refunded."}')],
        Say('{"reply": "Hello."}'),
        Say('{"reply": "You said hello."}'),
    )

    await page.goto("/connections")
    await page.get_by_label("E-mail address").fill(member)
    await page.get_by_label("Password").fill(PASSWORD)
    await page.keyboard.press("Enter")
    await page.get_by_role("button", name="Account").click()
    await page.get_by_role("menuitemradio", name=user.org).click()
    await expect(page.get_by_role("button", name="Account")).to_contain_text(user.org)
    await page.get_by_role("link", name="Connections").click()
    await connect(page, "openai", "openai", model.base_url("responses"), model.key)
    await connect(page, "http", "shop", shop.url)
    await build_agent(page)
    await button(page, "Fit to the screen").click()
    await look_over(page, "journey-agent")

    await page.get_by_role("tab", name="Test").click()
    panel = page.get_by_role("region", name="Test the draft")
    await say(page, "My drum arrived broken. It is order A-1001.")
    await expect(button(panel, "Approve")).to_be_visible()
    await expect(page.get_by_role("button", name="Approve")).to_be_enabled()
    await look_over(page, "journey-approval")
    assert shop.paths == []
    await button(panel, "Approve").click()
    await expect(panel).to_contain_text('"Order A-1001')
    halfway.set()
    await expect(panel).to_contain_text("Succeeded")
    assert shop.paths == ["/refunds/A-1001"]

    await button(page, "Publish").click()
    await expect(page.get_by_role("dialog")).to_contain_text(f"/chat/{user.org}/refunds")
    await page.goto(f"/chat/{user.org}/refunds")
    for message, reply in (("Hello", "Hello."), ("What did I say?", "You said hello.")):
        await say(page, message)
        await expect(page.get_by_role("log")).to_contain_text(reply)
    assert [role for role, _ in model.requests[-1].history] == ["user", "assistant", "user"]

    await page.goto("/runs?status=succeeded")
    await page.get_by_role("row").filter(has_text="draft").get_by_role("link").click()
    output = page.get_by_role("group", name="Output", exact=True)
    await expect(output).to_contain_text("is refunded.")
    await expect(node(page, "memory")).to_be_visible()
    await look_over(page, "journey-run")
