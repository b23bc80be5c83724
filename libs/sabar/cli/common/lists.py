"""List output and options shared by the commands that administer access."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

import typer

from sabar.cli.common.output import show_json, show_table
from sabar.contracts.base import Json

Org = Annotated[
    str, typer.Option(help="As a platform administrator: another organisation.", show_default=False)
]


def show_items(
    items: Iterable[Json],
    as_json: bool,
    header: Sequence[str],
    row: Callable[[Json], Sequence[object]],
) -> None:
    if as_json:
        show_json({"items": list(items), "next": None})
    else:
        show_table(header, map(row, items))


def format_time(time: str | None) -> str | None:
    return time and f"{time[:19].replace('T', ' ')} UTC"


def format_actor(actor: Json) -> str | None:
    if not actor:
        return None
    return str(actor["email"] or f"{actor['kind']} {actor['name']}")


def refuse_early_options(context: typer.Context) -> None:
    """Refuse options before the subcommand, as in `sabar keys --org X add`: they would be lost."""
    if any(context.params.values()):
        context.fail(f"Put the options after '{context.invoked_subcommand}'.")
