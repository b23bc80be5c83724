"""Which runs a list, a count or a bulk action is about."""

from datetime import datetime
from functools import partial
from operator import not_
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from sabar.contracts.base import Contract, UserInput
from sabar.contracts.moments import read_moment
from sabar.contracts.pages import Page
from sabar.contracts.runs import RunError, RunStatus, RunSummary

MAX_QUERY_CHARS = 500


def _named_value(tag: str) -> str:
    name, _, value = tag.partition(":")
    if not (name.strip() and value.strip()):
        raise ValueError("write a tag as its name, a colon and its value, such as customer:1042")
    return f"{name.strip()}:{value.strip()}"


def _listed(tags: object) -> object:
    return [tags] if isinstance(tags, str) else tags


_Text = Annotated[str, Field(max_length=MAX_QUERY_CHARS)]
_Tag = Annotated[_Text, AfterValidator(_named_value)]
_TYPED = WithJsonSchema({"type": "string", "examples": ["2026-03-14", "2026-03-14T09:30Z", "2h"]})
_Start = Annotated[datetime, BeforeValidator(read_moment), _TYPED]
_End = Annotated[datetime, BeforeValidator(partial(read_moment, end=True)), _TYPED]


class RunFilter(UserInput):
    """A run matches if it meets every condition that is given."""

    workflow: _Text | None = None
    status: RunStatus | None = None
    tag: Annotated[tuple[_Tag, ...], BeforeValidator(_listed), Field(max_length=10)] = ()
    """Each is `NAME:VALUE`."""
    q: _Text | None = None
    """Words of the input, or the id of a run, a trace or a conversation."""
    since: _Start | None = None
    """Started at or after this time. An age, such as `2h`, is fixed when the filter is read."""
    until: _End | None = None
    """Started before this time. A day alone includes that day."""
    error: _Text | None = None
    """The code of its error."""
    node: _Text | None = None
    """The node at which it failed."""
    version: int | None = Field(None, ge=1, lt=2**31)
    id: _Text | None = None
    conversation: _Text | None = None
    replaced: bool | None = None
    """Whether another run has replaced it. By default, both kinds match."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: object) -> object:
        """An empty field of a form or an address is no condition."""
        if not isinstance(given, dict):
            return given
        trimmed = {k: v.strip() if isinstance(v, str) else v for k, v in given.items()}
        return {k: v for k, v in trimmed.items() if v not in ("", [""])}

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("The period ends before it starts")
        return self


SearchGap = Literal["unindexed", "withheld", "masked", "cut"]


class SearchNote(Contract):
    """Why a search may have missed some runs."""

    code: SearchGap
    message: str


class FoundRuns(Page[RunSummary]):
    notes: list[SearchNote] = Field(default_factory=list, exclude_if=not_)


class FailureGroup(Contract):
    """The runs of one workflow that failed at one node, with one code."""

    workflow: str
    error: RunError
    """With the message of the latest of them."""
    count: int
    first_at: datetime
    """When the earliest of them started."""
    last_at: datetime


class FailureGroups(Contract):
    items: list[FailureGroup]
    """The 100 largest."""
    total: int
    """How many runs failed, those of smaller groups included."""
    counted_since: datetime | None = None
    """Set if earlier failures were left out. With no `since`, counting stops past 5,000."""
    notes: list[SearchNote] = Field(default_factory=list, exclude_if=not_)
