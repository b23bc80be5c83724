"""What is typed in a form is stored with the type that it shows, or is plainly not applied."""

from playwright.async_api import expect

from tests.support.user import ok
from tests.web.canvas import button, field, saved_nodes, show
from tests.web.screens import look_on_phone, look_over

LONG = 1234567890123456789


def slips(page):
    return page.locator(".not-applied")


async def test_values_show_their_type_and_keep_their_digits(page, author):
    values = {"id": LONG, "code": "7", "total": "", "phone": ""}
    nodes = {
        "keep": {"type": "set_state", "values": values},
        "call": {"type": "http", "method": "POST", "connection": "shop", "url": "/a"},
        "model": {"type": "chat_model"},
    }
    ok(await author.save(nodes))
    await page.goto("/workflows/flow")
    await show(page, "keep")
    await expect(field(page, "Values 1: Value")).to_have_text(str(LONG))
    typed = {str(LONG + 1): "number", "8": "text", "100": "number", "0612345678": "text"}
    for at, (text, kind) in enumerate(typed.items(), 1):
        await field(page, f"Values {at}: Value").fill(text)
        await expect(field(page, f"Type of Values {at}: Value")).to_have_value(kind)
    values = {"id": LONG + 1, "code": "8", "total": 100, "phone": "0612345678"}
    assert (await saved_nodes(page, author))["keep"]["values"] == values

    await field(page, "Type of Values 2: Value").select_option("number")
    await field(page, "Type of Values 3: Value").select_option("boolean")
    await field(page, "Values 3: Value").select_option("true")
    for kind in ("json", "null", "text"):
        await field(page, "Type of Values 4: Value").select_option(kind)
    await field(page, "Values 1: Value").press("End")
    await page.keyboard.type("0x")
    await expect(slips(page)).to_contain_text("This is no number")
    await look_over(page, "form-values")
    await look_on_phone(page, "form-values")
    await button(page, "Discard this text").click()

    await show(page, "call")
    await field(page, "Body").fill(f'{{"id": {LONG}, "note": "{{input}}"}}')
    await expect(field(page, "Type of Body")).to_have_value("json")
    await show(page, "model")
    await page.get_by_text("More settings").click()
    await field(page, "Max tokens").press_sequentially(str(LONG))
    await show(page, "call")
    await expect(field(page, "Body")).to_contain_text(f'"id": {LONG}')
    saved = await saved_nodes(page, author)
    assert saved["keep"]["values"] == values | {"code": 8, "total": True}
    assert saved["call"]["body"] == {"id": LONG, "note": "{input}"}
    assert saved["model"]["max_tokens"] == LONG


async def test_text_that_is_not_applied_stays_and_blocks_publishing(page, author):
    fields = [{"name": "reply", "type": "str"}, {"name": "mood", "type": "str"}]
    nodes = {
        "start": {"type": "manual", "next": "say"},
        "say": {"type": "transform", "value": "Refund it", "next": "keep"},
        "keep": {"type": "set_state", "values": {"a": 1, "b": 2}},
        "shape": {"type": "output_format", "fields": fields},
    }
    ok(await author.save(nodes))
    await page.goto("/workflows/flow")
    await show(page, "say")
    await button(page, "Edit as YAML").first.click()
    await field(page, "Value").press("End")
    await page.keyboard.type(" on one condition: a manager agreed")
    await expect(slips(page)).to_contain_text("A colon would cut this sentence")
    await show(page, "keep")
    await field(page, "Values 2: Name").fill("a")
    await show(page, "shape")
    await field(page, "Name").nth(1).fill("reply")
    await expect(slips(page)).to_contain_text("This name is taken")
    await button(page, "Publish").click()
    await expect(page.get_by_role("dialog").get_by_role("button", name="Discard")).to_have_count(3)
    await page.keyboard.press("Escape")

    await field(page, "Name").first.fill("answer")
    await expect(slips(page)).to_have_count(0)
    await show(page, "keep")
    await expect(field(page, "Values 2: Name")).to_have_value("a")
    await button(page, "Remove b").click()
    await show(page, "say")
    await expect(field(page, "Value")).to_have_text("Refund it on one condition: a manager agreed")
    await field(page, "Value").fill("Refund it # for now")
    await expect(slips(page)).to_contain_text("“# for now” would be dropped")
    await button(page, "Discard this text").click()
    saved = await saved_nodes(page, author)
    assert (saved["say"]["value"], saved["keep"]["values"]) == ("Refund it", {"a": 1})
    assert [each["name"] for each in saved["shape"]["fields"]] == ["answer", "reply"]
