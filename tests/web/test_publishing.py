"""What the editor tells an author about a webhook, in its test panel and on publishing."""

import json
import re

from playwright.async_api import expect

from tests.support.user import ok
from tests.web.canvas import button
from tests.web.screens import look_on_phone, look_over

FILE = """\
format: 1
name: flow
nodes:
  hook: {type: webhook, path: /orders/, auth: api_key, next: reply}
  open: {type: webhook, path: ping, auth: none, next: other}
  reply: {type: respond, status: 422, body: {sent: "{input.id}", own: 1234567890123456787}}
  other: {type: message_agent, workflow: nowhere}
"""


async def test_a_test_shows_the_exact_response_and_publishing_says_who_may_call(page, user):
    assert ok(await user.api.put("/workflows/flow", content=FILE))["errors"] == []
    await page.goto("/workflows/flow")
    await page.get_by_role("tab", name="Test").click()
    sample = '{"id": 1234567890123456789}'
    await page.get_by_label("Sample event").fill(sample)
    await button(page, "Run").click()
    response = page.get_by_role("region", name="Response to the caller")
    await expect(response).to_contain_text("HTTP 422")

    await page.reload()
    await page.get_by_role("tab", name="Test").click()
    await expect(page.get_by_label("Sample event")).to_have_value(sample)
    for digits in ("1234567890123456789", "1234567890123456787"):
        await expect(response).to_contain_text(digits)
    await look_on_phone(page, "editor-response")

    await button(page, "Publish").click()
    dialog = page.get_by_role("dialog", name="Version 1 is published")
    for path, needs in (("/orders", "need an API key"), ("/ping", "Anyone who has this address")):
        await expect(dialog.locator(".field", has_text=path)).to_contain_text(needs)
    await expect(dialog.locator(".findings")).to_contain_text("nowhere")
    await look_over(page, "editor-published")
    await look_on_phone(page, "editor-published")
    await button(dialog, "Close").click()
    await button(page, "Version history").click()
    await expect(page.get_by_text("There is no difference")).to_be_visible()
    await look_on_phone(page, "editor-history")


async def test_a_sample_event_takes_files(page, user):
    source = """\
format: 1
name: flow
nodes:
  start: {type: manual, next: read}
  read: {type: extract_text, file: "{event.attachments.0}"}
"""
    assert ok(await user.api.put("/workflows/flow", content=source))["errors"] == []
    await page.goto("/workflows/flow")
    await page.get_by_role("tab", name="Test").click()
    note = {"name": "note.txt", "mimeType": "text/plain", "buffer": b"Three drums"}
    await page.get_by_label("Files").set_input_files(note)
    await button(page, "Run").click()
    await expect(page.get_by_role("log")).to_contain_text("Three drums")
    await look_over(page, "editor-sample-files")


async def test_a_form_shows_its_title_first_and_its_fields_as_the_sample(page, user):
    source = """\
format: 1
name: flow
nodes:
  form:
    type: form_trigger
    path: jobs
    title: Apply
    description: Join us
    fields: [{name: name}, {name: age, type: number}, {name: agrees, type: checkbox}]
"""
    assert ok(await user.api.put("/workflows/flow", content=source))["errors"] == []
    await page.goto("/workflows/flow")
    await page.locator(".react-flow__node").click()
    await expect(page.get_by_role("tabpanel")).to_contain_text(re.compile("Title.*Description"))
    await page.get_by_role("tab", name="Test").click()
    blank = {"name": "", "age": None, "agrees": False}
    await expect(page.get_by_label("Sample event")).to_have_value(json.dumps(blank, indent=2))
