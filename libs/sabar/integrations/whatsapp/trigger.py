"""The `whatsapp_trigger` block."""

from typing import Annotated

from sabar.sdk import ConnectionOf, Event, PushChannel, VoiceNotes


class WhatsAppTrigger(VoiceNotes, PushChannel):
    """Answers the messages that people send to a WhatsApp business number."""

    event_fields = ("type", "content")

    connection: Annotated[str, ConnectionOf(("whatsapp",))]
    """The phone number, with its app's secrets."""
    reactions: bool = False
    """Whether an emoji on a message starts a run too."""
    undelivered: bool = True
    """Whether each message that WhatsApp could not deliver is shown as a failed run."""

    def http_methods(self) -> tuple[str, ...]:
        return ("POST", "GET")

    def accepts(self, event: Event) -> bool:
        optional = {"reaction": self.reactions, "failed": self.undelivered}
        return optional.get(event.fields["type"], True)
