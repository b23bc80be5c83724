"""A workflow's documents, in the panel of its search node."""

from playwright.async_api import expect

from tests.support.documents import searcher, upload
from tests.web.canvas import show


async def test_notes_and_a_failed_replacement_show_under_the_document(page, author):
    await author.publish(searcher())
    await upload(author, "menu.txt", "CafÃ©".encode())
    await page.goto("/workflows/flow")
    await show(page, "search")
    await expect(page.locator(".document")).to_contain_text("Some accents are garbled")
    broken = {"name": "menu.txt", "mimeType": "text/plain", "buffer": b"\0\1"}
    await page.locator(".node-panel [type=file]").set_input_files([broken])
    await expect(page.locator(".document")).to_contain_text("this earlier one is still searched")
    await expect(page.locator(".document")).to_contain_text("Ready")
