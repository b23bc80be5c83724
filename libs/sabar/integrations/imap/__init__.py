"""The `imap` connection kind."""

from base64 import b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from sabar.sdk import Address, CheckReport, MailAccount, Network, Username

if TYPE_CHECKING:
    from sabar.integrations.imap.session import Session


class Imap(MailAccount):
    """A mailbox that `email_trigger` reads."""

    title = "IMAP"
    max_clients = 3  # Servers allow an account about ten, and its owner's devices need some.
    setup_steps = (
        "Choose a mailbox for the workflow, and check that its provider allows IMAP.",
        "Enter the address of its server, such as imaps://imap.gmail.com for Gmail or "
        "imaps://outlook.office365.com for Microsoft 365.",
        "Enter the mailbox's user name and password. Gmail takes an app password or OAuth, and "
        "Microsoft takes only OAuth.",
        "To answer mail, add an SMTP connection too, and choose it in the trigger.",
        "Publish the workflow, and write to the mailbox from another address. "
        "Mail that was already there starts no run.",
    )

    base_url: Annotated[str, Field(max_length=2000), Address("imaps", "imap")] = Field(
        title="Address", examples=["imaps://mail.example.com"]
    )
    """imaps:// uses TLS from the start, and imap:// uses STARTTLS."""
    username: Username = Field(title="User name")
    """The account to log in to, which is usually its e-mail address."""

    async def test(self, network: Network) -> CheckReport:
        async with self.open_client(network) as session:
            await session.open_folder("INBOX")
            reached = (
                "The mail server was reached, with encryption"
                if session.is_encrypted
                else "The mail server was reached, without encryption"
            )
        return CheckReport([reached, "The server accepted the login", "The inbox can be read"])

    @asynccontextmanager
    async def open_client(self, network: Network) -> AsyncIterator["Session"]:
        # Imported late, as every process loads every kind.
        from sabar.integrations.imap.session import open_session

        async with open_session(self, network) as session:
            yield session

    async def can_reuse(self, client: "Session") -> bool:
        return await client.is_alive()

    def derived_secrets(self) -> Sequence[str]:
        """The login as AUTHENTICATE PLAIN sends it, which a server's refusal may quote."""
        if not self.secret:
            return ()
        login = f"\0{self.username}\0{self.secret.get_secret_value()}"
        return [b64encode(login.encode(errors="replace")).decode().rstrip("=")]
