"""The `smtp` connection kind."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from email.message import EmailMessage
from typing import Annotated, ClassVar

from pydantic import Field

from sabar.sdk import (
    Address,
    ChannelKind,
    ChannelMessage,
    CheckReport,
    Json,
    MailAccount,
    MailThread,
    Network,
    SabarError,
    Speaker,
    mailboxes,
)


class Smtp(MailAccount, ChannelKind):
    """A mail server, for `send_email`, for answers to mail and for notices of approvals."""

    title = "SMTP"
    tested_by = "approval"
    names_people = False
    has_buttons = False
    when_missing: ClassVar[Mapping[str, str]] = {
        "sender": "an smtp connection needs a `sender`, the From address"
    }

    base_url: Annotated[str, Field(max_length=2000), Address("smtp", "smtps")] = Field(
        title="Address", examples=["smtp://mail.example.com:587"]
    )
    """smtp:// uses STARTTLS, and smtps:// uses TLS from the start."""
    sender: str = Field(
        title="Sender\u2019s address",
        pattern=r"^[^\x00-\x1f]+@[^\s]+$",
        max_length=400,
        examples=["Shop <shop@example.com>"],
    )
    """The From address."""

    async def test(self, network: Network) -> CheckReport:
        # Imported late here and below, as every process loads every kind.
        from sabar.integrations.smtp import session

        return await session.check(self, network)

    def derived_secrets(self) -> Sequence[str]:
        """The login as AUTH PLAIN sends it, which a server's refusal may quote."""
        if not (self.username and self.secret):
            return ()
        login = f"\0{self.username}\0{self.secret.get_secret_value()}"
        return [b64encode(login.encode(errors="replace")).decode().rstrip("=")]

    def open_client(self, network: Network) -> AbstractAsyncContextManager[tuple["Smtp", Network]]:
        """Each mail has a session of its own, as one left idle could break in the middle of it."""
        return nullcontext((self, network))

    def own_addresses(self) -> Sequence[str]:
        # The user name may be a relay's, and so say nothing of who sends.
        with suppress(ValueError):
            return [each.address for each in mailboxes(self.sender)]
        return []

    def address_of(self, to: str) -> Json:
        with suppress(ValueError):
            [mailbox] = mailboxes(to)
            return MailThread(to=mailbox.address).model_dump(mode="json")
        raise SabarError("invalid_setting", "Write one e-mail address, such as jo@example.com")

    def private_address(self, speaker: Speaker, address: Json) -> Json:
        return address

    def parts(self, message: ChannelMessage, address: Json) -> Sequence[ChannelMessage]:
        return [message] if address else []

    async def send(self, part: ChannelMessage, address: Json, key: str, network: Network) -> Json:
        from sabar.integrations.smtp.answers import send_answer

        return await send_answer(self, part, MailThread.model_validate(address), key, network)

    async def send_mail(self, network: Network, message: EmailMessage) -> None:
        from sabar.integrations.smtp import session

        await session.send(self, network, message)
