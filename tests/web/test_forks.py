"""Forking a run from its page, and comparing the two."""

from playwright.async_api import expect

from tests.api.test_forks import ORDER, post
from tests.support.approvals import REFUND
from tests.support.chats import agent
from tests.support.provider import Say
from tests.support.user import ok
from tests.web.screens import look_over


async def test_a_run_is_forked_with_another_state_and_compared(page, author, model, shop):
    model.script = lambda _: Say("Fine")
    nodes = ORDER | {"send": post("/mail/{state.to}", next="close"), "refund": REFUND}
    nodes["close"] = agent(uses={"model": "mini", "tools": "refund"})
    await author.publish(nodes)
    source = await author.run("Hello")
    ok(await author.save(nodes | {"helper": post("/", next="note")}))

    await page.goto(f"/runs/{source['id']}")
    steps, dialog = page.get_by_role("region", name="Steps"), page.get_by_role("dialog")
    await steps.get_by_role("button", name="send").click()
    await page.get_by_role("button", name="Fork from here").click()
    start = dialog.get_by_role("button", name="Start the fork")
    await dialog.get_by_label("current draft").check()
    await expect(dialog.get_by_role("alert")).to_contain_text("'helper' was of the type agent")
    await expect(start).to_be_disabled()
    await dialog.get_by_label("current draft").uncheck()
    writes = dialog.get_by_role("region", name="Writes that could run again")
    await expect(writes).to_contain_text("Asks for approval")
    await writes.get_by_text("Made once before").click()
    await expect(writes.get_by_role("group", name="Input")).to_contain_text("/mail/ana")
    await dialog.get_by_role("textbox", name="State").fill('{"to": ')
    await expect(start).to_be_disabled()
    await dialog.get_by_role("textbox", name="State").fill('{"to": "bo"}')
    await look_over(page, "fork-dialog")
    await start.click()

    await expect(page.get_by_text("Forked from send")).to_be_visible()
    await expect(page.get_by_role("definition").first).to_have_text("Succeeded")
    await expect(steps.get_by_text("Reused")).to_have_count(3)
    assert shop.paths == ["/mail/ana", "/mail/bo"]
    await look_over(page, "fork")
    await page.get_by_role("link", name="Source run").click()
    await page.get_by_role("region", name="Forks").get_by_role("link", name="Compare").click()
    await expect(page.get_by_role("insertion").first).to_have_text("bo")
    await look_over(page, "comparison")
    await page.get_by_label("Only the steps that differ").check()
    await expect(page.locator("summary")).to_have_count(1)
