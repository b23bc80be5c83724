"""Build a MIME message, and the types of the settings of a block that sends one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from email.utils import formatdate, make_msgid
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator, ValidationInfo

from sabar.blocks.context import ActionContext
from sabar.blocks.settings import Editor, Templated, Text
from sabar.contracts.base import Json
from sabar.contracts.channels import Speaker
from sabar.contracts.failures import SabarError
from sabar.contracts.media_types import BYTES, PLAIN_TYPE, media_type
from sabar.contracts.values import FileRef, as_text, described_file
from sabar.sdk.mail_addresses import Mailbox, fill_addresses, mailboxes, message_ids, one_line
from sabar.sdk.mail_html import fill_html
from sabar.sdk.mail_text import html_as_text

if TYPE_CHECKING:
    from email.message import EmailMessage, MIMEPart

_MAX_ATTACHMENTS = 100
_LONGEST_SUBJECT = 2000
_KEPT_REFERENCES = 20


def _recipients(value: Json, info: ValidationInfo) -> list[str]:
    # Before a run, the context tells placeholders apart. They may be anywhere in a list or a map.
    is_pending = info.context if callable(info.context) else lambda _: False
    items = list(_flattened(value))
    texts = (
        text for item in items for text in (item.values() if isinstance(item, dict) else [item])
    )
    if any(map(is_pending, texts)):
        return [as_text(item) for item in items]
    return [str(each) for each in mailboxes(items)]


Recipients = Annotated[
    list[str], BeforeValidator(_recipients, str | list[str]), Templated(fill=fill_addresses)
]
"""Addresses, as a list or as one text with commas, semicolons or line breaks between them."""
MessageIds = Annotated[
    str, BeforeValidator(lambda value: " ".join(message_ids(value)), str | list[str])
]
"""Message-IDs, with or without their angle brackets."""
MailHtml = Annotated[Text, Templated(fill=fill_html), Editor()]
"""HTML in which a placeholder's value stays text, unless the block's `escape` is `none`."""


@dataclass(frozen=True)
class Attachment:
    name: str
    content_type: str
    content: bytes


@dataclass(frozen=True)
class ComposedMail:
    content: bytes
    """The whole message, with CRLF line ends."""
    message_id: str
    references: str
    """What a reply to it passes as `references`."""
    sender: str
    """The bare address, or empty if the service fills it in."""
    recipients: tuple[str, ...]
    """The bare addresses of To, Cc and Bcc, each once."""


@dataclass(frozen=True, kw_only=True)
class Mail:
    """A mail to send. Addresses are taken as people type them, and no value can add a header."""

    sender: str = ""
    to: Sequence[str] = ()
    cc: Sequence[str] = ()
    bcc: Sequence[str] = ()
    reply_to: Sequence[str] = ()
    subject: str = ""
    text: str = ""
    """If empty, it is derived from `html`."""
    html: str = ""
    attachments: Sequence[Attachment] = ()
    """One that `html` names, as in `<img src="cid:logo.png">`, is shown in place."""
    in_reply_to: str = ""
    references: str = ""
    message_id: str = ""
    """If empty, a new one is made."""
    auto_submitted: Literal["", "auto-generated", "auto-replied"] = ""
    """Tells other programs not to answer it (RFC 3834)."""

    def in_run_of(self, speaker: Speaker | None) -> "Mail":
        """Mark it as an automatic reply if it goes back to whoever's mail started the run.

        Otherwise two workflows that answer each other's mail would never stop.
        """
        if not (speaker and speaker.channel == "email"):
            return self
        try:
            readers = {each.address.lower() for each in mailboxes([self.to, self.cc, self.bcc])}
        except ValueError:  # Composing it will say what is wrong.
            return self
        goes_back = speaker.id.lower() in readers
        return replace(self, auto_submitted="auto-replied") if goes_back else self

    def compose(self, *, bcc_header: bool = False) -> ComposedMail:
        """Raises `invalid_mail`. Call it in a thread, as large attachments take a while.

        `bcc_header` is for an API that reads the recipients from the message, and removes it.
        """
        try:
            return self._compose(bcc_header)
        except ValueError as error:
            raise SabarError("invalid_mail", f"The mail was not sent: {error}") from None

    def _compose(self, bcc_header: bool) -> ComposedMail:
        recipients = mailboxes([self.to, self.cc, self.bcc])
        if not recipients:
            raise ValueError("it has no recipient")
        if len(self.subject) > _LONGEST_SUBJECT:
            raise ValueError(f"its subject is over {_LONGEST_SUBJECT:,} characters")
        senders = mailboxes(self.sender)
        if len(senders) > 1:
            raise ValueError("it has more than one sender")
        sender = senders[0].address if senders else ""
        # Without a domain, the id would give away this machine's name.
        domain = sender.rpartition("@")[2] or "sabar.invalid"
        [message_id] = message_ids(self.message_id) or [make_msgid(domain=domain)]
        parents = message_ids(self.in_reply_to)
        thread = list(dict.fromkeys([*message_ids(self.references), *parents]))
        thread = thread[:1] + thread[1:][-_KEPT_REFERENCES:]
        headers = {
            "From": _address_list(senders),
            "To": _address_list(mailboxes(self.to)),
            "Cc": _address_list(mailboxes(self.cc)),
            "Bcc": _address_list(mailboxes(self.bcc)) if bcc_header else "",
            "Reply-To": _address_list(mailboxes(self.reply_to)),
            "Subject": _subject(one_line(self.subject)),
            "Date": formatdate(usegmt=True),
            "Message-ID": message_id,
            "In-Reply-To": "\r\n ".join(parents),
            "References": "\r\n ".join(thread),
            "Auto-Submitted": self.auto_submitted,
            # Exchange goes by this one.
            "X-Auto-Response-Suppress": "OOF, AutoReply" if self.auto_submitted else "",
        }
        # Not set on the message: Python decodes `=?…?=` in a value, and may write out its breaks.
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value)
        return ComposedMail(
            content=head.encode() + self._body().as_bytes(),
            message_id=message_id,
            references=" ".join([*thread, message_id]),
            sender=sender,
            recipients=tuple(each.address for each in recipients),
        )

    def _body(self) -> "EmailMessage":
        from email.message import EmailMessage
        from email.policy import SMTP

        message = EmailMessage(SMTP)
        text = self.text or (self.html and html_as_text(self.html))
        message.set_content(text, cte="quoted-printable")
        markup, shown = self.html, {}
        for index, each in enumerate(self.attachments):
            link = re.compile(rf"""cid:{re.escape(each.name)}(?=["'\s>)])""")
            markup, count = link.subn(f"cid:part{index}@sabar.invalid", markup)
            if count:
                shown[index] = f"<part{index}@sabar.invalid>"
        if markup:
            message.add_alternative(markup, subtype="html", cte="quoted-printable")
        page: MIMEPart = message.get_body(("html",)) or message
        for index, each in enumerate(self.attachments):
            if index in shown:
                page.add_related(each.content, cid=shown[index], disposition="inline", **_of(each))
            else:
                message.add_attachment(each.content, **_of(each))
        return message


def _of(attachment: Attachment) -> dict[str, Json]:
    """The type and the name of its part."""
    written = attachment.content_type.lower()
    # These two may not be sent in base64, which alone keeps every byte.
    plain = PLAIN_TYPE.fullmatch(written) and not written.startswith(("message/", "multipart/"))
    media = media_type(written if plain else BYTES)
    maintype, _, subtype = media.kind.partition("/")
    name = re.sub(r"[/\\]|(?<==)\?", "_", one_line(attachment.name))[-200:] or "attachment"
    params = {"charset": media.charset} if media.charset else None
    return {"maintype": maintype, "subtype": subtype, "filename": name, "params": params}


def _subject(text: str) -> str:
    from email.header import Header

    plain = text.isascii() and "=?" not in text and len(text) < 900
    return text if plain else Header(text, "utf-8", header_name="Subject").encode(linesep="\r\n")


def _address_list(found: Sequence[Mailbox]) -> str:
    from email.header import Header

    def written(mailbox: Mailbox) -> str:
        if mailbox.name.isascii() and "=?" not in mailbox.name:
            return str(mailbox)
        name = Header(mailbox.name, "utf-8", header_name="Reply-To").encode(linesep="\r\n")
        return f"{name}\r\n <{mailbox.address}>"

    return ",\r\n ".join(map(written, found))


async def read_attachments(world: ActionContext, value: Json) -> list[Attachment]:
    """Read a setting's files, within one size limit for them all.

    Each is a file of the run, its id or name, or `{name, content}` for a text to attach.
    """
    items = list(_flattened(value))
    if len(items) > _MAX_ATTACHMENTS:
        raise SabarError("invalid_mail", f"A mail takes at most {_MAX_ATTACHMENTS} attachments")
    found, room = [], world.limits.max_file_bytes
    for item in items:
        found.append(await _attachment(world, item))
        room -= len(found[-1].content)
        if room < 0:
            raise world.limits.exceeded("max_file_bytes", "With its attachments, the mail")
    return found


def _flattened(value: Json) -> Iterator[Json]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _flattened(item)
    elif value not in (None, ""):
        yield value


async def _attachment(world: ActionContext, item: Json) -> Attachment:
    if isinstance(item, dict) and item.keys() - {"content_type"} == {"name", "content"}:
        from mimetypes import guess_type

        name = as_text(item["name"])
        kind = item.get("content_type") or f"{guess_type(name)[0] or 'text/plain'}; charset=utf-8"
        return Attachment(name, as_text(kind), as_text(item["content"]).encode())
    file = described_file(item) or await _file_at_hand(world, item)
    return Attachment(file.name, file.content_type, await world.files.read_held(file.file))


async def _file_at_hand(world: ActionContext, item: Json) -> FileRef:
    wanted = item.get("file") if isinstance(item, dict) else item
    for file in reversed(await world.files.at_hand()):
        if wanted in (file.file, file.name):
            return file
    name = as_text(item)[:100]
    raise SabarError(
        "invalid_mail",
        f"The attachment '{name}' is not a file of this run. "
        "To attach a text, give its `name` and its `content`",
    )
