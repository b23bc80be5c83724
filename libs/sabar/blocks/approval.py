from typing import Annotated

from sabar.blocks.people import PersonBlock
from sabar.blocks.settings import Editor, Text
from sabar.contracts.approvals import PersonRequest
from sabar.contracts.base import Json


class Approval(PersonBlock):
    """Waits for a person. Its output has `decision`, `comment`, `by` and `arguments`."""

    steers = True

    message: Annotated[Text, Editor()] = ""
    """What the person is asked."""
    arguments: Json = "{last_output}"
    """What they are shown, and may edit before approving."""

    def ports(self) -> tuple[str, ...]:
        return "approved", "rejected", "expired"

    def ask(self) -> PersonRequest:
        return PersonRequest(kind="step", message=self.message, arguments=self.arguments)
