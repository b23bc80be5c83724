"""The `slack_trigger` block."""

from typing import Annotated

from sabar.sdk import ConnectionOf, Event, PushChannel, VoiceNotes


class SlackTrigger(VoiceNotes, PushChannel):
    """Answers direct messages and mentions in Slack. A thread is a conversation."""

    event_fields = (*PushChannel.event_fields, "channel", "thread", "addressed")

    connection: Annotated[str, ConnectionOf(("slack",))]
    """The Slack app."""
    follow_threads: bool = True
    """Whether replies in a thread that the app is part of are answered without a mention."""

    def accepts(self, event: Event) -> bool:
        return self.follow_threads or bool(event.fields["addressed"])
