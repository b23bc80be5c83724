"""`email_trigger` in a whole Sabar, against Dovecot, aiosmtpd, oidc-provider and PostgreSQL."""

import json
from base64 import b64decode
from decimal import Decimal

import httpx
from aiosmtpd.smtp import AuthResult

from tests.channels.contract import ended_runs
from tests.mail.restarts import one_each, runs_through_restarts
from tests.support.databases import PostgresServer
from tests.support.deployment import Deployment
from tests.support.documents import pdf
from tests.support.dovecot import PASSWORD, Dovecot, Inbox, first_poll, mail
from tests.support.flows import EXAMPLES, one_step
from tests.support.guides import nodes_in
from tests.support.mail import Mailbox
from tests.support.oauth import App, sign_in
from tests.support.provider import Say
from tests.support.user import NO_AUTHORITIES, ok
from tests.support.waiting import until


def help_desk(**settings):
    nodes = nodes_in("email.md")[0]
    return nodes | {"inbox": nodes["inbox"] | {"every": 1} | settings}


class WithTokens(Mailbox):
    """Takes mail only after XOAUTH2, with a token that the OAuth server says is the user's."""

    def __init__(self, oidc):
        super().__init__()
        self._oidc = oidc

    async def auth_XOAUTH2(self, server, arguments):
        user, token, _, _ = b64decode(arguments[1]).decode().split("\1")
        async with httpx.AsyncClient(trust_env=False, verify=NO_AUTHORITIES) as client:
            headers = {"Authorization": token.removeprefix("auth=")}
            owner = (await client.get(f"{self._oidc}/api/me", headers=headers)).json().get("user")
        if user != f"user={owner}":
            await server.challenge_auth('{"status":"401"}')
            return AuthResult(success=False, handled=False, message=f"535 Not {arguments[1]}")
        return AuthResult(success=True)

    async def handle_DATA(self, server, session, envelope):
        if not session.authenticated:
            return "530 Authentication required"
        return await super().handle_DATA(server, session, envelope)


async def test_the_guides_agent_answers_people_and_no_machine(author, model, inbox, mailbox):
    model.script = lambda _: Say("It has **shipped**.")
    await author.connect("inbox", "imap", **inbox.fields)
    await author.publish(help_desk())
    await first_poll(author)
    asked = mail("Where is it?")
    inbox.deliver(mail("Your statement", from_="no-reply@example.com"))
    inbox.deliver(asked)
    await ended_runs(author, 2)
    [sent] = mailbox.letters
    assert (sent["To"], sent["In-Reply-To"]) == ("jo@example.com", asked["Message-ID"])
    assert "<strong>shipped</strong>" in sent.get_body(("html",)).get_content()

    thread = {"in_reply_to": sent["Message-ID"]}
    inbox.deliver(mail("Away", auto_submitted="auto-replied", **thread))
    inbox.deliver(mail("Thanks\n\nOn 3 March, Shop wrote:\n> It has shipped.", **thread))
    inbox.deliver(mail("What was said?", reply_to="eve@example.org", **thread))
    assert len(await ended_runs(author, 4)) == 4
    heard = {seen.user: len(seen.history) for seen in model.requests}
    assert heard == {
        "Subject: Order 7\n\nYour statement": 1,
        "Subject: Order 7\n\nWhere is it?": 1,
        "Thanks": 3,
        "What was said?": 1,
    }


async def test_send_message_starts_a_thread_that_programs_leave_alone(author, mailbox):
    step = {"type": "send_message", "connection": "mail", "to": "{input}"}
    await author.publish(one_step(**step, text="# Shipped\n\nIt is on its way."))
    assert (await author.run("Jo <jo@example.com>"))["status"] == "succeeded"
    refused = await author.run("jo@example.com, al@example.com")
    assert "one e-mail address" in refused["error"]["message"]
    [sent] = mailbox.letters
    assert (sent["Subject"], sent["Auto-Submitted"]) == ("Shipped", "auto-generated")


async def test_turning_answers_on_loses_no_mail_and_the_password_reaches_no_run(
    author, model, inbox, mailbox
):
    model.script = lambda _: Say("Noted")
    await author.connect("inbox", "imap", **inbox.fields)
    await author.publish(help_desk(reply_with=None, every="1h"))
    await first_poll(author)
    inbox.deliver(mail(f"It is {PASSWORD}"))
    await author.publish(help_desk())
    await ended_runs(author, 1)
    assert model.requests[0].user == "Subject: Order 7\n\nIt is [secret]"
    assert len(mailbox.letters) == 1


async def test_both_kinds_log_in_with_oauth_and_renew_a_refused_token(
    author, model, oidc, tmp_path
):
    model.script = lambda _: Say("Hello")
    app = await App.register(oidc, author.url)
    async with WithTokens(oidc) as outbox:
        with Dovecot(tmp_path, oidc, tls=False) as server, Inbox(server) as inbox:
            account = app.fields() | {"username": inbox.address}
            await author.connect("inbox", "imap", **account | {"base_url": server.url})
            sending = {"base_url": outbox.url, "sender": inbox.address}
            await author.connect("mail", "smtp", **account | sending)
            for name in ("inbox", "mail"):
                await sign_in(author, name, inbox.address)
                ok(await author.api.post(f"/connections/{name}/test"))
            await app.expire_tokens()
            await author.publish(help_desk())
            await first_poll(author)
            inbox.deliver(mail())
            [run] = await ended_runs(author, 1)

            assert (run["status"], len(outbox.letters)) == ("succeeded", 1)
            assert len(await app.refreshes()) == 2
            assert "method=XOAUTH2" in server.log.read_text()

            for name, said in (("inbox", "Authentication failed"), ("mail", "535 Not [secret]")):
                await sign_in(author, name, "someone-else")
                refused = await author.api.post(f"/connections/{name}/test")
                assert "refused the user name" in refused.text
                assert said in refused.text


async def test_the_example_stores_each_invoice_once(author, model, inbox, tmp_path):
    def copy(seen):
        supplier, number, total = seen.user.split()[-3:]
        found = {"supplier": supplier, "number": number, "total": total}
        return Say(json.dumps(found | {"currency": "XOF", "due": None}))

    model.script = copy
    source = (EXAMPLES / "invoices.yaml").read_text()
    table = source[source.index("CREATE TABLE") : source.index(";")].replace("#", "")
    with PostgresServer(tmp_path) as database:
        await database.ask(table)
        await author.connect("books", "postgres", {"private": True}, **database.fields)
        await author.connect("inbox", "imap", **inbox.fields)
        quick = source.replace("every: 1m", "every: 1")
        ok(await author.api.put("/workflows/invoices", content=quick))
        ok(await author.api.post("/workflows/invoices/publish"))
        await first_poll(author, "invoices")
        machine = {"from_": "billing@acme.example", "auto_submitted": "auto-generated"}
        files = {"1.pdf": pdf("Acme A1 19.90"), "logo.png": b"x", "2.pdf": pdf("Acme A2 5")}
        inbox.deliver(mail("Your invoices", files, **machine))
        inbox.deliver(mail("A reminder", {"1.pdf": files["1.pdf"]}, **machine))
        inbox.deliver(mail("No invoice"))
        inbox.deliver(bytes(mail("Cut short", {"3.pdf": pdf("Acme A3 1")}))[:-200])
        forward = mail("See the attached mail")
        forward.add_attachment(mail("An invoice", {"4.pdf": pdf("Acme A4 1")}))
        inbox.deliver(forward)
        runs = await ended_runs(author, 5)

        assert sorted(run["status"] for run in runs) == ["failed"] * 2 + ["succeeded"] * 3
        assert ok(await author.api.get("/workflows/invoices"))["chat"] is False
        assert await database.ask("SELECT number, total, sender FROM invoices ORDER BY 1") == [
            ("A1", Decimal("19.90"), "billing@acme.example"),
            ("A2", Decimal(5), "billing@acme.example"),
        ]


async def test_each_mail_gives_one_run_through_two_sigkills(inbox, tmp_path):
    with Deployment(tmp_path) as deployment:
        runs, _ = await runs_through_restarts(deployment, inbox, 60)
    assert runs == one_each(60)


async def test_two_workflows_that_answer_with_send_email_do_not_loop(author, inbox, mailbox):
    await author.connect("inbox", "imap", **inbox.fields)
    trigger = {"type": "email_trigger", "connection": "inbox", "every": 1, "next": ["back", "on"]}
    send = {"type": "send_email", "connection": "mail", "text": "Noted"}
    back, on = send | {"to": "{event.from}"}, send | {"to": "books@example.com"}
    await author.publish({"inbox": trigger, "back": back, "on": on})
    await first_poll(author)
    inbox.deliver(mail())
    await ended_runs(author, 1)
    sent = {each["To"]: each for each in mailbox.letters}
    assert sent["books@example.com"]["Auto-Submitted"] is None

    inbox.deliver(sent["jo@example.com"])
    inbox.deliver(mail("Last", from_="last@example.com"))
    await until(lambda: any(each["To"] == "last@example.com" for each in mailbox.letters))
    assert len(await author.runs()) == 2


async def test_an_approval_s_notice_to_the_watched_mailbox_starts_no_run(author, inbox, mailbox):
    await author.connect("inbox", "imap", **inbox.fields)
    trigger = {"type": "email_trigger", "connection": "inbox", "every": 1, "next": "check"}
    check = {"type": "approval", "notify": {"connection": "mail", "to": inbox.address}}
    await author.publish({"inbox": trigger, "check": check})
    await first_poll(author)
    inbox.deliver(mail())
    inbox.deliver((await until(lambda: mailbox.letters))[0])

    async def skipped():
        return ok(await author.api.get("/workflows/flow"))["polls"]["inbox"]["skipped"]

    assert "notice of an approval" in (await until(skipped))[0]["reason"]
    assert len(await author.runs()) == 1
