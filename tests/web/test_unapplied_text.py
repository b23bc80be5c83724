"""Text that the editor cannot apply is neither published nor lost, and undoes no other edit."""

from playwright.async_api import expect

from tests.support.user import ok
from tests.web.canvas import button, node, saved_source
from tests.web.screens import come_back, look_on_phone, look_over

FILE = """\
format: 1
name: flow
nodes:
  chat: {type: chat_trigger, next: agent}
  spare: {type: memory}
  mini: {type: chat_model, connection: openai, model: small-1}
  agent:
    type: agent
    uses: {model: mini}
    instructions: Refund orders"""
CONDITION = " on one condition: a manager agreed"


async def with_a_slip(page, author):
    ok(await author.api.put("/workflows/flow", content=FILE))
    await page.goto("/workflows/flow")
    await button(page, "YAML").click()
    yaml = page.get_by_role("textbox", name="The workflow as YAML")
    await yaml.press("Control+End")
    await page.keyboard.type(CONDITION)
    await expect(page.get_by_role("alert")).to_contain_text("at line 10")
    return yaml


async def test_a_slip_blocks_publishing_and_testing_and_leaves_no_cut_off_prompt(page, author):
    yaml = await with_a_slip(page, author)
    await expect(page.locator(".cm-lineNumbers").get_by_text("10", exact=True)).to_be_visible()
    await expect(page.locator(".save-state")).to_have_text("Text not applied")
    await look_on_phone(page, "editor-slip")
    await page.get_by_role("tab", name="Test").click()
    await page.get_by_role("textbox", name="Message", exact=True).fill("Hello")
    await button(page, "Send").click()
    await expect(page.get_by_text("Some text is not in the draft")).to_be_visible()
    await page.get_by_role("textbox", name="Message", exact=True).fill("")
    await page.get_by_role("main").get_by_role("link", name="Workflows").click()
    await button(page.get_by_role("dialog", name="Leave without saving?"), "Cancel").click()
    await expect(yaml).to_contain_text(CONDITION)

    await button(page, "Publish").click()
    dialog = page.get_by_role("dialog", name="Text not applied")
    await expect(dialog).to_contain_text("needs quotes")
    await look_over(page, "editor-unapplied")
    await button(dialog, "Discard").click()
    question = page.get_by_role("dialog", name="Discard your text?")
    await button(question, "Cancel").click()
    await page.keyboard.press("Escape")
    await button(page, "Discard").click()
    await expect(question).to_contain_text(CONDITION)
    await look_on_phone(page, "editor-discard")
    await button(question, "Discard").click()
    assert await saved_source(page, author) == FILE
    assert ok(await author.api.get("/workflows/flow"))["version"] is None
    assert ok(await author.api.get("/runs"))["items"] == []

    await yaml.press("Control+End")
    await page.keyboard.type(" like #42")
    await expect(page.get_by_text("“#42” would be cut off")).to_be_visible()
    await page.get_by_role("button", name="Language").click()
    await page.get_by_role("menuitemradio", name="Français").click()
    await page.get_by_role("textbox", name="Le workflow en YAML").fill(FILE + CONDITION)
    await expect(page.get_by_text("Il y a une erreur à la ligne 10")).to_be_visible()
    await look_on_phone(page, "editor-slip-french")


async def test_mending_a_slip_keeps_what_the_canvas_and_another_window_saved(page, author):
    async def they_save(old, new):
        source = ok(await author.api.get("/workflows/flow"))["source"]
        ok(await author.api.put("/workflows/flow", content=source.replace(old, new)))
        await come_back(page)

    yaml = await with_a_slip(page, author)
    await button(page, "Canvas").click()
    await node(page, "spare").press("Enter")
    await look_on_phone(page, "editor-node-toolbar")
    await node(page, "spare").press("F2")
    await page.get_by_label("Node id").fill("kept")
    async with page.expect_response(lambda reply: "kept" in (reply.request.post_data or "")):
        await page.keyboard.press("Enter")
    await button(page, "YAML").click()
    await they_save("small-1", "small-2")
    await expect(yaml).to_contain_text("small-2")
    await yaml.press("Control+End")
    for _ in ": a manager agreed":
        await page.keyboard.press("Backspace")
    both = FILE.replace("spare", "kept").replace("small-1", "small-2")
    assert await saved_source(page, author) == f"{both} on one condition"

    await yaml.blur()
    await yaml.press_sequentially("s:")
    await they_save("Refund", "Cancel")
    await expect(page.get_by_role("alert")).to_contain_text("on the same lines")
    await page.keyboard.press("Backspace")
    await expect(page.locator(".save-state")).to_have_text("Text not applied")
    await button(page, "Apply my text").click()
    assert await saved_source(page, author) == f"{both} on one conditions"
