"""A connection that is down says so, as do the runs that wait for it."""

from aiohttp import web
from playwright.async_api import expect

from tests.support.flows import one_step
from tests.support.tools import order
from tests.web.canvas import button
from tests.web.screens import look_on_phone, look_over


async def test_an_outage_is_shown_and_a_test_ends_it(page, author, shop):
    shop.answer = lambda _: web.Response(status=503, headers={"Retry-After": "600"})
    await author.publish(one_step(type="http", connection="shop", url="/orders/1"))
    for _ in range(2):
        run = await author.at_rest((await author.start())["id"])

    await page.goto(f"/runs/{run['id']}")
    awaited = page.get_by_role("region", name="Waiting for the connection “shop”")
    await expect(awaited.get_by_role("status")).to_have_text("Down")
    await look_over(page, "run-outage")
    await awaited.get_by_role("link", name="2 runs wait").click()
    await page.get_by_role("link", name="for the connection “shop”").first.click()
    card = page.get_by_role("region", name="shop")
    await expect(card).to_contain_text("Last error: The service answered HTTP 503")
    await look_over(page, "connection-outage")

    await page.get_by_role("button", name="Language").click()
    await page.get_by_role("menuitemradio", name="Français").click()
    await expect(card).to_contain_text("Le service a répondu HTTP 503")
    await look_on_phone(page, "connection-outage")
    shop.answer = order
    await button(card, "Tester").click()
    await expect(card).to_contain_text("a répondu HTTP 200")
    assert (await author.ended(run["id"]))["status"] == "succeeded"
