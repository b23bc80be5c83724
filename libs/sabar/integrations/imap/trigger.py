"""The `email_trigger` block."""

import time
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator, Field

from sabar.integrations.imap import Imap
from sabar.sdk import (
    ActionContext,
    Batch,
    ChannelTrigger,
    ConnectionOf,
    Event,
    Json,
    MailAccount,
    PollTrigger,
    mailboxes,
)

if TYPE_CHECKING:
    from sabar.integrations.imap.cursor import Cursor
    from sabar.integrations.imap.letter import Letter


def _senders(value: Json) -> list[str]:
    """Addresses, and domains as `@example.com`."""
    found = []
    items = value if isinstance(value, list | tuple) else [value]
    for entry in (each.strip() for item in items for each in str(item or "").split(",")):
        if entry.lstrip("*@").startswith("."):
            raise ValueError("write each subdomain in full, such as mail.example.com")
        is_domain = "@" not in entry.removeprefix("*")[1:]
        whole = f"x@{entry.lstrip('*@')}" if is_domain else entry
        if is_domain and entry and ("." not in entry or " " in entry):
            raise ValueError("write an address or a domain, such as jo@example.com or example.com")
        for mailbox in mailboxes(whole) if entry else ():
            found.append(mailbox.address.lower()[is_domain:])
    return found


class EmailTrigger(ChannelTrigger, PollTrigger):
    """Starts a run for each new mail in a mailbox, and can answer in its thread."""

    verifies_senders = False
    event_fields = (
        "subject", "from", "from_name", "to", "cc", "date", "message_id", "references",
        "text", "full_text", "html", "inline_images", "automatic", "unanswered", "problems",
    )  # fmt: skip

    connection: Annotated[str, Field(min_length=1), ConnectionOf(("imap",))]
    """The `imap` connection of the mailbox."""
    reply_with: Annotated[str | None, ConnectionOf(("smtp",))] = None
    """An `smtp` connection that sends the answers. Without one, no mail is answered."""
    folder: Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=500)] = "INBOX"
    """The folder to read."""
    senders: Annotated[list[str], BeforeValidator(_senders, str | list[str])] = Field(
        default_factory=list
    )
    """Take only mail from these addresses or domains. Anyone can forge a sender."""
    subject: Annotated[str, Field(max_length=500)] = ""
    """Take only mail whose subject contains this, in upper or lower case."""
    mark_read: bool = False
    """Mark a mail as read once its run is stored."""
    include_automatic: bool = False
    """Also start runs for automatic replies, bounces and the mailbox's own mail, unanswered."""
    replies_per_day: Annotated[int, Field(ge=1, le=100_000)] = 30
    """The most mails of one address that are answered in a day. The rest still start runs."""

    def channel_connection(self) -> str | None:
        return self.reply_with or None

    def source_key(self) -> Json:
        return "INBOX" if self.folder.upper() == "INBOX" else self.folder

    def source_connections(self) -> list[str]:
        return [self.connection]

    async def poll(self, cursor: Json, context: ActionContext) -> Batch:
        from sabar.integrations.imap.reader import Reader

        async with context.client(self.connection, Imap) as session:
            reader = Reader(session, context.limits, context.deadline, context.reserve_memory)
            await reader.read(self.folder, cursor, marks=self.mark_read)
        letters = {uid: each for uid, each in reader.letters.items() if self._wants(each)}
        own = await self._own_addresses(session.account, context) if letters else []
        events, notices = dict[str, Event](), reader.notices
        for uid, letter in letters.items():
            if letter.is_alert:
                notices[letter.message_id or letter.id] = (
                    "This mail is an alert of Sabar's, so it started no run"
                )
                continue
            if not self.include_automatic and (reason := _why_it_could_loop(letter, own)):
                notices[letter.message_id or letter.id] = reason
                continue
            if letter.id not in events:
                events[letter.id] = await self._event(letter, own, reader.cursor, context)
            if self.mark_read:
                reader.cursor.unmarked.append(uid)
        more = reader.more or bool(reader.cursor.unmarked)
        return Batch(list(events.values()), reader.cursor.model_dump(mode="json"), more, notices)

    def _wants(self, letter: "Letter") -> bool:
        if letter.automatic in ("reply", "bounce") and not self.include_automatic:
            return False
        address = letter.sender.address.lower() if letter.sender else ""
        names = {address, f"@{address.rpartition('@')[2]}"}
        if self.senders and names.isdisjoint(self.senders):
            return False
        return _comparable(self.subject) in _comparable(letter.subject)

    async def _own_addresses(self, mailbox: Imap, context: ActionContext) -> list[str]:
        found = list(mailbox.own_addresses())
        if self.reply_with:
            async with context.client(self.reply_with, MailAccount) as (account, _):
                found += account.own_addresses()
        return [each.lower() for each in found]

    async def _event(
        self, letter: "Letter", own: Sequence[str], cursor: "Cursor", context: ActionContext
    ) -> Event:
        from sabar.integrations.imap.events import event_of, speaker_of

        address, unanswered = speaker_of(letter).email, None
        if letter.automatic:
            unanswered = "automatic"
        elif not address:
            unanswered = "no_address"
        elif address in own or (letter.sender and letter.sender.address.lower() in own):
            unanswered = "own_address"
        elif not cursor.take_reply(address, self.replies_per_day, time.time()):
            unanswered = "replies_per_day"
        save = context.files.save
        files = [await save(each.name, each.content_type, each.content) for each in letter.files]
        images = [
            await save(each.name, each.content_type, each.content) for each in letter.inline_images
        ]
        return event_of(letter, files, unanswered, images)


def _why_it_could_loop(letter: "Letter", own: Sequence[str]) -> str | None:
    if letter.sender and letter.sender.address.lower() in own:
        return "This mail is from the mailbox's own address, so it started no run"
    # Its run could ask for an approval in turn, whose notice would come here again.
    if letter.automatic == "generated" and letter.subject.startswith("[Sabar] "):
        return "This mail is the notice of an approval request, so it started no run"
    return None


def _comparable(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
