"""The dialogs that say what a deletion affects."""

from playwright.async_api import expect

from tests.support import evaluations
from tests.support.flows import one_step
from tests.support.user import ok
from tests.web.screens import look_over


async def test_each_dialog_names_what_depends_on_it_in_both_languages(page, author):
    await evaluations.put_table(author, [{"text": "a", "expected": "A"}])
    await author.publish(evaluations.echoing(), "scored")
    waits = one_step(type="approval", message="Go?")
    await author.publish(waits | {"start": {"type": "chat_trigger", "next": "step"}}, "billing")
    await author.publish(one_step(type="message_agent", workflow="billing"), "front")
    run = await author.run("Hello", "billing")
    dialog = page.get_by_role("dialog")
    warning = dialog.get_by_role("alert")

    await page.goto("/connections")
    await page.get_by_role("button", name="Delete openai").click()
    await expect(warning).to_have_text("These published workflows use it, and will fail:scored")
    await look_over(page, "delete-connection")
    await page.keyboard.press("Escape")
    await page.get_by_role("button", name="Delete shop").click()
    await expect(dialog.get_by_role("button", name="Delete", exact=True)).to_be_enabled()
    await expect(warning).to_have_count(0)

    await page.goto("/tables")
    await page.get_by_role("button", name="Delete cases").click()
    await expect(warning.get_by_role("link")).to_have_text("scored")

    await page.goto("/workflows")
    await page.get_by_role("button", name="Language").click()
    await page.get_by_role("menuitemradio", name="Français").click()
    await page.get_by_role("button", name="Actions pour billing").click()
    await page.get_by_role("menuitem", name="Supprimer").click()
    await expect(warning.get_by_role("link")).to_have_text("front")
    await expect(warning).to_contain_text("Exécutions non terminées qui seront arrêtées : 1")
    await look_over(page, "delete-workflow")
    await dialog.get_by_role("button", name="Supprimer").click()
    await expect(dialog).to_have_count(0)
    assert (await author.ended(run["id"]))["status"] == "cancelled"
    assert len(ok(await author.api.get("/workflows"))["items"]) == 2
