"""The chat page, and the editor's test panel."""

import struct
import zlib

from playwright.async_api import expect

from tests.api.test_chat_page import asking, public
from tests.support.approvals import REFUND, refunds
from tests.support.browser import PASSWORD
from tests.support.chats import Gate, chat
from tests.support.provider import Call, Draw, Fail, Say, Search, Wait, in_order
from tests.web.screens import look_on_phone, look_over, say, watched

MARKUP = """## Our drums

| Drum | Price |
|---|---|
| **Sabar** | 120 € |

- See [the shop](https://shop.example/drums), and not [this](javascript:alert(1))
- ![A photo](https://outside.example/pixel.png?secret=1)

<img src="https://outside.example/raw.png" onerror="alert(1)"><script>alert(2)</script>
"""


def picture():
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    rows = b"".join(b"\0" + bytes([200, 90 + row, 60]) * 160 for row in range(90))
    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 160, 90, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


async def test_a_visitor_reads_markup_as_text_reloads_mid_answer_and_stops(visitor, author, model):
    tools = {"web": {"type": "web_search"}, "draw": {"type": "image_generation"}}
    nodes = chat(uses={"model": "mini", "tools": list(tools)}) | tools
    await author.publish(public(nodes, title="Drum shop"))
    halfway, never = Gate(), Gate()
    sources = {"https://example.org/sabar": "The sabar"}
    model.script = in_order(
        [Say("One moment, "), Wait(halfway), Say("here it is.")],
        [Search("drums", sources), Draw(picture()), Say(MARKUP)],
        [Say("A long story"), Wait(never), Say(" ends")],
        Fail(400, message="An inner detail"),
    )
    loaded, thread = [], visitor.get_by_role("log")
    visitor.on("request", lambda request: loaded.append(request.url))
    await visitor.goto(f"/chat/{author.org}/flow")
    await expect(visitor.get_by_role("heading", name="Drum shop")).to_be_visible()
    await look_over(visitor, "chat-empty")
    note = {"name": "note.txt", "mimeType": "text/plain", "buffer": b"Goat skin"}
    await visitor.locator("input[type=file]").set_input_files(note)
    await say(visitor, "Hello")
    await expect(thread).to_contain_text("One moment,")
    await visitor.reload()
    await expect(thread).to_contain_text("One moment,")
    halfway.set()
    await expect(thread.get_by_text("One moment, here it is.", exact=True)).to_be_visible()
    async with visitor.expect_download() as saved:
        await thread.get_by_role("link", name="note.txt").click()
    assert (await (await saved.value).path()).read_bytes() == b"Goat skin"

    await say(visitor, "<b>Which</b> drums?")
    await expect(thread.get_by_role("link", name="The sabar")).to_be_visible()
    await expect(thread.get_by_role("cell", name="Sabar")).to_be_visible()
    for text in ("<b>Which</b>", "<script>alert(2)</script>", '<img src="https://outside'):
        await expect(thread).to_contain_text(text)
    await expect(thread.get_by_role("link", name="A photo")).to_be_visible()
    await expect(thread.get_by_role("link", name="this")).to_have_count(0)
    await expect(thread.locator("img")).to_have_js_property("naturalWidth", 160)
    await look_over(visitor, "chat")
    await look_on_phone(visitor, "chat")

    await visitor.get_by_role("button", name="New conversation").click()
    await say(visitor, "Tell a story")
    await expect(thread).to_contain_text("A long story")
    await visitor.get_by_role("button", name="Stop").click()
    await expect(thread).to_contain_text("Stopped.")
    await say(visitor, "Another")
    await expect(thread).to_contain_text("could not be answered")
    await expect(thread).not_to_contain_text("inner detail")
    await visitor.get_by_role("link", name="Hello").click()
    await expect(thread).to_contain_text("here it is.")

    assert await visitor.evaluate("document.cookie") == ""
    scripts = {url for url in loaded if url.endswith(".js")}
    code = "".join([(await author.anonymous.get(url)).text for url in scripts])
    assert "Write a message" in code
    assert [sign for sign in ("react-flow", "cm-editor", "Test the draft") if sign in code] == []


async def test_on_a_phone_a_member_signs_in_answers_and_approves(chromium, author, member, model):
    nodes = asking(next="helper") | chat(uses={"model": "mini", "tools": ["refund"]})
    nodes |= {"chat": {"type": "chat_trigger", "next": "ask"}, "refund": REFUND}
    await author.publish(nodes)
    model.script = in_order(Call("refund", {"amount": 30}), Say("Refunded. " + "x" * 200))
    phone = {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True}
    async with watched(chromium, author.url, **phone) as page:
        await page.goto(f"/chat/{author.org}/flow")
        await page.get_by_role("button", name="Sign in as a member").tap()
        await page.get_by_label("E-mail address").fill(member)
        await page.get_by_label("Password").fill(PASSWORD)
        await page.keyboard.press("Enter")
        await say(page, "My drum is too small")
        await expect(page.get_by_text("Which size?")).to_have_count(1)
        await expect(page.get_by_role("button", name="L", exact=True)).to_be_visible()
        await look_over(page, "chat-phone-question")
        await page.get_by_role("button", name="L", exact=True).tap()
        await expect(page.get_by_role("region", name="Run refund?")).to_contain_text('"amount": 30')
        await look_over(page, "chat-phone-approval")
        await page.get_by_role("button", name="Approve").tap()
        await expect(page.get_by_text("Refunded.")).to_be_in_viewport()
        await expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
        widths = "[document.body, document.querySelector('[role=log]')].map((e) => e.scrollWidth)"
        assert await page.evaluate(widths) == [375, 375]
        await page.get_by_role("button", name="Conversations").tap()
        await expect(page.get_by_role("link", name="My drum is too small")).to_be_visible()
        await look_over(page, "chat-phone-list")


async def test_the_test_panel_runs_the_draft_from_a_message_or_an_event(page, author, model):
    schema = {"type": "object", "properties": {"id": {"type": "integer"}}}
    by_hand = {"type": "manual", "input_schema": schema, "next": "echo"}
    echo = {"type": "transform", "value": "Order {event.body.id}"}
    await author.save(refunds("chat_trigger") | {"hand": by_hand, "echo": echo})
    halfway = Gate()
    reply = [Say("Refunded "), Wait(halfway), Say("**30** euros.")]
    model.script = in_order(Call("refund", {"amount": 30}), reply)
    await page.goto("/workflows/flow")
    await page.get_by_role("tab", name="Test").click()
    panel = page.get_by_role("region", name="Test the draft")
    await say(page, "Refund me")
    await expect(panel.get_by_role("button", name="Approve")).to_be_visible()
    await look_over(page, "trial-approval")
    await panel.get_by_role("button", name="Approve").click()
    await expect(panel.get_by_role("group", name="Result")).to_be_visible()
    await expect(panel.get_by_text("Refunded", exact=True)).to_be_visible()
    halfway.set()
    await expect(panel).to_contain_text("Succeeded")
    await expect(panel.get_by_text("Refunded 30 euros.")).to_have_count(1)
    [run] = await author.runs()
    assert run["version"] is None
    await expect(panel.get_by_role("link")).to_have_attribute("href", f"/runs/{run['id']}")
    await look_over(page, "trial")

    await panel.get_by_role("button", name="Start afresh").click()
    await panel.get_by_label("Trigger").select_option("hand")
    sample, start = panel.get_by_label("Sample event"), panel.get_by_role("button", name="Run")
    await expect(sample).to_have_value('{\n  "id": 0\n}')
    await sample.fill('{"id": 9007199254740993}')
    await start.click()
    await expect(panel).to_contain_text("Order 9007199254740993")
    await sample.fill("{}")
    await start.click()
    await expect(panel.get_by_text("missing_value")).to_have_count(1)
    await look_over(page, "trial-event")
