"""Triggers that have a chat page."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from sabar.blocks.base import TriggerBlock
from sabar.blocks.origins import Origins
from sabar.blocks.rate_limit import ChatRateLimit
from sabar.blocks.settings import ConnectionOf
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError

Audience = Literal["members", "identified", "public"]

# All that a Content Security Policy can name.
_FRAME_ANCESTOR = re.compile(r"\*|https?://[a-z0-9.-]+(:\d+)?")


class ChatPageTrigger(TriggerBlock):
    """Starts a run for each message from its chat page, the API or `/v1/chat/completions`."""

    converses = True

    audience: Audience = "members"
    """Who may chat: members of any role; with `identified`, also those whose identity a site has
    signed; with `public`, anyone."""
    title: Annotated[str, Field(max_length=100)] = ""
    """Of the chat page. By default, the workflow's name."""
    rate_limit: ChatRateLimit | None = None
    """Messages over it get 429."""
    origins: Annotated[Origins, Field(max_length=50)] = ()
    """The sites that may embed the chat, such as `https://shop.example.com`, or `*` for any."""
    connection: Annotated[str | None, ConnectionOf(("signing",))] = None
    """Only for a chat on your own site: the `signing` connection that signs its users' identity."""

    @field_validator("origins")
    @classmethod
    def _can_be_ancestors(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        if not all(map(_FRAME_ANCESTOR.fullmatch, origins)):
            raise ValueError("a site's name has only letters, digits, dots and hyphens")
        return origins

    @model_validator(mode="after")
    def _can_be_embedded(self) -> Self:
        if self.audience == "identified" and not self.connection:
            raise ValueError("`audience: identified` needs `origins` and a signing `connection`")
        if self.connection and not self.origins:
            raise ValueError("`connection` checks nothing without `origins`")
        if self.origins and self.audience == "members":
            raise ValueError("`origins` needs `audience: public` or `audience: identified`")
        return self

    def rate(self) -> ChatRateLimit | None:
        return self.rate_limit

    def check_input(self, value: Json) -> None:
        if not isinstance(value, str | None):
            raise SabarError("invalid_input", "A chat message is text")
