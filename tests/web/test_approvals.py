"""Deciding requests: in the inbox, on a run's page and on a notice's page."""

from playwright.async_api import expect

from tests.support.approvals import (
    REFUND,
    decide,
    pending,
    refund_then_report,
    refunds,
    run_with_email_notice,
)
from tests.support.provider import Call, Say
from tests.support.user import ok
from tests.web.screens import come_back, look_on_phone, look_over

LONG_ID = 1234567890123456789
# Clicks as a pointer would, in the first frame that shows the button where it has moved to.
CLICK_AS_IT_MOVES = """(button) => new Promise((done) => {
  button.closest("section").style.marginTop = "200px";
  requestAnimationFrame(() => {
    button.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 1 }));
    done();
  });
})"""


def approve_in(card):
    return card.get_by_role("button", name="Approve")


async def test_no_card_takes_the_place_of_one_that_is_decided(page, author, model, shop):
    model.script = refund_then_report
    await author.publish(refunds())
    runs = [await author.run("Refund me") for _ in range(3)]
    await page.goto("/approvals")
    cards = page.get_by_role("region", name="Run refund?")
    mine, colleagues, last = (cards.nth(at) for at in range(3))
    await expect(approve_in(last)).to_be_enabled()
    place = await approve_in(last).bounding_box()

    await approve_in(mine).dblclick()
    await expect(mine).to_contain_text("Approved by")
    asked = await pending(author, runs[1]["id"])
    ok(await decide(author, asked, arguments={"amount": 7}))
    newest = await author.run("Refund me")
    await come_back(page)
    await expect(colleagues.get_by_role("group", name="Approved instead")).to_contain_text("7")
    await expect(colleagues.get_by_role("group", name="Original")).to_contain_text("30")
    added = cards.nth(3).get_by_role("link")
    await expect(added).to_have_attribute("href", f"/runs/{newest['id']}")
    await expect(page.get_by_role("link", name="Approvals")).to_contain_text("2")
    assert await approve_in(last).bounding_box() == place
    await look_over(page, "approvals-decided")
    await look_on_phone(page, "approvals-decided")

    await expect(approve_in(last)).to_be_enabled()
    await approve_in(last).evaluate(CLICK_AS_IT_MOVES)
    await last.get_by_role("button", name="Reject").click()
    await expect(last).to_contain_text("Rejected by")
    for run in runs:
        await author.ended(run["id"])
    assert sorted(shop.paths) == ["/refunds/30", "/refunds/7"]


async def test_an_open_inbox_follows_its_badge_and_an_expiry(page, author, model):
    model.script = refund_then_report
    await author.publish(refunds(expires="1h"))
    await page.clock.install()
    await page.goto("/approvals")
    await expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    await author.run("Refund me")
    await page.clock.fast_forward("00:20")
    card = page.get_by_role("region", name="Run refund?")
    await expect(page.get_by_role("link", name="Approvals")).to_contain_text("1")
    await expect(approve_in(card)).to_be_visible()
    await expect(page.get_by_text("Nothing waits for you")).to_be_hidden()
    await card.get_by_label("Comment").fill("Only half")
    await page.clock.fast_forward("01:00:00")
    await expect(card).to_contain_text("Expired")
    await expect(card).to_contain_text("You had typed: Only half")
    await expect(card.get_by_role("button")).to_have_count(0)


async def test_an_edit_is_never_nothing_and_keeps_a_long_id(page, author, model, shop, mailbox):
    asks = Call("refund", {"order": LONG_ID, "amount": 30})
    model.script = lambda seen: Say("Done") if seen.tool_results else asks
    block = REFUND["block"] | {"url": "/refunds/{args.order}/{args.amount}"}
    parameters = {"properties": {"order": {"type": "integer"}, "amount": {"type": "number"}}}
    by_mail, _, link = await run_with_email_notice(
        author, mailbox, parameters=parameters, block=block
    )

    async def edit_and_approve(run, amount):
        field = page.get_by_role("textbox", name="Arguments")
        shown = await field.input_value()
        assert str(LONG_ID) in shown
        for nothing in ("", "null"):
            await field.fill(nothing)
            await approve_in(page).click()
            await expect(page.get_by_role("alert")).to_contain_text("The arguments are empty")
        await field.fill(shown.replace("30", amount))
        await look_on_phone(page, f"approval-edit-{amount}")
        await approve_in(page).click()
        await expect(page.get_by_text("Approved by")).to_be_visible()
        for each in ("30", amount):
            kept = page.locator("pre", has_text=f'"amount": {each}').first
            await expect(kept).to_contain_text(str(LONG_ID))
        await author.ended(run["id"])

    await page.goto(link)
    await edit_and_approve(by_mail, "11")
    for amount, address in (("12", "/approvals"), ("13", "/runs/{id}")):
        run = await author.run("Refund me")
        await page.goto(address.format(**run))
        await page.get_by_role("button", name="Edit the arguments").click()
        await edit_and_approve(run, amount)
    assert shop.paths == [f"/refunds/{LONG_ID}/{amount}" for amount in (11, 12, 13)]
