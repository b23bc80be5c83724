"""An evaluation: a workflow run on each row of a table, and how it scored."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from sabar.contracts.access import Actor
from sabar.contracts.base import Contract, Json
from sabar.contracts.runs import RunError
from sabar.contracts.scores import MetricType, Score
from sabar.contracts.transcript import Usage

EvaluationStatus = Literal["running", "cancelling", "finished", "cancelled"]
RowStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Trend = Literal["worse", "mixed", "better", "same"]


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
    """None if no row has one."""
    scored: int
    missing: int
    """The rows on which it could not be computed. They count in no mean."""
    bins: tuple[Bin, ...]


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
    """The table's, less those that this evaluation writes."""
    metrics: tuple[Measure, ...]
    status: EvaluationStatus
    rows: int
    done: int
    totals: Totals | None
    """Once it has ended."""
    started_by: Actor | None
    created_at: datetime
    ended_at: datetime | None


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


class EvaluatedRow(Scorecard):
    index: int
    """Its place in the evaluation, from 0."""
    row: str
    """Its id in the table."""
    cells: dict[str, Json]
    """As they were when the evaluation began."""
    status: RowStatus
    run: str | None


class MetricChange(Measure):
    """Over the rows that have this score in both evaluations."""

    pairs: int
    before: float | None
    after: float | None
    change: Estimate | None
    verdict: Literal["better", "worse", "unclear"]
    """`unclear` unless the whole range of the change lies on one side of zero."""
    better: int
    worse: int


class RowChange(Contract):
    trend: Trend
    """A row that succeeded in only one of the two is better there."""
    before: EvaluatedRow
    after: EvaluatedRow


class SettingChange(Contract):
    node: str
    setting: str | None
    """None for a node that only one of the two has."""
    before: Json
    after: Json


class EvaluationComparison(Contract):
    before: Evaluation
    after: Evaluation
    settings: tuple[SettingChange, ...]
    metrics: tuple[MetricChange, ...]
    trends: dict[Trend, int]
    """Of the rows that both ran on."""
    only_before: int
    only_after: int
