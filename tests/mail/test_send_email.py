"""`send_email`, through a whole Sabar to aiosmtpd."""

import asyncio
import ssl
from types import SimpleNamespace

import pytest

from sabar.cli.local.data_folder import DataFolder
from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.integrations.smtp.send_email import SendEmail
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from tests.deploy.certificates import write_certificate
from tests.support.approvals import decide, pending
from tests.support.guides import agent_with, nodes_in
from tests.support.mail import ACCOUNT, Mailbox
from tests.support.provider import Call, Say, in_order
from tests.support.user import ok

THANKS, TOOL = nodes_in("email.md")[1:]
RETRY = {"retry": {"times": 2, "delay": 0}}


class Faulty(Mailbox):
    """Knows no `nobody`. Each of `faults` happens once: a command, and its answer or a hang-up."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.faults, self.delivered_to = [], []

    async def _fault(self, command, server):
        if not self.faults or self.faults[0][0] != command:
            return None
        _, answer = self.faults.pop(0)
        if answer == "hang up":
            server.transport.abort()
        elif answer == "stall":
            await asyncio.Event().wait()
        return answer

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return await self._fault("RCPT", server) or "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.delivered_to.append(envelope.rcpt_tos)
        taken = await super().handle_DATA(server, session, envelope)
        return await self._fault("DATA", server) or taken

    async def handle_QUIT(self, server, session, envelope):
        return await self._fault("QUIT", server) or "221 Bye"


@pytest.fixture
async def box(author):
    async with Faulty() as server:
        await author.connect("mail", "smtp", base_url=server.url, secret="password", **ACCOUNT)
        yield server


async def send(user, value=None, **settings):
    step = {"type": "send_email", "connection": "mail", "to": "jo@example.com", "text": "Hi"}
    await user.publish({"start": {"type": "manual", "next": "mail"}, "mail": step | settings})
    return await user.run(value)


async def test_the_guides_mails_form_a_thread(author, box):
    await author.publish(THANKS)
    scan = ok(await author.api.post("/files", params={"name": "scan é.bin"}, content=b"\0\r\n.\n"))
    given = {"email": "Jo <jo@example.com>", "order": "7\r\nBcc: x@example.com", "name": "<i>Jo"}
    run = await author.run(given, attachments=[scan["file"]])
    assert run["error"] is None
    first, second = box.letters
    assert box.delivered_to == [["jo@example.com"]] * 2
    assert (first["From"], first["Subject"]) == (ACCOUNT["sender"], "Order 7 Bcc: x@example.com")
    assert "<b>&lt;i&gt;Jo</b>" in first.get_body(("html",)).get_content()
    assert first.get_body(("plain",)).get_content().strip() == "Thank you, <i>Jo."
    [file] = first.iter_attachments()
    assert (file.get_filename(), file.get_payload(decode=True)) == ("scan é.bin", b"\0\r\n.\n")
    assert [each.get_filename() for each in second.iter_attachments()] == ["receipt.txt"]
    assert second["In-Reply-To"] == second["References"] == first["Message-ID"]
    assert run["last_output_parsed"]["message_id"] == second["Message-ID"]


async def test_a_value_within_an_address_adds_no_recipient(author, box):
    given = {"name": "x@example.com, <y@example.com>", "email": "jo@example.com", "user": "al"}
    people = {
        "to": ["bo@example.com", "{input.name} <{input.email}>"],
        "cc": {"name": "{input.name}", "email": "{input.user}@example.com"},
        "bcc": "{input.more ?? null}, cy@example.com",
    }
    await send(author, given | {"more": ["di@example.com"]}, **people)
    assert box.delivered_to == [[f"{name}@example.com" for name in ("bo", "jo", "al", "di", "cy")]]
    run = await send(author, given | {"user": "x@evil.test, al"}, **people)
    assert (run["error"]["code"], len(box.letters)) == ("invalid_mail", 1)


async def test_refused_recipients_are_reported(author, box):
    people = {"to": "jo@example.com; nobody@example.com", "bcc": ["al@example.com"]}
    result = (await send(author, **people))["last_output_parsed"]
    assert [result["accepted"]] == box.delivered_to == [["jo@example.com", "al@example.com"]]
    assert result["refused"] == [
        {"address": "nobody@example.com", "code": 550, "reason": "No such user"}
    ]
    assert "al@" not in box.letters[0].as_string()
    for settings in (people | {"require_all": True}, {"to": "nobody@example.com"}):
        run = await send(author, **settings, **RETRY)
        assert (run["error"]["code"], run["writes"]) == ("mail_refused", [])
        assert "nobody@example.com: 550 No such user" in run["error"]["message"]
    assert len(box.letters) == 1


@pytest.mark.parametrize(
    ("fault", "code", "handed_over"),
    [
        (("RCPT", "hang up"), None, 1),
        (("RCPT", "451 Later"), None, 1),
        (("RCPT", "stall"), None, 1),
        (("DATA", "451 Later"), None, 2),
        (("DATA", "554 Spam"), "mail_refused", 1),
        (("DATA", "hang up"), "outcome_unknown", 1),
        (("DATA", "stall"), "outcome_unknown", 1),
        (("QUIT", "hang up"), None, 1),
    ],
)
async def test_only_a_mail_that_surely_did_not_go_is_retried(author, box, fault, code, handed_over):
    box.faults = [fault]
    run = await send(author, **RETRY, timeout=2 if "stall" in fault else 60)
    if code == "outcome_unknown":
        asked = await pending(author, run["id"])
        assert asked["kind"] == "outcome"
        ok(await decide(author, asked, "fail"))
        run = await author.ended(run["id"])
    assert ((run["error"] or {}).get("code"), len(box.letters)) == (code, handed_over)
    if code == "mail_refused":
        assert run["error"]["message"].endswith("did not take the mail: 554 Spam")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"to": "{input}"}, "is not an e-mail address"),
        ({"in_reply_to": "{input}"}, "Message-ID"),
        ({"attachments": "report.pdf"}, "is not a file of this run"),
        ({"to": "zoé@example.com"}, "outside ASCII"),
    ],
)
async def test_a_bad_value_sends_nothing(author, box, settings, said):
    run = await send(author, "jo@example.com\r\nBcc: x@example.com", **settings)
    assert said in run["error"]["message"]
    assert (box.letters, run["writes"]) == ([], [])


async def test_as_a_tool_it_waits_for_approval(author, model, box):
    model.script = in_order(Call("write_to_customer", {"subject": "A", "text": "B"}), Say("Sent."))
    await author.publish(agent_with(TOOL))
    run = await author.run({"email": "jo@example.com"})
    asked = await pending(author, run["id"])
    assert box.letters == []
    ok(await decide(author, asked))
    await author.ended(run["id"])
    assert [letter["Subject"] for letter in box.letters] == ["A"]


async def test_starttls_trusts_the_private_authority_and_no_stranger(tmp_path):
    authority, pem = write_certificate(DataFolder(tmp_path))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)

    async def send_with(egress):
        fields = {"base_url": box.url, "allowance": Allowance(private=True), **ACCOUNT}
        given = Credentials(Connection(name="mail", provider="smtp", **fields), "password")
        client = given.kind.open_client(ConnectionNetwork(egress, Limits(), given))
        deadline = asyncio.get_running_loop().time() + 60
        world = SimpleNamespace(limits=Limits(), deadline=deadline, client=lambda *_: client)
        world.speaker = None
        await SendEmail(connection="mail", to="jo@example.com").run(world)

    async with Mailbox(tls) as box:
        with pytest.raises(SabarError, match="No secure connection"):
            await send_with(Egress())
        assert box.logins == []
        await send_with(Egress(ca_file=authority))
        assert len(box.letters) == 1
