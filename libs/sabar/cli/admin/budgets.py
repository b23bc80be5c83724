"""`sabar budgets`."""

from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import AsJson, show, show_error, show_json, show_table
from sabar.contracts.base import Json

app = typer.Typer(rich_markup_mode=None)

Period = Annotated[str, typer.Argument(help="run, day or month.")]
Workflow = Annotated[str | None, typer.Option(help="By default, the whole organisation.")]
Tokens = Annotated[int | None, typer.Option(min=0, help="Input and output together.")]
Cost = Annotated[float | None, typer.Option(min=0, max=10**9, help="US dollars.")]

_LIMITS = ("tokens", "cost")


@app.callback(invoke_without_command=True)
def budgets(context: typer.Context, as_json: AsJson = False) -> None:
    """List the budgets with what has been spent; or set, change or remove one."""
    if context.invoked_subcommand:
        return
    page = Client.configured().page("budgets")
    if as_json:
        show_json(page)
        return
    rows = (
        (
            each["workflow"] or "(all)",
            each["period"],
            *_format_amounts(each),
            *_format_amounts(each["spent"] or {}),
            each["resets_at"] and each["resets_at"][:10],
        )
        for each in page["items"]
    )
    show_table(("WORKFLOW", "PER", "TOKENS", "COST", "TOKENS USED", "SPENT", "RESETS (UTC)"), rows)


@app.command("set")
def set_budget(
    period: Period,
    workflow: Workflow = None,
    tokens: Tokens = None,
    cost: Cost = None,
    as_json: AsJson = False,
) -> None:
    """Add a budget, or replace both limits of one. `change` keeps the limit that you leave out."""
    client, which = Client.configured(), {"period": period.lower(), "workflow": workflow}
    replaced = [each for each in client.items("budgets") if which.items() <= each.items()]
    budget = client.call("PUT", "budgets", json=which | {"tokens": tokens, "cost": cost})
    _show_budget(budget, as_json)
    for old in replaced:
        if lifted := _limits({name: old[name] for name in _LIMITS if budget[name] is None}):
            show_error(
                f"warning: the limit of {lifted} was lifted. `sabar budgets change` keeps it"
            )


@app.command()
def change(
    period: Period,
    workflow: Workflow = None,
    tokens: Tokens = None,
    cost: Cost = None,
    as_json: AsJson = False,
) -> None:
    """Change the limits that you give, and keep the other."""
    given = {"period": period.lower(), "workflow": workflow, "tokens": tokens, "cost": cost}
    body = {name: value for name, value in given.items() if value is not None}
    _show_budget(Client.configured().call("PATCH", "budgets", json=body), as_json)


@app.command()
def remove(period: Period, workflow: Workflow = None) -> None:
    """Remove a budget."""
    params = {"period": period.lower()} | ({} if workflow is None else {"workflow": workflow})
    Client.configured().call("DELETE", "budgets", params=params)
    show(f"{workflow or 'The organisation'} has no budget per {period.lower()}")


def _show_budget(budget: Json, as_json: bool) -> None:
    if as_json:
        show_json(budget)
    else:
        owner = budget["workflow"] or "The organisation"
        show(f"{owner} may use {_limits(budget)} a {budget['period']}")


def _limits(of: Json) -> str:
    in_tokens, in_money = _format_amounts(of)
    return " and ".join(filter(None, (in_tokens and f"{in_tokens} tokens", in_money)))


def _format_amounts(of: Json) -> tuple[str | None, str | None]:
    tokens, cost = of.get("tokens"), of.get("cost")
    return (
        None if tokens is None else f"{tokens:,}",
        None if cost is None else f"${cost:,.{2 if cost == round(cost, 2) else 6}f}",
    )
