"""Each person's own Google account."""

from urllib.parse import parse_qsl, urlsplit

from sabar.contracts.personal_grants import CONFIRMATION_CODE
from tests.oauth.personal import provider_page
from tests.oauth.test_personal import Member
from tests.support.browser import Browser
from tests.support.user import ok


async def test_a_write_waits_for_its_person_and_is_made_once(user, google):
    fields = {"client_id": "sabar", "secret": "client-secret-1", "sheets": "edit"}
    await user.connect("google", "google", base_url=google.url, per_user=True, **fields)
    sheet = google.sheet([["Name"]])
    add = {"type": "sheets", "connection": "google", "spreadsheet": "book"}
    add |= {"operation": "append", "values": {"Name": "{input}"}}
    await user.publish({"chat": {"type": "chat_trigger", "next": "add"}, "add": add})
    async with Browser(user.url) as browser:
        await browser.join(user, "viewer")
        member = Member(user, browser)
        run = await member.say("Ada")
        asked = dict(parse_qsl(urlsplit(await provider_page(user, await member.link())).query))
        choice = asked | {"email": "ada@example.com"}
        back = await user.anonymous.post(f"{google.url}/o/oauth2/v2/auth/callback", data=choice)
        page = await user.anonymous.get(back.headers["location"])
        ok(await member.confirm(CONFIRMATION_CODE.search(page.text)[0]))
    ended = await user.ended(run)
    assert (ended["status"], ended["error"]) == ("succeeded", None)
    assert sheet.rows == [["Name"], ["Ada"]]
