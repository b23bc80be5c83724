"""Scores, and the marker of a run that belongs to an evaluation."""

from typing import Final, Literal

from sabar.contracts.base import Contract, Json

MetricType = Literal[
    "correctness", "helpfulness", "exact_match", "similarity", "tools_used", "expression"
]
JUDGED: Final = ("correctness", "helpfulness")
JUDGES_SCALE: Final = (1, 2, 3, 4, 5)


class Score(Contract):
    value: float | None
    """None if it is missing: the reason then says why."""
    reason: str = ""


class EvaluationTrial(Contract):
    """Marks a run whose writes are simulated: one on a table's row, or a child of such a run."""

    evaluation: str | None = None
    input: Json = None
    """The part of the row that is the current input."""
    inherited: bool = False
    """A child's, in which no write runs whatever its own trigger says."""
    beside_writes: bool = False
    """A run above it has writes that really run."""


# Names from earlier releases.
Trial = EvaluationTrial
