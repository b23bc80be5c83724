"""Write and send the e-mail that invites a person to an organisation. It is tried once."""

import asyncio
from dataclasses import dataclass

from sabar.contracts.access import Role
from sabar.contracts.failures import SabarError
from sabar.contracts.invitations import MAIL_SECONDS, InvitationMailed, MailInvitation
from sabar.contracts.limits import Limits
from sabar.i18n.languages import translator_for
from sabar.integrations.smtp import Smtp
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.scrubbing import Scrubber
from sabar.runtime.security.secrets import Keyring
from sabar.runtime.storage.connections import Connections
from sabar.sdk import ComposedMail, Mail

_RIGHTS = {
    Role.VIEWER: "As a viewer, you can read its workflows and their runs.",
    Role.APPROVER: "As an approver, you can decide the requests of its workflows.",
    Role.EDITOR: "As an editor, you can build and run its workflows.",
    Role.OWNER: "As an owner, you can build its workflows and manage its members.",
}


@dataclass(frozen=True)
class InvitationSender:
    connections: Connections
    keyring: Keyring
    egress: Egress
    limits: Limits

    async def send(self, asked: MailInvitation) -> InvitationMailed:
        # Imported late, as most processes never send a mail.
        from sabar.integrations.smtp.delivery import Delivery

        try:
            link = self.keyring.open(asked.sealed_link, owner=asked.link_owner(asked.invitation))
            self.connections.cache.forget((asked.org, asked.connection))
            credentials = await self.connections.credentials(asked.org, asked.connection, "smtp")
            server = credentials.kind
            assert isinstance(server, Smtp)
            delivery = Delivery(letter(asked, server.sender, link), require_all=True)
        except SabarError as error:
            return InvitationMailed(failure=error.failure)
        try:
            async with asyncio.timeout(MAIL_SECONDS):
                await delivery.run(server, ConnectionNetwork(self.egress, self.limits, credentials))
        except TimeoutError:
            failure = SabarError("timeout", f"No answer came within {MAIL_SECONDS} s").failure
            is_answered = False
        except SabarError as error:
            secrets = Scrubber([*credentials.scrubber.secrets, link.partition("#")[2]])
            failure = secrets.scrub_error(error).failure
            is_answered = failure.code == "mail_refused"
        # A session that breaks while it says goodbye has still sent the mail.
        if delivery.taken:
            return InvitationMailed()
        return InvitationMailed(failure=failure, in_doubt=delivery.in_doubt and not is_answered)


def letter(asked: MailInvitation, sender: str, link: str) -> ComposedMail:
    """Plain text, with our link before the name that a person chose."""
    reader, name = translator_for(asked.language).for_screens, asked.org
    colon = reader.typography.joints.get(": ", ": ")
    title = reader.say(f"You are invited to join '{name}' on Sabar")
    parts = [
        f"{title}. {reader.say(_RIGHTS[asked.role])}",
        f"{reader.say('Accept the invitation')}{colon}{link}",
        reader.say("The link works once, within 7 days. Do not forward it."),
        asked.inviter and f"{reader.say('The invitation comes from')}{colon}{asked.inviter}",
    ]
    return Mail(
        sender=sender,
        to=[asked.to],
        subject=title,
        text="\n\n".join(filter(None, parts)),
        auto_submitted="auto-generated",
    ).compose()
