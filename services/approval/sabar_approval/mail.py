"""A notice by e-mail."""

from email.message import EmailMessage
from email.utils import formatdate, make_msgid

import aiosmtplib
from yarl import URL

from sabar.contracts.approvals import ApprovalRequest
from sabar.contracts.failures import SabarError
from sabar.runtime.egress import Egress
from sabar.runtime.secrets import Credentials
from sabar_approval import wording

_PORTS = {"smtp": 587, "smtps": 465}
_SHOWN_CHARS = 4000


def letter(request: ApprovalRequest, to: str, link: str) -> EmailMessage:
    """Plain text, with our link before anything that a model wrote."""
    parts = [
        wording.title(request),
        f"Review and decide: {link}\nWhoever has this link can decide, so do not forward it.",
        "\n".join(f"{name}: {value}" for name, value in wording.facts(request)),
        _cut(request.message),
    ]
    if request.arguments is not None:
        parts.append(f"Arguments:\n{_cut(wording.exactly(request.arguments))}")
    message = EmailMessage()
    message["To"] = to
    message["Subject"] = f"[Sabar] {wording.title(request)}"
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = make_msgid(domain=URL(link).raw_host)
    message["Auto-Submitted"] = "auto-generated"
    message.set_content("\n\n".join(filter(None, parts)))
    return message


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}… (the page has the rest)"


async def send_mail(egress: Egress, credentials: Credentials, message: EmailMessage) -> None:
    connection = credentials.connection
    url = URL(connection.base_url or "")
    message["From"] = connection.sender or ""
    # Only the allowance for plain HTTP lets mail, and its password, travel in the clear.
    start_tls = False if url.scheme == "smtps" else None if connection.allowance.http else True
    with await egress.connect(
        connection, url.raw_host or "", url.port or _PORTS[url.scheme]
    ) as sock:
        try:
            await aiosmtplib.send(
                message,
                sock=sock,
                hostname=url.raw_host,
                use_tls=url.scheme == "smtps",
                start_tls=start_tls,
                username=connection.username,
                password=credentials.secret,
            )
        except (aiosmtplib.SMTPException, OSError, ValueError) as error:
            reason = credentials.scrub(str(error))[:500]
            raise SabarError("mail_failed", f"{url.host} did not take the mail: {reason}") from None
