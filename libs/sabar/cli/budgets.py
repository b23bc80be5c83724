"""`sabar budgets`."""

from typing import Annotated

import typer

from sabar.cli.client import Client
from sabar.cli.output import AsJson, show, show_json, show_table
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError

app = typer.Typer(rich_markup_mode=None)

Period = Annotated[str, typer.Argument(help="run, day or month.")]
Workflow = Annotated[str | None, typer.Option(help="By default, the whole organisation.")]


@app.callback(invoke_without_command=True)
def budgets(context: typer.Context, as_json: AsJson = False) -> None:
    """List the budgets with what has been spent; or set or remove one."""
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
            *_amounts(each),
            *_amounts(each["spent"] or {}),
            each["resets_at"] and each["resets_at"][:10],
        )
        for each in page["items"]
    )
    show_table(("WORKFLOW", "PER", "TOKENS", "COST", "TOKENS USED", "SPENT", "RESETS (UTC)"), rows)


@app.command("set")
def set_budget(
    period: Period,
    workflow: Workflow = None,
    tokens: Annotated[int | None, typer.Option(min=0, help="Input and output together.")] = None,
    cost: Annotated[float | None, typer.Option(min=0, max=10**9, help="US dollars.")] = None,
    no_tokens: Annotated[bool, typer.Option("--no-tokens", help="Lift that limit.")] = False,
    no_cost: Annotated[bool, typer.Option("--no-cost", help="Lift that limit.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add a budget, or change the limits that you give. The other limit stays."""
    body: Json = {"period": period.lower(), "workflow": workflow}
    for name, limit, lifted in (("tokens", tokens, no_tokens), ("cost", cost, no_cost)):
        if lifted and limit is not None:
            raise SabarError("invalid_request", f"Give --{name} or --no-{name}, not both")
        if lifted or limit is not None:
            body[name] = limit
    budget = Client.configured().call("PATCH", "budgets", json=body)
    if as_json:
        show_json(budget)
        return
    in_tokens, in_money = _amounts(budget)
    limits = " and ".join(filter(None, (in_tokens and f"{in_tokens} tokens", in_money)))
    show(f"{workflow or 'The organisation'} may use {limits} a {budget['period']}")


@app.command()
def remove(period: Period, workflow: Workflow = None) -> None:
    """Remove a budget."""
    params = {"period": period.lower()} | ({} if workflow is None else {"workflow": workflow})
    Client.configured().call("DELETE", "budgets", params=params)
    show(f"{workflow or 'The organisation'} has no budget per {period.lower()}")


def _amounts(of: Json) -> tuple[str | None, str | None]:
    tokens, cost = of.get("tokens"), of.get("cost")
    return (
        None if tokens is None else f"{tokens:,}",
        None if cost is None else f"${cost:,.{2 if cost == round(cost, 2) else 6}f}",
    )
