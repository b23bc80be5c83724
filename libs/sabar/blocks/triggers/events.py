"""What a push or poll trigger gives Sabar to start a run with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sabar.contracts.base import Json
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
