"""Read what an event says besides `{event}`: its conversation, its sender and its source."""

import hashlib
import re
import time
from dataclasses import dataclass, replace

from pydantic import TypeAdapter, ValidationError

from sabar.blocks.base import TriggerBlock
from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.blocks.triggers.events import Event
from sabar.contracts.channels import (
    ChannelTask,
    Destination,
    GrantCommand,
    HandlePress,
    Incoming,
    LinkAccount,
    Speaker,
)
from sabar.contracts.conversations import ConversationId
from sabar.contracts.failures import SabarError
from sabar.contracts.personal_grants import command_in
from sabar.runtime.channels.vouching import through
from sabar.runtime.runs.start import RunRequest
from sabar.runtime.runs.trigger_secrets import TriggerSecrets

_CONVERSATION_ID: TypeAdapter[str] = TypeAdapter(ConversationId)
_SABARS_OWN_ID = re.compile(r"^page-|^conv_|:")
_LINK_CODE = re.compile(r"\bSABAR-[A-Z0-9]{16}\b", re.IGNORECASE)
_LONGEST_LINK_MESSAGE = 100


@dataclass(frozen=True, slots=True)
class Envelope:
    conversation: str | None = None
    speaker: Speaker | None = None
    incoming: Incoming | None = None
    reply_to: Destination | None = None
    task: ChannelTask | None = None
    """To be done in place of a run."""
    follows_up: bool = False
    sent_at: float | None = None

    def onto(self, request: RunRequest) -> RunRequest:
        if self is _EMPTY:
            return request
        return replace(
            request,
            conversation=self.conversation,
            speaker=self.speaker,
            actor=request.actor or (self.speaker.visitor if self.speaker else None),
            incoming=self.incoming,
            reply_to=self.reply_to,
            bulk_turn=request.bulk,
        )


_EMPTY = Envelope()


def envelope_of(trigger: TriggerBlock, event: Event, secrets: TriggerSecrets) -> Envelope:
    if not (event.conversation or event.user or event.pressed):
        return _EMPTY
    connection = trigger.channel_connection() if isinstance(trigger, ChannelTrigger) else None
    speaker = event.user and sender_of(event.user, connection, secrets)
    conversation = event.conversation and _conversation_id(
        secrets.scrub(event.conversation), speaker
    )
    if not (connection and isinstance(trigger, ChannelTrigger)):
        return Envelope(conversation, speaker, follows_up=event.follows_up)
    if speaker is None:
        raise SabarError("block_error", "The trigger gave a message that has no sender")
    incoming = incoming_of(connection, event, trigger.language, secrets)
    reply_to = incoming.source if trigger.reply and event.address is not None else None
    task = task_of(event, speaker, incoming)
    return Envelope(
        conversation, speaker, incoming, reply_to, task, event.follows_up, event.sent_at
    )


def sender_of(given: Speaker, connection: str | None, secrets: TriggerSecrets) -> Speaker:
    """Without a channel's `connection`, any of the trigger's may have checked the sender."""
    opened = secrets.connections.items()
    checkers = [each.connection for name, each in opened if connection in (None, name)]
    return through(Speaker.model_validate(secrets.scrub(given.model_dump())), checkers)


def incoming_of(
    connection: str, event: Event, language: str | None, secrets: TriggerSecrets
) -> Incoming:
    spoken = event.user and event.user.language
    source = Destination(
        connection=connection,
        address=secrets.scrub(event.address),
        shared=event.shared,
        outsiders=event.outsiders,
        language=language or spoken or "en",
    )
    return Incoming(source=source, pending=secrets.scrub(event.pending), received_at=time.time())


def task_of(event: Event, speaker: Speaker, incoming: Incoming) -> ChannelTask | None:
    """Give the task of a press, or of a message that holds a link code, which no model may read."""
    if event.pressed:
        return HandlePress(reference=event.pressed, speaker=speaker, incoming=incoming)
    text = event.body if isinstance(event.body, str) and speaker.verified else ""
    if said := command_in(text):
        return GrantCommand(verb=said[0], argument=said[1], speaker=speaker, incoming=incoming)
    if len(text) <= _LONGEST_LINK_MESSAGE and (code := _LINK_CODE.search(text)):
        return LinkAccount(code=code[0].upper(), speaker=speaker, incoming=incoming)
    return None


def _conversation_id(given: str, speaker: Speaker | None) -> str:
    """Two channels may use the same ids, and a webhook's sender must not name a person's chat."""
    prefix = "hook:" if _SABARS_OWN_ID.search(given) else ""
    prefix = f"{speaker.channel}:" if speaker else prefix
    try:
        return _CONVERSATION_ID.validate_python(prefix + given)
    except ValidationError:
        return prefix + hashlib.sha256(given.encode(errors="replace")).hexdigest()[:32]
