"""`sabar keys`, `organisations`, `whoami` and `audit`."""

from itertools import islice
from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.lists import Org, format_actor, format_time, refuse_early_options, show_items
from sabar.cli.common.output import AsJson, one_line, show, show_error, show_json
from sabar.contracts.access import Role
from sabar.contracts.base import Json

keys = typer.Typer(rich_markup_mode=None)
organisations = typer.Typer(rich_markup_mode=None)


@keys.callback(invoke_without_command=True)
def list_keys(context: typer.Context, org: Org = "", as_json: AsJson = False) -> None:
    """List API keys; or add or revoke one."""
    if context.invoked_subcommand:
        refuse_early_options(context)
        return

    def row(key: Json) -> tuple[object, ...]:
        limits = ", ".join(key["workflows"] or ["all"]), format_time(key["expires_at"])
        follows = f", follows {format_actor(key['follows'])}" if key.get("follows") else ""
        return (
            key["id"],
            key["name"],
            key["role"] + follows,
            *limits,
            format_actor(key["created_by"]),
        )

    header = "ID", "NAME", "ROLE", "WORKFLOWS", "EXPIRES", "MADE BY"
    show_items(Client.configured(org).items("keys"), as_json, header, row)


@keys.command("add")
def add_key(
    name: str,
    role: Role = Role.EDITOR,
    workflow: Annotated[
        list[str] | None, typer.Option(help="Limit it to running this workflow. May be repeated.")
    ] = None,
    expires_in: Annotated[str | None, typer.Option(help="A duration, such as 90d.")] = None,
    org: Org = "",
    as_json: AsJson = False,
) -> None:
    """Make a key and print it, this once."""
    body = {"name": name, "role": role, "workflows": workflow or None, "expires_in": expires_in}
    issued = Client.configured(org).call("POST", "keys", json=body)
    if as_json:
        show_json(issued)
    else:
        show_error(f"Made {issued['id']} ({role} in {issued['org']}). It is not shown again:")
        show(issued["key"])


@keys.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="ID")], org: Org = "") -> None:
    """Revoke a key. Every replica refuses it within 2 seconds."""
    Client.configured(org).call("DELETE", "keys", key_id)
    show(f"Revoked {key_id}")


@organisations.callback(invoke_without_command=True)
def list_organisations(context: typer.Context, as_json: AsJson = False) -> None:
    """List organisations, or add one, as a platform administrator."""
    if context.invoked_subcommand:
        refuse_early_options(context)
        return
    found = Client.configured().items("organisations")
    show_items(found, as_json, ["NAME"], lambda each: [each["name"]])


@organisations.command("add")
def add_organisation(name: str, as_json: AsJson = False) -> None:
    """Add an empty organisation."""
    made = Client.configured().call("POST", "organisations", json={"name": name})
    if as_json:
        show_json(made)
    else:
        show(f"Added {name}. To give it an owner:")
        show(f"  sabar members invite EMAIL --role owner --org {name}")


def whoami(as_json: AsJson = False) -> None:
    """Show the key in use, its organisation and its role."""
    me = Client.configured().call("GET", "me")
    if as_json:
        show_json(me)
    else:
        limits = f", only for {', '.join(me['workflows'])}" if me["workflows"] else ""
        show(f"{me['name']} ({me['id']}): {me['role']} in {me['org']}{limits}")


def audit(
    action: Annotated[str, typer.Option(help="Such as key.revoked, or only key.")] = "",
    subject: Annotated[str, typer.Option(help="What was acted on.")] = "",
    actor: Annotated[str, typer.Option(help="The id of a user or a key.")] = "",
    limit: Annotated[int, typer.Option(min=1)] = 50,
    platform: Annotated[
        bool, typer.Option("--platform", help="Accounts, sign-ins and encryption keys.")
    ] = False,
    org: Org = "",
    as_json: AsJson = False,
) -> None:
    """Read the audit log, newest first."""

    def row(entry: Json) -> tuple[object, ...]:
        done = entry["action"] + (" (unconfirmed)" if entry.get("unconfirmed") else "")
        what = done, one_line(entry["subject"]), one_line(entry["details"] or "")
        return format_time(entry["at"]), format_actor(entry["actor"]), *what

    path = ("platform", "audit") if platform else ("audit",)
    found = Client.configured(org).items(
        *path, action=action, subject=subject, actor=actor, limit=min(limit, 500)
    )
    show_items(islice(found, limit), as_json, ("WHEN", "WHO", "ACTION", "SUBJECT", "DETAILS"), row)
