"""Data tables: the list, the grid, files in and out, and a run as a row."""

from playwright.async_api import expect

from tests.support.flows import one_step
from tests.support.user import ok
from tests.support.waiting import until
from tests.web.screens import look_on_phone, look_over

MARKUP = '<img src="http://images.invalid/x.png" onerror="throw 1">'
FILE = f"Cas de test\n\ninput;prix;jour\n007;12,5;03/04/2026\n{MARKUP};3;\n"


async def holds(user, name, expected, offset=0):
    async def is_saved():
        rows = ok(await user.api.get(f"/tables/{name}/rows?offset={offset}"))["items"]
        return [row["cells"] for row in rows] == expected

    await until(is_saved)


async def test_a_file_is_imported_edited_with_the_keyboard_and_exported(page, user):
    await page.goto("/tables")
    await page.get_by_role("button", name="Import").click()
    dialog, keys = page.get_by_role("dialog"), page.keyboard
    file = {"name": "Été 26.csv", "mimeType": "text/csv", "buffer": FILE.encode()}
    await dialog.get_by_label("File").set_input_files(file)
    await dialog.get_by_role("button", name="Import").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("may be 2026-04-03 or 2026-03-04")
    await expect(dialog.get_by_role("alert")).to_contain_text("“Text columns”")
    await look_over(page, "table-import")
    await look_on_phone(page, "table-import")
    await dialog.get_by_label("Dates").select_option("dmy")
    await dialog.get_by_role("button", name="Import").click()
    await expect(dialog).to_contain_text("Row 3 names the columns")
    await dialog.get_by_role("button", name="See the table").click()

    await page.get_by_role("gridcell", name="007").click()
    await keys.press("ArrowRight")
    await keys.type("13.5")
    await keys.press("Tab")
    await keys.type("'42\n")
    await keys.type('{"id": 12345678901234567890}\n')
    await keys.press("ArrowLeft")
    await keys.type("never")
    await keys.press("Escape")
    await keys.press("ArrowUp")
    await keys.press("Delete")
    first = {"input": "007", "jour": "42"}
    second = {"input": MARKUP, "prix": 3, "jour": {"id": 12345678901234567890}}
    await holds(user, "Ete-26", [first, second])
    await expect(page.get_by_role("gridcell").last).to_have_text('{"id":12345678901234567890}')

    await page.get_by_role("button", name="Add a row").click()
    await expect(page.get_by_role("gridcell").nth(6)).to_be_focused()
    await keys.type("=1+1")
    await look_over(page, "table")
    await page.get_by_role("button", name="jour").click()
    await page.get_by_role("menuitem", name="Rename").click()
    await dialog.get_by_label("Name").fill("day")
    await keys.press("Enter")
    await page.get_by_role("gridcell", name=MARKUP).click()
    await page.get_by_role("button", name="Delete row 2").click()
    await dialog.get_by_role("button", name="Delete").click()
    await holds(user, "Ete-26", [{"input": "007", "day": "42"}, {"input": "=1+1"}])

    await page.get_by_role("button", name="Export").click()
    async with page.expect_download() as download:
        await page.get_by_role("menuitem", name="CSV").click()
    saved = (await (await download.value).path()).read_text("utf-8-sig")
    assert saved.splitlines() == ['"input","prix","day"', '"007","","\'42"', '"\'=1+1","",""']


async def test_a_typed_code_stays_text_and_a_lost_zero_is_mentioned(page, user):
    ok(
        await user.api.put(
            "/tables/t", json={"columns": ["cp", "v"], "rows": [{"cp": "01210"}, {}]}
        )
    )
    await page.goto("/tables/t")
    await page.get_by_role("gridcell").nth(2).click()
    await page.keyboard.type("75002")
    await page.keyboard.press("Tab")
    await page.keyboard.type("3.10\n")
    await expect(page.get_by_text("3.10 was saved as the number 3.1")).to_be_visible()
    await holds(user, "t", [{"cp": "01210"}, {"cp": "75002", "v": 3.1}])


async def test_a_long_table_is_shown_by_pages_and_a_refused_edit_stays(page, user):
    rows = [{"n": n, "question": f"Where is order {n}?"} for n in range(1, 10_001)]
    ok(await user.api.put("/tables/long", json={"rows": rows}))
    await page.goto("/tables/long")
    await page.get_by_role("gridcell").first.click()
    await page.keyboard.press("Control+End")
    await expect(page.get_by_role("gridcell", name="order 10000?")).to_be_focused()
    await expect(page.get_by_role("row")).to_have_count(101)

    await page.keyboard.press("Enter")
    await page.get_by_label("question, row 10000").fill("x" * 300_000)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("The row is over the limit of 262,144")
    await page.keyboard.press("Enter")
    await expect(page.get_by_label("question, row 10000")).to_have_value("x" * 300_000)
    await page.get_by_label("question, row 10000").fill("Last")
    await page.get_by_label("Go to row").fill("250")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("gridcell", name="order 250?")).to_be_focused()
    await holds(user, "long", [{"n": 10_000, "question": "Last"}], 9_999)


async def test_a_run_is_added_to_a_new_table_from_its_page(page, user):
    await user.publish(one_step(type="transform", value="Hello {event.body.who}"))
    run = await user.run({"who": "Zoé", "password": "p-1"})
    await page.goto(f"/runs/{run['id']}")
    await page.get_by_role("button", name="Add to a table").click()
    await page.get_by_role("dialog").get_by_label("Name").fill("greetings")
    await look_over(page, "add-to-table")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Left out as credentials: password")).to_be_visible()
    await page.goto("/tables")
    await expect(page.get_by_role("row").last).to_contain_text("who, expected")
    await look_over(page, "tables")
    await look_on_phone(page, "tables")
    await page.get_by_role("link", name="greetings").click()
    await expect(page.get_by_role("gridcell")).to_have_text(["Zoé", "Hello Zoé"])
    await page.get_by_role("link", name="The run that it was made from").click()
    await expect(page).to_have_url(f"/runs/{run['id']}")
