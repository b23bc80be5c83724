"""`sabar retention` and `sabar conversations`."""

from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import AsJson, one_line, show, show_json, show_table
from sabar.contracts.failures import SabarError

conversations = typer.Typer(rich_markup_mode=None, no_args_is_help=True)

Workflow = Annotated[str, typer.Argument(metavar="WORKFLOW")]


def retention(
    days: Annotated[int | None, typer.Option(help="Erase what is older, from now on.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Keep runs for ever.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show or set how long ended runs and their files are kept."""
    if off and days is not None:
        raise SabarError("invalid_request", "Give --days or --off, not both")
    client = Client.configured()
    if off or days is not None:
        kept = client.call("PUT", "retention", json={"days": days})
    else:
        kept = client.call("GET", "retention")
    if as_json:
        show_json(kept)
    elif kept["days"] is None:
        show("Runs and files are kept for ever")
    else:
        show(f"Runs and files are kept for {kept['days']} day{'s' * (kept['days'] > 1)}")


@conversations.command("list")
def list_conversations(
    workflow: Workflow,
    limit: Annotated[int, typer.Option(min=1, max=500)] = 20,
    as_json: AsJson = False,
) -> None:
    """List a workflow's latest conversations."""
    page = Client.configured().page("workflows", workflow, "conversations", limit=limit)
    if as_json:
        show_json(page)
        return
    rows = ((c["id"], c["updated_at"][:19], one_line(c["title"], 60)) for c in page["items"])
    show_table(("CONVERSATION", "UPDATED (UTC)", "TITLE"), rows)


@conversations.command()
def erase(workflow: Workflow, conversation: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Erase a conversation, with its runs, memories and files. This cannot be undone."""
    Client.configured().call("DELETE", "workflows", workflow, "conversations", conversation)
    show(f"{conversation} is erased. A run of it that is still stopping goes once it has")
