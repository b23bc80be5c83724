"""The `telegram_trigger` block."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from sabar.integrations.telegram import Telegram
from sabar.integrations.telegram.updates import EVENT_FIELDS, WANTED, Update, UpdateReader
from sabar.sdk import (
    ActionContext,
    Batch,
    ConnectionOf,
    Duration,
    Event,
    Json,
    PollTrigger,
    PushChannel,
    UrlPath,
    VoiceNotes,
)

_WAIT_SECONDS = 20
"""How long Telegram holds a poll open. It answers as soon as a message comes."""
_PAGE = 50
_FIRST_SETTINGS = ("connection", "path", "in_groups", "only_from", "transcribe", "reply")


def _chat_id(value: Json) -> str:
    if not re.fullmatch(r"-?[1-9][0-9]{0,18}", text := str(value).strip()):
        raise ValueError("give the number that is a person's or a group's id, not a name")
    return text


def _form(schema: dict[str, Json]) -> None:
    settings = schema["properties"]
    schema["properties"] = {name: settings[name] for name in _FIRST_SETTINGS} | settings
    schema["x-trigger"] = "poll"


class TelegramTrigger(VoiceNotes, PushChannel, PollTrigger):
    """Starts a turn for each message to a Telegram bot, and answers in its chat."""

    model_config = ConfigDict(json_schema_extra=_form)
    event_fields = EVENT_FIELDS
    long_polls = True

    connection: Annotated[str, ConnectionOf(("telegram",))]
    """The bot."""
    path: UrlPath | None = None  # type: ignore[assignment]
    """Where Telegram sends the messages. Without one, Sabar polls, and needs no public address."""
    in_groups: Literal["addressed", "all", "never"] = "addressed"
    """Which messages of a group it takes. A mention, a reply and a command address the bot."""
    only_from: tuple[Annotated[str, BeforeValidator(_chat_id)], ...] = ()
    """The ids of the people and groups that it listens to. By default, anyone."""
    every: Annotated[Duration, Field(ge=1)] = 1
    """Without a path: the least time from a poll that found nothing to the next."""

    def route(self) -> str | None:  # type: ignore[override]
        return self.route_to(self.path) if self.path else None

    def polls(self) -> bool:
        return not self.path

    def source_key(self) -> Json:
        return None

    def accepts(self, event: Event) -> bool:
        assert event.user is not None
        ids = {event.user.id, str(event.address["chat"])}
        if self.only_from and ids.isdisjoint(self.only_from):
            return False
        if not event.shared or self.in_groups == "all":
            return True
        return self.in_groups == "addressed" and event.fields["addressed"]

    async def poll(self, cursor: Json, context: ActionContext) -> Batch:
        async with context.client(self.connection, Telegram) as api:
            reader = UpdateReader(api.bot, await api.username())
            if cursor is None:
                # What a first poll gives is skipped, yet what waits at Telegram is unanswered.
                return Batch(cursor={})
            # An offset makes Telegram forget the updates before it, whose runs are stored by now.
            asked = {"offset": cursor.get(api.bot), "timeout": _WAIT_SECONDS, "limit": _PAGE}
            updates = await api.call("getUpdates", asked | {"allowed_updates": WANTED})
        events, unreadable = list[Event](), dict[str, str]()
        for each in updates:
            try:
                event = reader.event_of(Update.model_validate(each))
            except ValidationError:
                unreadable[f"{api.bot}:{each['update_id']}"] = (
                    "It is not an update that Sabar knows"
                )
                continue
            if event and (event.pressed or self.accepts(event)):
                events.append(event)
        # No offset is kept for longer than needed: after a quiet week, ids begin again at random.
        after = {api.bot: updates[-1]["update_id"] + 1} if updates else {}
        return Batch(events, after, more=bool(updates), unreadable=unreadable)
