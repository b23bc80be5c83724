"""Bulk jobs, which cancel or retry every run that a filter matches, and their previews."""

from datetime import datetime
from typing import Literal, Self

from pydantic import StrictBool, model_validator

from sabar.contracts.access import Actor
from sabar.contracts.base import Contract, UserInput
from sabar.contracts.forks import ForkNotice
from sabar.contracts.replacements import SkipCode
from sabar.contracts.run_filters import RunFilter
from sabar.contracts.runs import ENDED, RunStatus

BulkAction = Literal["cancel", "retry"]
BulkStatus = Literal["running", "stopping", "finished", "stopped"]


class BulkRequest(UserInput):
    action: BulkAction
    filter: RunFilter
    """As for the list of runs. With no `status`: the failed runs, or those that have not ended."""
    latest: StrictBool = False
    """Retry on the published version: a new run replaces each, and goes on from its failed step."""
    dry_run: StrictBool = False
    """Change nothing, and say what would happen."""
    all: StrictBool = False
    """Confirms that an empty filter is meant."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        status = self.filter.status
        if not (self.all or self.filter.model_dump(exclude_defaults=True, exclude={"replaced"})):
            raise ValueError("The filter is empty. Give it a condition, or confirm it with `all`")
        if self.action == "retry" and status not in (None, "failed"):
            raise ValueError("Only failed runs can be retried")
        if self.action == "cancel" and status in ENDED:
            raise ValueError("Only runs that have not ended can be cancelled")
        if self.action == "cancel" and self.latest:
            raise ValueError("Only a retry can move runs to the published version")
        return self


class SkipReason(Contract):
    code: SkipCode
    message: str
    count: int
    example: str
    """One of those runs."""


class SkippedRun(Contract):
    run: str
    workflow: str
    code: SkipCode
    message: str
    related_run: str | None = None
    """Its parent, its child or its replacement, if the reason is about one."""


class BulkPreview(Contract):
    matched: int
    examined: int
    """How many of them were checked. If that is not all, `skipped` and `reasons` count a sample."""
    skipped: int
    reasons: tuple[SkipReason, ...]
    versions: dict[str, int]
    """With `latest`, by workflow: the version that the examined runs would go on with."""
    paused: tuple[str, ...]
    """Those of their workflows that are paused, whose runs a retry would wait with."""
    notices: tuple[ForkNotice, ...]
    """With `latest`: changes that will have no effect, as their steps have ended."""


class BulkJob(Contract):
    id: str
    action: BulkAction
    filter: RunFilter
    latest: bool
    version: int | None
    """With `latest` and a filter on one workflow: the version that its runs go on with."""
    status: BulkStatus
    waiting: Literal["paused", "busy"] | None
    """Why it is idle: a workflow is paused, or has all the runs that it should be given."""
    matched: int
    done: int
    """How many runs it has cancelled, retried or replaced."""
    skipped: int
    created_by: Actor
    created_at: datetime
    ended_at: datetime | None


class BulkJobDetails(BulkJob):
    reasons: tuple[SkipReason, ...]
    """The commonest reasons why runs were skipped."""
    outcomes: dict[RunStatus, int]
    """For a retry: how the retried runs, or the replacements, stand now."""
