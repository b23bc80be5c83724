"""Read Telegram's updates as events: a message, a button's press, or nothing."""

import re
from dataclasses import dataclass

from pydantic import BaseModel, Field

from sabar.integrations.telegram.content import Content
from sabar.sdk import Event, Json, Speaker

WANTED = ("message", "callback_query")
EVENT_FIELDS = ("chat", "addressed", "quoted")
_COMMAND = re.compile(r"/\w+(?!\S)")
_LANGUAGES = ("en", "fr")


class User(BaseModel):
    id: int
    is_bot: bool = False
    first_name: str = ""
    last_name: str = ""
    language_code: str = ""


class Chat(BaseModel):
    id: int
    type: str = "private"
    title: str | None = None


class Quote(BaseModel):
    """The message that another replies to."""

    sender: User | None = Field(None, alias="from")
    text: str = ""
    caption: str = ""
    forum_topic_created: Json = None
    """A topic's messages all reply to the one that opened it."""


class Message(Content):
    message_id: int = 0
    chat: Chat
    sender: User | None = Field(None, alias="from")
    sender_chat: Json = None
    """Set if it speaks for a channel or a group, and so for no one person."""
    message_thread_id: int | None = None
    is_topic_message: bool = False
    reply_to_message: Quote | None = None

    @property
    def in_group(self) -> bool:
        return self.chat.type != "private"

    @property
    def quote(self) -> Quote | None:
        quote = self.reply_to_message
        return quote if quote and quote.forum_topic_created is None else None

    def place(self) -> dict[str, int]:
        # Outside a forum, a chain of replies has a thread's id too, but nothing can be sent to it.
        topic = self.message_thread_id if self.is_topic_message else None
        return {"chat": self.chat.id} | ({"topic": topic} if topic else {})


class CallbackQuery(BaseModel):
    id: str
    sender: User = Field(alias="from")
    message: Message | None = None
    data: str = ""


class Update(BaseModel):
    update_id: int
    message: Message | None = None
    callback_query: CallbackQuery | None = None


@dataclass(frozen=True)
class UpdateReader:
    bot: str
    username: str | None
    """Without it, a mention of any bot is taken to mean this one."""

    def event_of(self, update: Update) -> Event | None:
        # Each bot numbers its own updates, and a connection may be given another bot's token.
        id_ = f"{self.bot}:{update.update_id}"
        if update.callback_query:
            return self._press(id_, update.callback_query)
        return self._message(id_, update.message) if update.message else None

    def _press(self, id_: str, query: CallbackQuery) -> Event | None:
        if not query.data or query.sender.is_bot:
            return None
        return Event(
            "",
            id_,
            user=self._speaker(query.sender),
            address=query.message.place() if query.message else {"chat": query.sender.id},
            shared=bool(query.message and query.message.in_group),
            pending={"query": query.id},
            pressed=query.data,
        )

    def _message(self, id_: str, message: Message) -> Event | None:
        sender, text, files = message.sender, message.as_text(), message.files()
        if not sender or sender.is_bot or message.sender_chat or not (text or files):
            return None
        place, quote = message.place(), message.quote
        name = re.escape(self.username) if self.username else r"\w{2,29}bot"
        mention = re.compile(rf"(?:^(/\w+)|(?<![\w/]))@{name}\b", re.IGNORECASE)
        addressed = (
            not message.in_group
            or bool(_COMMAND.match(text) or mention.search(text))
            or bool(quote and quote.sender and str(quote.sender.id) == self.bot)
        )
        if opening := mention.match(text):
            text = ((opening[1] or "") + text[opening.end() :]).lstrip(" ,:\n") or text
        return Event(
            text,
            id_,
            fields={
                "chat": message.chat.model_dump() | {"topic": place.get("topic")},
                "addressed": addressed,
                "quoted": (quote.text or quote.caption) if quote else "",
            },
            conversation=":".join(map(str, (self.bot, *place.values()))),
            user=self._speaker(sender),
            address=place | ({"reply_to": message.message_id} if message.in_group else {}),
            shared=message.in_group,
            outsiders=message.in_group,
            pending=[file.model_dump() for file in files] or None,
        )

    def _speaker(self, user: User) -> Speaker:
        language = user.language_code.partition("-")[0].lower()
        return Speaker(
            id=str(user.id),
            channel="telegram",
            name=f"{user.first_name} {user.last_name}".strip(),
            account=self.bot,
            verified=True,
            language=language if language in _LANGUAGES else None,
        )
