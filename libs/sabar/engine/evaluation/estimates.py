"""Total an evaluation's scores, with their uncertainty."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, median, pstdev

from sabar.contracts.evaluations import (
    Bin,
    Estimate,
    Latency,
    Measure,
    MetricTotal,
    RowStatus,
    Scorecard,
    Totals,
)
from sabar.contracts.scores import JUDGED, JUDGES_SCALE
from sabar.contracts.transcript import Usage

_Z = 1.96
_BINS = 10


def scale_of(measure: Measure, values: Sequence[float]) -> tuple[float, float]:
    """Return a metric's lowest and highest score. For an expression, its values decide."""
    if measure.type in JUDGED:
        return JUDGES_SCALE[0], JUDGES_SCALE[-1]
    is_own = measure.type == "expression" and any(value % 1 for value in values)
    return min((0, *values)), max((0 if is_own else 1, *values))


def estimate(values: Sequence[float], least: float, most: float) -> Estimate:
    """Return the mean with its 95% confidence interval.

    Two more rows are counted at each end of the scale, as Agresti and Coull do for a rate.

    Without them, a few rows that all agree would claim a range of no width.
    """
    padded = [*values, least, least, most, most]
    centre, margin = fmean(padded), _Z * pstdev(padded) / math.sqrt(len(padded))
    mean = fmean(values)
    low, high = max(least, centre - margin), min(most, centre + margin)
    return Estimate(mean=mean, low=min(low, mean), high=max(high, mean))


def totals_of(measures: Sequence[Measure], rows: Sequence[tuple[RowStatus, Scorecard]]) -> Totals:
    cards, statuses = [card for _, card in rows], Counter(status for status, _ in rows)
    good = [card for status, card in rows if status == "succeeded"]
    seconds = sorted(card.seconds for card in good if card.seconds is not None)
    return Totals(
        succeeded=statuses["succeeded"],
        failed=statuses["failed"],
        cancelled=statuses["cancelled"],
        incomplete=sum(any(s.value is None for s in card.scores.values()) for card in good),
        metrics=tuple(_total(measure, rows) for measure in measures),
        usage=sum((card.usage for card in cards), Usage()),
        judging=sum((card.judging for card in cards), Usage()),
        latency=_latency(seconds) if seconds else None,
        refused=sum(card.refused for card in cards),
    )


def failed_before(measure: Measure, status: RowStatus, card: Scorecard) -> bool:
    """Whether a row failed before it got this score. A budget's refusal is not its failure."""
    return status == "failed" and not card.refused and measure.name not in card.scores


def _latency(ordered: Sequence[float]) -> Latency:
    p95 = ordered[math.ceil(0.95 * len(ordered)) - 1]
    return Latency(mean=fmean(ordered), median=median(ordered), p95=p95)


def _total(measure: Measure, rows: Sequence[tuple[RowStatus, Scorecard]]) -> MetricTotal:
    scores = [card.scores[measure.name] for _, card in rows if measure.name in card.scores]
    values = [score.value for score in scores if score.value is not None]
    scale = scale_of(measure, values)
    return MetricTotal(
        **measure.model_dump(),
        score=estimate(values, *scale) if values else None,
        scored=len(values),
        missing=len(scores) - len(values),
        bins=_bins(measure, values, *scale),
        failed=sum(failed_before(measure, *row) for row in rows),
    )


def _bins(measure: Measure, values: Sequence[float], least: float, most: float) -> tuple[Bin, ...]:
    whole = measure.type != "similarity" and all(value == int(value) for value in values)
    if whole and most - least <= _BINS:
        counts = Counter(values)
        steps = range(int(least), int(most) + 1)
        return tuple(Bin(start=each, end=each, rows=counts[each]) for each in steps)
    width = (most - least) / _BINS
    places = Counter(
        min(_BINS - 1, int((value - least) / (most - least) * _BINS)) for value in values
    )
    return tuple(
        Bin(start=least + place * width, end=least + (place + 1) * width, rows=places[place])
        for place in range(_BINS)
    )
