"""An evaluation and a comparison, as text."""

from collections.abc import Iterable, Iterator

from sabar.cli.output import brief, show, show_table
from sabar.contracts.evaluations import (
    Estimate,
    EvaluatedRow,
    Evaluation,
    EvaluationComparison,
    RowChange,
    Totals,
)
from sabar.contracts.transcript import Usage


def figure(value: float | None) -> str:
    return "missing" if value is None else f"{round(value, 3) + 0:g}"


def row_name(row: EvaluatedRow, evaluation: Evaluation) -> str:
    cells = (row.cells[column] for column in evaluation.columns if column in row.cells)
    return f"row {row.index + 1}: {brief(next(cells, ''), 70)}"


def troubles(row: EvaluatedRow) -> Iterator[str]:
    if row.error:
        yield f"failed at '{row.error.node}' ({row.error.code}): {row.error.message}"
    for name, score in row.scores.items():
        if score.value is None:
            yield f"{name} is missing ({score.reason})"
    if row.unwritten:
        yield f"its outputs were not written: {row.unwritten}"


def show_evaluation(evaluation: Evaluation) -> None:
    version = f"version {evaluation.version}" if evaluation.version else "unpublished"
    label = f" '{evaluation.label}'" if evaluation.label else ""
    show(f"{evaluation.id}{label}: {evaluation.workflow} ({version}) on {evaluation.table}")
    if (totals := evaluation.totals) is None:
        show(f"{evaluation.status}: {evaluation.done:,} of {evaluation.rows:,} rows")
        return
    counts = {"succeeded": totals.succeeded, "failed": totals.failed, "cancelled": totals.cancelled}
    show(", ".join(f"{rows:,} {what}" for what, rows in counts.items() if rows) + "\n")
    if totals.metrics:
        rows = (
            (m.name, m.score and figure(m.score.mean), _range(m.score), m.scored, m.missing)
            for m in totals.metrics
        )
        show_table(("METRIC", "MEAN", "95% RANGE", "SCORED", "MISSING"), rows)
        show()
    for name, text in _spending(totals).items():
        show(f"{name}: {text}")


def show_troubles(evaluation: Evaluation, rows: Iterable[EvaluatedRow], most: int = 10) -> None:
    troubled = [(row, found) for row in rows if (found := list(troubles(row)))]
    for row, found in troubled[:most]:
        show(f"\n{row_name(row, evaluation)} ({row.run})")
        for trouble in found:
            show(f"  {brief(trouble, 300)}")
    if troubled[most:]:
        show(f"\n{len(troubled) - most:,} more rows are in error; --json has them all")


def show_comparison(
    comparison: EvaluationComparison, rows: Iterable[RowChange], most: int = 20
) -> None:
    before, after = comparison.before, comparison.after
    show(f"From {before.label or before.id} to {after.label or after.id}")
    for change in comparison.settings:
        place = ".".join(filter(None, (change.node, change.setting)))
        show(f"  {place}: {brief(change.before, 70)} -> {brief(change.after, 70)}")
    metrics = (
        (
            each.name,
            figure(each.before),
            figure(each.after),
            each.change and f"{round(each.change.mean, 3) + 0:+g}",
            _range(each.change),
            each.verdict,
            each.better,
            each.worse,
        )
        for each in comparison.metrics
    )
    show()
    show_table(
        ("METRIC", "BEFORE", "AFTER", "CHANGE", "95% RANGE", "VERDICT", "BETTER", "WORSE"), metrics
    )
    if before.totals and after.totals:
        old, new = _spending(before.totals), _spending(after.totals)
        show()
        for name in (name for name in new if name in old):
            show(f"{name}: {old[name]} -> {new[name]}")
    counts = [f"{count:,} {trend}" for trend, count in comparison.trends.items() if count]
    if alone := comparison.only_before + comparison.only_after:
        counts.append(f"{alone:,} in only one of the two")
    show(f"Rows: {', '.join(counts)}")
    changed = [row for row in rows if row.trend != "same"]
    for row in changed[:most]:
        show(f"\n{row.trend}, {row_name(row.after, after)}")
        for line in _differences(row):
            show(f"  {brief(line, 300)}")
    if changed[most:]:
        show(f"\n{len(changed) - most:,} more rows changed; --json has them all")


def _differences(row: RowChange) -> Iterator[str]:
    if row.before.status != row.after.status:
        error = row.after.error or row.before.error
        yield f"{row.before.status} -> {row.after.status}" + (f": {error.message}" if error else "")
    for name in row.after.scores | row.before.scores:
        old, new = row.before.scores.get(name), row.after.scores.get(name)
        if (old and old.value) != (new and new.value):
            was, now = (figure(each.value) if each else "no score" for each in (old, new))
            yield f"{name}: {was} -> {now}" + (f" ({new.reason})" if new and new.reason else "")


def _range(estimate: Estimate | None) -> str | None:
    return f"{figure(estimate.low)} to {figure(estimate.high)}" if estimate else None


def _spending(totals: Totals) -> dict[str, str]:
    lines = {"Cost": _cost(totals.usage)}
    if totals.judging.input_tokens:
        lines["Judges"] = _cost(totals.judging)
    if latency := totals.latency:
        lines["Latency"] = f"median {latency.median:.2f} s, p95 {latency.p95:.2f} s"
    return lines


def _cost(usage: Usage) -> str:
    money = "price unknown" if usage.cost is None else f"${usage.cost:.4f}"
    return f"{usage.input_tokens + usage.output_tokens:,} tokens, {money}"
