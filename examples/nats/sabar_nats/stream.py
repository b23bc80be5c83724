"""The `nats_stream` trigger. Its cursor is the last sequence number that it has read."""

import json
from base64 import b64decode
from typing import Annotated, ClassVar

from pydantic import Field

from sabar.sdk import ActionContext, Batch, Event, Files, Json, PollTrigger, SabarError
from sabar_nats.connection import Nats, NatsConnection

_PAGE = 100
_NO_MESSAGE = 10037


class NatsStream(PollTrigger):
    """Starts a run for each new message in a JetStream stream."""

    title: ClassVar = "NATS stream"
    translations: ClassVar = {
        "fr": {
            "NATS stream": "Flux NATS",
            "Starts a run for each new message in a JetStream stream.": (
                "Lance une exécution pour chaque nouveau message dans un flux JetStream."
            ),
            "Stream": "Flux",
            "The stream's name.": "Le nom du flux.",
            "Subject": "Sujet",
            "Only the messages on this subject, which may have wildcards.": (
                "Seulement les messages de ce sujet, qui peut contenir des jokers."
            ),
        }
    }
    event_fields = ("subject",)

    connection: NatsConnection
    stream: Annotated[str, Field(pattern=r"^[\w-]+$", max_length=255)]
    """The stream's name."""
    subject: Annotated[str, Field(pattern=r"^\S+$", max_length=255)] = ">"
    """Only the messages on this subject, which may have wildcards."""

    def source_key(self) -> Json:
        return self.stream

    async def poll(self, cursor: Json, context: ActionContext) -> Batch:
        async with context.client(self.connection, Nats) as client:
            info = _checked(await client.jetstream(f"STREAM.INFO.{self.stream}"))
            created, last = info["created"], info["state"]["last_seq"]
            if cursor is None:  # Sabar skips what a first poll finds, so it need not be read.
                return Batch(cursor={"created": created, "seq": last})
            # A stream that was deleted and made again counts from 1.
            seq, events = cursor["seq"] if cursor["created"] == created else 0, []
            while seq < last and len(events) < _PAGE:
                wanted = {"seq": seq + 1, "next_by_subj": self.subject}
                answer = await client.jetstream(f"STREAM.MSG.GET.{self.stream}", wanted)
                if answer.get("error", {}).get("err_code") == _NO_MESSAGE:
                    seq = last
                    break
                message = _checked(answer)["message"]
                seq = message["seq"]
                events.append(await _event(message, context.files))
        return Batch(events, {"created": created, "seq": seq}, more=seq < last)


def _checked(answer: dict[str, Json]) -> dict[str, Json]:
    if error := answer.get("error"):
        raise SabarError("nats_error", f"JetStream refused: {error['description']}")
    return answer


async def _event(message: dict[str, Json], files: Files) -> Event:
    """The body is JSON if the message is, and else text. Other bytes become an attachment."""
    id_, fields = f"{message['seq']}@{message['time']}", {"subject": message["subject"]}
    content = b64decode(message.get("data", ""))
    try:
        text = content.decode()
    except UnicodeDecodeError:
        file = await files.save("message", "application/octet-stream", content)
        return Event(None, id_, fields, attachments=[file])
    try:
        return Event(json.loads(text), id_, fields)
    except (ValueError, RecursionError):
        return Event(text, id_, fields)
