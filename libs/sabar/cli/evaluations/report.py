"""Print an evaluation, or a comparison of two, as text."""

from collections.abc import Iterable, Iterator, Sequence

from sabar.cli.common.output import one_line, show, show_table
from sabar.contracts.evaluations import (
    Estimate,
    EvaluatedRow,
    Evaluation,
    EvaluationComparison,
    MetricTotal,
    RowChange,
    Totals,
)
from sabar.contracts.transcript import Usage


def format_number(value: float | None) -> str:
    return "missing" if value is None else f"{round(value, 3) + 0:g}"


def format_mean(metric: MetricTotal, rows: int) -> str:
    """Format a metric's mean, with the number of rows that it covers unless it covers all."""
    counted = metric.scored + metric.failed
    over = f" (over {counted:,} of {rows:,})" if metric.score and counted < rows else ""
    return format_number(metric.overall) + over


def format_status(evaluation: Evaluation) -> str:
    if evaluation.outcome == "failed" and evaluation.totals:
        return f"{evaluation.totals.failed:,} failed"
    if evaluation.outcome == "refused":
        return "over budget"
    return "incomplete" if evaluation.outcome == "incomplete" else evaluation.status


def row_name(row: EvaluatedRow, evaluation: Evaluation) -> str:
    cells = (row.cells[column] for column in evaluation.columns if column in row.cells)
    return f"row {row.index + 1}: {one_line(next(cells, ''), 70)}"


def row_problems(row: EvaluatedRow) -> Iterator[str]:
    if row.error:
        where = f" at '{row.error.node}'" if row.error.node else ""
        yield f"failed{where} ({row.error.code}): {row.error.message}"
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
        if stalled := evaluation.stalled:
            show(f"stalled ({stalled.code}): {stalled.message}")
        return
    counts = {"succeeded": totals.succeeded, "failed": totals.failed, "cancelled": totals.cancelled}
    show(", ".join(f"{rows:,} {what}" for what, rows in counts.items() if rows) + "\n")
    if totals.refused:
        show(f"Rows that a budget refused: {totals.refused:,}\n")
    if totals.metrics:
        _show_metrics(totals.metrics)
    for name, text in _spending(totals).items():
        show(f"{name}: {text}")


def _show_metrics(metrics: Sequence[MetricTotal]) -> None:
    rows = (
        (
            m.name,
            m.score and format_number(m.overall),
            None if m.failed else _range(m.score),
            m.scored,
            m.missing,
        )
        for m in metrics
    )
    show_table(("METRIC", "MEAN", "95% RANGE", "SCORED", "MISSING"), rows)
    for metric in metrics:
        if metric.score and metric.failed:
            show(
                f"{metric.name}: failed rows ({metric.failed:,}) count as the worst score. "
                f"Without them: {format_number(metric.score.mean)} ({_range(metric.score)})"
            )
    show()


def show_problems(evaluation: Evaluation, rows: Iterable[EvaluatedRow], most: int = 10) -> None:
    troubled = [(row, found) for row in rows if (found := list(row_problems(row)))]
    for row, found in troubled[:most]:
        show(f"\n{row_name(row, evaluation)} ({row.run})")
        for trouble in found:
            show(f"  {one_line(trouble, 300)}")
    if troubled[most:]:
        show(f"\n{len(troubled) - most:,} more rows are in error; --json has them all")


def show_comparison(
    comparison: EvaluationComparison, rows: Iterable[RowChange], most: int = 20
) -> None:
    before, after = comparison.before, comparison.after
    show(f"From {before.label or before.id} to {after.label or after.id}")
    for change in comparison.settings:
        place = ".".join(filter(None, (change.node, change.setting)))
        show(f"  {place}: {one_line(change.before, 70)} -> {one_line(change.after, 70)}")
    metrics = (
        (
            each.name,
            format_number(each.before),
            format_number(each.after),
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
    for caveat in _caveats(comparison):
        show(caveat)
    if before.totals and after.totals:
        old, new = _spending(before.totals), _spending(after.totals)
        show()
        for name in (name for name in new if name in old):
            show(f"{name}: {old[name]} -> {new[name]}")
    _show_rows(comparison, rows, most)


def _show_rows(comparison: EvaluationComparison, rows: Iterable[RowChange], most: int) -> None:
    counts = [f"{count:,} {trend}" for trend, count in comparison.trends.items() if count]
    if comparison.incomparable:
        counts.append(f"{comparison.incomparable:,} incomparable")
    if comparison.edited:
        counts.append(f"{comparison.edited:,} edited")
    if alone := comparison.only_before + comparison.only_after - 2 * comparison.edited:
        counts.append(f"{alone:,} in only one of the two")
    show(f"Rows: {', '.join(counts)}")
    changed = [row for row in rows if row.trend != "same"]
    for row in changed[:most]:
        show(f"\n{row.trend}, {row_name(row.after, comparison.after)}")
        for line in _differences(row):
            show(f"  {one_line(line, 300)}")
    if changed[most:]:
        show(f"\n{len(changed) - most:,} more rows are not the same; --json has them all")


def _caveats(comparison: EvaluationComparison) -> Iterator[str]:
    for side in (comparison.before, comparison.after):
        if side.outcome != "complete":
            yield f"{side.label or side.id}: {format_status(side)}"
    for each in comparison.metrics:
        if each.failed:
            yield f"{each.name}: failed rows ({each.failed:,}) count as the worst score"
        if each.left_out:
            yield f"{each.name}: rows scored on one side only ({each.left_out:,}) are left out"
    yield from (f"{m.name} ({m.type}): only before" for m in comparison.metrics_only_before)
    yield from (f"{m.name} ({m.type}): only after" for m in comparison.metrics_only_after)
    for column in comparison.columns:
        yield f"Column: {column.before or '(none)'} -> {column.after or '(none)'}"


def _differences(row: RowChange) -> Iterator[str]:
    if "failed" in (row.before.status, row.after.status):
        error = row.after.error or row.before.error
        yield f"{row.before.status} -> {row.after.status}" + (f": {error.message}" if error else "")
    for name in row.after.scores | row.before.scores:
        old, new = row.before.scores.get(name), row.after.scores.get(name)
        if not (old and new) or old.value is None or old.value != new.value:
            was, now = (format_number(each.value) if each else "no score" for each in (old, new))
            yield f"{name}: {was} -> {now}" + (f" ({new.reason})" if new and new.reason else "")


def _range(estimate: Estimate | None) -> str | None:
    return f"{format_number(estimate.low)} to {format_number(estimate.high)}" if estimate else None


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
