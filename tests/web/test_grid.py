"""The grid loses no edit, and writes over nobody's."""

from playwright.async_api import expect

from tests.support.browser import PASSWORD, Browser
from tests.support.user import ok
from tests.web.screens import come_back, look_on_phone, look_over, lose_reply
from tests.web.test_tables import holds

ID = 1234567890123456789
EDITS = "**/tables/t/edits"


async def opened(page, user, *rows):
    """The ids of the rows."""
    ok(await user.api.put("/tables/t", json={"rows": rows}))
    await page.goto("/tables/t")
    return [row["id"] for row in ok(await user.api.get("/tables/t/rows"))["items"]]


async def type_in(page, cell, text):
    await page.get_by_role("gridcell").nth(cell).click()
    await page.keyboard.type(text)


async def paste(page, text):
    await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await page.evaluate("text => navigator.clipboard.writeText(text)", text)
    await page.keyboard.press("Control+v")


async def test_a_pasted_range_and_typed_values_are_read_undone_and_redone(page, user):
    first = {"id": ID, "note": "old"}
    await opened(page, user, first)
    cells, keys = page.get_by_role("gridcell"), page.keyboard
    await cells.filter(has_text=str(ID)).dblclick()
    await keys.press("Backspace")
    await keys.type("8\n")
    await holds(user, "t", [first | {"id": ID - 1}])

    await paste(page, '1\t"two\n""lines"""\r\n2\t"No" I said\r\n3\t\r\n')
    pasted = [{"id": 1, "note": 'two\n"lines"'}, {"id": 2, "note": '"No" I said'}, {"id": 3}]
    await holds(user, "t", pasted)
    await type_in(page, 4, "1 234,50")
    await keys.press("Tab")
    await keys.type("03/04/2026\n")
    await page.get_by_role("alert").get_by_role("button", name="April 3, 2026").click()
    typed = [*pasted[:2], {"id": 1234.5, "note": "2026-04-03"}]
    await holds(user, "t", typed)

    for _ in range(4):
        await keys.press("Control+z")
    await holds(user, "t", [first])
    await expect(cells).to_have_text([str(ID), "old"])
    await page.get_by_role("button", name="Export").click()
    async with page.expect_download() as download:
        await page.get_by_role("menuitem", name="CSV").click()
    assert f'\n{ID},"old"' in (await (await download.value).path()).read_text()
    for _ in range(4):
        await keys.press("Control+y")
    await holds(user, "t", typed)


async def test_a_paste_goes_on_past_the_page(page, user):
    await opened(page, user, *({"n": n} for n in range(102)))
    await page.get_by_role("gridcell").last.click()
    await paste(page, "a\nb\nc\nd")
    await holds(user, "t", [{"n": 98}, *({"n": each} for each in "abcd")], 98)
    await page.keyboard.press("ArrowUp")
    await page.keyboard.press("Control+c")
    assert await page.evaluate("navigator.clipboard.readText()") == "98"


async def test_an_edit_meets_a_colleagues_changes(page, user):
    rows = await opened(page, user, {"a": "x", "b": "y"}, {"a": "z"})
    api, keys, alert = user.api, page.keyboard, page.get_by_role("alert")
    await type_in(page, 0, "mine")
    ok(await api.patch("/tables/t/columns", json={"rename": {"a": "c"}}))
    ok(await api.patch(f"/tables/t/rows/{rows[0]}", json={"cells": {"c": "theirs"}}))
    await come_back(page)
    await keys.press("Enter")
    await expect(alert).to_contain_text("(c, row 1). Someone changed the cell to “theirs”")
    await look_over(page, "table-conflict")
    await look_on_phone(page, "table-conflict")
    await alert.get_by_role("button", name="Replace with mine").click()
    await holds(user, "t", [{"c": "mine", "b": "y"}, {"c": "z"}])

    ok(await api.patch(f"/tables/t/rows/{rows[0]}", json={"cells": {"c": "later"}}))
    await page.get_by_role("button", name="Undo").click()
    await expect(page.get_by_text("Not undone")).to_be_visible()

    for cell, cause, gone in (
        (1, "column was deleted", lambda: api.patch("/tables/t/columns", json={"remove": ["b"]})),
        (1, "row was deleted", lambda: api.delete(f"/tables/t/rows/{rows[1]}")),
    ):
        before = await page.get_by_role("gridcell").count()
        await type_in(page, cell, "kept")
        ok(await gone())
        await come_back(page)
        await keys.press("Enter")
        await expect(alert).to_contain_text(cause)
        await expect(alert.get_by_role("textbox")).to_have_value("kept")
        await alert.get_by_role("button", name="Discard mine").click()
        await expect(page.get_by_role("gridcell")).to_have_count(before // 2)
    await holds(user, "t", [{"c": "later"}])

    await type_in(page, 0, "last")
    ok(await api.delete("/tables/t"))
    await keys.press("Enter")
    await expect(page.get_by_role("heading", name="There is no such table")).to_be_visible()
    await expect(alert.get_by_role("textbox")).to_have_value("last")
    assert ok(await api.get("/tables"))["items"] == []


async def test_without_a_reply_no_edit_is_lost_and_no_row_is_added_twice(page, user):
    await opened(page, user, {"a": "x"})
    await page.route(EDITS, lambda route: route.abort())
    await type_in(page, 0, "offline")
    await page.get_by_role("link", name="Tables").click()
    await page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    await look_on_phone(page, "table-failed-edit")
    await page.unroute(EDITS)
    await page.get_by_role("alert").get_by_role("button", name="Try again").click()
    await holds(user, "t", [{"a": "offline"}])
    await expect(page.get_by_role("button", name="Undo")).to_be_enabled()

    add = page.get_by_role("button", name="Add a row")
    await lose_reply(page, EDITS)
    await add.click()
    await expect(page.get_by_text("Sabar cannot be reached")).to_be_visible()
    await add.click()
    await expect(page.get_by_role("gridcell").nth(1)).to_be_focused()
    await add.evaluate("button => { button.click(); button.click() }")
    await expect(page.get_by_role("gridcell").nth(3)).to_be_focused()
    await page.keyboard.type("Été\n")  # "É" comes with no key press.
    await holds(user, "t", [{"a": "offline"}, {}, {}, {"a": "Été"}])
    euro = {"key": "€", "ctrlKey": True, "altKey": True}
    await page.get_by_role("gridcell").nth(3).dispatch_event("keydown", euro)
    await expect(page.get_by_role("grid").get_by_role("textbox")).to_have_value("€")


async def test_in_french_options_open_and_a_demoted_member_keeps_their_text(visitor, user):
    page = visitor
    async with Browser(user.url) as browser:
        member = (await browser.join(user, "editor"))["user"]
    given = {"email": member["email"], "password": PASSWORD}
    assert (await page.request.post("/api/v1/auth/sign-in", data=given)).ok
    await page.add_init_script("Object.defineProperty(navigator, 'language', {value: 'fr'})")
    await opened(page, user, {"a": 1.234})
    await page.get_by_role("button", name="Importer").click()
    dialog = page.get_by_role("dialog")
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"a\n03/04/2026"}
    await dialog.get_by_label("Fichier").set_input_files(file)
    await dialog.get_by_role("button", name="Importer").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("Colonnes de texte")
    await expect(dialog.get_by_label("Dates")).to_be_visible()
    await dialog.get_by_role("button", name="Annuler").click()

    await page.get_by_role("gridcell").dblclick()
    await page.keyboard.type("5")
    ok(await user.api.patch(f"/members/{member['id']}", json={"role": "viewer"}))
    await look_on_phone(page, "table-french")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert").get_by_role("textbox")).to_have_value("1,2345")
    await expect(page.get_by_role("button", name="Ajouter une ligne")).to_have_count(0)
