"""Have an invitation mailed, and say truthfully how that went."""

from dataclasses import dataclass
from typing import Literal

from sabar.contracts.access import Principal
from sabar.contracts.base import Contract
from sabar.contracts.failures import SabarError
from sabar.contracts.invitations import MAIL_SECONDS, InvitationMailed, MailInvitation
from sabar.contracts.subjects import MAIL_CHECK
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.security.secrets import Keyring
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.rates import Bucket, Rates
from sabar_api.people.links import IssuedLink

_AN_HOUR = 100
_AN_HOUR_TO_ONE = 3


class InvitationMail(Contract):
    status: Literal["sent", "not_sent", "unknown"]
    """`sent` means that the mail server took it. With `unknown`, it may have."""
    connection: str | None = None
    reason: str | None = None


class MailSender(Contract):
    connection: str
    set_by_owner: bool
    """If not, an editor chose its server or its login, and can read what it sends."""


@dataclass(frozen=True)
class InvitationMailer:
    connections: Connections
    keyring: Keyring
    rates: Rates
    audit: Audit
    bus: Bus

    async def senders(self, org: str) -> list[MailSender]:
        providers = await self.connections.providers(org)
        return [
            MailSender(connection=name, set_by_owner=await self.connections.is_confirmed(org, name))
            for name in sorted(providers)
            if providers[name] == "smtp"
        ]

    async def check_sender(self, org: str, name: str) -> None:
        if (await self.connections.get(org, name)).provider != "smtp":
            raise SabarError("wrong_connection", f"The connection '{name}' cannot send mail")

    async def send(
        self, by: Principal, issued: IssuedLink, named: str | None, language: Literal["en", "fr"]
    ) -> InvitationMail:
        assert issued.email
        assert issued.role
        try:
            connection = named or await self._usual_sender(issued.org)
            if issued.link.startswith("/"):
                raise SabarError(
                    "invalid_setting",
                    "The mail's link needs Sabar's public address, which the server's "
                    "administrator sets (SABAR_PUBLIC_URL)",
                )
            sealed = self.keyring.seal(issued.link, owner=MailInvitation.link_owner(issued.id))
            await self._count(issued.org, issued.email)
        except SabarError as error:
            return InvitationMail(status="not_sent", connection=named, reason=str(error))
        asked = MailInvitation(
            invitation=issued.id,
            org=issued.org,
            connection=connection,
            to=issued.email,
            role=issued.role,
            inviter=f"{by.name} ({by.email})" if by.email else "",
            language=language,
            sealed_link=sealed,
        )
        async with self.audit.recording(
            issued.org, by, "member.mailed", issued.email, {"connection": connection}
        ) as entry:
            answer = await self.bus.ask(MAIL_CHECK, asked, InvitationMailed, MAIL_SECONDS + 5)
            mail = _outcome(answer, connection)
            entry.details = {"connection": connection, "status": mail.status}
        return mail

    async def _usual_sender(self, org: str) -> str:
        """An editor's mail server would learn the link, so one is used only when it is named."""
        senders = await self.senders(org)
        trusted = [each.connection for each in senders if each.set_by_owner]
        if len(trusted) == 1:
            return trusted[0]
        message = "This organisation has no SMTP connection"
        if trusted:
            message = "This organisation has several SMTP connections. Name the one to use"
        elif senders:
            message = "No owner set up this organisation's SMTP connection. Name it to use it"
        raise SabarError("not_found", message)

    async def _count(self, org: str, email: str) -> None:
        buckets = [
            Bucket(org, ("invitations", email), "mail", _AN_HOUR_TO_ONE, 3600),
            Bucket(org, ("invitations",), "mail", _AN_HOUR, 3600),
        ]
        try:
            await self.rates.take(buckets)
        except SabarError:
            message = (
                f"An organisation mails at most {_AN_HOUR} invitations an hour, and "
                f"{_AN_HOUR_TO_ONE} to one address"
            )
            raise SabarError("rate_limited", message) from None


def _outcome(answer: InvitationMailed | None, connection: str) -> InvitationMail:
    if answer is None:
        reason = "No answer came. Check that the approval service is running"
        return InvitationMail(status="unknown", connection=connection, reason=reason)
    if answer.failure is None:
        return InvitationMail(status="sent", connection=connection)
    return InvitationMail(
        status="unknown" if answer.in_doubt else "not_sent",
        connection=connection,
        reason=answer.failure.message,
    )
