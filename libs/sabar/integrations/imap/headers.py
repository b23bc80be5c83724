"""Read a mail's headers, which anyone may have written in any way."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.headerregistry import HeaderRegistry
from email.message import Message
from email.policy import Compat32
from email.utils import getaddresses, parsedate_to_datetime

from sabar.sdk import Mailbox, mailboxes

_LISTS = ("to", "cc", "references")
_LONGEST_LIST, _LONGEST_VALUE = 40_000, 4000
_MOST_PARAMETERS = 60
_MESSAGE_ID = re.compile(r"<[!-;=?A-~]{1,500}+@[!-;=?-~]{1,255}+>")
_IN_BRACKETS = re.compile(r"<([^<>]*+)>")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")
_DECODER = HeaderRegistry()


class TextHeaders(Compat32):
    """Gives each header as one line of limited length.

    Python's newer policy raises on some addresses and dates, and takes quadratic time on others.
    """

    def header_fetch_parse(self, name: str, value: str) -> str:
        longest = _LONGEST_LIST if name.lower() in _LISTS else _LONGEST_VALUE
        text = unlabelled_text(value[:longest].encode("utf-8", "surrogateescape"))
        if name.lower().startswith("content-"):
            # Python reads the whole value again at each semicolon between quotes.
            text = ";".join(text.split(";")[:_MOST_PARAMETERS])
        return _one_line(re.sub(r"[\r\n]", "", text))


def unlabelled_text(content: bytes) -> str:
    """Mail that names no charset is in UTF-8 or, from older programs, in Windows' Western one."""
    try:
        return content.decode()
    except UnicodeError:
        return content.decode("cp1252", "replace")


def decoded(text: str) -> str:
    """Decode the `=?charset?…?=` words of a subject or a name."""
    with suppress(ValueError, LookupError):
        text = str(_DECODER("subject", text)) if "=?" in text else text
    return _one_line(text)


def addresses(message: Message, name: str) -> list[Mailbox]:
    """Those of a header that mail can be sent to."""
    value, pairs, found = message.get(name, ""), [], []
    with suppress(RecursionError):
        pairs = getaddresses([value])
    if not any("@" in address for _, address in pairs):
        pairs = [("", address) for address in _IN_BRACKETS.findall(value)]
    for written, address in pairs:
        with suppress(ValueError):
            found += mailboxes({"name": decoded(written[:_LONGEST_VALUE]), "email": address})
    return found


def ids(message: Message, name: str) -> list[str]:
    return _MESSAGE_ID.findall(message.get(name, ""))


def date_of(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError, LookupError):
        found = parsedate_to_datetime(text)
        return found if found.tzinfo else found.replace(tzinfo=UTC)
    return None


def keyword(message: Message, name: str) -> str:
    """A header's first word in lower case, without its comments and parameters."""
    value = re.sub(r"\([^()]*+\)", "", message.get(name, ""))
    return value.partition(";")[0].strip().lower()


def folded(address: str) -> str:
    """In lower case, but only for ASCII: another letter may fold into someone else's address."""
    return address.encode().lower().decode()


def _one_line(text: str) -> str:
    return _CONTROLS.sub(" ", text).strip()
