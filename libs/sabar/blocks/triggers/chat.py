"""Triggers that have a chat page."""

from typing import Annotated, Literal

from pydantic import Field

from sabar.blocks.base import TriggerBlock
from sabar.blocks.rate_limit import ChatRateLimit
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError


class ChatPageTrigger(TriggerBlock):
    """Starts a run for each message from its chat page, the API or `/v1/chat/completions`."""

    converses = True

    audience: Literal["members", "public"] = "members"
    """Who may use the chat page: members of any role, or anyone who has its address."""
    title: Annotated[str, Field(max_length=100)] = ""
    """Of the chat page. By default, the workflow's name."""
    rate_limit: ChatRateLimit | None = None
    """Messages over it get 429."""

    def rate(self) -> ChatRateLimit | None:
        return self.rate_limit

    def check_input(self, value: Json) -> None:
        if not isinstance(value, str | None):
            raise SabarError("invalid_input", "A chat message is text")
