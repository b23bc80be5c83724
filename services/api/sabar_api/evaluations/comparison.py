"""Compare two evaluations, row by row and in total."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Literal, get_args

from sabar.contracts.base import Json
from sabar.contracts.evaluations import (
    EvaluationComparison,
    Measure,
    MetricChange,
    SettingChange,
    Trend,
)
from sabar.engine.evaluation.estimates import estimate, failed_before, scale_of
from sabar.runtime.storage.evaluations import RowFigures
from sabar_api.evaluations.pairing import Pair, Pairing, Side

RowTrend = Trend | Literal["incomparable"]

_ORDER: tuple[RowTrend, ...] = ("worse", "mixed", "better", "incomparable", "same")


class Comparison:
    """The differences between two evaluations, on the rows that both ran."""

    def __init__(self, before: Side, after: Side) -> None:
        self._before, self._after = before.evaluation, after.evaluation
        self._pairing = Pairing(before, after)
        self._measures = [each for each in self._after.metrics if each in self._before.metrics]

    def ranked(self) -> list[tuple[RowTrend, RowFigures, RowFigures]]:
        """List the paired rows with their trends, those that got worse first."""
        rows = ((self._trend(*pair), *pair) for pair in self._pairing.pairs)
        return sorted(rows, key=lambda row: _ORDER.index(row[0]))

    def in_total(self, settings: Sequence[SettingChange]) -> EvaluationComparison:
        pairing, shared = self._pairing, self._measures
        counts = Counter(self._trend(*pair) for pair in pairing.pairs)
        return EvaluationComparison(
            before=self._before,
            after=self._after,
            settings=tuple(settings),
            metrics=tuple(_change_in(measure, pairing.pairs) for measure in shared),
            trends={trend: counts[trend] for trend in get_args(Trend)},
            incomparable=counts["incomparable"],
            only_before=pairing.only_before,
            only_after=pairing.only_after,
            edited=pairing.edited,
            columns=pairing.columns,
            metrics_only_before=tuple(m for m in self._before.metrics if m not in shared),
            metrics_only_after=tuple(m for m in self._after.metrics if m not in shared),
        )

    def _trend(self, before: RowFigures, after: RowFigures) -> RowTrend:
        if any(row.card.refused and row.status == "failed" for row in (before, after)):
            return "incomparable"
        if before.status != after.status:
            return "better" if after.status == "succeeded" else "worse"
        gains, has_gap, has_lost = [], False, False
        for measure in self._measures:
            old, new = _value(measure, before), _value(measure, after)
            if old is not None and new is not None:
                gains.append((new - old) * _sign(measure))
            else:
                has_gap |= measure.name in before.card.scores | after.card.scores
                has_lost |= old is not None and measure.name in after.card.scores
        better, worse = any(gain > 0 for gain in gains), any(gain < 0 for gain in gains)
        if worse:
            return "mixed" if better else "worse"
        if better and not has_lost:
            return "better"
        return "same" if gains and not has_gap and after.status == "succeeded" else "incomparable"


def _change_in(measure: Measure, pairs: Sequence[Pair]) -> MetricChange:
    found = [(_value(measure, old), _value(measure, new)) for old, new in pairs]
    least, most = scale_of(measure, [each for both in found for each in both if each is not None])
    worst, sign = most if measure.lower_is_better else least, _sign(measure)
    values: list[tuple[float, float]] = []
    failed = left_out = 0
    for (old_row, new_row), (old, new) in zip(pairs, found, strict=True):
        if old is None and new is None:
            continue
        if old is None or new is None:
            unscored = old_row if old is None else new_row
            if not failed_before(measure, unscored.status, unscored.card):
                left_out += 1
                continue
            failed += 1
        values.append((worst if old is None else old, worst if new is None else new))
    steps = [after - before for before, after in values]
    change = estimate(steps, least - most, most - least) if steps else None
    clear = change and (change.low > 0 or change.high < 0) and change.mean * sign
    return MetricChange(
        **measure.model_dump(),
        pairs=len(values),
        before=fmean(before for before, _ in values) if values else None,
        after=fmean(after for _, after in values) if values else None,
        change=change,
        verdict="unclear" if not clear else "better" if clear > 0 else "worse",
        better=sum(step * sign > 0 for step in steps),
        worse=sum(step * sign < 0 for step in steps),
        failed=failed,
        left_out=left_out,
    )


def _sign(measure: Measure) -> int:
    return -1 if measure.lower_is_better else 1


def _value(measure: Measure, row: RowFigures) -> float | None:
    score = row.card.scores.get(measure.name)
    return score.value if score else None


def changed_settings(before: dict[str, Json], after: dict[str, Json]) -> Iterator[SettingChange]:
    """Yield the settings that differ between the nodes of two workflows."""
    for node in before | after:
        old, new = before.get(node), after.get(node)
        if old is None or new is None:
            yield SettingChange(node=node, setting=None, before=old, after=new)
            continue
        for name in (each for each in old | new if each not in ("position", "label")):
            if old.get(name) != new.get(name):
                yield SettingChange(
                    node=node, setting=name, before=old.get(name), after=new.get(name)
                )
