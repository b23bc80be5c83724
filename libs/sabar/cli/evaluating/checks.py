"""Thresholds, which decide the exit status."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sabar.cli.evaluating.showing import figure
from sabar.contracts.evaluations import Evaluation, EvaluationComparison, Totals
from sabar.contracts.failures import SabarError

_BESIDE_METRICS = ("cost", "latency")


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    found: str


@dataclass(frozen=True)
class Threshold:
    name: str
    bound: float
    is_least: bool

    @classmethod
    def read(cls, text: str, *, is_least: bool) -> "Threshold":
        name, _, number = (part.strip() for part in text.rpartition("="))
        with suppress(ValueError):
            bound = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
            if name and math.isfinite(bound):
                return cls(name, bound, is_least)
        message = f"'{text}' is not a threshold: write NAME=NUMBER, as in correctness=4.5"
        raise SabarError("invalid_request", message)

    def check(self, totals: Totals) -> Check:
        values = _figures(totals).get(self.name, [])
        name = f"{self.name} {'>=' if self.is_least else '<='} {self.bound:g}"
        if not values:
            return Check(name, passed=False, found="it is unknown")
        # Failed rows never help. A mean of exactly 0.8 must not fail by a float's last digit.
        value = round(min(values) if self.is_least else max(values), 9)
        passed = value >= self.bound if self.is_least else value <= self.bound
        return Check(name, passed, f"it is {value:g}")


def refuse_unknown(thresholds: Sequence[Threshold], evaluation: Evaluation) -> None:
    known = [*(metric.name for metric in evaluation.metrics), *_BESIDE_METRICS]
    for name in (each.name for each in thresholds if each.name not in known):
        raise SabarError("invalid_request", f"There is no metric '{name}': {', '.join(known)}")


def checks_of(
    evaluation: Evaluation,
    thresholds: Sequence[Threshold],
    most_errors: int,
    comparison: EvaluationComparison | None,
) -> Iterator[Check]:
    totals = evaluation.totals
    assert totals is not None
    if evaluation.status == "cancelled":
        yield Check("every row ran", passed=False, found="the evaluation was cancelled")
        return
    if evaluation.outcome == "refused":
        yield Check("every row ran", passed=False, found=f"a budget refused {totals.refused:,}")
        return
    if not totals.succeeded:
        yield Check("a row succeeded", passed=False, found="none did")
    elif totals.metrics and not any(metric.scored for metric in totals.metrics):
        yield Check("a row was scored", passed=False, found="none was")
    errors = totals.failed + totals.cancelled + totals.incomplete
    yield Check(f"rows in error <= {most_errors}", errors <= most_errors, f"there are {errors:,}")
    yield from (threshold.check(totals) for threshold in thresholds)
    if comparison is None:
        return
    if not any(metric.pairs for metric in comparison.metrics):
        yield Check("the baseline is comparable", passed=False, found="they share no scored row")
    for metric in (each for each in comparison.metrics if each.pairs):
        found = f"{figure(metric.before)} -> {figure(metric.after)}, {metric.verdict}"
        yield Check(f"{metric.name} is not clearly worse", metric.verdict != "worse", found)


def _figures(totals: Totals) -> dict[str, list[float]]:
    """By name, what a threshold must hold for: a mean both with and without the failed rows."""
    latency = totals.latency.p95 if totals.latency else None
    found = {"cost": [totals.usage.cost], "latency": [latency]}
    found |= {m.name: [m.overall, m.score.mean] if m.score else [] for m in totals.metrics}
    return {name: [each for each in values if each is not None] for name, values in found.items()}
