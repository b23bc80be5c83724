"""The `send_message` block."""

from typing import Annotated

from pydantic import Field

from sabar.sdk import (
    CHANNELS,
    ActionBlock,
    ActionContext,
    ConnectionOf,
    Download,
    Editor,
    Json,
    Output,
    SabarError,
    Text,
    read_attachments,
)


class SendMessage(ActionBlock):
    """Sends a message to a chat or a person in Slack, Telegram or WhatsApp."""

    connection: Annotated[str, Field(min_length=1), ConnectionOf(CHANNELS)]
    """The channel's connection."""
    to: Annotated[Text, Field(min_length=1)]
    """A Slack channel or member, a Telegram chat's id, or a WhatsApp phone number."""
    text: Annotated[Text, Editor()] = ""
    """The message, in Markdown. A long one is sent in several parts."""
    attachments: Json = None
    """Files of the run, such as `{event.attachments}`, or texts as maps of `name` and `content`."""

    async def run(self, world: ActionContext) -> Output:
        found = await read_attachments(world, self.attachments)
        if not (self.text.strip() or found):
            raise SabarError("invalid_setting", "The message has no text and no attachment")
        files = [Download(each.name, each.content_type, each.content) for each in found]
        sent = await world.send_message(self.connection, self.to, self.text, files)
        return Output.of({"messages": sent})
