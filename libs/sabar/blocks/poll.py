"""The `poll` block."""

from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Literal, Self, get_origin

from pydantic import BeforeValidator, Field, field_validator, model_validator

from sabar.blocks.base import ActionBlock, Block
from sabar.blocks.catalog import installed_blocks
from sabar.blocks.poll_lists import ListPoll, list_source
from sabar.blocks.settings import Editor
from sabar.blocks.triggers.poll import Batch, PollContext, PollTrigger, Watchable
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.guardrails import listed
from sabar.contracts.subjects import Queue
from sabar.contracts.workflow import Node

_ONLY_READS = "a poll only reads, and this block writes"
_Path = Annotated[str, Field(min_length=1, max_length=200)]


class Poll(PollTrigger):
    """Repeats a read action, and starts a run for each new item that it finds."""

    block: Annotated[dict[str, Json], Editor("action")]
    """The action's `type` and settings. Gmail, Drive and Sheets need no `items` or `id`."""
    items: _Path | None = None
    """Where the list is, such as `data.orders`. By default the output, or its `items` or `rows`."""
    id: Annotated[list[_Path], Field(max_length=8), BeforeValidator(listed, str | list[str])] = (
        Field(default_factory=list)
    )
    """The field that tells items apart, or several. By default `id`."""
    changes: bool = False
    """An item that has changed starts a run too."""

    @field_validator("block")
    @classmethod
    def _is_a_read(cls, block: dict[str, Json]) -> dict[str, Json]:
        action = _action_of(block)
        if action.effect == "write" or (_usually_writes(action) and _knows_its_effect(action)):
            raise ValueError(_ONLY_READS)
        if _usually_writes(action) and not action.effect:
            raise ValueError(f"{_ONLY_READS}; if it changes nothing, set its `effect` to read")
        return block

    @field_validator("items", "id")
    @classmethod
    def _names_fields(cls, value: Json) -> Json:
        paths: Json = listed(value)
        if any("{" in path for path in paths or ()):
            raise ValueError("name a field without braces, such as `id` or `customer.email`")
        return value

    @model_validator(mode="after")
    def _can_be_watched(self) -> Self:
        if self._watchable:
            self._watchable.watched(self.changes)
        return self

    @cached_property
    def _action(self) -> ActionBlock:
        return _action_of(self.block)

    @cached_property
    def _watchable(self) -> Watchable | None:
        is_ready = not (self.items or self.id)
        return self._action if is_ready and isinstance(self._action, Watchable) else None

    def parts(self) -> dict[tuple[str, ...], Block]:
        return {("block",): self._action}

    def setting_warnings(self) -> dict[tuple[str, ...], str]:
        found = {("block", *at): text for at, text in self._action.setting_warnings().items()}
        if _usually_writes(self._action):
            found["block", "effect"] = "this block usually writes, and every poll repeats it"
        return found

    def source_key(self) -> Json:
        if self._watchable:
            return [self.block["type"], self._watchable.watched(self.changes)]
        source = list_source(self.block)
        return [source, self.items, self.id or ["id"], self.changes]

    async def poll(self, cursor: Json, context: PollContext) -> Batch:
        action = self._action
        if self._watchable:
            return await self._watchable.watch(cursor, context, self.changes)
        is_undecided = action.may_only_read() and action.usual_effect() == "write"
        if is_undecided and not await action.only_reads(context):
            raise SabarError("invalid_setting", "A poll only reads, and this call is a write")
        return await ListPoll(action, self.items, self.id or ["id"], self.changes, context).poll(
            cursor
        )


def _action_of(block: dict[str, Json]) -> ActionBlock:
    settings = dict(block)
    name = settings.pop("type", None)
    kind = installed_blocks().get(name) if isinstance(name, str) else None
    if not (kind and issubclass(kind, ActionBlock) and kind.queue is Queue.NETWORK):
        raise ValueError("its `type` must be an action that reads, such as `http` or `sql`")
    for key in settings.keys() & Node.model_fields.keys():
        raise ValueError(f"'{key}' belongs on the poll's node, not on its block")
    for key in settings.keys() - kind.model_fields.keys():
        # The usual finding would suggest one of the poll's own settings.
        for close in get_close_matches(key[:100], kind.model_fields, n=1, cutoff=0.8):
            if kind.model_fields[close].validation_alias is None:
                raise ValueError(f"it has no setting '{key}'; did you mean '{close}'?")
    return kind.model_validate(settings)


def _usually_writes(action: ActionBlock) -> bool:
    asks_later = type(action).only_reads is not ActionBlock.only_reads
    return action.usual_effect() == "write" and not asks_later


def _knows_its_effect(action: ActionBlock) -> bool:
    """True if it has a fixed list of operations, so that no `effect` can make a read of a write."""
    operation = type(action).model_fields.get("operation")
    return operation is not None and get_origin(operation.annotation) is Literal
