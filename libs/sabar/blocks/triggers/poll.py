"""Triggers that ask another system for what is new."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from pydantic import Field

from sabar.blocks.base import ActionContext, TriggerBlock
from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.forms import trigger_form
from sabar.contracts.base import Duration, Json


@dataclass(frozen=True, slots=True)
class Batch:
    """What one poll found."""

    events: Sequence[Event] = ()
    """Oldest first, each with an id. One that an earlier poll gave starts no second run."""
    cursor: Json = None
    """What the next poll gets, once every event has its run."""
    more: bool = False
    """There is another page, so the next poll comes at once."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """The items that could not be made into events: the reason, by id. People are shown these."""


class PollTrigger(TriggerBlock):
    """Starts a run for each new item of a source that it reads at intervals."""

    model_config = trigger_form("poll", last=("every",))
    long_polls: ClassVar[bool] = False
    """Its source holds each poll open until there is news, so it takes no other trigger's turn."""

    every: Annotated[Duration, Field(ge=1)] = 60
    """The time from one poll to the next."""

    def polls(self) -> bool:
        """False if it is a `PushTrigger` too, and its settings have it take requests instead."""
        return True

    @abstractmethod
    async def poll(self, cursor: Json, context: ActionContext) -> Batch:
        """Read what follows the cursor, which is None at first. Raise a SabarError to fail.

        It must change nothing outside: after a crash it is called again with the same cursor.
        """

    @abstractmethod
    def source_key(self) -> Json:
        """The settings that say what it reads, such as a folder's name.

        A cursor and its ids belong to one source, so another source starts afresh. Leave out the
        settings that only filter, and the connections' names, which Sabar adds.
        """
