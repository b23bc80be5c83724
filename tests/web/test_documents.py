"""A workflow's documents, in the panel of its search node."""

from playwright.async_api import expect

from tests.support.documents import searcher, upload
from tests.support.user import ok
from tests.web.canvas import button, show


async def test_an_upload_asks_before_it_replaces_and_a_failed_one_replaces_nothing(page, author):
    async def choose(content):
        file = {"name": "menu.txt", "mimeType": "text/plain", "buffer": content}
        await page.locator(".node-panel [type=file]").set_input_files([file])
        await expect(page.get_by_role("dialog", name="Replace menu.txt?")).to_be_visible()

    async def stored():
        [document] = ok(await author.api.get("/workflows/flow/documents"))["items"]
        return (await author.api.get(f"/files/{document['id']}")).content

    await author.publish(searcher())
    await page.goto("/workflows/flow")
    await show(page, "search")
    await upload(author, "menu.txt", "CafÃ©".encode())
    await choose(b"Mine")
    await button(page, "Cancel").click()
    await expect(page.locator(".document")).to_contain_text("Some accents are garbled")

    await choose(b"")
    await upload(author, "menu.txt", b"Theirs")
    await button(page, "Replace").click()
    await expect(page.get_by_role("dialog")).to_contain_text("Someone replaced it meanwhile")
    await button(page, "Replace").click()
    await expect(page.locator(".document")).to_contain_text("is still searched. It is empty")
    await expect(page.locator(".document")).to_contain_text("Ready")
    assert await stored() == b"Theirs"

    await choose(b"Mine")
    await button(page, "Replace").click()
    await expect(page.locator(".document")).to_have_text("menu.txtReady")
    assert await stored() == b"Mine"
