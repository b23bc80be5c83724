from typing import Annotated

from pydantic import BeforeValidator, Field

from sabar.blocks.settings import Editor, Fixed, Text
from sabar.blocks.tools import ChildBlock
from sabar.contracts.base import Json, Name
from sabar.contracts.conversations import ConversationId
from sabar.contracts.tools import ChildRun
from sabar.contracts.values import as_text


class MessageAgent(ChildBlock):
    """Sends a message to a published chat workflow. The output is its answer."""

    workflow: Annotated[Name, Fixed()]
    """The name of the workflow to talk to."""
    message: Annotated[Text, Field(min_length=1), Editor()] = "{input}"
    """What to send."""
    conversation: Annotated[ConversationId, BeforeValidator(as_text)] | None = None
    """The conversation to go on with. By default, each message begins a new one."""

    def child(self, arguments: Json) -> ChildRun:
        return ChildRun(
            workflow=self.workflow, input=self.message, chats=True, conversation=self.conversation
        )
