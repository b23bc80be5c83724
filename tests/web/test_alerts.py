"""The Alerts screen, and `run_failed` in the editor."""

import re

from playwright.async_api import expect

from tests.support.flows import one_step
from tests.support.user import ok
from tests.support.waiting import until
from tests.web.screens import look_on_phone, look_over


async def test_a_rule_is_made_tested_and_its_incident_is_followed(page, author, mailbox):
    await author.publish(one_step(type="fail", code="no_stock"))
    await author.ended((await author.start())["id"])
    await page.goto("/alerts")
    await page.get_by_role("button", name="New rule").click()
    await page.get_by_label("Name", exact=True).fill("ops")
    await page.get_by_label("Connection", exact=True).select_option("mail")
    await page.get_by_label("E-mail addresses").fill("nobody")
    await page.get_by_label("Of at least").fill("1")
    await page.get_by_role("checkbox", name="Spend").check()
    await page.get_by_label("US dollars").fill("12.50")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("Write one e-mail address")
    await page.get_by_label("E-mail addresses").fill("ops@example.com")
    await look_over(page, "alert-rule")
    await look_on_phone(page, "alert-rule")
    await page.get_by_role("button", name="Save").click()

    [letter] = await until(lambda: mailbox.letters)
    assert ok(await author.api.get("/alerts/ops"))["rule"]["spend"]["cost"] == 12.5
    mailbox.answer = lambda: "550 <b>No such mailbox</b>"
    await page.get_by_role("button", name="Send a test of ops").click()
    failing = page.locator(".callout", has_text="do not reach ops@example.com")
    await expect(failing).to_contain_text("550 <b>No such mailbox</b>")
    await page.reload()
    await expect(page.get_by_role("navigation").get_by_title("Alerts")).to_contain_text("2")
    await expect(page.get_by_role("article")).to_contain_text("ops@example.com (mail): sent")
    await look_over(page, "alerts")
    await look_on_phone(page, "alerts")

    runs, incident = re.findall(r"http\S+", letter.get_content())
    await page.goto(incident)
    await page.get_by_role("link", name="Runs of 'flow' are failing").click()
    await expect(page.get_by_role("main")).to_contain_text("no_stock")
    await page.goto(runs.replace(author.org, "another"))
    await expect(page.get_by_role("main")).to_contain_text(
        "This link is to the organisation another"
    )


async def test_the_editor_has_a_sample_failure(page, user):
    nodes = {
        "failed": {"type": "run_failed", "workflows": ["billing"], "next": "say"},
        "say": {"type": "transform", "value": "{input.workflow} hit {input.code}"},
    }
    ok(await user.save(nodes))
    await page.goto("/workflows/flow")
    await page.get_by_text("When a run fails").first.click()
    await page.get_by_label("Once for each cause in").fill("10m")
    await look_over(page, "run-failed")
    await page.get_by_role("tab", name="Test").click()
    await page.get_by_role("button", name="Run", exact=True).click()
    await expect(page.get_by_text("billing hit http_status").first).to_be_visible()
    assert "once_per: 10m" in ok(await user.api.get("/workflows/flow"))["source"]
