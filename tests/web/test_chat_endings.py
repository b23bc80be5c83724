"""A turn that fails or is stopped, on the chat page and in the editor's test panel."""

import re

import pytest
from playwright.async_api import expect

from tests.api.test_chat_page import public
from tests.api.test_unfinished_turns import REFUND_30, refunding
from tests.support.chats import Gate
from tests.support.provider import Fail, Say, Wait, in_order
from tests.web.screens import look_over, say, watched

WORDS = {
    "en": ("Stop", "Stopped.", "Already done: refund", "could be done twice", "Try again"),
    "fr": ("Arrêter", "Arrêté.", "Déjà effectué : refund", "fait deux fois", "Réessayez"),
}


@pytest.mark.parametrize("language", WORDS)
async def test_a_visitor_sees_what_was_done_and_what_was_read_after_a_reload_too(
    chromium, author, model, language
):
    stop, stopped, done, twice, try_again = WORDS[language]
    model.script = in_order(REFUND_30, Fail(400), [Say("We open at "), Wait(Gate()), Say("nine")])
    await author.publish(public(refunding(memory=False)))
    async with watched(chromium, author.url, locale=language) as page:
        await page.goto(f"/chat/{author.org}/flow")
        thread, field = page.get_by_role("log"), page.get_by_role("textbox")
        for message, answer in (("Refund me", done), ("Your hours?", "We open at")):
            await field.fill(message)
            await field.press("Enter")
            await expect(thread).to_contain_text(answer)
        await page.get_by_role("button", name=stop).click()
        await expect(thread).to_contain_text(stopped)
        await page.reload()
        for text in (done, twice, "We open at", stopped):
            await expect(thread.get_by_text(text)).to_have_count(1)
        await expect(thread).not_to_contain_text(try_again)
        await look_over(page, f"chat-endings-{language}")


async def test_a_visitor_is_not_left_waiting_for_a_chat_that_was_deleted(chromium, author, model):
    model.script = in_order(REFUND_30)
    await author.publish(public(refunding(memory=False, approval="always")))
    async with watched(chromium, author.url, locale="fr") as page:
        await page.goto(f"/chat/{author.org}/flow")
        await page.get_by_role("textbox").fill("Refund me")
        await page.get_by_role("textbox").press("Enter")
        thread = page.get_by_role("log")
        await expect(thread).to_contain_text("En attente")
        await author.api.delete("/workflows/flow")
        await expect(thread).to_contain_text(re.compile("Ce chat a été fermé|Arrêté"))
        await expect(thread).not_to_contain_text("En attente")


async def test_the_test_panel_shows_what_was_done_and_an_unknown_cost(page, author, model):
    model.script = in_order(REFUND_30, [Say("I have "), Wait(Gate()), Say("refunded")])
    await author.save(refunding(memory=True))
    await page.goto("/workflows/flow")
    await page.get_by_role("tab", name="Test").click()
    panel = page.get_by_role("region", name="Test the draft")
    await say(page, "Refund me")
    await expect(panel).to_contain_text("I have")
    await panel.get_by_role("button", name="Stop").click()
    for text in ("Already done: refund", "cost unknown", "I have"):
        await expect(panel).to_contain_text(text)
    await look_over(page, "trial-stopped")
