"""Make a mail into an event: who speaks, in which conversation, and where the answer goes."""

import hashlib
from collections.abc import Sequence

from sabar.integrations.imap.headers import folded
from sabar.integrations.imap.letter import Letter
from sabar.sdk import Event, FileRef, MailThread, Speaker

_LONGEST_SUBJECT = 900


def speaker_of(letter: Letter) -> Speaker:
    """Whoever would read the answer, since anyone can write any From address."""
    mailbox = letter.reply_to or letter.sender
    if mailbox is None:
        # Mails with no address must not share a memory.
        return Speaker(id=f"unknown-{letter.id[:24]}", channel="email")
    address = folded(mailbox.address)
    name = mailbox.name or (letter.sender.name if letter.sender else "")
    return Speaker(id=address, channel="email", name=name, email=address)


def event_of(letter: Letter, files: Sequence[FileRef], unanswered: str | None) -> Event:
    speaker, sender = speaker_of(letter), letter.sender
    references = (*letter.references, *filter(None, [letter.message_id]))
    thread = MailThread.id_of(references or [letter.id])
    address = None
    if not unanswered and (mailbox := letter.reply_to or sender):
        address = MailThread(
            to=mailbox.address,
            subject=letter.subject[:_LONGEST_SUBJECT],
            references=references,
            id=thread,
            answers=True,
        ).model_dump(mode="json")
    notes = (f"[{problem}]" for problem in letter.problems)
    return Event(
        body="\n\n".join(filter(None, (letter.text or letter.subject, *notes))),
        id=letter.id,
        fields={
            "subject": letter.subject,
            "from": folded(sender.address) if sender else "",
            "from_name": sender.name if sender else "",
            "to": [folded(each.address) for each in letter.to],
            "cc": [folded(each.address) for each in letter.cc],
            "date": letter.date.isoformat() if letter.date else None,
            "message_id": letter.message_id,
            "references": " ".join(references),
            "full_text": letter.full_text,
            "html": letter.html,
            "attachments": [],
            "automatic": letter.automatic,
            "unanswered": unanswered,
            "problems": list(letter.problems),
        },
        attachments=files,
        # With the address in it, quoting someone else's Message-ID opens another conversation.
        conversation=hashlib.sha256(f"{thread} {speaker.id}".encode()).hexdigest()[:32],
        user=speaker,
        address=address,
    )
