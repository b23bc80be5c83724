"""The address of the e-mail channel, which its trigger writes and its sender reads."""

import hashlib
import re
from collections.abc import Sequence

from sabar.contracts.base import Contract

_OWN_ID = re.compile(r"<sabar\.([0-9a-f]{24})\.([0-9a-f]{24})@")


class MailThread(Contract):
    """Whom a mail goes to, and which mail it answers, if any."""

    to: str
    subject: str = ""
    references: tuple[str, ...] = ()
    """The thread's Message-IDs, from the first to the one that is answered."""
    id: str = ""
    """The same for all the mails of one thread."""
    answers: bool = False

    @staticmethod
    def id_of(references: Sequence[str]) -> str:
        """Some programs name only the mail that they answer, so Sabar's own ids hold the thread."""
        own = next(filter(None, map(_OWN_ID.match, references)), None)
        return own[1] if own else _digest(references[0])

    @staticmethod
    def was_answered(references: Sequence[str]) -> bool:
        """Whether one of these is an answer of Sabar's, rather than a mail that began a thread."""
        return any(own and own[1] != own[2] for own in map(_OWN_ID.match, references))

    def message_id(self, key: str, domain: str) -> str:
        """The same key gives the same id, by which a mailbox can drop a mail that comes twice."""
        return f"<sabar.{self.id or _digest(key)}.{_digest(key)}@{domain}>"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
