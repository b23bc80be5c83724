"""A hosted form in a browser: by keyboard, without scripts, in French and on a phone."""

from playwright.async_api import expect

from tests.support.waiting import until
from tests.web.screens import look_on_phone, look_over, watched


def both(en, fr):
    return {"en": en, "fr": fr}


TRAVEL = {"value": "travel", "label": both("Travel", "Voyage")}
FORM = {
    "type": "form_trigger",
    "path": "expenses",
    "title": both("Expense claim", "Note de frais"),
    "description": both("We answer within two days.", "Nous répondons sous deux jours."),
    "fields": [
        {"name": "name", "label": both("Name", "Nom"), "required": True},
        {"name": "email", "type": "email", "help": both("For our reply", "Pour notre réponse")},
        {"name": "amount", "type": "number", "label": both("Amount", "Montant"), "min": 0},
        {"name": "kind", "type": "choice", "options": [TRAVEL, "Hotel"], "required": True},
        {"name": "team", "type": "choice", "options": ["Dakar", "Thiès"]},
        {"name": "days", "type": "choices", "options": [1, 2]},
        {"name": "notes", "type": "long_text"},
        {"name": "agreed", "type": "checkbox", "required": True},
        {"name": "date", "type": "date"},
        {"name": "receipt", "type": "file", "accept": ["txt"]},
        {"name": "source", "type": "hidden"},
    ],
    "next": "keep",
}
NODES = {
    "form": FORM,
    "keep": {"type": "set_state", "values": {"answers": "{input}"}, "next": "read"},
    "read": {"type": "extract_text", "file": "{state.answers.receipt}"},
}
RECEIPT = {"name": "reçu.txt", "mimeType": "text/plain", "buffer": b"Taxi to Thies"}


async def test_it_is_filled_in_by_keyboard_without_scripts(chromium, user):
    await user.publish(NODES | {"form": FORM | {"shows": "answer"}})
    async with watched(chromium, user.url, java_script_enabled=False) as page:
        await page.goto(f"/hooks/{user.org}/expenses?source=mail")
        typing = ["Awa", "awa@example.com", "1,250", " ", "T", "", " ", "One\nTwo", " "]
        for keys in typing:
            await page.keyboard.press("Tab")
            await page.keyboard.type(keys)
        await page.get_by_label("Date").fill("2027-01-31")
        await page.get_by_label("Receipt").set_input_files(RECEIPT)
        await page.get_by_label("Name").press("Enter")

        await expect(page.get_by_role("alert")).to_be_focused()
        amount = page.get_by_label("Amount")
        await expect(amount).to_have_accessible_description(
            "This can be read in two ways. Write 1250 or 1.250"
        )
        await expect(page.get_by_role("alert")).to_contain_text("Receipt: Choose the file again")
        await page.keyboard.press("Tab")
        await page.keyboard.press("Enter")
        await expect(amount).to_be_focused()
        await amount.fill("1 250,5")
        await page.get_by_label("Receipt").set_input_files(RECEIPT)
        await page.get_by_role("button", name="Send").dblclick()
        await expect(page.get_by_role("status")).to_have_text("Taxi to Thies")
        await page.reload()
        await expect(page.get_by_role("status")).to_have_text("Taxi to Thies")

    [run] = await until(user.runs)
    answers = (await user.ended(run["id"]))["state"]["answers"]
    assert answers.pop("receipt")["name"] == "reçu.txt"
    assert answers == {
        "name": "Awa",
        "email": "awa@example.com",
        "amount": 1250.5,
        "kind": "travel",
        "team": "Thiès",
        "days": ["2"],
        "notes": "One\nTwo",
        "agreed": True,
        "date": "2027-01-31",
        "source": "mail",
    }


async def test_it_is_accessible_in_french_and_on_a_phone(chromium, user):
    await user.publish({"form": FORM, "keep": {"type": "set_state", "values": {"all": "{event}"}}})
    async with watched(chromium, user.url, locale="fr-SN") as page:
        await page.goto(f"/hooks/{user.org}/expenses")
        await expect(page).to_have_title("Note de frais")
        await look_over(page, "hosted-form")
        await page.get_by_label("Nom").fill("Awa")
        await page.get_by_label("Montant (facultatif)").fill("douze")
        await page.get_by_label("Voyage").check()
        await page.get_by_label("Agreed").check()
        await page.get_by_role("button", name="Envoyer").click()
        await expect(page.get_by_role("alert")).to_contain_text("Saisissez un nombre")
        await look_over(page, "hosted-form-errors")
        await look_on_phone(page, "hosted-form-errors")
        await page.get_by_label("Montant").fill("1,250")
        await page.get_by_role("button", name="Envoyer").click()
        await expect(page.get_by_role("status")).to_contain_text("Merci")
        await look_over(page, "hosted-form-thanks")
    event = (await user.ended((await user.runs())[0]["id"]))["state"]["all"]
    assert (event["language"], event["body"]["amount"]) == ("fr", 1.25)
    assert event["body"]["receipt"] is None


async def test_a_file_that_is_too_large_loses_nothing_that_was_typed(visitor, user):
    fields = [{"name": "name"}, {"name": "receipt", "type": "file"}]
    await user.publish(NODES | {"form": FORM | {"fields": fields}})
    await visitor.goto(f"/hooks/{user.org}/expenses")
    await visitor.get_by_label("Name").fill("Awa")
    await visitor.get_by_label("Receipt").set_input_files(RECEIPT | {"buffer": bytes(20_000_000)})
    await visitor.get_by_role("button", name="Send").click()
    await expect(visitor.get_by_role("alert")).to_contain_text("files are too large")
    await visitor.go_back()
    await expect(visitor.get_by_label("Name")).to_have_value("Awa")
