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


def _body_of(letter: Letter) -> str:
    """Once Sabar has answered in a thread, its conversation holds the subject."""
    is_known = letter.text and MailThread.was_answered(letter.references)
    heading = f"Subject: {letter.subject}" if letter.subject and not is_known else ""
    notes = (f"[{problem}]" for problem in letter.problems)
    return "\n\n".join(filter(None, (heading, letter.text, *notes))) or "[The mail has no text]"


def event_of(
    letter: Letter,
    files: Sequence[FileRef],
    unanswered: str | None,
    inline_images: Sequence[FileRef] = (),
) -> Event:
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
    return Event(
        body=_body_of(letter),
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
            "text": letter.text,
            "full_text": letter.full_text,
            "html": letter.html,
            "attachments": [],
            "inline_images": [each.model_dump() for each in inline_images],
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
