"""`sabar evaluations`."""

from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.lists import format_time, refuse_early_options, show_items
from sabar.cli.common.output import AsJson, show, show_json
from sabar.cli.evaluations.report import (
    format_mean,
    format_status,
    show_comparison,
    show_evaluation,
    show_problems,
)
from sabar.contracts.base import Json
from sabar.contracts.evaluations import EvaluatedRow, Evaluation, EvaluationComparison, RowChange

app = typer.Typer(rich_markup_mode=None)

Id = Annotated[str, typer.Argument(metavar="EVALUATION")]


def fetch_rows(client: Client, id_: str) -> list[EvaluatedRow]:
    return [*map(EvaluatedRow.model_validate, client.items("evaluations", id_, "rows", limit=500))]


def fetch_comparison(
    client: Client, baseline: str, id_: str
) -> tuple[EvaluationComparison, list[RowChange]]:
    path = ("evaluations", id_, "comparisons", baseline)
    comparison = EvaluationComparison.model_validate(client.call("GET", *path))
    rows = client.items(*path, "rows", limit=500, incomparable=True)
    return comparison, [*map(RowChange.model_validate, rows)]


def with_rows(
    whole: Evaluation | EvaluationComparison, rows: list[EvaluatedRow] | list[RowChange]
) -> dict[str, Json]:
    return whole.model_dump(mode="json") | {"items": [row.model_dump(mode="json") for row in rows]}


@app.callback(invoke_without_command=True)
def evaluations(
    context: typer.Context,
    workflow: Annotated[str | None, typer.Option(help="Only this workflow's.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the latest evaluations; or show, compare, cancel or delete one."""
    if context.invoked_subcommand:
        refuse_early_options(context)
        return
    items = Client.configured().page("evaluations", workflow=workflow)["items"]
    header = ("ID", "WORKFLOW", "LABEL", "STATUS", "ROWS", "BEGAN", "SCORES")
    show_items(items, as_json, header, _list_row)


def _list_row(item: Json) -> tuple[object, ...]:
    each = Evaluation.model_validate(item)
    metrics = each.totals.metrics if each.totals else ()
    scores = ", ".join(f"{metric.name} {format_mean(metric, each.rows)}" for metric in metrics)
    about = each.id, each.workflow, each.label, format_status(each)
    return *about, f"{each.done}/{each.rows}", format_time(item["created_at"]), scores


@app.command("show")
def show_one(id_: Id, as_json: AsJson = False) -> None:
    """Show its totals, and the rows in error."""
    client = Client.configured()
    evaluation = Evaluation.model_validate(client.call("GET", "evaluations", id_))
    rows = fetch_rows(client, id_)
    if as_json:
        show_json(with_rows(evaluation, rows))
    else:
        show_evaluation(evaluation)
        show_problems(evaluation, rows)


@app.command()
def compare(baseline: str, id_: Id, as_json: AsJson = False) -> None:
    """Show what changed since the baseline, in total and by row."""
    comparison, rows = fetch_comparison(Client.configured(), baseline, id_)
    if as_json:
        show_json(with_rows(comparison, rows))
    else:
        show_comparison(comparison, rows)


@app.command()
def cancel(id_: Id) -> None:
    """Stop it. The rows that are done keep their scores."""
    show(f"{id_} is {Client.configured().call('POST', 'evaluations', id_, 'cancel')['status']}")


@app.command()
def delete(id_: Id) -> None:
    """Delete it, with its rows and scores."""
    Client.configured().call("DELETE", "evaluations", id_)
    show(f"{id_} is deleted")
