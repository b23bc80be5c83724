"""What a push or poll trigger gives Sabar to start a run with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sabar.contracts.base import Json
from sabar.contracts.channels import Speaker
from sabar.contracts.values import FileRef


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened. It starts one run."""

    body: Json
    """The run's `{input}` and `{event.body}`."""
    id: str | None = None
    """Events with the same id share one run. A poll's events must have one."""
    fields: Mapping[str, Json] = field(default_factory=dict)
    """More for `{event.NAME}`. The trigger lists these names in `event_fields`."""
    attachments: Sequence[FileRef] = ()
    """Files that go with the input, as a chat message's do."""
    conversation: str | None = None
    """Its run is the next turn of this conversation."""
    user: Speaker | None = None
    """Who sent it, for `{event.user}`. A channel's events must have one."""
    address: Json = None
    """In a channel: where its answer goes. With None, it gets none."""
    shared: bool = False
    """In a channel: colleagues read that address too, so one of them may be there to approve."""
    pending: Json = None
    """In a channel: what the kind's `complete` or `acknowledge` needs, such as the ids of files."""
    pressed: str | None = None
    """In a channel: the reference of the button that was pressed. It starts no run."""
    sent_at: float | None = None
    """Of a push channel whose kind `has_window`: when the person sent it, in Unix seconds."""
    follows_up: bool = False
    """Of a push trigger: it is dropped unless its conversation has begun already."""
    outsiders: bool = False
    """In a channel: people outside the organisation may read that address, besides the sender."""
