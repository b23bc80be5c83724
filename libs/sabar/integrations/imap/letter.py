"""Parse a mail. Whatever its bytes, it gives a `Letter`, which says what could not be read."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from email.message import Message
from email.parser import BytesParser
from itertools import count

from sabar.integrations.imap import headers
from sabar.integrations.imap.automatic import Automatic, automatic_kind
from sabar.integrations.imap.content import Content
from sabar.integrations.imap.quotes import without_history
from sabar.sdk import ALERT_HEADER, Attachment, Limits, Mailbox

NAMING_HEADERS = ("Message-ID", "From", "To", "Date", "Subject")
_POLICY = headers.TextHeaders()
_START_BYTES = 256 * 1024
# The parser checks each line against the boundary of every part around it.
_MOST_LINES, _MOST_PARTS, _DEEPEST = 1_500_000, 1000, 20
_KEPT_REFERENCES = 20
_EMPTY_LINE = re.compile(rb"\n\r?\n")


@dataclass(frozen=True, kw_only=True)
class Letter:
    id: str
    """The same for each copy. A Message-ID would not do, as some programs use one for all mail."""
    name: str
    """A short digest of its `NAMING_HEADERS`."""
    subject: str
    sender: Mailbox | None
    reply_to: Mailbox | None
    to: Sequence[Mailbox]
    cc: Sequence[Mailbox]
    date: datetime | None
    delivered_at: datetime | None
    """By the last server that handled it. Unlike IMAP's own date, it outlasts any move."""
    message_id: str
    references: tuple[str, ...]
    """The thread's earlier mails, oldest first."""
    text: str
    full_text: str
    html: str
    files: Sequence[Attachment]
    inline_images: Sequence[Attachment]
    automatic: Automatic | None
    is_alert: bool
    problems: Sequence[str]


def read_letter(raw: bytes, limits: Limits, cut: str | None = None) -> Letter:
    """`cut` says why `raw` is only the mail's start, which then gives its text and no files."""
    raw = raw.removeprefix(b"\xef\xbb\xbf")
    head = _head(raw)
    if not cut and max(raw.count(b"\n"), raw.count(b"\r")) > _MOST_LINES:
        cut = "The mail has too many lines, so only the start of its text was read"
    try:
        content = Content(_parsed(raw[:_START_BYTES] if cut else raw), limits)
    except Exception:  # Python's parser promises no kind of error, and any would stop all polls.
        content = Content(_parsed(b"\n"), limits)
        cut = "The mail is malformed, so only its headers were read"
    files, subject = [] if cut else content.files, headers.decoded(head.get("Subject", ""))
    images = [] if cut else content.inline_images
    earlier = [*headers.ids(head, "References"), *headers.ids(head, "In-Reply-To")]
    earlier = list(dict.fromkeys(earlier))
    message_id = next(iter(headers.ids(head, "Message-ID")), "")
    # With no Message-ID, only the servers' stamps tell two mails of the same words apart.
    stamps = "" if message_id else head.get("Received", "")
    texts = (_naming(head), stamps, content.text)
    return Letter(
        id=_digest(
            *(each.encode() for each in texts), *(each.content for each in (*files, *images))
        ),
        name=_name(head),
        subject=subject,
        sender=next(iter(headers.addresses(head, "From")), None),
        reply_to=next(iter(headers.addresses(head, "Reply-To")), None),
        to=headers.addresses(head, "To"),
        cc=headers.addresses(head, "Cc"),
        date=headers.date_of(head.get("Date", "")),
        delivered_at=headers.date_of(head.get("Received", "").rpartition(";")[2]),
        message_id=message_id,
        references=tuple(earlier[:1] + earlier[1:][-_KEPT_REFERENCES:]),
        text=without_history(content.text, subject) if earlier else content.text,
        full_text=content.text,
        html=content.html,
        files=files,
        inline_images=images,
        automatic=automatic_kind(head),
        is_alert=ALERT_HEADER in head,
        problems=[cut] if cut else content.problems,
    )


def name_of(raw: bytes) -> str:
    """`Letter.name`, from the headers alone."""
    return _name(_head(raw))


def _head(raw: bytes) -> Message:
    start = _EMPTY_LINE.split(raw[:_START_BYTES], maxsplit=1)[0]
    return BytesParser(policy=_POLICY).parsebytes(start, headersonly=True)


def _parsed(raw: bytes) -> Message:
    parts = count()

    class Part(Message):
        depth = 0

        def attach(self, payload: "Part") -> None:  # type: ignore[override]
            payload.depth = self.depth + 1
            if payload.depth > _DEEPEST or next(parts) > _MOST_PARTS:
                raise OverflowError
            super().attach(payload)

    return BytesParser(Part, policy=_POLICY).parsebytes(raw)


def _naming(head: Message) -> str:
    return "\n".join(" ".join(head.get(name, "").split()) for name in NAMING_HEADERS)


def _name(head: Message) -> str:
    return _digest(_naming(head).encode())[:12]


def _digest(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in pieces)).hexdigest()
