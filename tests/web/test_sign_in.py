"""The way in, and what the server says about its pages."""

import re

from playwright.async_api import expect

from tests.support.browser import PASSWORD, new_address
from tests.support.flows import one_step
from tests.support.user import ok, refusal
from tests.support.waiting import until
from tests.web.canvas import field, show
from tests.web.screens import come_back, look_on_phone, look_over, lose_reply


async def test_an_invited_person_joins_signs_out_and_in_and_reads_french(visitor, user):
    email = new_address()
    invitation = ok(await user.api.post("/invitations", json={"email": email, "role": "editor"}))
    await visitor.goto(invitation["link"])
    await visitor.get_by_label("New password").fill(PASSWORD)
    await look_over(visitor, "join")
    await visitor.get_by_role("button", name="Continue").click()
    await visitor.get_by_role("button", name="Account").click()
    await visitor.get_by_role("menuitem", name="Sign out").click()

    await visitor.get_by_label("E-mail address").fill(email)
    await visitor.get_by_label("Password").fill("not the password")
    await visitor.keyboard.press("Enter")
    await expect(visitor.get_by_role("alert")).to_be_visible()
    await look_over(visitor, "sign-in")
    await look_on_phone(visitor, "sign-in")
    await visitor.get_by_label("Password").fill(PASSWORD)
    await visitor.keyboard.press("Enter")
    await expect(visitor.get_by_role("link", name="Runs")).to_be_visible()
    assert await visitor.evaluate("document.cookie") == ""

    await visitor.get_by_role("button", name="Language").click()
    await visitor.get_by_role("menuitemradio", name="Français").click()
    await visitor.reload()
    await expect(visitor.get_by_role("link", name="Exécutions")).to_be_visible()
    await look_over(visitor, "shell")


async def test_a_lost_reply_to_a_link_leads_to_the_sign_in(visitor, user):
    invited = {"email": new_address(), "role": "viewer"}
    await visitor.goto(ok(await user.api.post("/invitations", json=invited))["link"])
    await visitor.get_by_label("New password").fill(PASSWORD)
    await lose_reply(visitor, "**/auth/join")
    await visitor.get_by_role("button", name="Continue").click()
    await expect(visitor.get_by_role("alert")).to_contain_text("cannot be reached")
    await visitor.get_by_role("button", name="Continue").click()
    await expect(visitor.get_by_text("already chosen a password")).to_be_visible()


async def test_a_session_that_ends_takes_no_unsaved_work_with_it(page, user):
    await user.save(one_step(type="fail", message="Before"))
    await page.goto("/workflows/flow")
    await show(page, "step")
    await page.context.clear_cookies()
    await field(page, "Message").fill("After")
    await come_back(page)
    dialog = page.get_by_role("dialog", name="You have been signed out")
    await dialog.get_by_label("Password").fill(PASSWORD)
    await page.keyboard.press("Enter")
    await expect(dialog).to_be_hidden()

    async def is_saved():
        return "After" in (await user.api.get("/workflows/flow")).text

    await until(is_saved)

    await page.route("**/assets/*.js", lambda route: route.abort())
    await page.get_by_role("link", name="Tables").click()
    await expect(page.get_by_role("alert")).to_contain_text("This page could not be opened")


async def test_pages_carry_their_policy_and_other_addresses_stay_unknown(user):
    page = await user.anonymous.get("/runs/run_1")
    assert "script-src 'self';" in page.headers["content-security-policy"]
    script = await user.anonymous.get(re.search(r'src="(/assets/.+?)"', page.text)[1])
    assert script.headers["content-type"].startswith("text/javascript")
    for path in ("/api/v1/nothing", "/nothing", "/assets/..%2Findex.html"):
        assert refusal(await user.anonymous.get(path)) == (404, "not_found")
