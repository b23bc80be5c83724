"""Hand one mail to its server, and tell a mail that did not go from one that may have."""

import ssl

import aiosmtplib
from yarl import URL

from sabar.integrations.smtp import Smtp
from sabar.integrations.smtp.session import FAILURES, open_session, reason_of
from sabar.sdk import ComposedMail, Interrupted, Network, SabarError

_NOT_AVAILABLE = 421


class Delivery:
    def __init__(self, mail: ComposedMail, *, require_all: bool) -> None:
        self.refused: dict[str, aiosmtplib.SMTPRecipientRefused] = {}
        self.in_doubt = False
        """True from when the mail is offered until the server answers."""
        self.taken = False
        self._mail = mail
        self._require_all = require_all

    async def run(self, server: Smtp, network: Network) -> None:
        try:
            async with open_session(server, network) as smtp:
                await self._address(smtp)
                self.in_doubt = True
                await smtp.data(self._mail.content, timeout=None)
                self.in_doubt, self.taken = False, True
        except FAILURES as error:
            raise self._failure(
                error, URL(server.base_url).host, reason_of(network, error)
            ) from None

    async def _address(self, smtp: aiosmtplib.SMTP) -> None:
        mail, options = self._mail, []
        if smtp.is_ehlo_or_helo_needed:
            try:
                await smtp.ehlo()
            except aiosmtplib.SMTPHeloError:
                await smtp.helo()
        if smtp.supports_extension("size"):
            options.append(f"SIZE={len(mail.content)}")
        if not mail.content.isascii() or not "".join(mail.recipients).isascii():
            if not smtp.supports_extension("smtputf8"):
                message = (
                    "The mail server takes no address with a letter outside ASCII before its @"
                )
                raise SabarError("mail_refused", message)
            options.append("SMTPUTF8")
        await smtp.mail(mail.sender, options=options, encoding="utf-8")
        for address in mail.recipients:
            try:
                await smtp.rcpt(address, encoding="utf-8")
            except aiosmtplib.SMTPRecipientRefused as refusal:
                self.refused[address] = refusal
        if len(self.refused) == len(mail.recipients) or (self.refused and self._require_all):
            said = "; ".join(
                f"{to}: {each.code} {each.message}" for to, each in self.refused.items()
            )
            raise SabarError(
                "mail_refused",
                f"The mail was not sent, as the server refused these recipients: {said}",
                retryable=any(each.code < 500 for each in self.refused.values()),
            )

    def _failure(self, error: Exception, host: str | None, reason: str) -> SabarError:
        code = error.code if isinstance(error, aiosmtplib.SMTPResponseException) else 0
        if code == _NOT_AVAILABLE and not self.in_doubt:
            return SabarError("unreachable", f"{host} takes no mail for now (421)", retryable=True)
        if 400 <= code < 600:  # An answer, even to the whole mail, that it was not taken.
            message = f"{host} did not take the mail: {reason}"
            return SabarError("mail_refused", message, retryable=code < 500)
        if self.in_doubt:
            message = f"{host} was given the mail, and did not say whether it took it: {reason}"
            return Interrupted("connection_lost", message, retryable=True)
        if isinstance(error, ssl.SSLError) or isinstance(error.__cause__, ssl.SSLError):
            return SabarError("tls_failed", f"No secure connection to {host}: {reason}")
        message = f"No mail session with {host}: {reason}"
        if isinstance(error, OSError):
            return SabarError("unreachable", message, retryable=True)
        return SabarError("mail_refused", message)
