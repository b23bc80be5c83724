"""The `nats_publish` block."""

from typing import Annotated, ClassVar

from pydantic import Field

from sabar.sdk import ActionBlock, ActionContext, Editor, Output, Text
from sabar_nats.connection import Nats, NatsConnection


class NatsPublish(ActionBlock):
    """Publishes a message on a NATS subject."""

    title: ClassVar = "NATS publish"
    translations: ClassVar = {
        "fr": {
            "NATS publish": "Publication NATS",
            "Publishes a message on a NATS subject.": "Publie un message sur un sujet NATS.",
            "Subject": "Sujet",
            "Such as `orders.confirmed`.": "Par exemple `orders.confirmed`.",
        }
    }

    connection: NatsConnection
    # Checked again once its placeholders are filled in, so no value can add a command.
    subject: Annotated[str, Field(pattern=r"^[\w-]+(\.[\w-]+)*$", max_length=255)]
    """Such as `orders.confirmed`."""
    message: Annotated[Text, Editor()] = "{input}"

    async def run(self, world: ActionContext) -> Output:
        async with world.client(self.connection, Nats) as client:
            await client.publish(self.subject, self.message.encode())
        return Output.of({"subject": self.subject})
