"""Two evaluations, side by side."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import get_args

from sabar.contracts.base import Json
from sabar.contracts.evaluations import Evaluation, Measure, MetricChange, SettingChange, Trend
from sabar.engine.estimates import estimate, scale_of
from sabar.runtime.stores.evaluations import MARK, Figures

TRENDS: tuple[Trend, ...] = get_args(Trend)
_RAN = ("succeeded", "failed")


@dataclass(frozen=True)
class Side:
    evaluation: Evaluation
    rows: Sequence[Figures]


class Pairing:
    """Rows are paired by their cells in the columns that both have, whatever their ids or order.

    So a table may be imported anew, and a row that was edited in between is not compared.
    """

    def __init__(self, before: Side, after: Side) -> None:
        shared = [each for each in before.evaluation.columns if each in after.evaluation.columns]
        earlier: defaultdict[str, deque[Figures]] = defaultdict(deque)
        for key, row in _keyed(before, shared):
            earlier[key].append(row)
        later = list(_keyed(after, shared))
        self.pairs = [(earlier[key].popleft(), row) for key, row in later if key and earlier[key]]
        self.only_before = sum(map(len, earlier.values()))
        self.only_after = len(later) - len(self.pairs)
        self.measures = [m for m in after.evaluation.metrics if m in before.evaluation.metrics]

    def ranked(self) -> list[tuple[Trend, Figures, Figures]]:
        """The rows that got worse come first."""
        rows = ((self._trend(*pair), *pair) for pair in self.pairs)
        return sorted(rows, key=lambda row: TRENDS.index(row[0]))

    def trends(self) -> dict[Trend, int]:
        counts = Counter(self._trend(*pair) for pair in self.pairs)
        return {trend: counts[trend] for trend in TRENDS}

    def change_in(self, measure: Measure) -> MetricChange:
        found = (_values(measure, *pair) for pair in self.pairs)
        values = [each for each in found if each]
        steps, sign = [after - before for before, after in values], _sign(measure)
        least, most = scale_of(measure, [value for pair in values for value in pair])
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
        )

    def _trend(self, before: Figures, after: Figures) -> Trend:
        if before.status != after.status:
            return "better" if after.status == "succeeded" else "worse"
        gains = [
            (values[1] - values[0]) * _sign(measure)
            for measure in self.measures
            if (values := _values(measure, before, after))
        ]
        better, worse = any(gain > 0 for gain in gains), any(gain < 0 for gain in gains)
        return ("mixed" if better else "worse") if worse else "better" if better else "same"


def _keyed(side: Side, columns: Sequence[str]) -> Iterator[tuple[str, Figures]]:
    starts = [side.evaluation.columns.index(column) * MARK for column in columns]
    for row in (each for each in side.rows if each.status in _RAN):
        yield "".join(row.marks[start : start + MARK] for start in starts), row


def _sign(measure: Measure) -> int:
    return -1 if measure.lower_is_better else 1


def _values(measure: Measure, before: Figures, after: Figures) -> tuple[float, float] | None:
    first, second = (row.card.scores.get(measure.name) for row in (before, after))
    if first and second and first.value is not None and second.value is not None:
        return first.value, second.value
    return None


def changed_settings(before: dict[str, Json], after: dict[str, Json]) -> Iterator[SettingChange]:
    """Given the nodes of two workflows."""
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
