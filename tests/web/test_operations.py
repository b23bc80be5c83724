"""The pages of those who run the platform: runs, approvals, connections and settings."""

from aiohttp import web
from playwright.async_api import expect

from tests.support.approvals import refund_then_report, refunds
from tests.support.flows import one_step
from tests.support.user import ok
from tests.web.screens import look_over

MARKUP = '<img src="http://images.invalid/x.png" onerror="throw 1"><b>bold</b>'


async def test_a_request_is_approved_in_the_inbox_and_its_run_inspected(page, author, model, shop):
    model.script, shop.answer = refund_then_report, lambda _: web.Response(text=MARKUP)
    await author.publish(refunds())
    run = await author.run("Refund me")

    await page.goto("/approvals")
    await page.get_by_role("button", name="Edit the arguments").click()
    await page.get_by_label("Arguments").fill('{"amount": -1}')
    await page.get_by_role("button", name="Approve").click()
    await expect(page.get_by_role("alert")).to_contain_text("do not fit")
    await look_over(page, "approvals")
    await page.get_by_label("Arguments").fill('{"amount": 12}')
    await page.get_by_role("button", name="Approve").click()
    await expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    await author.ended(run["id"])
    assert shop.paths == ["/refunds/12"]

    await page.get_by_role("link", name="Runs").click()
    await page.get_by_label("Status").select_option("failed")
    await expect(page.get_by_text("No run here yet")).to_be_visible()
    await page.get_by_label("Status").select_option("succeeded")
    await expect(page.get_by_role("row")).to_have_count(2)
    await look_over(page, "runs")
    await page.get_by_role("row").get_by_role("link").click()
    output = page.get_by_role("group", name="Output", exact=True)
    await expect(output).to_contain_text(MARKUP)
    await page.locator("summary", has_text="Tool").click()
    await expect(page.get_by_role("group", name="Input").last).to_contain_text('"amount": 12')
    await expect(page.get_by_role("region", name="Graph")).to_contain_text("refund")
    await look_over(page, "run")

    await page.get_by_role("link", name="Overview").click()
    await expect(page.get_by_role("definition").first).to_have_text("1")
    await look_over(page, "overview")


async def test_a_failed_run_is_retried_and_a_waiting_one_cancelled(page, author, shop):
    shop.answer = lambda _: {} if shop.received[1:] else web.Response(status=404)
    nodes = one_step(type="http", connection="shop", url="/", next="nap")
    await author.publish(nodes | {"nap": {"type": "wait", "duration": "1h"}})
    await page.goto(f"/runs/{(await author.run())['id']}")
    await page.get_by_role("button", name="Retry from the failed step").click()
    await expect(page.get_by_role("definition").first).to_have_text("Waiting")
    await page.get_by_role("button", name="Cancel the run").click()
    await expect(page.get_by_role("definition").first).to_have_text("Cancelled")
    [span] = [each for each in ok(await author.api.get("/statistics"))["items"] if each["runs"]]
    assert (span["runs"], span["failed"], span["median_seconds"] > 0) == (1, 0, True)


async def test_an_administrator_adds_allows_tests_and_prices_a_connection(
    page, user, member, model
):
    [me] = ok(await user.api.get("/members"))["items"]
    ok(await user.admin.patch(f"/users/{me['id']}", json={"platform_admin": True}))
    await page.goto("/connections")
    await page.get_by_role("button", name="New connection").click()
    await page.get_by_label("Address", exact=True).fill(model.base_url("responses"))
    await page.get_by_label("Secret").fill(model.key)
    await look_over(page, "new-connection")
    await page.get_by_role("button", name="Save").click()
    await page.get_by_role("button", name="Test").click()
    await expect(page.get_by_role("alert")).to_contain_text("egress policy")

    await page.get_by_role("button", name="Edit openai").click()
    await page.get_by_label("Private address").check()
    await page.get_by_label("Unencrypted traffic").check()
    await page.get_by_role("button", name="Save").click()
    await page.get_by_role("button", name="Test").click()
    await expect(page.get_by_text("The secret was accepted")).to_be_visible()
    await look_over(page, "connections")
    await page.get_by_role("button", name="Models").click()
    await page.get_by_role("button", name="Price of small-1").click()
    await page.get_by_label("Input").fill("0.5")
    await page.get_by_label("Output").fill("2")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_text("$0.50 / $2.00")).to_be_visible()
    await page.get_by_role("button", name="Price of small-1").click()
    await page.get_by_label("A minute of speech").fill("0.006")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("cell", name="$0.006")).to_contain_text("a minute")
    await look_over(page, "models")
    assert model.key not in await page.content()


async def test_an_owner_invites_makes_a_key_sets_a_budget_and_reads_the_audit_log(page, user):
    async def add(title, **fields):
        await page.get_by_role("button", name=title).click()
        for label, text in fields.items():
            await page.get_by_role("dialog").get_by_label(label).fill(text)
        await page.get_by_role("dialog").get_by_role("button", name=title).click()

    await page.goto("/settings")
    await add("Invite", **{"E-mail address": "new@example.com"})
    assert "/join#" in await page.get_by_label("Send them this link").input_value()
    await page.keyboard.press("Escape")
    await expect(page.get_by_role("cell", name="new@example.com", exact=True)).to_be_visible()
    await look_over(page, "members")

    await page.get_by_role("link", name="API keys").click()
    await page.get_by_role("dialog").get_by_role("button", name="Leave").click()
    await add("New key", Name="deploy")
    key = {"Authorization": f"Bearer {await page.get_by_label('Copy the key').input_value()}"}
    ok(await user.api.get("/runs", headers=key))
    await page.keyboard.press("Escape")
    await look_over(page, "keys")
    await page.get_by_role("button", name="Delete deploy").click()
    await page.get_by_role("button", name="Delete", exact=True).click()
    await expect(page.get_by_role("dialog")).to_have_count(0)
    assert (await user.api.get("/runs", headers=key)).status_code == 401

    await page.get_by_role("link", name="Budgets").click()
    await page.get_by_role("dialog").get_by_role("button", name="Leave").click()
    await add("Set a budget", Tokens="5000")
    await expect(page.get_by_text("0 / 5,000")).to_be_visible()
    await look_over(page, "budgets")

    await page.get_by_role("link", name="Audit log").click()
    await expect(page.get_by_text("Key revoked")).to_be_visible()
    await look_over(page, "audit")
    await page.get_by_role("link", name="Your account").click()
    await expect(page.get_by_label("Current password")).to_be_visible()
    await look_over(page, "account")
