"""A notice by e-mail, and the test of an SMTP connection."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr

import aiosmtplib
from yarl import URL

from sabar.contracts.approvals import ApprovalRequest
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import ServerChecked
from sabar.i18n.languages import translator_for
from sabar.i18n.translator import Translator
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar_approval import messages

_PORTS = {"smtp": 587, "smtps": 465}
_SHOWN_CHARS = 4000
_FAILURES = (aiosmtplib.SMTPException, OSError, ValueError)


def letter(request: ApprovalRequest, to: str, link: str, language: str | None) -> EmailMessage:
    """Plain text, with our link before anything that a model wrote."""
    reader = translator_for(language or "en").for_screens
    title, colon = reader.say(messages.title(request)), reader.typography.joints.get(": ", ": ")
    invitation = reader.say("Review and decide") + colon + link
    warning = reader.say("Whoever has this link can decide, so do not forward it.")
    parts = [
        title,
        f"{invitation}\n{warning}",
        "\n".join(map(colon.join, messages.facts(reader, request))),
        _cut(reader, messages.message(reader, request)),
    ]
    if request.arguments is not None:
        arguments = _cut(reader, messages.exactly(request.arguments))
        parts.append(f"Arguments{colon.rstrip(' ')}\n{arguments}")
    message = EmailMessage()
    message["To"] = to
    message["Subject"] = f"[Sabar] {title}"
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = make_msgid(domain=URL(link).raw_host)
    message["Auto-Submitted"] = "auto-generated"
    message.set_content("\n\n".join(filter(None, parts)))
    return message


def _cut(reader: Translator, text: str) -> str:
    rest = reader.say("the page has the rest")
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}… ({rest})"


async def send_mail(egress: Egress, credentials: Credentials, message: EmailMessage) -> None:
    message["From"] = credentials.connection.sender or ""
    try:
        async with _session(egress, credentials) as smtp:
            await smtp.send_message(message)
    except _FAILURES as error:
        host, reason = _url(credentials).host, _reason(credentials, error)
        raise SabarError("mail_failed", f"{host} did not take the mail: {reason}") from None


async def check_mail(egress: Egress, credentials: Credentials) -> ServerChecked:
    """Goes as far as naming the sender. With no recipient, nothing can be sent."""
    connection, host = credentials.connection, _url(credentials).host
    try:
        async with _session(egress, credentials) as smtp:
            await smtp.mail(parseaddr(connection.sender or "")[1])
            encrypted = smtp.get_transport_info("ssl_object") is not None
    except _FAILURES as error:
        reason = _reason(credentials, error)
        if isinstance(error, aiosmtplib.SMTPAuthenticationError):
            message = f"{host} refused the user name or the secret: {reason}"
        elif isinstance(error, aiosmtplib.SMTPSenderRefused):
            message = f"{host} refused mail from the sender's address: {reason}"
        else:
            message = f"No mail session with {host}: {reason}"
        raise SabarError("mail_failed", message) from None
    return ServerChecked(encrypted=encrypted, secret_accepted=bool(connection.username))


@asynccontextmanager
async def _session(egress: Egress, credentials: Credentials) -> AsyncIterator[aiosmtplib.SMTP]:
    """Connected and, if the connection has a user, logged in."""
    connection, url = credentials.connection, _url(credentials)
    # Only the allowance for plain HTTP lets mail, and its password, travel in the clear.
    start_tls = False if url.scheme == "smtps" else None if connection.allowance.http else True
    with await egress.connect(
        connection, url.raw_host or "", url.port or _PORTS[url.scheme]
    ) as sock:
        async with aiosmtplib.SMTP(
            sock=sock,
            hostname=url.raw_host,
            use_tls=url.scheme == "smtps",
            start_tls=start_tls,
            username=connection.username,
            password=credentials.secret,
        ) as smtp:
            yield smtp


def _url(credentials: Credentials) -> URL:
    return URL(credentials.connection.base_url or "")


def _reason(credentials: Credentials, error: Exception) -> str:
    return credentials.scrub(str(error))[:500]
