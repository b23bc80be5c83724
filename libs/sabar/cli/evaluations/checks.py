"""Check an evaluation against thresholds, which decide the exit status."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sabar.cli.evaluations.report import format_number
from sabar.contracts.evaluations import Evaluation, EvaluationComparison, Totals
from sabar.contracts.failures import SabarError

_BUILT_IN_FIGURES = ("cost", "latency")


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
        value = _figures(totals).get(self.name)
        name = f"{self.name} {'>=' if self.is_least else '<='} {self.bound:g}"
        if value is None:
            return Check(name, passed=False, found="it is unknown")
        value = round(value, 9)  # A mean of exactly 0.8 must not fail by a float's last digit.
        passed = value >= self.bound if self.is_least else value <= self.bound
        failed = sum(metric.failed for metric in totals.metrics if metric.name == self.name)
        caveat = f", without the failed rows ({failed:,})" if failed else ""
        return Check(name, passed, f"it is {value:g}{caveat}")


def refuse_unknown(thresholds: Sequence[Threshold], evaluation: Evaluation) -> None:
    known = [*(metric.name for metric in evaluation.metrics), *_BUILT_IN_FIGURES]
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
    # A threshold leaves these rows out, so it alone would pass a workflow that mostly fails.
    errors = totals.failed + totals.cancelled + totals.incomplete
    yield Check(f"rows in error <= {most_errors}", errors <= most_errors, f"there are {errors:,}")
    yield from (threshold.check(totals) for threshold in thresholds)
    if comparison is None:
        return
    if not any(metric.pairs for metric in comparison.metrics):
        yield Check("the baseline is comparable", passed=False, found="they share no scored row")
    for metric in (each for each in comparison.metrics if each.pairs):
        found = f"{format_number(metric.before)} -> {format_number(metric.after)}, {metric.verdict}"
        yield Check(f"{metric.name} is not clearly worse", metric.verdict != "worse", found)


def _figures(totals: Totals) -> dict[str, float | None]:
    beside = {"cost": totals.usage.cost, "latency": totals.latency.p95 if totals.latency else None}
    return beside | {each.name: each.score.mean if each.score else None for each in totals.metrics}
