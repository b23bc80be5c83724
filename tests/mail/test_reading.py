"""`email_trigger`'s polls and the `imap` kind, in this process, against Dovecot."""

import asyncio
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import pytest

from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import MB, Limits
from sabar.integrations.imap.cursor import DAY, Cursor
from sabar.integrations.imap.trigger import EmailTrigger
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.hosting.call_memory import CallMemory
from sabar.runtime.runs.trigger_secrets import TriggerSecrets
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar_tool_executor.polls.files import PollFiles
from tests.support.dovecot import PASSWORD, Dovecot, Inbox, mail

LAST_WEEK = datetime.now(UTC) - timedelta(7)


def opened(url, username, password=PASSWORD, *, clear=True, private=True, ca_file=None):
    allowance, now = Allowance(private=private, http=clear), datetime.now(UTC)
    connection = Connection(
        name="inbox",
        provider="imap",
        base_url=url,
        username=username,
        allowance=allowance,
        created_at=now,
        updated_at=now,
    )
    credentials = Credentials(connection, password)
    return credentials.kind, ConnectionNetwork(Egress(ca_file=ca_file), Limits(), credentials)


class Polls:
    """Polls as the executor does: it keeps the cursor, and drops an id that it has seen."""

    def __init__(self, inbox, limits=None, **settings):
        self.inbox, self.limits = inbox, limits or Limits()
        self.trigger = EmailTrigger(connection="inbox", **settings)
        self.cursor, self.seen, self.notices, self.seconds = None, set(), {}, 60

    @asynccontextmanager
    async def _client(self, *_):
        kind, network = opened(self.inbox.fields["base_url"], self.inbox.address)
        async with kind.open_client(network) as session:
            yield session

    async def once(self):
        self.files = PollFiles(self.limits, TriggerSecrets({}))
        deadline = asyncio.get_running_loop().time() + self.seconds
        context = SimpleNamespace(
            client=self._client, limits=self.limits, files=self.files, deadline=deadline
        )
        context.reserve_memory = CallMemory().take
        return await self.trigger.poll(self.cursor, context)

    async def events(self):
        found = []
        while True:
            batch = await self.once()
            found += [each for each in batch.events if each.id not in self.seen]
            self.seen |= {each.id for each in batch.events}
            self.notices |= batch.unreadable
            moved, self.cursor = batch.cursor != self.cursor, batch.cursor
            if not (batch.more and moved):
                return found

    async def texts(self):
        return [each.fields["text"] for each in await self.events()]


async def started(inbox, **settings):
    polls = Polls(inbox, **settings)
    assert await polls.events() == []
    return polls


async def test_only_new_mail_is_read_in_order_over_pages_and_it_stays_unread(inbox):
    inbox.deliver(mail("old"))
    polls = await started(inbox)
    for number in range(130):
        inbox.deliver(mail(str(number)))
    inbox.imap.select_folder("INBOX")
    inbox.imap.delete_messages([2])
    inbox.imap.expunge()

    assert await polls.texts() == [str(number) for number in range(1, 130)]
    assert (await polls.once()).cursor == polls.cursor
    assert inbox.unread() == 130


async def test_mail_is_marked_read_only_once_the_cursor_is_stored(inbox):
    polls = await started(inbox, mark_read=True, subject="FACTURE  n°")
    inbox.deliver(mail("yes", subject="Votre facture n° 7"))
    inbox.deliver(mail("no"))
    await polls.once()
    assert inbox.unread() == 2
    assert await polls.texts() == ["yes"]
    assert inbox.unread() == 1


async def test_a_copy_starts_nothing_but_another_mail_with_the_same_message_id_does(inbox):
    polls = await started(inbox)
    same = {"message_id": "<1@billing.example>", "date": format_datetime(LAST_WEEK)}
    inbox.deliver(mail("Invoice", {"a.pdf": b"1"}, **same))
    assert len(await polls.events()) == 1
    inbox.imap.select_folder("INBOX")
    inbox.imap.copy([1], "INBOX")
    inbox.deliver(mail("Invoice", {"a.pdf": b"2"}, **same))
    [event] = await polls.events()
    assert await polls.files.read(event.attachments[0].file) == b"2"


@pytest.mark.parametrize("keeps_dates", [True, False])
async def test_a_folder_that_is_numbered_afresh_loses_and_repeats_nothing(inbox, keeps_dates):
    name, stamp = "Reçus 2026", f"by mx.example; {format_datetime(LAST_WEEK)}"
    backlog = [(mail("old", received=stamp), LAST_WEEK), (mail("recent"), None)]
    read, waiting = (mail("read"), None), (mail("waiting", date=stamp.split(";")[1]), None)
    inbox.imap.create_folder(name)
    for message, at in backlog:
        inbox.deliver(message, name, at)
    polls = await started(inbox, folder=name)
    inbox.deliver(read[0], name)
    assert await polls.texts() == ["read"]

    inbox.imap.delete_folder(name)
    inbox.imap.create_folder(name)
    assert await polls.texts() == []
    for message, at in (waiting, read, *backlog):
        inbox.deliver(message, name, at if keeps_dates else None)
    inbox.deliver(mail("new"), name)
    assert await polls.texts() == ["waiting", "new"]
    [notice] = polls.notices.values()
    assert "numbered the folder's mail afresh" in notice


async def test_a_connection_that_is_pointed_at_another_mailbox_reads_its_new_mail(inbox, dovecot):
    for _ in range(3):
        inbox.deliver(mail("old"))
    polls = await started(inbox)
    with Inbox(dovecot) as polls.inbox:
        polls.inbox.deliver(mail("older"), at=LAST_WEEK)
        polls.inbox.deliver(mail("new"))
        assert await polls.texts() == ["new"]


async def test_old_mail_that_is_moved_into_the_folder_is_new(inbox):
    polls = await started(inbox)
    inbox.deliver(mail("filed"), at=LAST_WEEK)
    assert await polls.texts() == ["filed"]


async def test_a_huge_or_malformed_mail_starts_a_run_that_says_so(inbox):
    polls = await started(inbox, limits=Limits(max_file_bytes=2 * MB))
    nested = "".join(f"Content-Type: multipart/mixed; boundary={n}\n\n--{n}\n" for n in range(90))
    inbox.deliver(mail("huge", {"film.mp4": bytes(3 * MB)}))
    inbox.deliver(f"From: jo@example.com\nSubject: deep\n{nested}".encode())
    inbox.deliver(b"\xff\xfe not a mail")
    inbox.deliver(mail("large", {"scan.pdf": b"\xff" * (2 * MB)}))

    huge, deep, junk, large = await polls.events()
    assert huge.body.startswith(
        "Subject: Order 7\n\nhuge\n\n[With its attachments, the mail is over the limit"
    )
    assert (huge.attachments, deep.fields["from"]) == ([], "jo@example.com")
    assert deep.body == "Subject: deep\n\n[The mail is malformed, so only its headers were read]"
    assert junk.fields["unanswered"] == "no_address"
    assert await polls.files.read(large.attachments[0].file) == b"\xff" * (2 * MB)


async def test_a_signatures_logo_is_kept_apart_from_the_attachments(inbox):
    polls = await started(inbox)
    message = mail("See this\n[cid:photo@x]\nJo\n[cid:logo.png@01DA]")
    message.add_alternative('<img src="cid:photo@x"><img src="cid:logo.png%4001DA">', "html")
    page = message.get_body(("html",))
    page.add_related(bytes(60_000), "image", "jpeg", cid="<photo@x>", filename="photo.jpg")
    page.add_related(b"logo", "image", "png", cid="<logo.png@01DA>", filename="logo.png")
    message.add_attachment(b"scan", "image", "png", cid="<not-shown@x>", filename="scan.png")
    inbox.deliver(message)

    [event] = await polls.events()
    assert event.fields["text"] == "See this\n\nJo"
    assert [each.name for each in event.attachments] == ["photo.jpg", "scan.png"]
    [logo] = event.fields["inline_images"]
    assert await polls.files.read(logo["file"]) == b"logo"


def test_senders_with_a_wildcard_for_subdomains_is_refused_in_plain_words():
    with pytest.raises(ValueError, match="write each subdomain in full"):
        EmailTrigger(connection="inbox", senders="*.ex.fr")


async def test_a_mail_that_no_poll_has_time_for_is_cut_short(inbox):
    polls = await started(inbox)
    inbox.deliver(mail("small"))
    inbox.deliver(mail("slow", {"scan.pdf": bytes(MB)}))
    polls.seconds = 0
    assert [each.body.removeprefix("Subject: Order 7\n\n") for each in await polls.events()] == [
        "small",
        "slow\n\n[The mail came too slowly, so only the start of its text was read]",
    ]


async def test_a_mail_that_the_server_cannot_give_blocks_nothing_and_is_asked_for_again(inbox):
    polls = await started(inbox)
    inbox.deliver(mail("stuck"))
    inbox.deliver(mail("next"))
    [stored] = inbox.path.rglob("u.1")
    content = stored.read_bytes()
    stored.unlink()
    stored.mkdir()
    assert await polls.texts() == ["next"]
    assert "asks for it again" in str(polls.notices)

    stored.rmdir()
    stored.write_bytes(content)
    assert await polls.texts() == ["stuck"]
    assert polls.cursor["failed"] == []


async def test_machines_start_runs_unanswered_and_their_replies_start_none(inbox):
    polls, everything = await started(inbox), await started(inbox, include_automatic=True)
    inbox.deliver(mail("invoice", auto_submitted="auto-generated"))
    inbox.deliver(mail("away", auto_submitted="auto-replied"))
    inbox.deliver(mail("bounce", from_="MAILER-DAEMON@example.com"))
    inbox.deliver(mail("own", from_=inbox.address.upper()))
    inbox.deliver(mail("to itself", reply_to=inbox.address))
    inbox.deliver(mail("alert", x_sabar_alert="alert.opened"))

    found = [(e.fields["text"], e.address, e.fields["unanswered"]) for e in await polls.events()]
    assert found == [("invoice", None, "automatic"), ("to itself", None, "own_address")]
    assert "own address" in str(polls.notices)
    assert [each.address for each in await everything.events()] == [None] * 5


async def test_past_the_cap_a_senders_mail_starts_runs_and_gets_no_answer(inbox):
    polls = await started(inbox, replies_per_day=2)
    found = []
    for sender in ("jo@example.com", "JO@example.com", "jo@example.com", "al@example.com"):
        inbox.deliver(mail(from_=sender))
        found += await polls.events()
    assert [each.fields["unanswered"] for each in found] == [None, None, "replies_per_day", None]


def test_the_cap_lifts_after_a_day_and_the_cursor_stays_small():
    cursor = Cursor(numbering="", uid=0, floor=0, backlog=["0" * 12] * 1000)
    assert [cursor.take_reply("jo", 1, at) for at in (DAY, DAY + 9, 2 * DAY)] == [True, False, True]
    for number in range(1100):
        cursor.take_reply(str(number), 1, time.time())
    assert len(cursor.model_dump_json()) < 60_000


def test_the_floor_rises_only_once_a_renumbering_is_a_day_old():
    cursor = Cursor(numbering="a", uid=9, floor=0)
    cursor.renumber("b", 10 * DAY)
    cursor.caught_up(10.5 * DAY)
    assert (cursor.is_old(-1), cursor.is_old(1)) == (True, False)
    cursor.caught_up(12 * DAY)
    assert (cursor.is_old(-1), cursor.floor) == (False, 11 * DAY)


async def test_senders_are_whole_addresses_or_whole_domains(inbox):
    polls = await started(inbox, senders=["Jo@example.com, @acme.example", "*@bolt.example"])
    taken = ["jo@EXAMPLE.com", "a@acme.example", "b@bolt.example"]
    for sender in (*taken, "xjo@example.com", "a@notacme.example", "a@acme.example.org"):
        inbox.deliver(mail(sender, from_=sender))
    assert await polls.texts() == taken
    with pytest.raises(ValueError, match="an address or a domain"):
        EmailTrigger(connection="inbox", senders="Acme")


async def test_a_missing_folder_is_named(inbox):
    with pytest.raises(SabarError, match=r"The folder 'Bills' did not open.*doesn't exist"):
        await Polls(inbox, folder="Bills").once()


async def refusal_of(*arguments, **options):
    kind, network = opened(*arguments, **options)
    with pytest.raises(SabarError) as raised:
        await kind.test(network)
    return raised.value.failure


async def test_both_kinds_of_tls_check_the_certificate_before_the_password_is_sent(tmp_path):
    with Dovecot(tmp_path) as server:
        for url in (server.url, server.tls_url):
            refusal = await refusal_of(url, "jo")
            assert refusal.code == "tls_failed"
            assert "is not trusted: self-signed certificate. Use the name" in refusal.message
            other_name = url.replace("127.0.0.1", "localhost")
            assert (await refusal_of(other_name, "jo", ca_file=server.ca_file)).code == "tls_failed"
        assert "user=<jo>" not in server.log.read_text()
        for url in (server.url, server.tls_url):
            kind, network = opened(url, "jo", clear=False, ca_file=server.ca_file)
            assert "with encryption" in (await kind.test(network)).checked[0]


async def test_a_server_without_tls_a_private_one_and_a_wrong_password_are_refused(dovecot):
    assert "does not offer STARTTLS" in (await refusal_of(dovecot.url, "al", clear=False)).message
    assert (await refusal_of(dovecot.url, "al", private=False)).code == "egress_denied"
    assert "user=<al>" not in dovecot.log.read_text()
    assert (await refusal_of(dovecot.url, "al", "wrong")).message == (
        "127.0.0.1 refused the user name or the secret: "
        "[AUTHENTICATIONFAILED] Authentication failed."
    )


async def test_a_silent_server_is_hung_up_on_when_the_call_is_cancelled():
    connected, closed = asyncio.Event(), asyncio.Event()

    async def listen(reader, writer):
        connected.set()
        await reader.read()
        writer.close()
        closed.set()

    async with await asyncio.start_server(listen, "127.0.0.1") as server:
        kind, network = opened(f"imap://127.0.0.1:{server.sockets[0].getsockname()[1]}", "jo")
        call = asyncio.create_task(kind.test(network))
        await connected.wait()
        call.cancel()
        await asyncio.wait_for(closed.wait(), 10)
