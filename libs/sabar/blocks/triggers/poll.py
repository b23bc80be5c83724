"""Triggers that ask another system for what is new."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Protocol, runtime_checkable

from pydantic import Field

from sabar.blocks.base import ActionContext, TriggerBlock
from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.forms import trigger_form
from sabar.contracts.base import Duration, Json

MAX_BATCH_ITEMS = 10_000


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
    revisions: Mapping[str, str] = field(default_factory=dict)
    """By id, what changes when the item does. Only the latest is remembered."""
    edits: bool = True
    """A known item with another revision starts a run, even if it has had that one before."""
    whole: bool = False
    """`revisions` has all that the source holds, so an item that left is an edit if it returns."""
    quiet: Collection[str] = ()
    """The ids of the events that are only remembered, and start no run."""


class PollContext(ActionContext, Protocol):
    """What a poll is given."""

    def has_seen(self, item: str, revision: str | None = None) -> bool:
        """True if an earlier poll gave this id, and last gave it with this revision."""


@runtime_checkable
class Watchable(Protocol):
    """An action that knows how to find what is new, so `poll` needs no `items` or `id` for it."""

    def watched(self, changes: bool) -> Json:
        """As a trigger's `source_key`. Raises ValueError if these settings cannot be watched."""

    async def watch(self, cursor: Json, context: PollContext, changes: bool) -> Batch:
        """As a trigger's `poll`. With `changes`, an edit starts a run too."""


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
    async def poll(self, cursor: Json, context: PollContext) -> Batch:
        """Read what follows the cursor, which is None at first. Raise a SabarError to fail.

        It must change nothing outside: after a crash it is called again with the same cursor.
        """

    @abstractmethod
    def source_key(self) -> Json:
        """The settings that say what it reads, such as a folder's name.

        A cursor and its ids belong to one source, so another source starts afresh. Leave out the
        settings that only filter, and the connections' names, which Sabar adds.
        """

    def source_connections(self) -> list[str]:
        """The names of the connections that it reads through. By default, all that it has."""
        blocks = (self, *self.parts().values())
        return [getattr(each, name) for each in blocks for name in each.connections()]
