"""Tell a person's mail from a program's, which must get no answer (RFC 3834)."""

import re
from email.message import Message
from typing import Literal

from sabar.integrations.imap.headers import addresses, decoded, keyword

Automatic = Literal["bounce", "reply", "list", "generated"]

_DAEMON = re.compile(r"(mailer-daemon|postmaster)@", re.I)
_NO_REPLY = re.compile(r"(^|[-_.+])(no|do[-_.]?not|ne[-_.]?pas)[-_.]?(reply|repondre)", re.I)
_AWAY = re.compile(
    r"(\[[^\]]*\]\s*)?(automatic reply|auto-?reply|réponse automatique|automatische antwort)\s?:",
    re.I,
)
_LIST_OWNER = re.compile(r"owner-|.*-request$", re.I)
_LIST_HEADERS = ("List-Id", "List-Post", "List-Unsubscribe")


def automatic_kind(message: Message) -> Automatic | None:
    submitted, precedence = keyword(message, "Auto-Submitted"), keyword(message, "Precedence")
    senders = addresses(message, "Reply-To") or addresses(message, "From")
    name = senders[0].address.rpartition("@")[0] if senders else ""
    has_no_way_back = keyword(message, "Return-Path").replace(" ", "") == "<>"
    sender = message.get("From", "")
    says_away = _AWAY.match(decoded(message.get("Subject", "")))
    if (
        message.get_content_type() == "multipart/report"
        or "X-Failed-Recipients" in message
        or "mailer-daemon" in sender.lower()
        or (has_no_way_back and _DAEMON.search(sender))
    ):
        return "bounce"
    if (
        submitted == "auto-replied"
        or precedence == "auto_reply"
        or "X-Autoreply" in message
        or "X-Autorespond" in message
        # Exchange marks its out-of-office replies as generated.
        or (submitted == "auto-generated" and has_no_way_back and "In-Reply-To" in message)
        or (submitted == "auto-generated" and says_away)
    ):
        return "reply"
    if precedence == "list" or any(each in message for each in _LIST_HEADERS):
        return "list"
    suppressed = set(re.findall(r"\w+", keyword(message, "X-Auto-Response-Suppress")))
    if (
        submitted not in ("", "no")
        or precedence in ("bulk", "junk")
        or has_no_way_back
        or suppressed & {"all", "autoreply"}
        # A person could write that subject, so it alone drops no mail.
        or says_away
        or _NO_REPLY.search(name)
        or _LIST_OWNER.match(name)
    ):
        return "generated"
    return None
