"""A poll's context: an action's, and what earlier polls have seen."""

from dataclasses import dataclass, fields
from typing import Self

from sabar.runtime.storage.polls.checkpoint import Checkpoint
from sabar_tool_executor.action_context import CallActionContext


@dataclass(frozen=True, kw_only=True)
class PollActionContext(CallActionContext):
    """Implements `PollContext`."""

    checkpoint: Checkpoint

    @classmethod
    def of(cls, context: CallActionContext, checkpoint: Checkpoint) -> Self:
        given = {each.name: getattr(context, each.name) for each in fields(context)}
        return cls(**given, checkpoint=checkpoint)

    def has_seen(self, item: str, revision: str | None = None) -> bool:
        return self.checkpoint.has_seen(item, revision)
