"""Verify Meta's requests, and turn their messages, presses and failed deliveries into events."""

import hmac
import time
from collections.abc import Iterator
from dataclasses import replace

import structlog
from pydantic_core import from_json

from sabar.integrations.whatsapp.content import content_of, pressed_in
from sabar.integrations.whatsapp.graph import described, mapping, mappings, text
from sabar.integrations.whatsapp.payloads import OWN
from sabar.sdk import Event, Json, PushRequest, Reply, SabarError, Speaker

log = structlog.get_logger()

_NOT_FROM_A_PERSON = ("system", "request_welcome")


def handshake(request: PushRequest, verify_token: str) -> Reply:
    query = request.query
    if query.get("hub.mode") != "subscribe" or not _same(
        query.get("hub.verify_token"), verify_token
    ):
        raise SabarError("forbidden", "The verify token is not the connection's")
    return Reply(text(query.get("hub.challenge")))


def check_signature(request: PushRequest, app_secret: str) -> None:
    digest = hmac.new(app_secret.encode(), request.body, "sha256").hexdigest()
    if not _same(request.headers.get("x-hub-signature-256"), f"sha256={digest}"):
        raise SabarError("bad_signature", "The request is not signed with the app's secret")


def _same(given: Json, wanted: str) -> bool:
    return hmac.compare_digest(text(given).encode(errors="replace"), wanted.encode())


def reply_to(body: bytes, number: str) -> Reply:
    """Give the events of one phone number, oldest first. An app gets those of all its numbers."""
    try:
        notification = mapping(from_json(body))
    except ValueError:
        raise SabarError("invalid_input", "The request's body is not JSON") from None
    events, ignored = list[Event](), None
    for entry in mappings(notification.get("entry")):
        for change in mappings(entry.get("changes")):
            value = mapping(change.get("value"))
            if change.get("field") != "messages":
                continue
            given = text(mapping(value.get("metadata")).get("phone_number_id"))
            if given == number:
                events += (*_messages(value, number), *_failures(value, number))
            elif value.get("messages"):
                ignored = (
                    f"A message for the phone number ID '{given[:30]}' was ignored, "
                    f"as the connection's ID is '{number}'"
                )
    return Reply(events=sorted(events, key=lambda event: event.sent_at or 0), ignored=ignored)


def _messages(value: dict[str, Json], number: str) -> Iterator[Event]:
    names = {
        text(contact.get(key)): text(mapping(contact.get("profile")).get("name"))
        for contact in mappings(value.get("contacts"))
        for key in ("wa_id", "user_id")
    }
    for message in mappings(value.get("messages")):
        # Someone with a username may hide their number, and then has only the second id.
        phone, scoped = text(message.get("from")), text(message.get("from_user_id"))
        sender, kind = phone or scoped, text(message.get("type"))
        if not sender or kind in _NOT_FROM_A_PERSON or message.get("group_id"):
            continue
        name = names.get(sender, "")
        speaker = Speaker(id=sender, channel="whatsapp", name=name, account=number, verified=True)
        body, pending = content_of(kind, message)
        event = Event(
            body,
            text(message.get("id")),
            fields={"type": kind, "content": message.get(kind)},
            conversation=f"{number}-{scoped or phone}".replace(".", "-"),
            user=speaker,
            address=sender,
            pending=pending,
            sent_at=_time_of(message),
        )
        if (pressed := pressed_in(message)).startswith(OWN):
            event = replace(event, pressed=pressed.removeprefix(OWN))
        if body or pending or event.pressed:
            yield event


def _time_of(message: dict[str, Json]) -> float:
    given, now = text(message.get("timestamp")), time.time()
    return min(float(given), now) if given.isdecimal() else now


def _failures(value: dict[str, Json], number: str) -> Iterator[Event]:
    """A message that Meta took and could not deliver becomes a run that fails."""
    for status in mappings(value.get("statuses")):
        if status.get("status") != "failed":
            continue
        person = text(status.get("recipient_id") or status.get("recipient_user_id"))
        reason = "; ".join(map(described, mappings(status.get("errors"))))
        # At the connection's own address, no workflow is there to show it.
        codes = [text(each.get("code")) for each in mappings(status.get("errors"))]
        log.warning("a WhatsApp message was not delivered", number=number, codes=codes)
        yield Event(
            reason,
            f"failed-{text(status.get('id'))}",
            fields={"type": "failed", "content": status},
            user=Speaker(id=person, channel="whatsapp", account=number),
            pending={"undelivered": text(status.get("id")), "reason": reason},
        )
