"""Read e-mail and saved web pages (MIME): their headers, their text and their attachments."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from email import message_from_bytes, policy
from email.message import MIMEPart
from typing import Any

from sabar_tool_executor.search.parsers.notes import ParseNotes
from sabar_tool_executor.search.parsers.passages import Area, Piece, Unreadable, named

Read = Callable[[bytes, str, str], Iterator[Piece]]
"""Reads a file from its content, its name and its content type."""

_HEADERS = ("Subject", "From", "To", "Cc", "Date")
_NEXT_MESSAGE = re.compile(rb"^From \S+ .*\d{4}.*\n", re.MULTILINE)
_UNREAD = ("image/", "audio/", "video/", "font/", "text/css", "text/javascript")


def read_mail(content: bytes, read: Read, remarks: ParseNotes) -> Iterator[Piece]:
    content = content.removeprefix(b"\xef\xbb\xbf")
    messages = _NEXT_MESSAGE.split(content)[1:] if _NEXT_MESSAGE.match(content) else [content]
    for number, raw in enumerate(messages, 1):
        found = _message(message_from_bytes(raw, policy=policy.default), read, remarks)
        yield from _within(f"message {number}", found) if len(messages) > 1 else found


def _message(message: MIMEPart, read: Read, remarks: ParseNotes) -> Iterator[Piece]:
    for number, name in enumerate(_HEADERS):
        if value := message[name]:
            yield Area("headers"), number, f"{name}: {value}"
    yield from _part(message, read, remarks)


def _part(part: Any, read: Read, remarks: ParseNotes) -> Iterator[Piece]:
    kind = part.get_content_type()
    if kind == "message/rfc822":
        yield from _within("attached message", _message(part.get_payload(0), read, remarks))
    elif kind == "multipart/alternative" and part.is_multipart():
        # They all say the same, and HTML keeps the tables.
        body = part.get_body(("related", "html", "plain"))
        yield from _part(part.get_payload(-1) if body is None else body, read, remarks)
    elif part.is_multipart():
        for each in part.get_payload():
            yield from _part(each, read, remarks)
    elif not kind.startswith(_UNREAD) and "signature" not in kind:
        yield from _file(part, read, remarks)


def _file(part: Any, read: Read, remarks: ParseNotes) -> Iterator[Piece]:
    name, kind, charset = part.get_filename(), part.get_content_type(), part.get_content_charset()
    # Many senders call any text ASCII.
    content_type = f"{kind}; charset={charset}" if charset and charset != "us-ascii" else kind
    content = part.get_payload(decode=True) or b""
    if not name and kind.startswith("text/"):
        yield from read(content, "", content_type)
        return
    place = named("attachment", name or kind)
    try:
        found = list(read(content, name or "", content_type))
    except MemoryError:
        raise
    except Exception as error:  # Each format's library has errors of its own.
        why = error if isinstance(error, Unreadable) else "It is damaged or locked with a password"
        remarks.note(f"The {place} was left out. {why}")
    else:
        yield from _within(place, iter(found))


def _within(place: str, found: Iterator[Piece]) -> Iterator[Piece]:
    for area, number, text in found:
        yield replace(area, place=", ".join(filter(None, (place, area.place)))), number, text
