"""Single sign-on in Chromium, from setting it up to a removed group."""

import re

from playwright.async_api import expect

from tests.support.browser import PASSWORD, Browser
from tests.support.flows import one_step
from tests.support.mail import ACCOUNT, Mailbox
from tests.support.user import ok
from tests.support.waiting import until
from tests.web.canvas import field, show
from tests.web.screens import come_back, launched, look_on_phone, look_over, watched

expect.set_options(timeout=30_000)

BUTTON = "Continue with Acme ID"


async def press(place, name):
    await place.get_by_role("button", name=name, exact=True).click()


async def log_in(page, person):
    """Go through the provider's own pages."""
    await page.locator("[name=login]").fill(person.login)
    await page.locator("[name=password]").fill("any")
    await press(page, "Sign-in")
    await press(page, "Continue")


async def walk_through(company):
    user, provider = company.user, company.app.server
    async with Browser(user.url) as browser:
        email = (await browser.join(user, "owner"))["user"]["email"]
    ok(await user.admin.patch(f"/users/{email}", json={"platform_admin": True}))
    chief, awa = await company.hire("leads", email=email), await company.hire(name="Awa Diop")
    await user.publish(one_step(type="fail", message="Before"))

    async with launched() as chromium, Mailbox() as box:
        await user.connect("mail", "smtp", base_url=box.url, secret="password", **ACCOUNT)
        async with watched(chromium, user.url, [provider]) as page:
            await set_up(page, company, chief)
            await turn_passwords_off(page, user.org)
            link = await invite(page, awa, box)
        async with watched(chromium, user.url, [provider]) as page:
            await page.goto(link)
            await expect(page.get_by_label("Password")).to_have_count(0)
            await press(page, BUTTON)
            await log_in(page, awa)
            await expect(page.get_by_role("link", name="flow", exact=True)).to_be_visible()
        async with watched(chromium, user.url, [provider]) as page:
            await work_through_a_lapse(page, company)


async def set_up(page, company, chief):
    dialog = page.get_by_role("dialog")
    await page.goto("/settings/sso")
    await page.get_by_label("E-mail address").fill(chief.email)
    await page.get_by_label("Password").fill(PASSWORD)
    await press(page, "Sign in")
    await press(page, "Set up single sign-on")
    await dialog.get_by_label("Issuer").fill(company.app.server)
    await dialog.get_by_label("Client ID").fill(company.app.id)
    await dialog.get_by_label("Client secret").fill(company.app.secret)
    await dialog.get_by_label("Name on the button").fill("Acme ID")
    await dialog.get_by_label("Allow a private address").check()
    await dialog.get_by_label("Allow plain HTTP").check()
    await press(dialog, "Save")
    await press(page, "Map a group")
    await dialog.get_by_label("Group", exact=True).fill("leads")
    await dialog.get_by_label("Organisation").select_option(company.user.org)
    await dialog.get_by_label("Role").select_option("owner")
    await press(dialog, "Save")

    async with page.context.expect_page() as opened:
        await press(page, "Try a sign-in")
    await log_in(popup := await opened.value, chief)
    await expect(popup.get_by_role("heading", name="The provider answered")).to_be_visible()
    await come_back(page)
    await expect(page.get_by_text(f"Owner ({company.user.org})")).to_be_visible()
    await expect(page.get_by_role("button", name="Turn passwords off")).to_be_disabled()
    await press(page, "Turn on")
    await expect(page.get_by_role("button", name="Turn off", exact=True)).to_be_visible()


async def turn_passwords_off(page, org):
    await page.get_by_role("link", name="Your account").click()
    await page.get_by_label("Your password here").fill(PASSWORD)
    await press(page, "Link to single sign-on")
    await expect(page.get_by_text("This account is linked")).to_be_visible()
    await page.get_by_role("link", name="Single sign-on").click()
    await press(page, "Turn passwords off")
    await press(page.get_by_role("dialog"), "Turn passwords off")
    await expect(page.get_by_text("Passwords are off")).to_be_visible()
    await look_over(page, "sso")
    await look_on_phone(page, "sso")
    await page.evaluate("org => sessionStorage.setItem('sabar.organisation', org)", org)


async def invite(page, person, box):
    await page.goto("/settings/members")
    await expect(page.get_by_text("Owner by hand, Owner by groups")).to_be_visible()
    await look_on_phone(page, "sso-members")
    await press(page, "Invite")
    await page.get_by_label("E-mail address").fill(person.email)
    await expect(page.get_by_label("Mail it through")).to_have_value("mail")
    await press(page.get_by_role("dialog"), "Invite")
    await expect(page.get_by_text("The mail server took the invitation")).to_be_visible()
    return re.search(r"http\S+", box.letters[0].get_content())[0]


async def work_through_a_lapse(page, company):
    user, bo = company.user, await company.hire("leads")
    await page.goto("/settings/members?from=link#top")
    await expect(page.get_by_role("button", name=BUTTON)).to_be_visible()
    await expect(page.get_by_label("Password")).to_have_count(0)
    await look_over(page, "sso-sign-in")
    await press(page, BUTTON)
    await log_in(page, bo)
    await expect(page).to_have_url("/settings/members?from=link#top")
    await expect(page.get_by_text("By groups", exact=True)).to_be_visible()

    await page.goto("/workflows/flow")
    await show(page, "step")
    await page.context.clear_cookies(name="sabar_session")
    await field(page, "Message").fill("kept through a lapse")
    await come_back(page)
    async with page.context.expect_page() as opened:
        await press(page.get_by_role("dialog"), BUTTON)
    await expect((await opened.value).get_by_text("You can close this window")).to_be_visible()

    async def is_saved():
        return "kept through a lapse" in (await user.api.get("/workflows/flow")).text

    await until(is_saved)

    await company.update(bo)
    await page.context.clear_cookies(name="sabar_session")
    await page.evaluate(
        """localStorage.setItem('sabar.preferences', '{"state":{"language":"fr"},"version":0}')"""
    )
    await page.goto("/runs")
    await press(page, "Continuer avec Acme ID")
    await expect(page.get_by_role("alert")).to_contain_text("Aucun de vos groupes")
    await look_on_phone(page, "sso-refused")
