"""Pausing from the list, and what the editor, a run's page and the chat then say."""

from playwright.async_api import expect

from tests.api.test_chat_page import public
from tests.support.chats import chat
from tests.support.provider import Say
from tests.web.screens import look_on_phone, look_over, say


async def test_a_pause_is_explained_wherever_it_is_met_and_ended_from_the_editor(
    page, visitor, author, model
):
    model.script = lambda seen: Say(seen.instructions)
    await author.publish(public(chat(instructions="Wrong answer")))
    await page.goto("/workflows")
    await page.get_by_role("row").get_by_role("button", name="flow").click()
    await page.get_by_role("menuitem", name="Pause").click()
    await page.get_by_label("Reason").fill("Wrong <b>prices</b>")
    await look_over(page, "pause-dialog")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("cell", name="Paused")).to_be_visible()

    await visitor.goto(f"/chat/{author.org}/flow")
    await say(visitor, "Hello")
    await expect(visitor.get_by_role("log")).to_contain_text("This assistant is paused")
    [run] = await author.runs()
    await page.goto(f"/runs/{run['id']}")
    await expect(page.get_by_text("its workflow is paused")).to_contain_text("Wrong <b>prices</b>")

    await author.publish(public(chat(instructions="Right answer")))
    await page.get_by_role("link", name="Open the workflow").click()
    await expect(page.get_by_text("Tests of the draft still run")).to_contain_text("1 queued")
    await look_on_phone(page, "paused-editor")
    await page.get_by_role("button", name="Resume").click()
    await page.get_by_role("dialog").get_by_role("button", name="Resume").click()
    await expect(page.get_by_role("button", name="Pause")).to_be_visible()
    await expect(visitor.get_by_role("log")).to_contain_text("Right answer")
    await expect(visitor.get_by_role("log")).not_to_contain_text("paused")
