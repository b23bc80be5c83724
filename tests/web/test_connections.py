"""A connection's form says what saving does, and its test says what was checked."""

from playwright.async_api import expect

from tests.support.mail import ACCOUNT, Mailbox
from tests.support.user import ok
from tests.web.canvas import button
from tests.web.screens import look_on_phone, look_over


async def test_the_form_offers_a_name_and_drops_no_secret_unasked(page, user, shop):
    route = "/connections/my-openai"
    await page.goto("/connections")
    dialog = page.get_by_role("dialog")
    address, secret = (dialog.get_by_label(each, exact=True) for each in ("Address", "Secret"))

    async def save():
        await button(dialog, "Save").click()
        await expect(dialog).to_have_count(0)
        return ok(await user.api.get(route))

    await button(page, "New connection").click()
    await dialog.get_by_label("Name").fill("My OpenAI")
    await address.fill(shop.url)
    await secret.fill("first secret")
    await button(dialog, "Save").click()
    await look_on_phone(page, "connection-name")
    await button(dialog, "Use my-openai").click()
    await save()

    await button(page, "Edit my-openai").click()
    ok(await user.api.patch(route, json={"max_concurrency": 3}))
    await address.fill(f"{shop.url}/")
    await expect(secret).to_have_accessible_description("Leave it empty to keep the stored one.")
    saved = await save()
    assert (saved["has_secret"], saved["max_concurrency"]) == (True, 3)

    await button(page, "Edit my-openai").click()
    await address.fill(f"{shop.url}/v2")
    await button(dialog, "Save").click()
    await expect(secret).to_be_focused()
    await expect(dialog).to_contain_text("saving erases it")
    await expect(dialog).not_to_contain_text("keep the stored one")
    await look_over(page, "connection-moved")
    await dialog.get_by_label("Save without a secret").check()
    assert (await save())["has_secret"] is False

    await button(page, "Edit my-openai").click()
    ok(await user.api.patch(route, json={"base_url": f"{shop.url}/theirs"}))
    await secret.fill("for the address that is shown")
    await button(dialog, "Save").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("was changed meanwhile")
    assert ok(await user.api.get(route))["has_secret"] is False


async def test_a_test_says_what_it_checked_in_french_too(page, author, model):
    async def tested(name, label="Test"):
        card = page.get_by_role("region", name=name)
        await button(card, label).click()
        return card.get_by_role("status")

    model.key = None
    async with Mailbox() as box:
        await author.connect("mail", "smtp", base_url=box.url, secret="mail-password", **ACCOUNT)
        await page.goto("/connections")
        await expect(await tested("openai")).to_contain_text("The secret was not checked")
        await expect(await tested("shop")).to_contain_text("answered HTTP 200")
        await expect(await tested("mail")).to_contain_text("The server accepted the login")
        await look_over(page, "connection-tests")

        await page.get_by_role("button", name="Language").click()
        await page.get_by_role("menuitemradio", name="Français").click()
        await expect(await tested("openai", "Tester")).to_contain_text("pas été vérifié")
        await expect(await tested("mail", "Tester")).to_contain_text("Aucun courrier")
        await look_on_phone(page, "connection-tests")
        assert box.letters == []


async def test_an_administrator_takes_a_secret_from_a_mounted_file(page, deployment, user, shop):
    [account] = ok(await user.api.get("/members"))["items"]
    ok(await user.admin.patch(f"/users/{account['id']}", json={"platform_admin": True}))
    deployment.secrets.mkdir(exist_ok=True)
    (deployment.secrets / user.org).write_text("from-a-vault")
    await user.connect("crm", "http", base_url=shop.url)
    await page.goto("/connections")
    dialog = page.get_by_role("dialog")
    await button(page, "Edit crm").click()
    await button(dialog, "Use a mounted file").click()
    await dialog.get_by_label("Secret", exact=True).fill("absent")
    await button(dialog, "Save").click()
    await expect(dialog).to_contain_text("there is no such file")
    await look_over(page, "connection-mounted")
    await dialog.get_by_label("Secret", exact=True).fill(user.org)
    await button(dialog, "Save").click()
    await expect(dialog).to_have_count(0)
    await button(page, "Edit crm").click()
    await expect(dialog).to_contain_text(f"the mounted file {user.org}")
