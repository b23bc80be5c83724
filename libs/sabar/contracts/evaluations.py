"""An evaluation: a workflow run on each row of a table, and how it scored."""

from datetime import datetime
from typing import Literal

from pydantic import Field, computed_field

from sabar.contracts.access import Actor
from sabar.contracts.base import Contract, Json
from sabar.contracts.runs import RunError
from sabar.contracts.scores import MetricType, Score
from sabar.contracts.transcript import Usage

EvaluationStatus = Literal["running", "cancelling", "finished", "cancelled"]
RowStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Trend = Literal["worse", "mixed", "better", "same"]
EvaluationOutcome = Literal["complete", "incomplete", "failed", "refused", "cancelled"]


class Measure(Contract):
    """A metric, as an evaluation records it."""

    name: str
    type: MetricType
    lower_is_better: bool = False


class Estimate(Contract):
    """A mean, and the range that holds the true one 95 times in 100."""

    mean: float
    low: float
    high: float


class Bin(Contract):
    start: float
    end: float
    """The same as `start` if each row here has that very score."""
    rows: int


class MetricTotal(Measure):
    score: Estimate | None
    """Over the rows that have one. None if no row has."""
    scored: int
    missing: int
    """The rows on which it could not be computed. They count in no mean."""
    bins: tuple[Bin, ...]
    failed: int = 0
    """The rows that failed before they got this score."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def overall(self) -> float | None:
        """The mean, with each of the `failed` rows at the worst end of the scale."""
        if not (self.score and self.failed):
            return self.score.mean if self.score else None
        worst = self.bins[-1].end if self.lower_is_better else self.bins[0].start
        return (self.score.mean * self.scored + worst * self.failed) / (self.scored + self.failed)


class Latency(Contract):
    """Seconds for each row that succeeded, without its judges."""

    mean: float
    median: float
    p95: float


class Totals(Contract):
    succeeded: int
    failed: int
    cancelled: int
    incomplete: int
    """The rows that succeeded, but lack a score that they should have."""
    metrics: tuple[MetricTotal, ...]
    usage: Usage
    """The workflow's own."""
    judging: Usage
    latency: Latency | None
    refused: int = 0
    """The rows in which a budget refused a call, whether or not they then failed."""


class EvaluationOptions(Contract):
    """What was asked for, so that it can be asked for again."""

    draft: bool
    """Whether it ran on the draft, with no setting changed."""
    table: str | None
    """In place of the trigger's."""
    limit: int | None


class Evaluation(Contract):
    id: str
    label: str | None
    workflow: str
    version: int | None
    """None for a draft, a file, or a version with changed settings."""
    generation: int = 0
    """How many deleted workflows had the name before the one that it ran on."""
    trigger: str
    table: str
    columns: tuple[str, ...]
    """The table's, less those that this evaluation writes and that are not its input."""
    outputs: tuple[str, ...] = ()
    """The columns that it writes and never reads."""
    options: EvaluationOptions | None = None
    """None if the release that ran it did not record them."""
    metrics: tuple[Measure, ...]
    status: EvaluationStatus
    rows: int
    done: int
    totals: Totals | None
    """Once it has ended."""
    started_by: Actor | None
    created_at: datetime
    ended_at: datetime | None
    stalled: RunError | None = None
    """Why no orchestrator can run it for now, such as a block that is not installed."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outcome(self) -> EvaluationOutcome | None:
        """Once it has ended: `complete` only if each row succeeded and none lacks a score."""
        if (totals := self.totals) is None:
            return None
        if self.status == "cancelled":
            return "cancelled"
        if totals.refused:
            return "refused"
        if totals.failed:
            return "failed"
        unscored = totals.metrics and not any(metric.scored for metric in totals.metrics)
        return "incomplete" if totals.incomplete or totals.cancelled or unscored else "complete"


class Scorecard(Contract):
    """What one run gave."""

    scores: dict[str, Score] = Field(default_factory=dict)
    outputs: dict[str, Json] = Field(default_factory=dict)
    """What was written to the table's row."""
    unwritten: str | None = None
    """Why the outputs could not be."""
    answer: str | None = None
    """The start of the run's last output."""
    error: RunError | None = None
    usage: Usage = Usage()
    judging: Usage = Usage()
    seconds: float | None = None
    refused: bool = False
    """Whether a budget refused one of its calls."""


class EvaluatedRow(Scorecard):
    index: int
    """Its place in the evaluation, from 0."""
    row: str
    """Its id in the table."""
    cells: dict[str, Json]
    """The test case, as it was when the evaluation began."""
    overwritten: dict[str, Json] = Field(default_factory=dict)
    """What the columns of its outputs held then, as a rule from an earlier evaluation."""
    status: RowStatus
    run: str | None


class MetricChange(Measure):
    """Over the rows that have this score in both evaluations, or in one and failed in the other."""

    pairs: int
    before: float | None
    after: float | None
    change: Estimate | None
    verdict: Literal["better", "worse", "unclear"]
    """`unclear` unless the whole range of the change lies on one side of zero."""
    better: int
    worse: int
    failed: int = 0
    """The pairs in which a failed row counts as the worst score."""
    left_out: int = 0
    """The rows that have this score on one side only, and did not fail on the other."""


class RowChange(Contract):
    trend: Trend | Literal["incomparable"]
    """A row that succeeded in only one of the two is better there."""
    before: EvaluatedRow
    after: EvaluatedRow


class SettingChange(Contract):
    node: str
    setting: str | None
    """None for a node that only one of the two has."""
    before: Json
    after: Json


class ColumnChange(Contract):
    """A column that was renamed or, with one name only, removed or added."""

    before: str | None
    after: str | None


class EvaluationComparison(Contract):
    before: Evaluation
    after: Evaluation
    settings: tuple[SettingChange, ...]
    metrics: tuple[MetricChange, ...]
    trends: dict[Trend, int]
    """Of the rows that both ran on, and whose scores can be compared."""
    incomparable: int = 0
    """The other rows that both ran on."""
    only_before: int
    only_after: int
    edited: int = 0
    """The rows that count in both `only_before` and `only_after`, as their cells changed."""
    columns: tuple[ColumnChange, ...] = ()
    metrics_only_before: tuple[Measure, ...] = ()
    metrics_only_after: tuple[Measure, ...] = ()
