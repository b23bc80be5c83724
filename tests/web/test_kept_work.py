"""The editor keeps a file's comments, and the settings of a choice that was left."""

from playwright.async_api import expect

from tests.support.user import ok
from tests.web.canvas import button, field, node, saved_nodes, saved_source, show

FILE = """\
format: 1
name: flow
nodes:
    start: { type: manual, next: sort }
    sort:
        type: classify
        categories:
            # Most tickets.
            billing: Invoices   # And refunds.
            spam: Noise
        uses: {model: mini}
        next:
            billing: agent # Quickly.
    agent:
        type: agent
        uses:
            model: mini
            output: shape
            memory: recent
            tools:
            # Reads only.
            - find # By id.

    # ---- Resources ----
    spare: {type: memory}
    recent: {type: memory, window: 7, key: all}
    mini: {type: chat_model, connection: openai, model: small-1}
    find:
        type: tool
        description: Finds an order.
        effect: read
        approval: {when: "1 == 2"}
        block: {type: http, connection: shop, url: /orders}
    shape:
        type: output_format
        fields:
            # For the customer.
            - {name: reply, type: str} # Short.
"""


async def opened(page, author):
    ok(await author.api.put("/workflows/flow", content=FILE))
    ok(await author.api.post("/workflows/flow/publish"))
    await page.goto("/workflows/flow")


async def test_comments_outlast_edits_and_reach_a_version(page, author):
    await opened(page, author)
    commented = f"# About it.\n{FILE}"
    ok(await author.api.put("/workflows/flow", content=commented))
    await page.reload()
    await expect(page.get_by_text("Unpublished changes")).to_be_visible()
    await button(page, "Publish").click()
    await expect(page.get_by_text("Unpublished changes")).to_be_hidden()
    assert ok(await author.api.get("/workflows/flow/versions/2"))["source"] == commented
    await page.keyboard.press("Escape")

    await show(page, "sort")
    await field(page, "Categories 1: Name").fill("money")
    await page.keyboard.press("Enter")
    await show(page, "shape")
    await field(page, "Name").fill("")
    await page.keyboard.type("answer")
    await button(page, "Add a field").click()
    await page.keyboard.type("mood")
    await show(page, "find")
    await node(page, "find").press("F2")
    await page.get_by_role("dialog").get_by_role("textbox").fill("look")
    await page.keyboard.press("Enter")
    await expect(node(page, "look")).to_be_attached()
    expected = commented.replace("billing", "money").replace("reply", "answer")
    expected = expected.replace("find", "look") + "            - {name: mood, type: str}\n"
    assert await saved_source(page, author) == expected

    await show(page, "spare")
    await node(page, "spare").press("Delete")
    await expect(node(page, "spare")).to_have_count(0)
    assert "\n\n    # ---- Resources ----\n    recent:" in await saved_source(page, author)


async def test_a_choice_that_is_taken_back_has_its_settings(page, author):
    await opened(page, author)
    before = await saved_nodes(page, author)
    await show(page, "find")
    await field(page, "Action").select_option("code")
    await field(page, "Action").select_option("http")
    await field(page, "Approval").select_option("-1")
    await field(page, "Approval").select_option(label="When…")
    await show(page, "agent")
    await page.get_by_role("switch", name="Memory").uncheck()
    await page.get_by_role("switch", name="Memory").check()
    await field(page, "Output format").select_option("text")
    assert "output" not in (await saved_nodes(page, author))["agent"]["uses"]
    ok(await author.api.post("/workflows/flow/publish"))

    await page.reload()
    await show(page, "agent")
    await field(page, "Output format").select_option("json")
    await expect(field(page.get_by_role("dialog"), "Name")).to_have_value("reply")
    after = await saved_nodes(page, author)
    for each in after.values():
        del each["position"]
    assert after == before
