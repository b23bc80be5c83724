"""Workflows that are duplicated, or deleted or closed to their editor from another window."""

from playwright.async_api import expect

from tests.support.browser import Browser
from tests.support.documents import searcher, upload
from tests.support.user import ok
from tests.web.canvas import button, from_menu, node, saved_nodes
from tests.web.screens import come_back, look_on_phone, lose_reply

FILE = "format: 1\nname: flow\nnodes:\n  first: {type: manual}\n"


async def test_a_duplicate_has_the_documents_though_a_reply_is_lost(page, author):
    await author.publish(searcher())
    await upload(author, "menu.txt", b"Thieboudienne")
    await page.goto("/workflows")
    await expect(page.get_by_role("link", name="flow", exact=True)).to_be_visible()
    await look_on_phone(page, "workflows")
    await from_menu(page, "Actions for flow", "Duplicate")
    await lose_reply(page, "**/workflows/flow-2?revision=0")
    await lose_reply(page, "**/documents/copy")
    for failure in ("Sabar cannot be reached", "may lack some documents"):
        await button(page, "Create").click()
        await expect(page.get_by_role("dialog")).to_contain_text(failure)
    await button(page, "Create").click()
    await expect(node(page, "search")).to_be_visible()
    copied = ok(await author.api.get("/workflows/flow-2/documents"))["items"]
    assert [each["name"] for each in copied] == ["menu.txt"]


async def test_open_pages_follow_a_deletion_and_a_lowered_role(page, user, member):
    ok(await user.api.put("/workflows/flow", content=FILE))
    await page.goto("/workflows")
    await from_menu(page, "Actions for flow", "Delete")
    # Between two readings of the list, as the page would otherwise close the dialog itself.
    await page.route("**/api/v1/workflows", lambda route: route.abort())
    ok(await user.api.delete("/workflows/flow"))
    ok(await user.api.put("/workflows/flow", content=f"# Another.\n{FILE}"))
    await button(page, "Delete").click()
    await expect(page.get_by_role("dialog")).to_contain_text("Nothing was deleted")
    await page.unroute("**/api/v1/workflows")
    await button(page, "Cancel").click()

    await page.get_by_role("link", name="flow", exact=True).click()
    await expect(page.locator(".save-state")).to_have_text("Saved")
    ok(await user.api.delete("/workflows/flow"))
    await come_back(page)
    await expect(page.locator(".save-state")).to_have_text("Not saved")
    await expect(button(page, "Publish")).to_be_disabled()
    await look_on_phone(page, "editor-deleted")
    await button(page, "Create it again").click()
    assert list(await saved_nodes(page, user)) == ["first"]

    async with Browser(user.url) as browser:
        await browser.join(user, "owner")
    await node(page, "first").press("Enter")
    await page.context.set_offline(True)
    await button(page, "Duplicate").click()
    await expect(page.get_by_text("Sabar cannot be reached").first).to_be_visible()
    ok(await user.api.patch(f"/members/{member}", json={"role": "viewer"}))
    await page.context.set_offline(False)
    await come_back(page)
    await expect(page.get_by_text("Your role no longer lets you edit")).to_be_visible()
    await expect(button(page, "Publish")).to_have_count(0)
    await expect(node(page, "first-2")).to_be_attached()
    await page.get_by_role("main").get_by_role("link", name="Workflows").click()
    await button(page, "Leave").click()
    await button(page, "Actions for flow").click()
    await expect(page.get_by_role("menuitem")).to_have_text(["Runs", "Export as YAML"])
