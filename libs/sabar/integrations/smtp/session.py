"""Send mail over SMTP, or test a mail server without sending any."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from email.message import EmailMessage
from email.utils import parseaddr
from functools import partial

import aiosmtplib
from yarl import URL

from sabar.integrations.smtp import Smtp
from sabar.sdk import CheckReport, Network, SabarError

_QUIT_SECONDS = 2
_PORTS = {"smtp": 587, "smtps": 465}
FAILURES = (aiosmtplib.SMTPException, OSError, ValueError)


async def send(server: Smtp, network: Network, message: EmailMessage) -> None:
    message["From"] = server.sender
    try:
        async with open_session(server, network) as smtp:
            await smtp.send_message(message)
    except FAILURES as error:
        host, reason = URL(server.base_url).host, reason_of(network, error)
        raise SabarError("mail_failed", f"{host} did not take the mail: {reason}") from None


async def check(server: Smtp, network: Network) -> CheckReport:
    """Goes as far as naming the sender. With no recipient, nothing can be sent."""
    try:
        async with open_session(server, network) as smtp:
            await smtp.mail(parseaddr(server.sender)[1])
            encrypted = smtp.get_transport_info("ssl_object") is not None
    except FAILURES as error:
        host, reason = URL(server.base_url).host, reason_of(network, error)
        if isinstance(error, aiosmtplib.SMTPAuthenticationError):
            message = f"{host} refused the user name or the secret: {reason}"
        elif isinstance(error, aiosmtplib.SMTPSenderRefused):
            message = f"{host} refused mail from the sender's address: {reason}"
        else:
            message = f"No mail session with {host}: {reason}"
        raise SabarError("mail_failed", message) from None
    checked = [
        "The mail server was reached, with encryption"
        if encrypted
        else "The mail server was reached, without encryption"
    ]
    unchecked = ["No mail was sent, so delivery was not checked"]
    if server.username:
        checked.append("The server accepted the login")
    else:
        unchecked.append("The connection has no user name, so no login was tried")
    return CheckReport([*checked, "The server took the sender's address"], unchecked)


@asynccontextmanager
async def open_session(server: Smtp, network: Network) -> AsyncIterator[aiosmtplib.SMTP]:
    """Connect and, if the connection has a user, log in."""
    url = URL(server.base_url)
    # Only the allowance lets mail, and its password, travel in the clear.
    start_tls = False if url.scheme == "smtps" else None if network.allows_unencrypted else True
    encrypted = start_tls is not None
    with await network.socket(server.base_url, _PORTS[url.scheme], encrypted=encrypted) as sock:
        smtp = aiosmtplib.SMTP(
            sock=sock,
            hostname=url.raw_host,
            use_tls=url.scheme == "smtps",
            start_tls=start_tls,
            tls_context=await network.tls_context(),
            username=None if server.oauth() else server.username,
            password=server.secret.get_secret_value() if server.secret else None,
        )
        try:
            await smtp.connect()
            if server.oauth():
                log_in = partial(smtp.auth_xoauth2, server.username or "")
                await server.log_in_with_token(network, log_in, aiosmtplib.SMTPAuthenticationError)
            yield smtp
            # Whatever becomes of the goodbye, the mail has been taken.
            with suppress(*FAILURES):
                await smtp.quit(timeout=_QUIT_SECONDS)
        finally:
            smtp.close()


def reason_of(network: Network, error: Exception) -> str:
    return Smtp.scrub_answer(network, _in_words(error))


def _in_words(error: Exception) -> str:
    """The library's own text for a server's answer is a Python tuple."""
    if isinstance(error, aiosmtplib.SMTPRecipientsRefused):
        return "; ".join(f"{each.recipient}: {_in_words(each)}" for each in error.recipients)
    if isinstance(error, aiosmtplib.SMTPResponseException):
        return f"{error.code} {error.message}"
    return str(error)
