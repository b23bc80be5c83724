import re

from tests.api.test_access import bearer
from tests.cli.terminal import Terminal
from tests.support.browser import PASSWORD, new_address, token_of
from tests.support.mail import ACCOUNT, Mailbox
from tests.support.user import ok, refusal


def link_in(letter):
    return re.search(r"http\S+", letter.get_content())[0]


async def invite(client, email=None, **given):
    invitation = {"email": email or new_address(), "role": "editor", **given}
    return ok(await client.post("/invitations", json=invitation))


async def test_an_invitation_is_mailed_and_its_link_is_still_returned(
    author, mailbox, open_browser
):
    owner, guest, name = await open_browser(), await open_browser(), "<b>Awa</b> %(name)s =?x?="
    first = await invite(author.api, role="owner")
    assert first["mail"] == {"status": "sent", "connection": "mail", "reason": None}
    joined = {"token": token_of(first), "password": PASSWORD, "name": name}
    ok(await owner.post("/auth/join", json=joined))

    issued = await invite(owner, language="fr")
    english, french = mailbox.letters
    assert english["Subject"] == f"You are invited to join '{author.org}' on Sabar"
    assert (french["To"], french.get_content_type()) == (issued["email"], "text/plain")
    assert "rejoindre" in french["Subject"]
    assert name in french.get_content()
    assert link_in(french) == issued["link"]
    ok(await guest.post("/auth/join", json={"token": token_of(issued), "password": PASSWORD}))
    entries = ok(await author.api.get("/audit", params={"action": "member.mailed"}))["items"]
    assert entries[0]["details"] == {"connection": "mail", "status": "sent"}


async def test_the_inviter_is_told_when_no_mail_went(author, mailbox, tmp_path):
    api, email = author.api, new_address()
    assert (await invite(api, mail=False))["mail"]["status"] == "not_sent"
    wrong = {"email": email, "role": "viewer", "connection": "shop"}
    assert refusal(await api.post("/invitations", json=wrong)) == (422, "wrong_connection")
    assert not mailbox.letters

    mailbox.answer = lambda: f"554 No links: {link_in(mailbox.letters[-1])}"
    issued = await invite(api, email)
    assert issued["mail"]["status"] == "not_sent"
    assert "/join#[secret]" in issued["mail"]["reason"]
    mailbox.answer = lambda: "nonsense"
    assert (await invite(api, email))["mail"]["status"] == "unknown"
    mailbox.answer = lambda: "250 OK"
    assert (await invite(api, email))["mail"]["status"] == "sent"

    sabar = Terminal(tmp_path, SABAR_URL=author.url, SABAR_API_KEY=author.key)
    fourth = await sabar("members", "invite", email)
    assert re.search("No mail was sent.*3 to one address", fourth.err)
    assert len(mailbox.letters) == 3
    ok(await author.anonymous.post("/api/v1/auth/link", json={"token": fourth.out.split("#")[1]}))


async def test_an_editor_s_mail_server_gets_no_link_unless_it_is_named(user):
    assert "no SMTP connection" in (await invite(user.api))["mail"]["reason"]
    editor = bearer(ok(await user.api.post("/keys", json={"name": "e", "role": "editor"}))["key"])
    async with Mailbox() as box:
        await user.connect("mail", "smtp", base_url=box.url, secret="owner's", **ACCOUNT)
        ok(await user.api.patch("/connections/mail", json={"secret": "editor's"}, headers=editor))
        assert "No owner set up" in (await invite(user.api))["mail"]["reason"]
        listed = ok(await user.api.get("/invitation-senders"))["items"]
        assert (listed, box.letters) == ([{"connection": "mail", "set_by_owner": False}], [])
        assert (await invite(user.api, connection="mail"))["mail"]["status"] == "sent"
