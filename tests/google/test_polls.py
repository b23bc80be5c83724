"""The ready polls of Gmail, Drive and Sheets."""

import time
from base64 import urlsafe_b64encode
from email.message import EmailMessage

import pytest

from sabar.contracts.alerts import ALERT_HEADER
from sabar.integrations.google.gmail import new_mail
from sabar.integrations.google.sheets import records
from sabar.integrations.google.sheets import tab as tabs
from tests.support.google import EVERYTHING
from tests.support.google.sheets import Line, Tab, formula
from tests.trigger.polling import polling

GMAIL = {"type": "gmail", "connection": "google"}
SHEETS = {"type": "sheets", "connection": "google", "spreadsheet": "book"}
FILES = "/drive/v3/files"


@pytest.fixture
async def polls(servers, google):
    async with polling(servers) as polls:
        await polls.connect("google", "google", **google.connection(**EVERYTHING, act_as="a@b.co"))
        yield polls


async def receive(
    google, subject, sender="bo@example.com", *, ago=0, file=None, route="import", alert=False
):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = sender, "me@example.com", subject
    mail.set_content("Hello")
    if alert:
        mail[ALERT_HEADER] = "alert.opened"
    if file:
        mail.add_attachment(file, "application", "pdf", filename="bill.pdf")
    body = {
        "raw": urlsafe_b64encode(bytes(mail)).decode(),
        "internalDate": str(int((time.time() - ago) * 1000)),
    }
    await google.emulated("POST", f"/gmail/v1/users/me/messages/{route}", json=body)


async def subjects(polls):
    return [mail["subject"] for mail in await polls.found()]


async def test_each_new_mail_comes_whole_and_in_order(google, polls, monkeypatch):
    monkeypatch.setattr(new_mail, "_MAILS_AT_ONCE", 2)
    await receive(google, "old")
    await polls.publish(GMAIL)
    assert (await subjects(polls), google.called("messages.get")) == ([], [])
    for number in range(5):
        await receive(google, f"new {number}", ago=50 - number, file=b"%PDF")
    await receive(google, "the workflow's own reply", route="send")
    assert await subjects(polls) == [f"new {number}" for number in range(5)]
    event = polls.events[-1]
    assert (event["body"]["text"], event["attachments"][0]["name"]) == ("Hello", "bill.pdf")
    google.calls.clear()
    assert (await subjects(polls), len(google.calls)) == ([], 1)


async def test_an_alert_of_sabar_s_starts_no_run(google, polls):
    await polls.publish(GMAIL)
    await subjects(polls)
    await receive(google, "alert", alert=True)
    await receive(google, "other")
    assert [await subjects(polls), await subjects(polls)] == [["other"], []]


async def test_a_wider_search_loses_no_mail_and_starts_no_old_one(google, polls):
    await receive(google, "passed over", "cy@example.com", ago=600)
    await polls.publish(GMAIL | {"query": "from:bo@example.com"})
    assert await subjects(polls) == []
    await receive(google, "came meanwhile", "cy@example.com", ago=-2)
    assert await polls.publish(GMAIL) == []
    assert (await subjects(polls), await subjects(polls)) == (["came meanwhile"], [])


async def test_a_long_pause_is_caught_up_in_parts(google, polls, monkeypatch):
    await polls.publish(GMAIL)
    with monkeypatch.context() as past:
        began = time.time() - 86_400
        past.setattr(new_mail, "time", type("Clock", (), {"time": lambda: began}))
        assert await subjects(polls) == []
    monkeypatch.setattr(new_mail, "MAX_BATCH_ITEMS", 3)
    hours = ["22", "18", "14", "10", "6", "2"]
    for each in hours:
        await receive(google, each, ago=int(each) * 3600)
    assert await subjects(polls) == hours


async def test_a_file_starts_a_run_when_it_enters_the_folder_or_changes(google, polls):
    async def make(name, **fields):
        return (await google.emulated("POST", FILES, json={"name": name, **fields}))["id"]

    async def names():
        return [file["name"] for file in await polls.found()]

    kind = "application/vnd.google-apps.folder"
    folder, outside = await make("Bills", mimeType=kind), await make("moved")
    old = await make("old", parents=[folder])
    drive = {"type": "drive", "connection": "google", "folder": folder, "limit": 1}
    await polls.publish(drive)
    assert await names() == []
    await make("new", parents=[folder])
    await make("subfolder", parents=[folder], mimeType=kind)
    await google.emulated("PATCH", f"{FILES}/{outside}?addParents={folder}", json={})
    await google.emulated("PATCH", f"{FILES}/{old}", json={"name": "edited"})
    assert await names() == ["new", "moved"]
    assert await polls.publish(drive, changes=True) == []
    assert await names() == []
    await google.emulated("PATCH", f"{FILES}/{old}", json={"name": "edited again"})
    assert (await names(), await names()) == (["edited again"], [])


async def after(polls, tab, *rows):
    """The values of the rows that start a run, once the tab holds these."""
    tab.lines = Tab("", rows).lines
    return [list(each["values"].values()) for each in await polls.found()]


HEAD, ADA, BO, CY = ["Email", "State"], ["ada", "new"], ["bo", "new"], ["cy", "new"]
PAID = ["ada", "paid"]


async def test_rows_with_a_key_may_be_sorted_inserted_edited_and_repeated(google, polls):
    tab = google.sheet([])
    await polls.publish(SHEETS | {"key": "Email"})
    assert await after(polls, tab, HEAD, ADA, BO) == []
    assert await after(polls, tab, HEAD, BO, CY, PAID) == [CY]
    assert await after(polls, tab, HEAD, ADA, BO, CY, PAID, ["", "typing"]) == [ADA]
    assert polls.notices == ["Row 6 starts no run until its key is filled in"]
    assert await polls.publish(SHEETS | {"key": "Email"}, changes=True) == []
    assert await after(polls, tab, HEAD, PAID, ADA, CY, BO) == []
    assert await after(polls, tab, HEAD, ADA, CY, ["bo", "paid"]) == [["bo", "paid"]]
    assert await after(polls, tab, HEAD, ADA, CY, BO) == [BO]


async def test_rows_without_a_key_are_counted(google, polls):
    tab = google.sheet([])
    await polls.publish(SHEETS, changes=True)
    assert await after(polls, tab, HEAD, ADA, BO) == []
    assert await after(polls, tab, HEAD, BO, ADA, ADA) == [ADA]
    assert await after(polls, tab, HEAD, PAID, ADA, BO) == [PAID]
    assert await after(polls, tab, HEAD, ADA, ADA, BO) == [ADA]
    google.spreadsheets["book"].tabs.insert(0, Tab("Other", [HEAD, CY]))
    assert await polls.found() == []


@pytest.mark.parametrize("key", [[], "Email"])
async def test_changing_the_columns_starts_no_run(google, polls, key):
    tab = google.sheet([])
    await polls.publish(SHEETS | {"key": key}, changes=True)
    assert await after(polls, tab, HEAD, ADA) == []
    assert await after(polls, tab, ["Email", "Stage"], ADA) == []
    for now in (1, 2):
        row = ["new", formula("=NOW()", now), "ada"]
        assert await after(polls, tab, ["Stage", "Now", "Email"], row) == []
    assert await after(polls, tab, ["Email", "Now"], ["ada"]) == []
    assert polls.notices[0].startswith("The column 'State' was removed")
    assert await after(polls, tab, ["Email", "Now"], ["ada"], ["bo"]) == [["bo", ""]]


async def test_a_row_that_comes_to_fit_a_find_starts_a_run(google, polls):
    tab = google.sheet([])
    await polls.publish(SHEETS | {"operation": "find", "where": {"State": "paid"}, "key": "Email"})
    assert await after(polls, tab, HEAD, ADA) == []
    assert await after(polls, tab, HEAD, BO, PAID) == [PAID]


async def test_a_sort_during_a_long_read_starts_no_run(google, polls, monkeypatch):
    monkeypatch.setattr(tabs, "WINDOW_CELLS", 26 * 20)
    tab = google.sheet([HEAD, *([f"p{n}", "new"] for n in range(39))])
    await polls.publish(SHEETS, changes=True)
    assert await polls.found() == []

    def sort(call):
        if "ranges" in call.query:
            tab.lines[1:], google.after = tab.lines[:0:-1], lambda _: None

    google.after = sort
    assert (await polls.poll(), polls.status.error.code) == ([], "conflict")
    tab.lines.append(Line())
    assert await polls.found() == []


async def test_a_calendar_is_read_past_its_limit(google, polls):
    async def book(title):
        times = {"start": {"date": "2099-01-01"}, "end": {"date": "2099-01-02"}}
        path = "/calendar/v3/calendars/primary/events"
        await google.emulated("POST", path, json={"summary": title, **times})

    await book("old")
    await polls.publish(
        {"type": "calendar", "connection": "google", "limit": 1, "end": "2099-12-31"}
    )
    assert await polls.found() == []
    for title in "abc":
        await book(title)
    assert (len(await polls.found()), polls.notices) == (3, [])


async def test_a_list_is_read_to_its_last_page(google, polls, monkeypatch):
    monkeypatch.setattr(records, "MAX_CELLS", 3)
    tab = google.sheet([HEAD])
    await polls.publish(SHEETS, id="values.Email")
    assert await polls.found() == []
    monkeypatch.setattr(tabs, "WINDOW_CELLS", 26 * 20)
    rows = [[f"p{n}", "new"] for n in range(39)]
    assert await after(polls, tab, HEAD, *rows) == rows
