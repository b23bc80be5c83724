"""The e-mail channel's part of the contract, against Dovecot and aiosmtpd."""

from functools import partial

import pytest

from tests.channels.contract import ChannelContract
from tests.channels.service import ChatService, Sent
from tests.support.dovecot import Dovecot, Inbox, first_poll, mail
from tests.support.mail import Mailbox


class EmailService(ChatService):
    channel = "email"
    longest = None
    has_buttons = False

    def __init__(self, inbox, outbox):
        super().__init__()
        self.trigger = {"type": "email_trigger", "connection": "inbox", "reply_with": "outbox"}
        self.trigger |= {"every": 1, "senders": "example.com"}
        self._inbox, self._outbox, self._threads = inbox, outbox, {}
        keep = outbox.handle_DATA

        async def refuse():
            return "451 4.7.0 Too many messages, try again later"

        outbox.handle_DATA = lambda server, session, envelope: self.take(
            partial(keep, server, session, envelope), refuse
        )

    async def connect(self, user):
        self._user = user
        await user.connect("inbox", "imap", **self._inbox.fields)
        await user.connect("outbox", "smtp", base_url=self._outbox.url, sender=self._inbox.address)

    async def published(self):
        await first_poll(self._user)

    def id_of(self, person):
        return f"person{person.number}@example.com"

    async def say(self, person, text, files=None):
        sender, thread = f"{person.name} <{self.id_of(person)}>", self._threads.get(person)
        message = mail(
            text, files, from_=sender, subject=None, in_reply_to=thread, references=thread
        )
        self._threads.setdefault(person, message["Message-ID"])
        self._inbox.deliver(message)
        return message

    async def redeliver(self, delivery):
        self._inbox.deliver(b"Received: from a second try\r\n" + bytes(delivery))

    async def forge(self, person, text):
        """Mail proves no sender, so the nearest thing is a stranger who borrows a name."""
        self._inbox.deliver(mail(text, from_=f'"{self.id_of(person)}" <someone@example.org>'))

    async def echo(self, person):
        self._inbox.deliver(self._outbox.letters[-1])

    async def read(self, person):
        return [
            Sent(
                each.get_body(("plain",)).get_content(),
                {file.get_filename(): file.get_content() for file in each.iter_attachments()},
            )
            for each in self._outbox.letters
            if each["To"] == self.id_of(person)
        ]


@pytest.fixture(scope="module")
def dovecot(tmp_path_factory):
    with Dovecot(tmp_path_factory.mktemp("dovecot"), tls=False) as server:
        yield server


@pytest.fixture
async def service(dovecot):
    async with Mailbox() as outbox:
        with Inbox(dovecot) as inbox:
            yield EmailService(inbox, outbox)


class TestEmail(ChannelContract):
    pass
