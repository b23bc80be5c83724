"""Forking a run from its page, and comparing the two."""

import re

from aiohttp import web
from playwright.async_api import expect

from tests.api.test_chat_page import asking
from tests.api.test_forks import ORDER, fork, post
from tests.support.approvals import REFUND, refunds
from tests.support.chats import MODEL, agent
from tests.support.provider import Call, Say
from tests.support.user import ok
from tests.web.screens import look_on_phone, look_over, lose_reply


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
    await look_on_phone(page, "fork-dialog")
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
    await look_on_phone(page, "comparison")
    await page.get_by_label("Only the steps that differ").check()
    await expect(page.locator("summary")).to_have_count(1)


async def test_a_fork_whose_reply_is_lost_starts_once_and_keeps_a_long_id(page, author, shop):
    order = {"id": 1234567890123456789, "to": "ana"}
    await author.publish(
        {
            "start": {"type": "manual", "next": "note"},
            "note": {"type": "set_state", "values": {"order": order}, "next": "send"},
            "send": post("/mail/{state.order.id}/{state.order.to}"),
        }
    )
    source = await author.run()
    await page.goto(f"/runs/{source['id']}")
    await page.get_by_role("button", name="Fork from here").click()
    state = page.get_by_role("textbox", name="State")
    await expect(state).to_contain_text("1234567890123456789")
    await state.fill((await state.inner_text()).replace("ana", "bo"))
    await lose_reply(page, "**/fork")
    await page.get_by_role("button", name="Start the fork").click()
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await page.get_by_role("button", name="Start the fork").click()
    await expect(page.get_by_text("Forked from send")).to_be_visible()
    await expect(page.get_by_role("definition").first).to_have_text("Succeeded")
    assert len(ok(await author.api.get(f"/runs/{source['id']}/forks"))["items"]) == 1
    assert shop.paths == [f"/mail/1234567890123456789/{to}" for to in ("ana", "bo")]


async def test_a_comparison_shows_a_failed_tool_the_state_and_a_setting(page, author, model, shop):
    model.script = lambda seen: Say("Fine") if seen.tool_results else Call("refund", {"amount": 1})
    nodes = refunds(approval="never")
    await author.publish(nodes)
    source = await author.run("Hello")
    ok(await author.save(nodes | {"mini": MODEL | {"temperature": 0.9}}))
    shop.answer = lambda _: web.Response(status=404)
    forked = await fork(author, source, "helper", draft=True, state={"tone": "dry"})
    await page.goto(f"/runs/{source['id']}/compare/{forked['id']}")
    for aspect, text in (("Settings", "0.9"), ("State", "dry"), ("Calls", "404")):
        left, right = (page.get_by_role("group", name=aspect).nth(side) for side in (0, 1))
        await expect(right).to_contain_text(text)
        await expect(left).not_to_contain_text(text)
    await look_on_phone(page, "comparison-settings")


async def test_a_fork_s_question_is_answered_in_the_inbox(page, author):
    await author.publish(asking())
    source = await author.run("Hello", conversation="one")
    forked = await fork(author, source, "ask")
    assert ok(await author.api.get("/approvals"))["items"] == []
    await page.goto("/approvals")
    card = page.get_by_role("region", name="A question")
    await expect(card.get_by_role("link")).to_have_attribute("href", f"/runs/{forked['id']}")
    await expect(card.get_by_role("button", name="Answer")).to_be_disabled()
    await card.get_by_role("button", name="L", exact=True).click()
    await expect(card).to_contain_text(re.compile(r"Answered by .*\sL$"))
    assert (await author.ended(forked["id"]))["status"] == "succeeded"
    assert (await author.get(source["id"]))["status"] == "waiting"
