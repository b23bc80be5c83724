"""Triggers whose events are people's messages, which Sabar answers where they were sent."""

from abc import abstractmethod
from typing import ClassVar, Literal

from sabar.blocks.base import TriggerBlock
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError


class ChannelTrigger(TriggerBlock):
    """Starts a turn for each message. Derive from `PushTrigger` or `PollTrigger` as well."""

    converses = True
    verifies_senders: ClassVar[bool] = True
    """False if its events' users are not `verified`. Validation then warns of `rights` on them."""

    reply: bool = True
    """Whether the run's last output is sent as the answer."""
    language: Literal["en", "fr"] | None = None
    """Of Sabar's own words, such as buttons. By default the person's, or else English."""

    @abstractmethod
    def channel_connection(self) -> str | None:
        """Name the connection, of a `ChannelKind`, that completes and answers its messages."""

    def check_input(self, value: Json) -> None:
        if not isinstance(value, str | None):
            raise SabarError("invalid_input", "A chat message is text")
